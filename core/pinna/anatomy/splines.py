"""Smooth curves through the tables of `outlines` and `controls`."""

from collections.abc import Sequence

import numpy as np
from matplotlib.path import Path
from scipy.interpolate import CubicSpline
from scipy.spatial import cKDTree

Knots = (
    Sequence[Sequence[float]] | np.ndarray
)  # a row for each: a point, and after (x, y, z) any values that go with it

_OUTLINE_SAMPLES = 2000  # about 0.1 mm apart on the longest outline


def side_view(points: np.ndarray) -> np.ndarray:
    """The (x, z) of points (..., 3), as a view into them."""
    return points[..., ::2]


def spline(table: Knots, samples: int, closed: bool = False) -> np.ndarray:
    """Samples of the cubic spline through a table's rows, parameterised by chord length."""
    knots = np.array(table, float)
    if closed:
        knots = np.vstack([knots, knots[:1]])
    chords = np.linalg.norm(np.diff(knots[:, :3], axis=0), axis=1)
    along = np.r_[0, chords.cumsum()]
    curve = CubicSpline(along, knots, bc_type="periodic" if closed else "natural")
    return curve(np.linspace(0, along[-1], samples, endpoint=not closed))


def outline_distance(outline: Knots, points: np.ndarray) -> np.ndarray:
    """Signed distances (n,) in mm from a closed outline to points (n, 2) of the side view, negative inside."""
    curve = spline(outline, _OUTLINE_SAMPLES, closed=True)
    distances, _ = cKDTree(curve).query(points)
    return np.where(Path(curve).contains_points(points), -distances, distances)
