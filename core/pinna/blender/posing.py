"""Opens a rig, poses it, and lets Blender evaluate it."""

from typing import Any

import bpy
import numpy as np

from pinna.blender.finding import SceneRig, array_of, find_rig
from pinna.blender.identity import digest_of
from pinna.rig.channels import Channels

_ROUNDING = 1e-4  # of a bone's matrix, which Blender keeps in single precision

_rig: SceneRig  # the one that `open_rig` found, on which the later tasks work


def _even_scaling(scale: float) -> np.ndarray:
    return np.diag([scale, scale, scale, 1])


def _scale_of(bone: Any) -> np.ndarray:
    _, _, scale = bone.matrix_basis.decompose()
    return np.array(scale)


def _current_pose(rig: SceneRig) -> Channels:
    locations, rotations, scales = zip(*(bone.matrix_basis.decompose() for bone in rig.controls))
    return Channels(
        location=np.array(locations),
        rotation=np.array(rotations),
        pose_scale=np.array(scales[0]),
        scales=np.array([_scale_of(bone)[0] for bone in rig.bendy]),
        keys=np.array([key.value if key else 0.0 for key in rig.keys]),
    )


def _stray_bone(rig: SceneRig) -> str:
    """The name of a bone that is posed in a way that no parameter describes, or "" if there is none."""
    _, *handles = rig.controls
    for bone in handles:
        if not np.allclose(_scale_of(bone), 1, atol=_ROUNDING):
            return bone.name
    for bone in rig.bendy:
        if not np.allclose(bone.matrix_basis, _even_scaling(_scale_of(bone)[0]), atol=_ROUNDING):
            return bone.name
    return ""


def _set_pose(rig: SceneRig, channels: Channels) -> None:
    for bone, location, rotation in zip(rig.controls, channels.location, channels.rotation):
        bone.rotation_mode = "QUATERNION"
        bone.location = location
        bone.rotation_quaternion = rotation
        bone.scale = 1, 1, 1
    rig.controls[0].scale = channels.pose_scale
    for bone, scale in zip(rig.bendy, channels.scales):
        bone.matrix_basis = _even_scaling(scale).tolist()
    for key, value in zip(rig.keys, channels.keys):
        if key:  # Blender clamps a key to its slider
            key.slider_min = min(key.slider_min, value)
            key.slider_max = max(key.slider_max, value)
            key.value = value


def _evaluated_ear(rig: SceneRig) -> Any:
    """After its shape keys and modifiers."""
    return rig.ear.evaluated_get(bpy.context.evaluated_depsgraph_get())


def _vertices(rig: SceneRig) -> np.ndarray:
    """(v, 3) in the world's frame."""
    ear = _evaluated_ear(rig)
    to_world = np.array(ear.matrix_world)
    return array_of(ear.data.attributes["position"].data, "vector", 3) @ to_world[:3, :3].T + to_world[:3, 3]


def _make_evaluable(rig: SceneRig) -> None:
    """Blender does not pose what is being edited, is hidden, or is switched to its rest position."""
    if bpy.context.mode.startswith("EDIT"):
        bpy.ops.object.mode_set(mode="OBJECT")
    rig.armature.data.pose_position = "POSE"
    rig.armature.hide_viewport = rig.ear.hide_viewport = False
    bpy.context.view_layer.update()


def _drop_keyframes(rig: SceneRig) -> None:
    """They would override the poses that we set."""
    for owner in (rig.armature, rig.ear.data.shape_keys):
        if owner and owner.animation_data:
            owner.animation_data.action = None
            owner.animation_data.use_nla = False


def open_rig(path: str, source: str) -> dict[str, Any]:
    """Open a file with its scripts off, or with no path take what `build` made, and describe its rig."""
    global _rig
    if path:
        bpy.context.preferences.filepaths.use_scripts_auto_execute = False
        bpy.ops.wm.open_mainfile(filepath=path, use_scripts=False)
    rig = _rig = find_rig(source)
    _make_evaluable(rig)
    saved_pose = _current_pose(rig)
    stray_bone = _stray_bone(rig)
    _drop_keyframes(rig)
    _set_pose(rig, Channels.at_rest())

    triangles = _evaluated_ear(rig).data.loop_triangles
    faces = array_of(triangles, "vertices", 3, np.int32)
    return {
        "faces": faces[:, ::-1] if rig.ear.matrix_world.is_negative else faces,
        "face_regions": array_of(triangles, "material_index", 1, np.int32)[:, 0],
        "region_names": [material.name if material else "none" for material in rig.ear.data.materials] or ["ear"],
        "digest": digest_of(rig),
        "rest": _vertices(rig),
        "bones": [np.array(rig.armature.matrix_world @ control.bone.matrix_local)[:3] for control in rig.controls],
        "has_key": [key is not None for key in rig.keys],
        "saved_pose": saved_pose.flat(),
        "stray_bone": stray_bone,
    }


def evaluate(poses: np.ndarray) -> dict[str, Any]:
    """Vertices (n, v, 3) for flat channels (n, 163)."""
    shapes = []
    for pose in poses:
        _set_pose(_rig, Channels.from_flat(pose))
        shapes.append(_vertices(_rig))
    return {"vertices": shapes}


def save(pose: np.ndarray, path: str) -> None:
    """Write a copy of the open file, posed by flat channels (163,)."""
    _set_pose(_rig, Channels.from_flat(pose))
    bpy.context.preferences.filepaths.save_version = 0  # no .blend1 beside it
    bpy.ops.wm.save_as_mainfile(filepath=path, copy=True, compress=True, check_existing=False)
