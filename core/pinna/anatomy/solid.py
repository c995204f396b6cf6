"""The anatomy as an implicit solid: a field on a grid, roughly the signed distance in mm, negative in tissue.

It is constructive solid geometry with rounded edges. The negative of a field is the complement of its solid. Each
`fillet` and `rounding` is part of the ear's design, like the tables in `outlines`.
"""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import RBFInterpolator
from scipy.ndimage import gaussian_filter, map_coordinates

from pinna.anatomy import outlines
from pinna.anatomy.splines import Knots, outline_distance, side_view, spline

# The grid, in mm in the ear frame.
LOW = np.array([-44.0, -8.0, -42.0])
HIGH = np.array([25.0, 29.0, 50.0])
STEP_MM = 0.3  # under half an edge of the mesh
AXES = [np.arange(low, high, STEP_MM) for low, high in zip(LOW, HIGH)]
_SIDE_SHAPE = len(AXES[0]), len(AXES[2])
_SIDE_POINTS = np.stack(np.meshgrid(AXES[0], AXES[2], indexing="ij"), -1).reshape(-1, 2)

BLUR_MM = 0.5  # the SD that takes the kinks out of a field
SLOPE_BLUR_MM = 2  # a relief's slope only scales its distances, and must add no shape of its own
FAR_MM = 4.0  # beyond the widest fillet, so a ridge's field need not be exact there

# Balls along each ridge. They lie much closer than their radius, so their union is a smooth tube.
_RIDGE_BALLS = 120
_CANAL_BALLS = 10
_HELIX_SECTIONS = 260
_BALLS_PER_SECTION = 24


@dataclass(frozen=True)
class Solid:
    """Fields (nx, ny, nz) of the whole ear and of the bare scalp."""

    tissue: np.ndarray
    scalp: np.ndarray


def interpolated(field: np.ndarray, points: np.ndarray) -> np.ndarray:
    """A field's values at points (n, 3), trilinearly."""
    return map_coordinates(field, ((points - LOW) / STEP_MM).T, order=1, mode="nearest")


def _prism(outline: Knots) -> np.ndarray:
    """An outline of the side view, extruded along y."""
    return outline_distance(outline, _SIDE_POINTS).reshape(_SIDE_SHAPE)[:, None, :]


def _below(relief: Knots) -> np.ndarray:
    """The half space under a thin-plate spline h(x, z). To first order its distance is (y − h) / √(1 + |∇h|²)."""
    points = np.array(relief, float)
    height = RBFInterpolator(side_view(points), points[:, 1])(_SIDE_POINTS).reshape(_SIDE_SHAPE)
    height = gaussian_filter(height, BLUR_MM / STEP_MM, mode="nearest")
    slope = gaussian_filter(np.hypot(*np.gradient(height, STEP_MM)), SLOPE_BLUR_MM / STEP_MM)
    y = AXES[1][None, :, None]
    return (y - height[:, None, :]) / np.hypot(1, slope)[:, None, :]


def _balls(balls: np.ndarray) -> np.ndarray:
    """The union of balls (n, 4), each a centre c and a radius r: min (|p − c| − r), up to FAR_MM."""
    field = np.full([len(axis) for axis in AXES], FAR_MM, np.float32)
    for *centre, radius in balls:
        reach = radius + FAR_MM
        box = tuple(slice(*np.searchsorted(axis, [c - reach, c + reach])) for axis, c in zip(AXES, centre))
        squares = [((axis[part] - c) ** 2).astype(np.float32) for axis, part, c in zip(AXES, box, centre)]
        xx, yy, zz = np.ix_(*squares)
        np.minimum(field[box], np.sqrt(xx + yy + zz) - np.float32(radius), out=field[box])
    return field


def _union(a: np.ndarray, b: np.ndarray, fillet: float) -> np.ndarray:
    """The quadratic smooth minimum min(a, b) − k h² / 4, with h = max(1 − |a − b| / k, 0), for a fillet of k mm."""
    return np.minimum(a, b) - fillet / 4 * np.maximum(1 - np.abs(a - b) / fillet, 0) ** 2


def _intersection(a: np.ndarray, b: np.ndarray, rounding: float) -> np.ndarray:
    return -_union(-a, -b, rounding)


def _difference(a: np.ndarray, b: np.ndarray, rounding: float) -> np.ndarray:
    return _intersection(a, -b, rounding)


def _helix() -> np.ndarray:
    """Balls along elliptic arcs that rise from the floor of the scapha, bulge outward and curl back over it.

    At the angle φ on its arc, a ball lies width / 2 × cos φ outward of the crest and height / 2 × (1 − sin φ) plus the
    cartilage's half thickness under it. In the outer wall the balls grow inward, so that its outside stays in place.
    """
    sections = spline(outlines.HELIX, _HELIX_SECTIONS)
    crest = sections[:, :3]
    height, width, half_thickness, curl = sections[:, 3:].T[..., None]
    outward = np.cross([0, 1, 0], np.gradient(crest, axis=0))
    outward /= np.linalg.norm(outward, axis=1, keepdims=True)

    foot = outlines.HELIX_FOOT_DEGREES
    angle = np.radians(foot + (curl - foot) * np.linspace(0, 1, _BALLS_PER_SECTION))
    growth = outlines.HELIX_WALL * width * np.cos(angle).clip(0)
    centres = crest[:, None] + (width / 2 * np.cos(angle) - growth)[..., None] * outward[:, None]
    centres[..., 1] += height / 2 * (np.sin(angle) - 1) - half_thickness
    return _balls(np.dstack([centres, half_thickness + growth]).reshape(-1, 4))


def build_solid() -> Solid:
    """Plate and root on the scalp, less the concha, plus the helix and the ridges, less the canal."""
    scalp = _below(outlines.SCALP)
    under_face = _below(outlines.FACE)

    slab = _difference(under_face, _below(outlines.BACK), rounding=1.0)
    plate = _intersection(slab, _prism(outlines.PLATE), rounding=3.5)
    bulge = outlines.ROOT_BULGE_MM * np.clip(scalp / outlines.ROOT_BULGE_HEIGHT_MM, 0, 1) ** 2
    root = _intersection(_prism(outlines.ROOT) - bulge, under_face + outlines.ROOT_UNDER_FACE_MM, rounding=2.0)
    tissue = _union(plate, root, fillet=2.5)
    tissue = _union(tissue, scalp, fillet=4.0)

    concha = _difference(_prism(outlines.CONCHA), _below(outlines.CONCHA_FLOOR), rounding=6.0)
    tissue = _difference(tissue, concha, rounding=2.0)
    tissue = _union(tissue, _helix(), fillet=1.5)
    for fillet, ridge in outlines.RIDGES.values():
        tissue = _union(tissue, _balls(spline(ridge, _RIDGE_BALLS)), fillet)
    tissue = _difference(tissue, _balls(spline(outlines.CANAL, _CANAL_BALLS)), rounding=1.0)
    return Solid(gaussian_filter(tissue, BLUR_MM / STEP_MM, mode="nearest"), scalp)
