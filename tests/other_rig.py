"""Writes a rig built unlike pinna's: quads, v1's names, turned and Euler bones, a scaled armature, and scripts."""

import sys

import bpy
import numpy as np

CURVES = ["Lobulus", "Helix_low", "Helix_middle", "Helix_up", "Tragus", "Antitragus", "Antihelix"]
CURVES += ["Crus_inferius_anthelicis", "Crus_superius_anthelicis"]
path = sys.argv[1]

bpy.ops.wm.read_factory_settings(use_empty=True)
bpy.ops.mesh.primitive_grid_add(x_subdivisions=36, y_subdivisions=36, size=72, rotation=(-np.pi / 2, 0, 0))
ear = bpy.context.object
ear.name = "ARI_PPM_v1"
ear.shape_key_add(name="Basis")
for point in ear.shape_key_add(name="Scapha-Depth").data:
    point.co.z -= 2

bpy.ops.object.armature_add(enter_editmode=True)
armature = bpy.context.object
armature.scale = 2, 2, 2
bones = armature.data.edit_bones
parent = bones[0]
parent.name, parent.head, parent.tail = "Size-Bendy", (1, -2, -3), (1, -2, 5)
for index, curve in enumerate(CURVES):
    x = 4 * index - 16
    for end, head, tail in (("Start", -10, -9), ("End", 10, 11), ("Bendy", -10, 10)):
        bone = bones.new(f"{curve}-{end}")
        bone.head, bone.tail, bone.roll = (x, 0, head), (x, 0, tail), index
        bone.parent = bones[f"{curve}-Start"] if end == "Bendy" else parent
    group = ear.vertex_groups.new(name=f"{curve}-Bendy")
    group.add([v.index for v in ear.data.vertices if abs(v.co.x - 2 * x) < 4.5], 1, "REPLACE")
bpy.ops.object.mode_set(mode="POSE")
for curve in CURVES:
    track = armature.pose.bones[f"{curve}-Bendy"].constraints.new("DAMPED_TRACK")
    track.target, track.subtarget = armature, f"{curve}-End"
ear.modifiers.new("Armature", "ARMATURE").object = armature
ear.modifiers.new("Subdivision", "SUBSURF").levels = 1

start = armature.pose.bones["Lobulus-Start"]
start.rotation_mode, start.location, start.rotation_euler = "XYZ", (0, 0.25, 0), (0, 0.1, 0)
start.keyframe_insert("location")
ear.data.shape_keys.key_blocks["Scapha-Depth"].value = 0.25

script = bpy.data.texts.new("autorun.py")
script.write(f"open({path + '.ran'!r}, 'w')")
script.use_module = True
ear.driver_add("pass_index").driver.expression = f"bool(open({path + '.ran'!r}, 'w'))"
bpy.ops.wm.save_as_mainfile(filepath=path)
