"""Removes the points that a scanner has thrown off the surface."""

import numpy as np
from scipy.spatial import cKDTree

from pinna.geometry.mesh import Mesh
from pinna.geometry.normals import lengths

# An outlier lies this many times further from its neighbours than is usual. Less would also cut sparse skin.
OUTLIER_RATIO = 2.5
NEIGHBOUR_RANK = 8  # the neighbour whose distance counts, so that a small clump of strays does not protect itself
USUAL_PERCENTILE = 70  # of those distances; it stands for the surface while under 30 % of the points are strays
_TINY = 1e-30  # keeps logarithms finite


def without_strays(points: np.ndarray) -> np.ndarray:
    """Points (n, 3) less those that lie far from all others, by the distance to their k-th nearest neighbour."""
    rank = min(NEIGHBOUR_RANK + 1, len(points))  # each point is its own nearest
    distances = cKDTree(points, balanced_tree=False).query(points, [rank], workers=-1)[0][:, 0]
    return points[distances <= OUTLIER_RATIO * np.percentile(distances, USUAL_PERCENTILE)]


def faces_without_spikes(mesh: Mesh) -> np.ndarray:
    """The faces (f, 3) that touch no spike.

    A spike is a vertex whose shortest edge is far longer than the geometric mean of the edges opposite to it.
    """
    count = len(mesh.vertices)
    shortest = np.full(count, np.inf)
    log_opposite = np.zeros(count)
    for corner in range(3):
        apex, start, end = np.roll(mesh.faces.T, corner, 0)
        sides = lengths(mesh.vertices.take(start, 0) - mesh.vertices.take(end, 0))
        np.minimum.at(shortest, start, sides)
        np.minimum.at(shortest, end, sides)
        log_opposite += np.bincount(apex, np.log(sides + _TINY), count)

    faces_per_vertex = np.maximum(np.bincount(mesh.faces.ravel(), minlength=count), 1)
    is_spike = np.log(shortest + _TINY) > log_opposite / faces_per_vertex + np.log(OUTLIER_RATIO)
    return mesh.faces[~is_spike[mesh.faces].any(1)]
