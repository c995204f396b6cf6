"""The anatomy as an implicit solid: a field on a grid, roughly the signed distance in mm, negative in tissue."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.path import Path
from scipy.interpolate import CubicSpline, RBFInterpolator
from scipy.ndimage import gaussian_filter, map_coordinates
from scipy.spatial import cKDTree

from pinna.anatomy import outlines

Profile = Sequence[Sequence[float]]

LOW, HIGH = np.array([-44.0, -8.0, -42.0]), np.array([25.0, 29.0, 50.0])
STEP_MM = 0.3
AXES = [np.arange(low, high, STEP_MM) for low, high in zip(LOW, HIGH)]
SIDE_VIEW = np.stack(np.meshgrid(AXES[0], AXES[2], indexing="ij"), -1)  # (nx, nz, 2)
Y = AXES[1][None, :, None]
FAR_MM = 4.0  # beyond the widest fillet, so a ridge's field need not be exact there


@dataclass(frozen=True)
class Solid:
    """Fields (nx, ny, nz) of the whole ear and of the bare scalp."""

    tissue: np.ndarray
    scalp: np.ndarray


def at(field: np.ndarray, points: np.ndarray) -> np.ndarray:
    """A field's values at points (n, 3)."""
    return map_coordinates(field, ((points - LOW) / STEP_MM).T, order=1, mode="nearest")


def spline(table: Profile | np.ndarray, samples: int, closed: bool = False) -> np.ndarray:
    """Samples of the smooth curve through a table's rows, parameterised by chord length."""
    knots = np.array(table, float)
    if closed:
        knots = np.vstack([knots, knots[:1]])
    along = np.r_[0, np.linalg.norm(np.diff(knots[:, :3], axis=0), axis=1).cumsum()]
    curve = CubicSpline(along, knots, bc_type="periodic" if closed else "natural")
    return curve(np.linspace(0, along[-1], samples, endpoint=not closed))


def outline_distance(outline: Profile, points: np.ndarray) -> np.ndarray:
    """Signed distance of side-view points (n, 2) from an outline, negative inside."""
    curve = spline(outline, 2000, closed=True)
    return cKDTree(curve).query(points)[0] * np.where(Path(curve).contains_points(points), -1, 1)


def _prism(outline: Profile) -> np.ndarray:
    return outline_distance(outline, SIDE_VIEW.reshape(-1, 2)).reshape(SIDE_VIEW.shape[:2])[:, None, :]


def _below(relief: Profile) -> np.ndarray:
    """The half space under a thin-plate height field, its slope divided out to keep distances true."""
    points = np.array(relief, float)
    height = RBFInterpolator(points[:, ::2], points[:, 1])(SIDE_VIEW.reshape(-1, 2)).reshape(SIDE_VIEW.shape[:2])
    height = gaussian_filter(height, 0.5 / STEP_MM, mode="nearest")
    slope = gaussian_filter(np.hypot(*np.gradient(height, STEP_MM)), 2 / STEP_MM)
    return (Y - height[:, None, :]) / np.hypot(1, slope)[:, None, :]


def _balls(balls: np.ndarray) -> np.ndarray:
    """The union of balls (n, 4)."""
    field = np.full([len(axis) for axis in AXES], FAR_MM, np.float32)
    for *centre, radius in balls:
        reach = radius + FAR_MM
        box = tuple(slice(*np.searchsorted(axis, [c - reach, c + reach])) for axis, c in zip(AXES, centre))
        x, y, z = np.ix_(*(((axis[part] - c) ** 2).astype(np.float32) for axis, part, c in zip(AXES, box, centre)))
        np.minimum(field[box], np.sqrt(x + y + z) - np.float32(radius), out=field[box])
    return field


def _join(a: np.ndarray, b: np.ndarray, fillet: float) -> np.ndarray:
    """Union with a fillet: min(a, b) − k h² / 4, where h = max(1 − |a − b| / k, 0)."""
    return np.minimum(a, b) - fillet / 4 * np.maximum(1 - np.abs(a - b) / fillet, 0) ** 2


def _meet(a: np.ndarray, b: np.ndarray, rounding: float) -> np.ndarray:
    """Intersection with a rounded edge."""
    return -_join(-a, -b, rounding)


def _helix() -> np.ndarray:
    """Balls along elliptic arcs that rise from the floor of the scapha, bulge outward and curl back over it."""
    stations = spline(outlines.HELIX, 260)
    crest, (height, width, radius, curl) = stations[:, :3], stations[:, 3:].T[..., None]
    outward = np.cross([0, 1, 0], np.gradient(crest, axis=0))
    outward /= np.linalg.norm(outward, axis=1, keepdims=True)
    angle = np.radians(-75 + (curl + 75) * np.linspace(0, 1, 24))
    thicker = outlines.HELIX_WALL * width * np.cos(angle).clip(0)
    centres = crest[:, None] + (width / 2 * np.cos(angle) - thicker)[..., None] * outward[:, None]
    centres[..., 1] += height / 2 * (np.sin(angle) - 1) - radius
    return _balls(np.dstack([centres, radius + thicker]).reshape(-1, 4))


def build_solid() -> Solid:
    """Plate and root on the scalp, less the concha, plus the ridges, less the canal."""
    scalp, face = _below(outlines.SCALP), _below(outlines.FACE)
    plate = _meet(_meet(face, -_below(outlines.BACK), 1.0), _prism(outlines.PLATE), 3.5)
    root = _prism(outlines.ROOT) - outlines.ROOT_BULGE_MM * np.clip(scalp / 8, 0, 1) ** 2
    ear = _join(plate, _meet(root, face + 1.5, 2.0), 2.5)
    tissue = _join(ear, scalp, 4.0)
    concha = _meet(_prism(outlines.CONCHA), -_below(outlines.CONCHA_FLOOR), 6.0)
    tissue = _meet(tissue, -concha, 2.0)
    tissue = _join(tissue, _helix(), 1.5)
    for fillet, ridge in outlines.RIDGES.values():
        tissue = _join(tissue, _balls(spline(ridge, 120)), fillet)
    tissue = _meet(tissue, -_balls(spline(outlines.CANAL, 10)), 1.0)
    return Solid(gaussian_filter(tissue, 0.5 / STEP_MM, mode="nearest"), scalp)
