"""What every engine does around its drawing: from ears to meshes that the cameras see, and from pictures to views."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from pinna.data.cameras import DEPTH_OFFSET, Cameras
from pinna.data.ears import Ears
from pinna.data.meshes import Meshes
from pinna.data.packed import Packed
from pinna.data.record import Record
from pinna.data.views import Views
from pinna.errors import PinnaError
from pinna.geometry.mesh import Mesh
from pinna.geometry.nearest import nearest_on
from pinna.rig.interface import Rig
from pinna.rig.meshing import left_meshes
from pinna.views.rasteriser import Pictures

_AIM_MM = 50  # an ear's surface comes at least this near to the origin, at which the cameras aim
_SPECK_MM = 15  # an ear is 80 mm across; in cm or inches it would be 8 or 3
_LEAST_DEPTH_MM = DEPTH_OFFSET + 1  # just within what stored depth can hold


def check_visible(vertices: np.ndarray, faces: np.ndarray, cameras: Cameras, name: str) -> None:
    """Refuse a mesh, in mm in the ear frame, that the cameras would miss, see as a speck or touch.

    The vertices' distances from the origin clear a usual ear, which spares it the exact tests.
    """
    remedy = "give its `units`, or bring it into the ear frame with `fit()`"
    if not len(faces):
        raise PinnaError(f"{name} is a point cloud, which has no surface to draw; give a mesh, or use `fit()`")
    coordinates = np.ascontiguousarray(vertices.T)  # numpy reduces rows much faster than columns
    radii = np.sqrt(np.einsum("kv,kv->v", coordinates, coordinates))

    if radii.min() > _AIM_MM:
        (gap,) = nearest_on(Mesh(vertices, faces), np.zeros((1, 3))).distances
        if gap > _AIM_MM:
            raise PinnaError(f"the cameras aim at the origin and would miss {name}, {gap:.0f} mm away; {remedy}")

    extent = np.ptp(coordinates, axis=1).max()
    if extent < _SPECK_MM:
        raise PinnaError(f"{name} is {extent:.2g} mm across, and the cameras would see a speck; {remedy}")

    ahead = cameras.matrices[:, 2, :3]
    distances = cameras.matrices[:, 2, 3]
    may_be_near = distances.min() - radii.max() < _LEAST_DEPTH_MM
    if may_be_near and (vertices @ ahead.T + distances).min() < _LEAST_DEPTH_MM:
        raise PinnaError(f"{name} is too large: it comes within {DEPTH_OFFSET:g} mm of a camera; {remedy}")


def subjects(batches: Iterable[Record], count: int) -> Iterator[Ears | Meshes]:
    """The ears or meshes to draw, at most so many at a time."""
    for batch in batches:
        yield from batch.require(Ears, Meshes).parts(count)


def _with_detail(meshes: Meshes, rig: Rig | None) -> Meshes:
    """Left meshes of fits, whose detail may be in their vertices alone, as in all files of pinna 0.2."""
    if meshes.parameters is None or meshes.detail is not None:
        return meshes
    bare = left_meshes(meshes.as_type(Ears), rig).vertices
    if bare.shape != meshes.vertices.shape:
        return meshes
    return replace(meshes, detail=(meshes.vertices - bare).astype(np.float32))


def visible_meshes(ears: Ears | Meshes, cameras: Cameras, rig: Rig | None) -> Meshes:
    """Ears as left meshes in the ear frame, all of which the cameras can see."""
    meshes = left_meshes(ears, rig) if isinstance(ears, Ears) else ears.as_left()
    for ear, vertices in zip(meshes.id, meshes.vertices):
        check_visible(vertices, meshes.faces, cameras, f"ear {ear}")
    are_meshes_of_fits = isinstance(ears, Meshes) and ears.inverted is not None
    return _with_detail(meshes, rig) if are_meshes_of_fits else meshes


def views_of(meshes: Meshes, cameras: Cameras, pictures: Iterable[Pictures]) -> Views:
    """The views of some meshes, from each one's pictures, which are compressed as they come."""
    images = []
    depths = []
    for image, depth in pictures:
        images.append(Packed.of(image[None]))
        depths.append(Packed.of(depth[None]))
    return meshes.as_type(
        Views, image=Packed.join(images), depth=Packed.join(depths), camera_positions=cameras.positions
    )
