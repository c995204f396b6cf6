"""Finds a rig in the open file by BezierPPM's names, poses it, and lets Blender evaluate it."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np

from pinna.errors import PinnaError
from pinna.rig.channels import BENDY_BONES, HANDLE_BONES, KEY_LABELS, PARENT_BONE, Channels, plain

IDENTITY = "pinna_rig"  # on an exported mesh: its structure then, and the digest of the rig that it came from
_INCIDENTAL = ("show_", "is_", "active", "select", "hide", "use_pin", "display", "rna_", "name")


def _array(collection: Any, name: str, width: int, kind: type = np.float32) -> np.ndarray:
    values: np.ndarray = np.empty(len(collection) * width, kind)
    collection.foreach_get(name, values)
    return values.reshape(-1, width)


def _settings(item: Any) -> Iterator[str]:
    """What was changed from Blender's defaults, apart from how it is displayed."""
    for setting in item.bl_rna.properties:
        if not setting.is_readonly and not setting.identifier.startswith(_INCIDENTAL):
            value = getattr(item, setting.identifier)
            if setting.type == "POINTER":
                yield getattr(value, "name", "")
            elif not getattr(setting, "is_array", False) and value != setting.default and not isinstance(value, set):
                yield f"{setting.identifier}={value}"


@dataclass(frozen=True)
class Found:
    ear: Any
    armature: Any
    movers: list[Any]  # the pose bones of the parent and the handles
    bendy: list[Any]
    keys: list[Any]  # None where the rig lacks one

    def structure(self) -> str:
        """A digest of all that shapes the ear but the pose."""
        mesh, digest = self.ear.data, hashlib.sha256()
        blocks = mesh.shape_keys.key_blocks if mesh.shape_keys else []
        arrays = [_array(points, "co", 3) for points in (mesh.vertices, *(key.data for key in blocks))]
        arrays += [_array(mesh.loops, "vertex_index", 1, np.int32), np.array(self.ear.matrix_basis)]
        arrays += [np.array([(g.group, g.weight) for vertex in mesh.vertices for g in vertex.groups])]
        # Leaving Blender's edit mode computes bones anew, and may change their last digits.
        arrays += [
            np.round(np.array(self.armature.matrix_world @ b.matrix_local), 2) + 0.0 for b in self.armature.data.bones
        ]
        for array in arrays:
            digest.update(array.tobytes())
        parts = [*self.armature.data.bones, *self.ear.modifiers]
        parts += [constraint for bone in self.armature.pose.bones for constraint in bone.constraints]
        words = [word for part in parts for word in _settings(part)] + [group.name for group in self.ear.vertex_groups]
        words += [f"{key.name} {key.mute} {key.vertex_group} {key.relative_key.name}" for key in blocks]
        words += [str(key.value) for key in blocks if key not in self.keys]
        words += [str(b.matrix_basis) for b in self.armature.pose.bones if b not in self.movers + self.bendy]
        digest.update("\n".join(words).encode())
        return digest.hexdigest()[:16]

    def saved_pose(self) -> tuple[Channels, str]:
        """The pose, and the name of a bone that is posed in a way that no parameter describes, if there is one."""
        moved, bent = (
            [np.array(part) for part in zip(*(b.matrix_basis.decompose() for b in bones))]
            for bones in (self.movers, self.bendy)
        )
        stray = [bone for bone, scale in zip(self.movers[1:], moved[2][1:]) if not np.allclose(scale, 1, atol=1e-4)]
        for bone, scale in zip(self.bendy, bent[2]):
            if not np.allclose(bone.matrix_basis, np.diag([scale[0]] * 3 + [1]), atol=1e-4):
                stray.append(bone)
        keys = np.array([key.value if key else 0.0 for key in self.keys])
        return Channels(moved[0], moved[1], moved[2][0], bent[2][:, 0], keys), stray[0].name if stray else ""

    def pose(self, channels: Channels) -> None:
        for bone, location, rotation in zip(self.movers, channels.location, channels.rotation):
            bone.rotation_mode = "QUATERNION"
            bone.location, bone.rotation_quaternion, bone.scale = location, rotation, (1, 1, 1)
        self.movers[0].scale = channels.pose_scale
        for bone, scale in zip(self.bendy, channels.scales):
            bone.matrix_basis = np.diag([scale, scale, scale, 1]).tolist()
        for key, value in zip(self.keys, channels.keys):
            if key:
                key.slider_min, key.slider_max = min(key.slider_min, value), max(key.slider_max, value)
                key.value = value

    def evaluated(self) -> Any:
        return self.ear.evaluated_get(bpy.context.evaluated_depsgraph_get())

    def vertices(self) -> np.ndarray:
        ear = self.evaluated()
        world = np.array(ear.matrix_world)
        return _array(ear.data.attributes["position"].data, "vector", 3) @ world[:3, :3].T + world[:3, 3]


def find_rig(source: str) -> Found:
    wanted = (PARENT_BONE, *HANDLE_BONES, *BENDY_BONES)
    candidates = [
        (ear, modifier.object, {plain(bone.name): bone for bone in modifier.object.pose.bones})
        for ear in bpy.context.scene.objects
        for modifier in (ear.modifiers if ear.type == "MESH" else ())
        if modifier.type == "ARMATURE" and modifier.object
    ]
    if not candidates:
        raise PinnaError(f"{source} has no mesh with an armature; give a rig like that of `write_rig()`")
    named = [c for c in candidates if c[0].name in ("Mesh", "ARI_PPM_v1")] or candidates
    if len({candidate[0].name for candidate in named}) > 1:
        raise PinnaError(f"{source} has several rigged meshes; name the ear's object Mesh")
    ear, armature, bones = named[0]
    for name in wanted:
        if plain(name) not in bones:
            raise PinnaError(f"{source} has no bone '{name}'; name the bones as BezierPPM does")
    keys = {plain(key.name): key for key in ear.data.shape_keys.key_blocks} if ear.data.shape_keys else {}
    ordered = [bones[plain(name)] for name in wanted]
    return Found(
        ear,
        armature,
        ordered[: -len(BENDY_BONES)],
        ordered[-len(BENDY_BONES) :],
        [keys.get(plain(k)) for k in KEY_LABELS],
    )


_open: list[Found] = []


def open_rig(path: str, source: str) -> dict[str, Any]:
    """Open a file with its scripts off, or with no path take what `build` made, and describe its rig."""
    if path:
        bpy.context.preferences.filepaths.use_scripts_auto_execute = False
        bpy.ops.wm.open_mainfile(filepath=path, use_scripts=False)
    _open[:] = [rig := find_rig(source)]
    if bpy.context.mode.startswith("EDIT"):
        bpy.ops.object.mode_set(mode="OBJECT")
    rig.armature.data.pose_position, rig.ear.hide_viewport, rig.armature.hide_viewport = "POSE", False, False
    bpy.context.view_layer.update()
    pose, stray = rig.saved_pose()
    for owner in (rig.armature, rig.ear.data.shape_keys):
        if owner and owner.animation_data:  # keyframes would override the poses that we set
            owner.animation_data.action, owner.animation_data.use_nla = None, False
    rig.pose(Channels.at_rest())
    mesh = rig.evaluated().data
    structure = rig.structure()
    exported_as, _, origin = str(rig.ear.get(IDENTITY, "")).partition(" ")
    faces = _array(mesh.loop_triangles, "vertices", 3, np.int32)
    return {
        "digest": origin if exported_as == structure else structure,
        "rest": rig.vertices(),
        "faces": faces[:, ::-1] if rig.ear.matrix_world.is_negative else faces,
        "face_regions": _array(mesh.loop_triangles, "material_index", 1, np.int32)[:, 0],
        "region_names": [material.name if material else "none" for material in rig.ear.data.materials] or ["ear"],
        "bones": [np.array(rig.armature.matrix_world @ bone.bone.matrix_local)[:3] for bone in rig.movers],
        "has_key": [key is not None for key in rig.keys],
        "pose": pose.flat(),
        "stray": stray,
    }


def evaluate(poses: np.ndarray) -> dict[str, Any]:
    """Vertices (n, v, 3) for flat channels (n, 163)."""
    shapes = []
    for pose in poses:
        _open[0].pose(Channels.from_flat(pose))
        shapes.append(_open[0].vertices())
    return {"vertices": shapes}


def save(pose: np.ndarray, path: str) -> None:
    _open[0].pose(Channels.from_flat(pose))
    bpy.context.preferences.filepaths.save_version = 0
    bpy.ops.wm.save_as_mainfile(filepath=path, copy=True, compress=True, check_existing=False)
