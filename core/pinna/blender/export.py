"""Builds a built-in rig in Blender, as mesh, shape keys and an armature of bendy bones."""

from types import SimpleNamespace
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from pinna.blender.finding import find_rig
from pinna.blender.identity import mark_as_export
from pinna.blender.scene import mesh_object
from pinna.data.parameters import HIGH, LOW, SHAPE
from pinna.rig.bones import SEGMENTS
from pinna.rig.channels import BENDY_BONES, CANAL_GROUP, HANDLE_BONES, KEY_LABELS, PARENT_BONE

# Bendy bones cannot inherit an uneven scale: it would be 1 mm off at ±10 %. So they hang from this bone, which
# copies the parent's location and rotation, and a modifier adds the parent's scale afterwards.
RIGID_BONE = "Parent-Rigid"
LEAST_WEIGHT = 1e-6  # below this, a weight is only rounding

# How the file looks when it is opened. None of this shapes the ear.
HANDLE_LENGTH_MM = 2.5
PARENT_LENGTH_MM = 35.0
BONE_THICKNESS_MM = 0.5
HANDLE_THICKNESS_MM = 0.8
SKIN_COLOUR = 0.8, 0.55, 0.45, 1
VIEW_CENTRE_MM = -10, 10, 4
VIEW_DISTANCE_MM = 160
VIEW_FROM_LEFT = 0, 0, 0.5**0.5, 0.5**0.5  # a quaternion

_ALL_AXES = True, True, True
_HANDLES_OF_CURVES = tuple(zip(HANDLE_BONES[::2], HANDLE_BONES[1::2]))


def _add_bone(bones: Any, name: str, matrix: np.ndarray, length: float, parent: Any = None) -> Any:
    """One of an armature's edit bones, with its rest matrix (3, 4). It does not deform the mesh."""
    bone = bones.new(name)
    bone.tail = 0, length, 0
    bone.matrix = Matrix(np.vstack([matrix, [0, 0, 0, 1]]).tolist())
    bone.parent = parent
    bone.bbone_x = bone.bbone_z = HANDLE_THICKNESS_MM if name in HANDLE_BONES else BONE_THICKNESS_MM
    bone.use_deform = False
    return bone


def _add_bones(bones: Any, rig: SimpleNamespace) -> None:
    """To an armature's edit bones."""
    parent_matrix, *handle_matrices = rig.bones
    _add_bone(bones, PARENT_BONE, parent_matrix, PARENT_LENGTH_MM)
    rigid = _add_bone(bones, RIGID_BONE, parent_matrix, HANDLE_LENGTH_MM)
    rigid.use_deform = True
    rigid.hide_select = True
    for name, matrix in zip(HANDLE_BONES, handle_matrices):
        _add_bone(bones, name, matrix, HANDLE_LENGTH_MM, rigid)
    for curve, (start, end) in enumerate(_HANDLES_OF_CURVES):
        matrix = np.c_[rig.chord_frames[curve], rig.ends[curve, 0]]
        bone = _add_bone(bones, BENDY_BONES[curve], matrix, rig.chord_lengths[curve], rigid)
        bone.use_deform = True
        bone.bbone_segments = SEGMENTS
        bone.bbone_handle_type_start = bone.bbone_handle_type_end = "TANGENT"
        bone.bbone_custom_handle_start = bones[start]
        bone.bbone_custom_handle_end = bones[end]


def _add_constraints(armature: Any, rig: SimpleNamespace) -> None:
    """Each bendy bone spans its two handles. What no parameter holds is locked."""
    bones = armature.pose.bones

    def constrain(name: str, kind: str, target: str) -> Any:
        constraint = bones[name].constraints.new(kind)
        constraint.target = armature
        constraint.subtarget = target
        return constraint

    for name, (start, end), length in zip(BENDY_BONES, _HANDLES_OF_CURVES, rig.chord_lengths):
        constrain(name, "COPY_LOCATION", start)
        stretch = constrain(name, "STRETCH_TO", end)
        stretch.volume = "NO_VOLUME"
        stretch.keep_axis = "SWING_Y"
        stretch.rest_length = length
        bones[name].lock_location = bones[name].lock_rotation = _ALL_AXES
        bones[start].lock_scale = bones[end].lock_scale = _ALL_AXES
    constrain(RIGID_BONE, "COPY_LOCATION", PARENT_BONE)
    constrain(RIGID_BONE, "COPY_ROTATION", PARENT_BONE)


def _armature(rig: SimpleNamespace) -> Any:
    armature = bpy.data.objects.new("Armature", bpy.data.armatures.new("Armature"))
    bpy.context.scene.collection.objects.link(armature)
    armature.data.display_type = "BBONE"
    armature.show_in_front = True
    bpy.context.view_layer.objects.active = armature
    bpy.ops.object.mode_set(mode="EDIT")
    _add_bones(armature.data.edit_bones, rig)
    bpy.ops.object.mode_set(mode="POSE")
    _add_constraints(armature, rig)
    return armature


def _add_regions(ear: Any, rig: SimpleNamespace) -> None:
    """As materials. The median of a face's three corners is the region of two of them, where two agree."""
    for name in rig.region_names:
        material = bpy.data.materials.new(str(name))
        material.diffuse_color = SKIN_COLOUR
        ear.data.materials.append(material)
    ear.data.polygons.foreach_set("material_index", np.median(rig.regions[rig.faces], 1).astype(np.int32))


def _add_shape_keys(ear: Any, rig: SimpleNamespace) -> None:
    ear.shape_key_add(name="Basis")
    for label, offsets, low, high in zip(KEY_LABELS, rig.keys, LOW[SHAPE], HIGH[SHAPE]):
        key = ear.shape_key_add(name=label, from_mix=False)
        key.data.foreach_set("co", (rig.rest + offsets).ravel())
        key.slider_min = low
        key.slider_max = high
        key.value = 0


def _add_vertex_groups(ear: Any, rig: SimpleNamespace) -> None:
    groups = dict(zip(BENDY_BONES, rig.weights.T))
    groups[RIGID_BONE] = 1 - rig.weights.sum(1)
    canal_vertex = rig.landmarks[list(rig.landmark_names).index("canal")]
    groups[CANAL_GROUP] = np.arange(len(rig.rest)) == canal_vertex
    for name, weights in groups.items():
        group = ear.vertex_groups.new(name=name)
        for vertex in np.flatnonzero(weights > LEAST_WEIGHT).tolist():
            group.add([vertex], float(weights[vertex]), "REPLACE")


def _bind(ear: Any, armature: Any) -> None:
    ear.parent = armature
    ear.modifiers.new("Armature", "ARMATURE").object = armature
    warp = ear.modifiers.new("Parent scale", "WARP")
    warp.object_from = warp.object_to = armature
    warp.bone_from = RIGID_BONE
    warp.bone_to = PARENT_BONE
    warp.falloff_type = "NONE"


def _aim_viewports() -> None:
    spaces = [space for screen in bpy.data.screens for area in screen.areas for space in area.spaces]
    for space in spaces:
        if space.type == "VIEW_3D":
            space.region_3d.view_location = VIEW_CENTRE_MM
            space.region_3d.view_distance = VIEW_DISTANCE_MM
            space.region_3d.view_rotation = VIEW_FROM_LEFT


def build(**arrays: Any) -> None:
    """Replace the open file with a released rig, given by the fields of its `Template` and its skeleton's chords."""
    rig = SimpleNamespace(**arrays)
    bpy.ops.wm.read_factory_settings(use_empty=True)
    bpy.context.scene.unit_settings.scale_length = 0.001
    bpy.context.scene.unit_settings.length_unit = "MILLIMETERS"
    ear = mesh_object("Mesh", rig.rest, rig.faces)
    _add_regions(ear, rig)
    _add_shape_keys(ear, rig)
    _add_vertex_groups(ear, rig)
    _bind(ear, _armature(rig))
    _aim_viewports()
    bpy.context.view_layer.update()
    mark_as_export(find_rig("the export"), rig.digest)
