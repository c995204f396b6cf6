"""The study's own renderer."""

import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pinna.blender.session import Blender
from pinna.data.cameras import Cameras, stored_depth
from pinna.data.record import Record
from pinna.data.views import Views
from pinna.errors import PinnaError, check_choice
from pinna.files.pictures import depth_channel, read_exr
from pinna.gpu import DEVICES
from pinna.rig.interface import Rig
from pinna.views.flaws import Flaws, Pictures, random_for
from pinna.views.formulas import EXPOSURE
from pinna.views.rendering import tasks, view_batch, visible_meshes

AREA_SAMPLES = 16


@dataclass(frozen=True)
class Cycles:
    """`lighting` is "camera" or "area". Light from the camera is direct alone, so one sample has no noise."""

    lighting: str = "camera"
    samples: int | None = None  # by default 1, and AREA_SAMPLES under the area light
    denoise: bool | None = None  # by default only under the area light
    device: str = "auto"

    def __post_init__(self) -> None:
        check_choice("lighting", self.lighting, ("camera", "area"))
        check_choice("device", self.device, DEVICES)

    def render(
        self,
        batches: Iterable[Record],
        cameras: Cameras | None = None,
        rig: Rig | None = None,
        flaws: Flaws | None = None,
        seed: int = 0,
    ) -> Iterator[Views]:
        """What `pinna.render` gives, an ear at a time."""
        if (flaws := flaws or Flaws()).lamp_jitter:
            raise PinnaError("Cycles has its own lamps; leave out `lamp_jitter`, or use `lighting='area'`")
        cameras, area, blender = cameras or Cameras.standard(), self.lighting == "area", Blender()
        samples, denoise = self.samples or (AREA_SAMPLES if area else 1), area if self.denoise is None else self.denoise
        blender("set_up", size=cameras.size, samples=samples, denoise=denoise, area_light=area, device=str(self.device))

        def shoot(matrix: np.ndarray, field_of_view: float, path: Path) -> tuple[np.ndarray, np.ndarray]:
            blender("shoot", matrix=matrix, field_of_view=field_of_view, brightness=EXPOSURE, path=str(path))
            channels = read_exr(path)
            depth = stored_depth(depth_channel(channels, path))
            grey = next(values for name, values in channels.items() if name.endswith("Combined.G"))
            return np.where(depth > 0, np.clip(np.rint(255 * grey), 1, 255), 0).astype(np.uint8), depth

        def draw(standing: Cameras, _: np.ndarray) -> Pictures:
            views = zip(standing.matrices, standing.positions[:, 3])
            image, depth = zip(*(shoot(*view, Path(folder, "view.exr")) for view in views))
            return np.array(image), np.array(depth)

        with tempfile.TemporaryDirectory(prefix="pinna-") as folder:  # Blender hands pixels over only as a file
            for task in tasks(batches, 1):
                meshes = visible_meshes(task, cameras, rig)
                blender("set_mesh", vertices=meshes.vertices[0], faces=meshes.faces)
                yield view_batch(meshes, cameras, [flaws.apply(draw, cameras, random_for(seed, meshes.id[0]))])
