"""Exact nearest vertices between two shapes of one mesh.

A vertex's own counterpart bounds its distance, and only the few grid cells within that bound can hold a nearer one.
"""

import numpy as np
from numba import uint32

from pinna.kernels import kernel

_CELLS_PER_POINT = 6
_WIDEST = 3  # cells that the mean bound may span; beyond that a tree is faster


@kernel(error_model="numpy")
def _search(points: np.ndarray, others: np.ndarray, low: np.ndarray, cell: float, shape: np.ndarray) -> np.ndarray:
    def index(value: float, axis: int) -> int:
        return int(min(max((value - low[axis]) * (1 / cell), 0.0), shape[axis] - 1.0))

    homes, starts = np.empty(len(others), np.uint32), np.zeros(shape.prod() + 1, np.uint32)
    for n, p in enumerate(others):
        homes[n] = (index(p[0], 0) * shape[1] + index(p[1], 1)) * shape[2] + index(p[2], 2)
        starts[homes[n]] += 1
    for n in range(1, len(starts)):
        starts[n] += starts[n - 1]
    ordered = np.empty_like(others)
    for n, p in enumerate(others):
        starts[homes[n]] -= 1
        for axis in range(3):
            ordered[starts[homes[n]], axis] = p[axis]

    out = np.empty(len(points))
    for n, p in enumerate(points):
        x, y, z = p[0], p[1], p[2]
        best = (x - others[n, 0]) ** 2 + (y - others[n, 1]) ** 2 + (z - others[n, 2]) ** 2
        reach = np.sqrt(best) * (1 + 1e-9)
        below, above = index(z - reach, 2), index(z + reach, 2) + 1
        for i in range(index(x - reach, 0), index(x + reach, 0) + 1):
            for j in range(index(y - reach, 1), index(y + reach, 1) + 1):
                column = (i * shape[1] + j) * shape[2]
                for k in range(starts[uint32(column + below)], starts[uint32(column + above)]):
                    best = min(best, (x - ordered[k, 0]) ** 2 + (y - ordered[k, 1]) ** 2 + (z - ordered[k, 2]) ** 2)
        out[n] = np.sqrt(best)
    return out


@kernel(error_model="numpy")
def _extent(points: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """The box around the others, and the RMS distance between counterparts."""
    low, high, squares = others[0].copy(), others[0].copy(), 0.0
    for n in range(len(others)):
        for axis in range(3):
            low[axis], high[axis] = min(low[axis], others[n, axis]), max(high[axis], others[n, axis])
            squares += (points[n, axis] - others[n, axis]) ** 2
    return low, high - low, np.sqrt(squares / len(others))


def between_counterparts(points: np.ndarray, others: np.ndarray) -> np.ndarray | None:
    """Each point's distance to the nearest of as many others. None if counterparts lie too far apart to help."""
    points, others = np.ascontiguousarray(points, float), np.ascontiguousarray(others, float)
    low, size, apart = _extent(points, others)
    cell = float(np.prod(np.maximum(size, size.max() / 20)) / (_CELLS_PER_POINT * len(others))) ** (1 / 3)
    return _search(points, others, low, cell, (size / cell).astype(int) + 1) if apart < _WIDEST * cell else None
