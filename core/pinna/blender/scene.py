"""The Cycles scene: one white ear, one camera, one lamp. A Blender unit is a millimetre."""

from contextlib import suppress
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from pinna.errors import PinnaError

# BezierPPM's lamp, which shines straight down. Its size is in a file that we lack, so this one is Blender's default.
AREA_LOCATION_MM = -10, 150, 100
AREA_WATTS = 200_000
AREA_BOUNCES = 12
AREA_ALBEDO = 0.8

FILTER_PIXELS = 0.01  # so narrow that images are sampled at pixel centres, as depth is
NEAREST_MM = 1  # the camera's clipping planes
FURTHEST_MM = 1000
_TO_BLENDER_CAMERA = 1, -1, -1  # ours looks along +z with y down, and Blender's along −z with y up


def mesh_object(name: str, vertices: np.ndarray, faces: np.ndarray) -> Any:
    """A new, smoothly shaded object in the scene."""
    mesh = bpy.data.meshes.new(name)
    mesh.from_pydata(vertices.tolist(), [], faces.tolist())
    mesh.shade_smooth()
    item = bpy.data.objects.new(name, mesh)
    bpy.context.scene.collection.objects.link(item)
    return item


def _use_gpu() -> bool:
    """Switch on the devices of the first kind that has any. False if there is none."""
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


def _set_up_cycles(samples: int, denoise: bool, bounces: int, gpu: bool) -> None:
    cycles = bpy.context.scene.cycles
    cycles.device = "GPU" if gpu else "CPU"
    cycles.samples = samples
    cycles.use_adaptive_sampling = False
    cycles.use_denoising = denoise
    cycles.denoising_use_gpu = gpu
    cycles.max_bounces = cycles.diffuse_bounces = bounces
    cycles.filter_width = FILTER_PIXELS
    cycles.use_light_tree = False


def _set_up_output(size: int) -> None:
    """Square pictures with their depth, as uncompressed 32-bit EXR."""
    render = bpy.context.scene.render
    render.resolution_x = render.resolution_y = size
    render.use_persistent_data = True
    render.use_compositing = False
    bpy.context.view_layer.use_pass_z = True
    render.image_settings.media_type = "MULTI_LAYER_IMAGE"
    render.image_settings.file_format = "OPEN_EXR_MULTILAYER"
    render.image_settings.color_depth = "32"
    render.image_settings.exr_codec = "NONE"


def _add_skin(albedo: float) -> None:
    """A grey, perfectly diffuse material."""
    tree = bpy.data.materials.new("Skin").node_tree
    diffuse = tree.nodes.new("ShaderNodeBsdfDiffuse")
    diffuse.inputs["Color"].default_value = albedo, albedo, albedo, 1
    tree.links.new(diffuse.outputs[0], tree.nodes["Material Output"].inputs["Surface"])


def _add_camera_and_lamp(area_light: bool) -> None:
    scene = bpy.context.scene
    scene.camera = bpy.data.objects.new("Camera", bpy.data.cameras.new("Camera"))
    scene.camera.data.clip_start = NEAREST_MM
    scene.camera.data.clip_end = FURTHEST_MM
    lamp = bpy.data.objects.new("Lamp", bpy.data.lights.new("Lamp", "AREA" if area_light else "POINT"))
    if area_light:
        lamp.location = AREA_LOCATION_MM
        lamp.data.energy = AREA_WATTS
    else:
        lamp.parent = scene.camera
        lamp.data.shadow_soft_size = 0
    scene.collection.objects.link(scene.camera)
    scene.collection.objects.link(lamp)


def set_up(size: int, samples: int, denoise: bool, area_light: bool, device: str) -> dict[str, Any]:
    """Start an empty scene for pictures of `size` pixels a side. Without the area light, the lamp is at the camera."""
    bpy.ops.wm.read_factory_settings(use_empty=True)
    bpy.context.scene.render.engine = "CYCLES"
    gpu = device != "cpu" and _use_gpu()
    if device == "cuda" and not gpu:
        raise PinnaError("Cycles finds no GPU; check the driver, or use `device='cpu'`")
    _set_up_cycles(samples, denoise, AREA_BOUNCES if area_light else 0, gpu)
    _set_up_output(size)
    _add_skin(AREA_ALBEDO if area_light else 1)
    _add_camera_and_lamp(area_light)
    return {"gpu": gpu}


def set_mesh(vertices: np.ndarray, faces: np.ndarray) -> None:
    """Replace the ear."""
    if "Ear" in bpy.data.meshes:
        bpy.data.meshes.remove(bpy.data.meshes["Ear"])
    mesh_object("Ear", vertices, faces).data.materials.append(bpy.data.materials["Skin"])


def shoot(matrix: np.ndarray, field_of_view: float, brightness: float, path: str) -> None:
    """Render from a camera (3, 4) of `Cameras.matrices`, with its field of view in degrees, into an EXR file.

    `brightness` is what a lamp at the camera gives to white skin that faces it at the origin. In Cycles, a point lamp
    of P watts at the distance r gives P / (2π r)².
    """
    rotation = matrix[:, :3]
    distance = matrix[2, 3]
    to_world = np.eye(4)
    to_world[:3, :3] = rotation.T * _TO_BLENDER_CAMERA
    to_world[:3, 3] = -distance * rotation[2]
    camera = bpy.context.scene.camera
    camera.matrix_world = Matrix(to_world.tolist())
    camera.data.angle = np.radians(field_of_view)

    lamp = bpy.data.lights["Lamp"]
    watts = brightness * (2 * np.pi * distance) ** 2
    if lamp.type == "POINT" and not np.isclose(lamp.energy, watts):  # a lamp that is left alone needs no update
        lamp.energy = watts
    bpy.ops.render.render()
    bpy.data.images["Render Result"].save_render(path)
