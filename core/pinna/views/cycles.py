"""Blender's path tracer, which is the study's own renderer."""

import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pinna.blender.session import Blender
from pinna.data.cameras import WHITE, Cameras, stored_depth
from pinna.data.record import Record
from pinna.data.views import Views
from pinna.errors import PinnaError, check_choice
from pinna.rig.interface import Rig
from pinna.views.flaws import Flaws, random_for
from pinna.views.formulas import EXPOSURE
from pinna.views.rasteriser import Pictures
from pinna.views.subjects import subjects, views_of, visible_meshes

_AREA_SAMPLES = 16  # for each pixel under the area light; more give less noise, and take longer


def _read_view(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """One view's grey image and stored depth, each (size, size), from the file that Blender wrote."""
    from pinna.files.pictures import depth_channel, read_exr

    channels = read_exr(path)
    depth = stored_depth(depth_channel(channels, path))
    radiance = next(values for name, values in channels.items() if name.endswith("Combined.G"))
    grey = np.clip(np.rint(WHITE * radiance), 1, WHITE)
    return np.where(depth > 0, grey, 0).astype(np.uint8), depth


def _shoot(blender: Blender, cameras: Cameras, path: Path) -> Pictures:
    """The pictures of Blender's present mesh. It hands pixels over only as a file, which is `path`."""
    images = []
    depths = []
    for matrix, (_, _, _, field_of_view) in zip(cameras.matrices, cameras.positions):
        blender("shoot", matrix=matrix, field_of_view=field_of_view, brightness=EXPOSURE, path=str(path))
        image, depth = _read_view(path)
        images.append(image)
        depths.append(depth)
    return np.array(images), np.array(depths)


@dataclass(frozen=True)
class Cycles:
    """Blender's path tracer, as the `engine` of `render`. It needs Blender's module.

    `lighting` is "camera" for a lamp at the camera, or "area" for BezierPPM's fixed one.
    `samples` are for each pixel. Light from the camera is direct alone, so it has no noise at its default of 1.
    Under the area light the default is 16.
    `denoise` turns the denoiser on or off. By default it is on only under the area light.
    """

    lighting: str = "camera"
    samples: int | None = None
    denoise: bool | None = None

    def __post_init__(self) -> None:
        check_choice("lighting", self.lighting, ("camera", "area"))
        if self.samples is not None and self.samples < 1:
            raise PinnaError(f"`samples` is {self.samples}; give 1 or more")


def _start_blender(engine: Cycles, size: int, device: str) -> Blender:
    area_light = engine.lighting == "area"
    default_samples = _AREA_SAMPLES if area_light else 1
    samples = engine.samples or default_samples
    denoise = area_light if engine.denoise is None else engine.denoise
    blender = Blender()
    blender("set_up", size=size, samples=samples, denoise=denoise, area_light=area_light, device=str(device))
    return blender


def path_traced(
    batches: Iterable[Record], engine: Cycles, cameras: Cameras, rig: Rig | None, flaws: Flaws, seed: int, device: str
) -> Iterator[Views]:
    """What `render` gives with this engine, an ear at a time."""
    if flaws.lamp_jitter:
        raise PinnaError("Cycles has its own lamps; leave out `lamp_jitter`, or use `lighting='area'`")
    blender = _start_blender(engine, cameras.size, device)
    with tempfile.TemporaryDirectory(prefix="pinna-") as folder:

        def draw(actual_cameras: Cameras, _lamps: np.ndarray) -> Pictures:
            return _shoot(blender, actual_cameras, Path(folder, "view.exr"))

        for ear in subjects(batches, 1):
            meshes = visible_meshes(ear, cameras, rig)
            blender("set_mesh", vertices=meshes.vertices[0], faces=meshes.faces)
            pictures = flaws.apply(draw, cameras, random_for(seed, meshes.id[0]))
            yield views_of(meshes, cameras, [pictures])
