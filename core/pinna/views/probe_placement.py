"""Which faces of a rig become probes, and which cameras see them."""

import numpy as np

from pinna.data.cameras import Cameras, millimetres
from pinna.data.parameters import DEFAULT
from pinna.geometry.normals import centres_and_normals
from pinna.rig.interface import Rig, on_pinna
from pinna.views.rasteriser import rasterise

GRAZING_COSINE = 0.15  # between a probe's normal and its line of sight; a view that is more oblique is not used

_SHADOW_MAP_SIZE = 512  # px; a finer map tells better what is hidden, and takes longer to draw
_SHADOW_BIAS_MM = 1  # a visible point lies this near to the depth of its pixel, whose centre is a little beside it
_LEAST_VIEWS = 2  # of the study's 25 see each probe
_NORMAL_WEIGHT_MM = 3.0  # probes spread over positions and normals, where a unit of normal counts for this much
_SCALP_MM = 3.0  # how far beside the pinna the scalp still gets probes; scans end at different places beyond
_SAGITTAL_AXES = [0, 2]  # x and z


def visibility(points: np.ndarray, normals: np.ndarray, rig: Rig, positions: np.ndarray) -> np.ndarray:
    """(views, points): whether cameras at `positions` (views, 4) see points (p, 3) on the rig's default ear.

    This is the test of a shadow map: a point is seen if it faces the camera, and has the depth that its pixel shows.
    """
    cameras = Cameras(positions, _SHADOW_MAP_SIZE)
    _, stored = rasterise(rig.vertices(DEFAULT), rig.faces, cameras)
    rotations = cameras.matrices[..., :3]
    translations = cameras.matrices[..., 3]
    right, down, depth = np.einsum("vij,pj->ivp", rotations, points) + translations.T[..., None]

    def nearest_pixel(offset: np.ndarray) -> np.ndarray:
        exact = (cameras.size - 1) / 2 + cameras.focal[:, None] * offset / depth
        return np.rint(exact).astype(int).clip(0, cameras.size - 1)

    views = np.arange(len(cameras))[:, None]
    shown = millimetres(stored[views, nearest_pixel(down), nearest_pixel(right)])
    is_uncovered = np.abs(shown - depth) < _SHADOW_BIAS_MM
    faces_camera = rotations[:, 2] @ normals.T < -GRAZING_COSINE
    return is_uncovered & faces_camera


def _within_outline(points: np.ndarray, rig: Rig) -> np.ndarray:
    """(p,): whether points (p, 3), seen from the side, share a cell of a coarse grid with a vertex of the pinna."""
    outline = rig.vertices(DEFAULT)[:, _SAGITTAL_AXES]
    is_pinna = on_pinna(rig)

    def cells(places: np.ndarray) -> tuple[np.ndarray, ...]:
        return tuple(((places - outline.min(0)) / _SCALP_MM + 0.5).astype(int).T)

    occupied = np.zeros(np.ceil(np.ptp(outline, axis=0) / _SCALP_MM).astype(int) + 2, bool)
    occupied[cells(outline[is_pinna])] = True
    return occupied[cells(points[:, _SAGITTAL_AXES])]


def _farthest_points(places: np.ndarray, count: int) -> list[int]:
    """Farthest-point sampling of places (p, d): from the first, take the one furthest from all that are taken."""
    coordinates = places.T.astype(np.float32).copy()
    squared_gaps = np.full(len(places), np.inf, np.float32)
    chosen = [0]
    while len(chosen) < count:
        to_latest = np.square(coordinates - coordinates[:, chosen[-1], None]).sum(0)
        np.minimum(squared_gaps, to_latest, out=squared_gaps)
        chosen.append(int(squared_gaps.argmax()))
    return chosen


def choose_faces(rig: Rig, count: int) -> np.ndarray:
    """(count,) sorted faces of the pinna that the study's cameras see, as unlike in place and normal as can be."""
    points, normals = centres_and_normals(rig.vertices(DEFAULT)[rig.faces])
    views = visibility(points, normals, rig, Cameras.standard().positions).sum(0)
    usable = np.flatnonzero(_within_outline(points, rig) & (views >= _LEAST_VIEWS))
    places = np.hstack([points, _NORMAL_WEIGHT_MM * normals])[usable]
    return np.sort(usable[_farthest_points(places, count)])
