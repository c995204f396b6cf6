"""The digest of a rig in Blender. Users' files name their rig by it, so what it covers and its order are fixed."""

import hashlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from pinna.blender.finding import SceneRig, array_of, shape_keys_of

EXPORT_PROPERTY = "pinna_rig"  # on an exported mesh: its structure's digest then, and that of the rig that it came from
_INCIDENTAL = ("show_", "is_", "active", "select", "hide", "use_pin", "display", "rna_", "name")  # starts of settings
_BONE_DECIMALS = 2  # leaving Blender's edit mode computes bones anew, and may change their last digits


def _settings(item: Any) -> Iterator[str]:
    """What was changed from Blender's defaults, apart from how it is displayed."""
    for setting in item.bl_rna.properties:
        if setting.is_readonly or setting.identifier.startswith(_INCIDENTAL):
            continue
        value = getattr(item, setting.identifier)
        if setting.type == "POINTER":
            yield getattr(value, "name", "")
        elif not getattr(setting, "is_array", False) and value != setting.default and not isinstance(value, set):
            yield f"{setting.identifier}={value}"


def _arrays(rig: SceneRig) -> Iterator[np.ndarray]:
    """Vertices, shape keys, faces, the object's place, weights, and bones at rest."""
    mesh = rig.ear.data
    yield array_of(mesh.vertices, "co", 3)
    for key in shape_keys_of(rig.ear):
        yield array_of(key.data, "co", 3)
    yield array_of(mesh.loops, "vertex_index", 1, np.int32)
    yield np.array(rig.ear.matrix_basis)
    yield np.array([(member.group, member.weight) for vertex in mesh.vertices for member in vertex.groups])
    for bone in rig.armature.data.bones:
        rest = np.array(rig.armature.matrix_world @ bone.matrix_local)
        yield np.round(rest, _BONE_DECIMALS) + 0.0  # adding 0 turns −0 into 0


def _lines(rig: SceneRig) -> Iterator[str]:
    """Settings and names, and the values of the keys and bones that no parameter drives."""
    keys = shape_keys_of(rig.ear)
    constraints = [constraint for bone in rig.armature.pose.bones for constraint in bone.constraints]
    for item in (*rig.armature.data.bones, *rig.ear.modifiers, *constraints):
        yield from _settings(item)
    yield from (group.name for group in rig.ear.vertex_groups)
    yield from (f"{key.name} {key.mute} {key.vertex_group} {key.relative_key.name}" for key in keys)
    yield from (str(key.value) for key in keys if key not in rig.keys)
    yield from (str(bone.matrix_basis) for bone in rig.armature.pose.bones if bone not in rig.controls + rig.bendy)


def _structure_digest(rig: SceneRig) -> str:
    """Of all that shapes the ear but the pose."""
    digest = hashlib.sha256()
    for array in _arrays(rig):
        digest.update(array.tobytes())
    digest.update("\n".join(_lines(rig)).encode())
    return digest.hexdigest()[:16]


def mark_as_export(rig: SceneRig, built_in_digest: str) -> None:
    rig.ear[EXPORT_PROPERTY] = f"{_structure_digest(rig)} {built_in_digest}"


def digest_of(rig: SceneRig) -> str:
    """An export that was only posed keeps the digest of its built-in rig. Any other rig has that of its structure."""
    structure = _structure_digest(rig)
    structure_at_export, _, built_in_digest = str(rig.ear.get(EXPORT_PROPERTY, "")).partition(" ")
    return built_in_digest if structure == structure_at_export else structure
