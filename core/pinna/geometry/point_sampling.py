"""Even sets of points: on a sphere, on a surface, and among other points."""

import numpy as np

from pinna.geometry.normals import area_normals, lengths

_GOLDEN_ANGLE = np.pi * (3 - 5**0.5)
_BITS_PER_AXIS = 20  # of the integer that names a voxel


def even_directions(count: int, lowest_y: float = -1.0) -> np.ndarray:
    """Unit vectors (count, 3) over the cap where y > `lowest_y`, as a Fibonacci lattice.

    Equal steps in y cut a sphere into rings of equal area. Each ring has one point, a golden angle on from the last.
    """
    numbers = np.arange(count)
    y = 1 - (1 - lowest_y) * (numbers + 0.5) / count
    radius = np.sqrt(1 - y * y)
    angle = numbers * _GOLDEN_ANGLE
    return np.column_stack([radius * np.cos(angle), y, radius * np.sin(angle)])


def sample_surface(vertices: np.ndarray, faces: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Points (count, 3) that are uniform by area, and the unit normals of their faces. Each call gives the same.

    The faces are chosen by systematic sampling, at equal steps of their cumulative area. Within a face, barycentric
    coordinates from a flat Dirichlet distribution are uniform.
    """
    normals = area_normals(vertices, faces)
    areas = lengths(normals)
    steps = (np.arange(count) + 0.5) / count * areas.sum()
    chosen = np.searchsorted(areas.cumsum(), steps).clip(max=len(faces) - 1)
    barycentric = np.random.default_rng(0).dirichlet([1, 1, 1], count)
    points = np.einsum("nk,nkj->nj", barycentric, vertices[faces.take(chosen, 0)])
    return points, normals[chosen] / (areas[chosen, None] + 1e-300)


class VoxelGrid:
    """Groups points (n, 3) by the cubes of side `spacing` that hold them, to thin them out."""

    def __init__(self, points: np.ndarray, spacing: float) -> None:
        cells = np.floor((points - points.min(0)) / spacing).astype(np.int64)
        keys = cells @ (1 << (_BITS_PER_AXIS * np.arange(3)))
        self._voxel_of_point = np.unique(keys, return_inverse=True)[1]
        self._counts = np.bincount(self._voxel_of_point)

    def means(self, values: np.ndarray) -> np.ndarray:
        """(voxels, k): the mean, in each cube that is not empty, of the points' values (n, k)."""
        return np.column_stack([np.bincount(self._voxel_of_point, column) / self._counts for column in values.T])
