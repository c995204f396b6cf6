"""From parameters or meshes to views."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache

import numpy as np

from pinna.data.cameras import DEPTH_OFFSET, Cameras
from pinna.data.ears import Ears
from pinna.data.joining import regroup
from pinna.data.meshes import Meshes
from pinna.data.packed import Packed
from pinna.data.record import Record
from pinna.data.views import Views
from pinna.errors import PinnaError, check_choice
from pinna.gpu import DEVICES, own_kernels_on_gpu, within_memory
from pinna.parallel import Workers, cores, ordered_map
from pinna.rig.interface import Rig
from pinna.rig.meshing import left_meshes
from pinna.views.flaws import Flaws, Pictures, random_for
from pinna.views.rasteriser import rasterise

AIM_MM = 50  # some vertex of an ear lies this near to the point at which the cameras aim
SPECK_MM = 15  # an ear is 80 mm across; in cm or inches it would be 8 or 3
_TASK_PIXELS = 16 << 20  # what one thread takes on at a time
_REMOTE_TASKS = 3  # so many of those go to another machine together
_BATCH_PIXELS = 48 << 20  # about 12 MB once compressed
_MEMORY_PIXELS = 100 << 20  # all threads together, at 5 bytes each


def check_visible(vertices: np.ndarray, faces: np.ndarray, cameras: Cameras, name: str) -> None:
    """Refuse a mesh that the cameras would miss, see as a speck or touch."""
    remedy = "give its `units`, or bring it into the ear frame with `fit()`"
    if not len(faces):
        raise PinnaError(f"{name} is a point cloud, which has no surface to draw; give a mesh, or use `fit()`")
    columns = np.ascontiguousarray(vertices.T)
    radii = np.sqrt(np.einsum("kv,kv->v", columns, columns))
    if radii.min() > AIM_MM:
        import igl

        gap = (
            igl.point_mesh_squared_distance(np.zeros((1, 3)), vertices.astype(float), faces.astype(np.int64))[0][0]
            ** 0.5
        )
        if gap > AIM_MM:
            raise PinnaError(f"the cameras aim at the origin and would miss {name}, {gap:.0f} mm away; {remedy}")
    if (size := np.ptp(columns, axis=1).max()) < SPECK_MM:
        raise PinnaError(f"{name} is {size:.2g} mm across, and the cameras would see a speck; {remedy}")
    axes = cameras.matrices[:, 2]
    if (
        radii.max() > axes[:, 3].min() - DEPTH_OFFSET - 1
        and (vertices @ axes[:, :3].T + axes[:, 3]).min() < DEPTH_OFFSET + 1
    ):
        raise PinnaError(f"{name} is too large: it comes within {DEPTH_OFFSET:g} mm of a camera; {remedy}")


def tasks(batches: Iterable[Record], ears: int) -> Iterator[Ears | Meshes]:
    """Parameters or meshes, a few ears at a time."""
    for batch in batches:
        yield from batch.require(Ears, Meshes).parts(ears)


def _with_detail(meshes: Meshes, rig: Rig | None) -> Meshes:
    """Left meshes of fits, whose detail may be in their vertices alone, as in all files of pinna 0.2."""
    if meshes.parameters is None or meshes.detail is not None:
        return meshes
    bare = left_meshes(meshes.as_type(Ears), rig).vertices
    if bare.shape != meshes.vertices.shape:
        return meshes
    return replace(meshes, detail=(meshes.vertices - bare).astype(np.float32))


def visible_meshes(task: Ears | Meshes, cameras: Cameras, rig: Rig | None) -> Meshes:
    """A task's ears as left meshes, all of which the cameras can see."""
    meshes = left_meshes(task, rig) if isinstance(task, Ears) else task.as_left()
    for ear, vertices in zip(meshes.id, meshes.vertices):
        check_visible(vertices, meshes.faces, cameras, f"ear {ear}")
    are_of_fits = isinstance(task, Meshes) and task.inverted is not None
    return _with_detail(meshes, rig) if are_of_fits else meshes


def view_batch(meshes: Meshes, cameras: Cameras, pictures: Iterable[tuple[np.ndarray, np.ndarray]]) -> Views:
    """The views of some meshes, from each ear's image and depth."""
    image, depth = zip(*((Packed.of(image[None]), Packed.of(depth[None])) for image, depth in pictures))
    return meshes.as_type(Views, image=Packed.join(image), depth=Packed.join(depth), camera_positions=cameras.positions)


@cache
def _rasteriser(device: str) -> Callable[..., Pictures]:
    if not own_kernels_on_gpu(device):
        return rasterise
    from pinna.views.cuda import Renderer

    return Renderer().pictures


def render(
    batches: Iterable[Record],
    cameras: Cameras | None = None,
    rig: Rig | None = None,
    flaws: Flaws | None = None,
    seed: int = 0,
    device: str = "auto",
    workers: Workers | None = None,
) -> Iterator[Views]:
    """Grey image and depth of each ear in batches of parameters or meshes, drawn on all cores or by `workers`."""
    check_choice("device", device, DEVICES)
    cameras, flaws = cameras or Cameras.standard(), flaws or Flaws()
    pixels = len(cameras) * cameras.size**2
    ears = int(np.clip(_TASK_PIXELS // pixels, 1, 10))

    def draw(task: Ears | Meshes) -> Views:
        meshes = visible_meshes(task, cameras, rig)
        pictures = (
            flaws.capture(vertices, meshes.faces, cameras, random_for(seed, ear), _rasteriser(device))
            for ear, vertices in zip(meshes.id, meshes.vertices)
        )
        with within_memory("use fewer or smaller views"):
            return view_batch(meshes, cameras, pictures)

    if workers:
        drawn = workers.map(draw, tasks(batches, _REMOTE_TASKS * ears))
    else:
        drawn = ordered_map(draw, tasks(batches, ears), min(cores(), _MEMORY_PIXELS // max(pixels, 2 << 20)))
    return regroup(drawn, int(np.clip(_BATCH_PIXELS // pixels, 1, 256)))
