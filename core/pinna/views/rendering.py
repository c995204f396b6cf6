"""From parameters or meshes to views: which engine draws them, and on which cores or machines."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from pinna.aliases import Note
from pinna.cluster import cluster
from pinna.data.cameras import Cameras
from pinna.data.ears import Ears
from pinna.data.joining import regroup
from pinna.data.meshes import Meshes
from pinna.data.record import Record, Records, batches_of
from pinna.data.views import Views
from pinna.errors import PinnaError, check_choice, warn
from pinna.gpu import DEVICES, own_kernels_on_gpu, within_memory
from pinna.parallel import cores, ordered_map
from pinna.rig.interface import Rig
from pinna.views.cycles import Cycles, path_traced
from pinna.views.flaws import Flaws, random_for
from pinna.views.rasteriser import Pictures, rasterise
from pinna.views.subjects import subjects, views_of, visible_meshes

# What one thread takes on at a time. Larger tasks have less overhead, and smaller ones share the work more evenly.
_TASK_PIXELS = 16 << 20
_TASK_EARS = 10
_TASKS_PER_SHIPMENT = 3  # so many of those go to another machine together

# What is passed on at a time: about 12 MB once compressed.
_BATCH_PIXELS = 48 << 20
_BATCH_EARS = 256

# The threads' pictures together, at 5 bytes a pixel. Each thread counts for some pixels, however small its pictures.
_MEMORY_PIXELS = 100 << 20
_LEAST_THREAD_PIXELS = 2 << 20


@cache
def _rasteriser(device: str) -> Callable[..., Pictures]:
    if not own_kernels_on_gpu(device):
        return rasterise
    from pinna.views.cuda import Renderer

    return Renderer().rasterise


@dataclass(frozen=True)
class _Rasterising:
    """All that a thread or another machine needs to draw ears."""

    cameras: Cameras
    rig: Rig | None
    flaws: Flaws
    seed: int
    device: str

    @property
    def pixels_per_ear(self) -> int:
        return len(self.cameras) * self.cameras.size**2

    def ears_within(self, pixels: int, most: int) -> int:
        return int(np.clip(pixels // self.pixels_per_ear, 1, most))

    def draw(self, ears: Ears | Meshes) -> Views:
        meshes = visible_meshes(ears, self.cameras, self.rig)

        def capture(ear: str, vertices: np.ndarray) -> Pictures:
            random = random_for(self.seed, ear)
            return self.flaws.capture(vertices, meshes.faces, self.cameras, random, _rasteriser(self.device))

        with within_memory("use fewer or smaller views"):
            return views_of(meshes, self.cameras, map(capture, meshes.id, meshes.vertices))


def _rasterised(batches: Iterable[Record], job: _Rasterising, scheduler: str | None, note: Note) -> Iterator[Views]:
    task_ears = job.ears_within(_TASK_PIXELS, _TASK_EARS)
    with cluster(scheduler, note) as workers:
        if workers:
            drawn = workers.map(job.draw, subjects(batches, _TASKS_PER_SHIPMENT * task_ears))
        else:
            threads = min(cores(), _MEMORY_PIXELS // max(job.pixels_per_ear, _LEAST_THREAD_PIXELS))
            drawn = ordered_map(job.draw, subjects(batches, task_ears), threads)
        yield from regroup(drawn, job.ears_within(_BATCH_PIXELS, _BATCH_EARS))


def _needs_blender(engine: Cycles | None, rig: Rig | None) -> bool:
    from pinna.blender.rig import BlendRig

    return engine is not None or isinstance(rig, BlendRig)


def render(
    batches: Records,
    cameras: Cameras | None = None,
    rig: Rig | None = None,
    flaws: Flaws | None = None,
    seed: int = 0,
    device: str = "auto",
    scheduler: str | None = None,
    engine: Cycles | None = None,
    note: Note = warn,
) -> Iterator[Views]:
    """Grey images and depth of each ear, drawn as they are asked for.

    `batches` are `Ears`, or `Meshes` in mm in the ear frame. Right ears and fits are drawn as left ears in that frame.
    `cameras` are by default the study's 25, of 256 px. `rig` is needed for ears of a rig that is not built in.
    `flaws` are those of a real capture, and follow from `seed` and each ear's id. The views keep the nominal cameras.
    `device` is "cpu", "cuda" or "auto", which takes a GPU for Cycles and the CPU for the rasteriser.
    `scheduler` is the address of a Dask scheduler, whose workers then draw in place of this machine's cores.
    `engine` is a `Cycles` to path-trace in Blender, in place of pinna's rasteriser.
    `note` hears if the scheduler has no worker yet.
    """
    check_choice("device", device, DEVICES)
    if scheduler and _needs_blender(engine, rig):
        raise PinnaError("Blender runs on this machine alone; leave out `scheduler`")
    cameras = cameras or Cameras.standard()
    flaws = flaws or Flaws()
    if engine:
        return path_traced(batches_of(batches), engine, cameras, rig, flaws, seed, device)
    return _rasterised(batches_of(batches), _Rasterising(cameras, rig, flaws, seed, device), scheduler, note)
