"""Exact nearest vertices between two shapes of one mesh, by a search in a uniform grid.

Point i is no further from its nearest neighbour than from its counterpart, which is point i of the other shape. So only
the few cells within that distance need a look.
"""

import numpy as np
from numba import uint32

from pinna.kernels import kernel

_CELLS_PER_POINT = 6  # smaller cells hold fewer points to test, but more of them must be visited
_LEAST_ASPECT = 1 / 20  # a flatter box counts as this thick, or its cells would be tiny
_WIDEST = 3  # cells that the RMS distance between counterparts may span; beyond that a tree is faster
_ROUNDING = 1 + 1e-9  # widens a search radius, so that no cell at its edge is missed


@kernel(error_model="numpy")
def _nearest_distances(
    points: np.ndarray, others: np.ndarray, low: np.ndarray, cell_size: float, shape: np.ndarray
) -> np.ndarray:
    """minₖ |pointᵢ − otherₖ| for each i. The grid has its lowest corner at `low`, and `shape` (3,) cells."""

    def index(coordinate: float, axis: int) -> int:
        return int(min(max((coordinate - low[axis]) * (1 / cell_size), 0.0), shape[axis] - 1.0))

    def column(i: int, j: int) -> int:
        """The first of the cells above each other, which are numbered in a run."""
        return (i * shape[1] + j) * shape[2]

    # A counting sort of the others by cell. It leaves those of cell c in by_cell[starts[c] : starts[c + 1]].
    cells = np.empty(len(others), np.uint32)
    starts = np.zeros(shape.prod() + 1, np.uint32)
    for n, other in enumerate(others):
        cells[n] = column(index(other[0], 0), index(other[1], 1)) + index(other[2], 2)
        starts[cells[n]] += 1
    for cell in range(1, len(starts)):
        starts[cell] += starts[cell - 1]
    by_cell = np.empty_like(others)
    for n, other in enumerate(others):
        starts[cells[n]] -= 1
        for axis in range(3):
            by_cell[starts[cells[n]], axis] = other[axis]

    distances = np.empty(len(points))
    for n, point in enumerate(points):
        x, y, z = point[0], point[1], point[2]
        least_squared = (x - others[n, 0]) ** 2 + (y - others[n, 1]) ** 2 + (z - others[n, 2]) ** 2
        radius = np.sqrt(least_squared) * _ROUNDING
        bottom = index(z - radius, 2)
        top = index(z + radius, 2) + 1
        for i in range(index(x - radius, 0), index(x + radius, 0) + 1):
            for j in range(index(y - radius, 1), index(y + radius, 1) + 1):
                first = column(i, j)
                # Unsigned indices spare numba its test for negative ones.
                for k in range(starts[uint32(first + bottom)], starts[uint32(first + top)]):
                    squared = (x - by_cell[k, 0]) ** 2 + (y - by_cell[k, 1]) ** 2 + (z - by_cell[k, 2]) ** 2
                    least_squared = min(least_squared, squared)
        distances[n] = np.sqrt(least_squared)
    return distances


@kernel(error_model="numpy")
def _box_and_rms(points: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """In one pass: the lowest corner and the sides of the others' box, and the RMS distance between counterparts."""
    low = others[0].copy()
    high = others[0].copy()
    sum_of_squares = 0.0
    for n in range(len(others)):
        for axis in range(3):
            low[axis] = min(low[axis], others[n, axis])
            high[axis] = max(high[axis], others[n, axis])
            sum_of_squares += (points[n, axis] - others[n, axis]) ** 2
    return low, high - low, np.sqrt(sum_of_squares / len(others))


def between_counterparts(points: np.ndarray, others: np.ndarray) -> np.ndarray | None:
    """Distances (n,) from points (n, 3) to the nearest of as many others. None if counterparts lie too far apart."""
    points = np.ascontiguousarray(points, float)
    others = np.ascontiguousarray(others, float)
    low, sides, rms = _box_and_rms(points, others)
    volume = np.prod(np.maximum(sides, _LEAST_ASPECT * sides.max()))
    cell_size = float(volume / (_CELLS_PER_POINT * len(others))) ** (1 / 3)
    if not rms < _WIDEST * cell_size:
        return None
    shape = (sides / cell_size).astype(int) + 1
    return _nearest_distances(points, others, low, cell_size, shape)
