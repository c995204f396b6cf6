"""Compares a guessed ear with its views at a few hundred points of the skin, whatever the cameras.

Each probe is a face of the rig. It is projected into every view that sees it on the template, and what those views
show there is pooled, so the result has one size for any number of views and pixels.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
from numba import njit

from pinna.data.cameras import DEPTH_OFFSET, DEPTH_STEP, Cameras, millimetres
from pinna.data.parameters import DEFAULT
from pinna.kernels import kernel
from pinna.rig.interface import Rig
from pinna.views.formulas import EXPOSURE
from pinna.views.rasteriser import rasterise

COUNT = 512
FEATURES = 3  # of each probe
GRAZING = 0.15  # the least cosine between a probe's normal and its line of sight
LEAST_SCALE_MM = 0.02
_NORMAL_MM = 3.0  # probes spread over positions and normals, where a unit of normal counts for this much
_SCALP_MM = 3.0  # how far beside the pinna the scalp still gets probes; scans end at different places beyond
_MM_PER_GREY = 0.03  # roughly how far an ear is off when its shading is off by one level

_kernel = kernel(fastmath={"nsz", "arcp", "contract", "reassoc"}, error_model="numpy")
_inline = njit(inline="always", error_model="numpy")


@_inline
def _seen_at(m: np.ndarray, focal: float, size: int, p: np.ndarray, n: np.ndarray, setback: float) -> tuple:
    """A probe's column, row and depth in a view, how squarely it faces it, and its distance over its depth."""
    x = m[0, 0] * p[0] + m[0, 1] * p[1] + m[0, 2] * p[2]
    y = m[1, 0] * p[0] + m[1, 1] * p[1] + m[1, 2] * p[2]
    z = m[2, 0] * p[0] + m[2, 1] * p[1] + m[2, 2] * p[2] + m[2, 3] + setback
    x, y, facing = x / z, y / z, 0.0
    for k in range(3):
        facing -= n[k] * (x * m[0, k] + y * m[1, k] + m[2, k])
    column, row = (size - 1) / 2 + focal * x, (size - 1) / 2 + focal * y
    inside = z > 1 and 0 <= column < size - 1 and 0 <= row < size - 1
    return column, row, z, facing if inside else 0.0, np.sqrt(1 + x * x + y * y)


@_inline
def _around(picture: np.ndarray, column: float, row: float) -> tuple[float, float, float, float]:
    """A picture's interpolated value, the nearest pixel, and the least and greatest of the four around."""
    i, j = int(row), int(column)
    s, t = column - j, row - i
    a, b = float(picture[i, j]), float(picture[i, j + 1])
    c, d = float(picture[i + 1, j]), float(picture[i + 1, j + 1])
    nearest = (a if s < 0.5 else b) if t < 0.5 else (c if s < 0.5 else d)
    return (a + s * (b - a)) * (1 - t) + (c + s * (d - c)) * t, nearest, min(a, b, c, d), max(a, b, c, d)


@_kernel
def _depth_gaps(
    points: np.ndarray, normals: np.ndarray, sight: tuple, depth: np.ndarray, setbacks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each view and probe, how far the seen skin lies behind the probe (infinite in the background) and a weight.

    Each view's median difference in depth is moved into its setback, since a camera's distance may be unknown.
    """
    matrices, focal, sees = sight
    gaps, weights = np.zeros(sees.shape), np.zeros(sees.shape)
    facings, found = np.zeros(len(points)), np.empty(len(points))
    for view in range(len(sees)):
        count, picture, m = 0, depth[view], matrices[view]
        edge = (1.5 + 4 * m[2, 3] / focal[view]) / DEPTH_STEP
        for probe in range(len(points)):
            if not sees[view, probe]:
                continue
            column, row, z, facing, _ = _seen_at(
                m, focal[view], len(picture), points[probe], normals[probe], setbacks[view]
            )
            if facing > GRAZING:
                between, nearest, least, greatest = _around(picture, column, row)
                smooth = least > 0 and greatest - least < edge
                gap = DEPTH_OFFSET + DEPTH_STEP * (between if smooth else nearest) - z if nearest else np.inf
                gaps[view, probe], facings[probe] = gap, facing
                weights[view, probe] = facing * facing * (1 if smooth else 0.1)
                found[count], count = gap, count + (nearest > 0)
        middle = np.median(found[:count]) if count else 0.0
        setbacks[view] += middle
        for probe in range(len(points)):
            gaps[view, probe] = (gaps[view, probe] - middle) * facings[probe] if weights[view, probe] else 0.0
    return gaps, weights


@_kernel
def _pool_depth(gaps: np.ndarray, weights: np.ndarray, out: np.ndarray) -> float:
    """Each probe's gap in mm, the share of its views that agree with it, and the share in which it floats in air."""
    some = np.abs(gaps.ravel()[::5])
    sizes = some[(some > 0) & (some < 1e3)]
    scale = max(1.5 * np.quantile(sizes, 0.7), LEAST_SCALE_MM) if len(sizes) else 1.0
    for probe in range(gaps.shape[1]):
        whole = agreeing = total = air = 0.0
        for view in range(len(gaps)):
            weight, gap = weights[view, probe], gaps[view, probe]
            if weight:
                trust = 1 / (1 + (gap / scale) ** 2 / 4) ** 2 if gap < 1e3 else 0.0
                whole, agreeing = whole + weight, agreeing + weight * trust
                total, air = total + weight * trust * min(gap, 1e3), air + weight * (1 - trust) * (gap > 0)
        whole += 1e-30
        out[0, probe] = total / (agreeing + 1e-30)
        out[1, probe], out[2, probe] = agreeing / whole, air / whole
    return scale


@_kernel
def _pool_grey(points: np.ndarray, normals: np.ndarray, sight: tuple, image: np.ndarray, out: np.ndarray) -> float:
    """How much brighter each probe looks than it should, and how that changes as the camera moves along x and z.

    Each view's brightness is taken as unknown. Returns the RMS difference in grey levels.
    """
    matrices, focal, sees = sight
    shown, expected, whole = np.zeros(len(points)), np.zeros(len(points)), np.full(len(points), 1e-9)
    squares = count = 0.0
    out[:] = 0
    for view in range(len(sees)):
        m, expected[:] = matrices[view], 0
        for probe in np.flatnonzero(sees[view]):
            column, row, z, facing, slant = _seen_at(m, focal[view], image.shape[1], points[probe], normals[probe], 0.0)
            if facing > GRAZING:
                shown[probe] = _around(image[view], column, row)[0]
                expected[probe] = 255 * EXPOSURE * facing * (m[2, 3] / z) ** 2 / slant**3
        gain = (np.sum(shown * expected) + 1) / (np.sum(expected**2) + 1)
        for probe in np.flatnonzero(expected):
            excess = shown[probe] / max(gain, 0.05) - expected[probe]
            whole[probe], squares, count = whole[probe] + 1, squares + excess**2, count + 1
            out[0, probe] += excess
            out[1, probe] += 2 * excess * m[2, 0]
            out[2, probe] += 2 * excess * m[2, 2]
    out /= whole
    return max(np.sqrt(squares / count), 1.0) if count else 255.0


@dataclass(frozen=True)
class Reading:
    """What the probes of some ears found: `values` (n, 3, probes), and each ear's typical difference in mm."""

    values: np.ndarray
    scales: np.ndarray


def _visible(points: np.ndarray, normals: np.ndarray, rig: Rig, positions: np.ndarray) -> np.ndarray:
    """(views, points): whether each camera sees each point of the template."""
    cameras = Cameras(positions, 512)
    depth = millimetres(rasterise(rig.vertices(DEFAULT), rig.faces, cameras)[1])
    local = np.einsum("vij,pj->vpi", cameras.matrices[..., :3], points) + cameras.matrices[:, None, :, 3]
    pixels = np.rint(255.5 + cameras.focal[:, None, None] * local[..., :2] / local[..., 2:]).astype(int).clip(0, 511)
    shown = depth[np.arange(len(cameras))[:, None], pixels[..., 1], pixels[..., 0]]
    return (np.abs(shown - local[..., 2]) < 1) & (cameras.matrices[:, 2, :3] @ normals.T < -GRAZING)


def _centres(corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Centres and unit normals of triangles (..., 3, 3)."""
    a, b, c = np.moveaxis(corners, -2, 0)
    normals = np.cross(b - a, c - a)
    return (a + b + c) / 3, normals / np.sqrt(np.einsum("...k,...k", normals, normals) + 1e-24)[..., None]


class Probes:
    """Some faces (indices) of a rig."""

    def __init__(self, rig: Rig, faces: np.ndarray) -> None:
        self.rig, self.faces = rig, faces
        self._corners = rig.faces[faces].ravel()
        self._sight = lru_cache(16)(self._sight_of)

    def _placed(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return _centres(self.rig.vertices(parameters, self._corners).reshape(*parameters.shape[:-1], -1, 3, 3))

    def _sight_of(self, positions: bytes, size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        cameras = Cameras(np.frombuffer(positions).reshape(-1, 4), size)
        return cameras.matrices, cameras.focal, _visible(*self._placed(DEFAULT), self.rig, cameras.positions)

    def read(
        self, parameters: np.ndarray, pictures: Iterable[np.ndarray], cameras: Cameras, setbacks: np.ndarray | None
    ) -> Reading:
        """Compare ears (n, 144) with their depth views or, without `setbacks`, with their images.

        `setbacks` (n, views) says how many mm further back each camera stood than its file says. It is updated.
        """
        sight = self._sight(cameras.positions.astype(float).tobytes(), cameras.size)
        values, scales = np.empty((len(parameters), FEATURES, len(self.faces))), np.empty(len(parameters))
        for ear, (points, normals, views) in enumerate(zip(*self._placed(parameters), pictures)):
            if setbacks is None:
                scales[ear] = _MM_PER_GREY * _pool_grey(points, normals, sight, views, values[ear])
                values[ear] *= _MM_PER_GREY
                continue
            for _ in range(3):  # a camera that was far off has made the probes look in the wrong places
                before = setbacks[ear].copy()
                found = _depth_gaps(points, normals, sight, views, setbacks[ear])
                if np.abs(setbacks[ear] - before).max() < 1.5:
                    break
            scales[ear] = _pool_depth(*found, values[ear])
        return Reading(values, scales)

    def residuals(
        self, parameters: np.ndarray, depth: Iterable[np.ndarray], cameras: Cameras
    ) -> tuple[np.ndarray, np.ndarray]:
        """How far ears lie from their depth views, as the RMS in mm of the best 95 % of probes, and the setbacks.

        The residual is NaN where the views show hardly any of the ear.
        """
        residuals, setbacks = np.full(len(parameters), np.nan), np.zeros((len(parameters), len(cameras)))
        for ear, (gaps, agreeing, air) in enumerate(self.read(parameters, depth, cameras, setbacks).values):
            if np.count_nonzero(agreeing) > max(np.count_nonzero(agreeing + air) / 4, 20):
                squares = np.sort(gaps[agreeing > 0] ** 2)
                residuals[ear] = np.sqrt(squares[: len(squares) * 95 // 100].mean())
        return residuals, setbacks

    def grey_residuals(self, parameters: np.ndarray, images: Iterable[np.ndarray], cameras: Cameras) -> np.ndarray:
        """How far ears' shading lies from their images, as the RMS in grey levels."""
        return self.read(parameters, images, cameras, None).scales / _MM_PER_GREY


@cache
def probes_of(rig: Rig) -> Probes:
    """Faces of the pinna that the study's cameras see, each as unlike the earlier ones as can be."""
    rest = rig.vertices(DEFAULT)
    points, normals = _centres(rest[rig.faces])
    pinna = rest[rig.region_names[rig.regions] != "scalp", ::2]
    beside = np.zeros(np.ceil(np.ptp(rest[:, ::2], axis=0) / _SCALP_MM).astype(int) + 2, bool)
    cells = [((p - rest[:, ::2].min(0)) / _SCALP_MM + 0.5).astype(int).T for p in (pinna, points[:, ::2])]
    beside[*cells[0]] = True
    usable = np.flatnonzero(
        beside[*cells[1]] & (_visible(points, normals, rig, Cameras.standard().positions).sum(0) > 1)
    )
    places = np.c_[points, _NORMAL_MM * normals][usable].T.astype(np.float32).copy()
    chosen, gaps = [0], np.full(len(usable), np.inf, np.float32)
    while len(chosen) < COUNT:
        np.minimum(gaps, np.square(places - places[:, chosen[-1], None]).sum(0), out=gaps)
        chosen.append(int(gaps.argmax()))
    return Probes(rig, np.sort(usable[chosen]))
