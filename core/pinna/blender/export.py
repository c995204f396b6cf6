"""Builds the template in Blender, as mesh, shape keys and an armature of bendy bones."""

from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from pinna.blender import posing
from pinna.blender.scene import mesh_object
from pinna.data.parameters import HIGH, LOW, SHAPE
from pinna.rig.bones import SEGMENTS
from pinna.rig.channels import BENDY_BONES, CANAL_GROUP, HANDLE_BONES, KEY_LABELS, PARENT_BONE
from pinna.rig.template import template

HANDLE_MM, PARENT_MM, THICKNESS_MM = 2.5, 35.0, 0.5

# Bendy bones cannot inherit an uneven scale: it would be 1 mm off at ±10 %. So they hang from this bone, which
# copies the parent's location and rotation, and a modifier adds the parent's scale afterwards.
RIGID_BONE = "Parent-Rigid"


def _armature() -> Any:
    rig = template()
    armature = bpy.data.objects.new("Armature", bpy.data.armatures.new("Armature"))
    bpy.context.scene.collection.objects.link(armature)
    armature.data.display_type, armature.show_in_front = "BBONE", True
    bpy.context.view_layer.objects.active = armature
    bpy.ops.object.mode_set(mode="EDIT")

    def add(name: str, matrix: np.ndarray, length: float) -> Any:
        bone = armature.data.edit_bones.new(name)
        bone.tail = 0, length, 0
        bone.matrix = Matrix(np.vstack([matrix, [0, 0, 0, 1]]).tolist())
        bone.parent = None if name in (PARENT_BONE, RIGID_BONE) else armature.data.edit_bones[RIGID_BONE]
        bone.bbone_x = bone.bbone_z = THICKNESS_MM * (1.6 if name in HANDLE_BONES else 1)
        bone.use_deform = name not in HANDLE_BONES
        return bone

    add(PARENT_BONE, rig.bones[0], PARENT_MM).use_deform = False
    add(RIGID_BONE, rig.bones[0], HANDLE_MM).hide_select = True
    handles = [add(name, matrix, HANDLE_MM) for name, matrix in zip(HANDLE_BONES, rig.bones[1:])]
    for curve, name in enumerate(BENDY_BONES):
        bone = add(name, np.c_[rig.skeleton.chord_frames[curve], rig.ends[curve, 0]], rig.skeleton.chord_lengths[curve])
        bone.bbone_segments = SEGMENTS
        bone.bbone_handle_type_start = bone.bbone_handle_type_end = "TANGENT"
        bone.bbone_custom_handle_start, bone.bbone_custom_handle_end = handles[2 * curve : 2 * curve + 2]
    bpy.ops.object.mode_set(mode="POSE")

    for curve, name in enumerate(BENDY_BONES):
        bone = armature.pose.bones[name]
        start, end = bone.constraints.new("COPY_LOCATION"), bone.constraints.new("STRETCH_TO")
        start.target = end.target = armature
        start.subtarget, end.subtarget = HANDLE_BONES[2 * curve : 2 * curve + 2]
        end.volume, end.keep_axis, end.rest_length = "NO_VOLUME", "SWING_Y", rig.skeleton.chord_lengths[curve]
        bone.lock_location = bone.lock_rotation = True, True, True
    for kind in ("COPY_LOCATION", "COPY_ROTATION"):
        follow = armature.pose.bones[RIGID_BONE].constraints.new(kind)
        follow.target, follow.subtarget = armature, PARENT_BONE
    for name in HANDLE_BONES:
        armature.pose.bones[name].lock_scale = True, True, True
    return armature


def build() -> None:
    rig = template()
    bpy.ops.wm.read_factory_settings(use_empty=True)
    units = bpy.context.scene.unit_settings
    units.scale_length, units.length_unit = 0.001, "MILLIMETERS"
    ear = mesh_object("Mesh", rig.rest, rig.faces)

    for name in rig.region_names:
        material = bpy.data.materials.new(str(name))
        material.diffuse_color = 0.8, 0.55, 0.45, 1
        ear.data.materials.append(material)
    ear.data.polygons.foreach_set("material_index", np.median(rig.regions[rig.faces], 1).astype(np.int32))

    ear.shape_key_add(name="Basis")
    for label, offsets, low, high in zip(KEY_LABELS, rig.keys, LOW[SHAPE], HIGH[SHAPE]):
        key = ear.shape_key_add(name=label, from_mix=False)
        key.data.foreach_set("co", (rig.rest + offsets).ravel())
        key.slider_min, key.slider_max, key.value = low, high, 0

    canal = np.arange(len(rig.rest)) == rig.landmarks[list(rig.landmark_names).index("canal")]
    groups = {**dict(zip(BENDY_BONES, rig.weights.T)), RIGID_BONE: 1 - rig.weights.sum(1), CANAL_GROUP: canal}
    for name, weights in groups.items():
        group = ear.vertex_groups.new(name=name)
        for vertex in np.flatnonzero(weights > 1e-6).tolist():
            group.add([vertex], float(weights[vertex]), "REPLACE")

    ear.parent = ear.modifiers.new("Armature", "ARMATURE").object = _armature()
    warp = ear.modifiers.new("Parent scale", "WARP")
    warp.object_from = warp.object_to = ear.parent
    warp.bone_from, warp.bone_to, warp.falloff_type = RIGID_BONE, PARENT_BONE, "NONE"
    for screen in bpy.data.screens:
        for space in (space for area in screen.areas for space in area.spaces if space.type == "VIEW_3D"):
            view = space.region_3d
            view.view_location, view.view_distance, view.view_rotation = (-10, 10, 4), 160, (0, 0, 0.5**0.5, 0.5**0.5)
    bpy.context.view_layer.update()
    ear[posing.IDENTITY] = f"{posing.find_rig('the export').structure()} {rig.digest}"
