"""Finds a rig in the open file, by BezierPPM's names."""

from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np

from pinna.errors import PinnaError
from pinna.rig.channels import BENDY_BONES, CONTROL_BONES, KEY_LABELS, plain

EAR_NAMES = "Mesh", "ARI_PPM_v1"  # of the object, for a file that has several rigged meshes


@dataclass(frozen=True)
class SceneRig:
    """Blender's own objects for the parts of a rig."""

    ear: Any
    armature: Any
    controls: list[Any]  # the pose bones of CONTROL_BONES
    bendy: list[Any]  # and those of BENDY_BONES
    keys: list[Any]  # in the order of KEY_LABELS, with None where the rig lacks one


def array_of(collection: Any, attribute: str, width: int, dtype: type = np.float32) -> np.ndarray:
    """(n, width): one attribute of all the items in a Blender collection."""
    values: np.ndarray = np.empty(len(collection) * width, dtype)
    collection.foreach_get(attribute, values)
    return values.reshape(-1, width)


def shape_keys_of(ear: Any) -> list[Any]:
    """All that a mesh object has, with its basis."""
    return list(ear.data.shape_keys.key_blocks) if ear.data.shape_keys else []


def _ear_and_armature(source: str) -> tuple[Any, Any]:
    meshes = [item for item in bpy.context.scene.objects if item.type == "MESH"]
    rigged = [
        (mesh, modifier.object)
        for mesh in meshes
        for modifier in mesh.modifiers
        if modifier.type == "ARMATURE" and modifier.object
    ]
    if not rigged:
        raise PinnaError(f"{source} has no mesh with an armature; give a rig like that of `write_rig()`")
    candidates = [(mesh, armature) for mesh, armature in rigged if mesh.name in EAR_NAMES] or rigged
    if len({mesh.name for mesh, _ in candidates}) > 1:
        raise PinnaError(f"{source} has several rigged meshes; name the ear's object Mesh")
    return candidates[0]


def find_rig(source: str) -> SceneRig:
    """`source` names the file in messages."""
    ear, armature = _ear_and_armature(source)
    bones = {plain(bone.name): bone for bone in armature.pose.bones}
    for name in (*CONTROL_BONES, *BENDY_BONES):
        if plain(name) not in bones:
            raise PinnaError(f"{source} has no bone '{name}'; name the bones as BezierPPM does")
    keys = {plain(key.name): key for key in shape_keys_of(ear)}
    return SceneRig(
        ear,
        armature,
        controls=[bones[plain(name)] for name in CONTROL_BONES],
        bendy=[bones[plain(name)] for name in BENDY_BONES],
        keys=[keys.get(plain(label)) for label in KEY_LABELS],
    )
