"""The Cycles scene: one white ear, one camera, one lamp."""

from contextlib import suppress
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from pinna.errors import PinnaError

# BezierPPM's lamp, which shines straight down. Its size is in a file that we lack, so this one is Blender's default.
AREA_LOCATION, AREA_WATTS = (-10, 150, 100), 200_000
AREA_BOUNCES, AREA_ALBEDO = 12, 0.8


def mesh_object(name: str, vertices: np.ndarray, faces: np.ndarray) -> Any:
    mesh = bpy.data.meshes.new(name)
    mesh.from_pydata(vertices.tolist(), [], faces.tolist())
    mesh.shade_smooth()
    item = bpy.data.objects.new(name, mesh)
    bpy.context.scene.collection.objects.link(item)
    return item


def _use_gpu() -> bool:
    preferences = bpy.context.preferences.addons["cycles"].preferences
    for kind in ("OPTIX", "CUDA", "HIP", "METAL", "ONEAPI"):
        with suppress(TypeError):  # a kind that this build lacks
            preferences.compute_device_type = kind
            devices = preferences.get_devices_for_type(kind)
            for device in devices:
                device.use = device.type == kind
            if any(device.use for device in devices):
                return True
    return False


def set_up(size: int, samples: int, denoise: bool, area_light: bool, device: str) -> dict[str, Any]:
    bpy.ops.wm.read_factory_settings(use_empty=True)
    scene = bpy.context.scene
    render, cycles = scene.render, scene.cycles
    render.engine, render.use_persistent_data, render.use_compositing = "CYCLES", True, False
    render.resolution_x = render.resolution_y = size
    gpu = device != "cpu" and _use_gpu()
    if device == "cuda" and not gpu:
        raise PinnaError("Cycles finds no GPU; check the driver, or use `device='cpu'`")
    cycles.device, cycles.denoising_use_gpu = "GPU" if gpu else "CPU", gpu
    cycles.samples, cycles.use_denoising, cycles.use_adaptive_sampling = samples, denoise, False
    cycles.max_bounces = cycles.diffuse_bounces = AREA_BOUNCES if area_light else 0
    cycles.filter_width = 0.01  # images are sampled at pixel centres, as depth is
    cycles.use_light_tree = False
    bpy.context.view_layer.use_pass_z = True
    settings = render.image_settings
    settings.media_type = "MULTI_LAYER_IMAGE"
    settings.file_format, settings.color_depth, settings.exr_codec = "OPEN_EXR_MULTILAYER", "32", "NONE"

    skin = bpy.data.materials.new("Skin")
    nodes = skin.node_tree.nodes
    diffuse = nodes.new("ShaderNodeBsdfDiffuse")
    diffuse.inputs["Color"].default_value = *[AREA_ALBEDO if area_light else 1] * 3, 1
    skin.node_tree.links.new(diffuse.outputs[0], nodes["Material Output"].inputs["Surface"])

    scene.camera = bpy.data.objects.new("Camera", bpy.data.cameras.new("Camera"))
    scene.camera.data.clip_start, scene.camera.data.clip_end = 1, 1000
    lamp = bpy.data.objects.new("Lamp", bpy.data.lights.new("Lamp", "AREA" if area_light else "POINT"))
    if area_light:
        lamp.location, lamp.data.energy = AREA_LOCATION, AREA_WATTS
    else:
        lamp.parent, lamp.data.shadow_soft_size = scene.camera, 0
    for item in (scene.camera, lamp):
        scene.collection.objects.link(item)
    return {"gpu": gpu}


def set_mesh(vertices: np.ndarray, faces: np.ndarray) -> None:
    if "Ear" in bpy.data.meshes:
        bpy.data.meshes.remove(bpy.data.meshes["Ear"])
    mesh_object("Ear", vertices, faces).data.materials.append(bpy.data.materials["Skin"])


def shoot(matrix: np.ndarray, field_of_view: float, brightness: float, path: str) -> None:
    """Render from a camera of `Cameras.matrices`. `brightness` is what a lamp there gives the origin."""
    scene, distance = bpy.context.scene, matrix[2, 3]
    world = np.eye(4)
    world[:3] = np.c_[matrix[:, :3].T * [1, -1, -1], -distance * matrix[2, :3]]  # Blender's look along −z, with y up
    scene.camera.matrix_world, scene.camera.data.angle = Matrix(world.tolist()), np.radians(field_of_view)
    if (lamp := bpy.data.lights["Lamp"]).type == "POINT":
        watts = brightness * (2 * np.pi * distance) ** 2
        if not np.isclose(lamp.energy, watts):
            lamp.energy = watts
    bpy.ops.render.render()
    bpy.data.images["Render Result"].save_render(path)
