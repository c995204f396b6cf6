"""Nearest points on a mesh that keeps moving a little, by walking from face to face.

Each point keeps its face from one shape to the next, so no tree is built. The walk is a greedy descent, and ends in a
local minimum of the distance: `nearest.nearest_on` finds the global one.
"""

import numpy as np
from numba import njit
from scipy.spatial import cKDTree

from pinna.geometry.fans import fans_of
from pinna.kernels import kernel

_START_SLACK = 0.5  # a walk may start at a vertex that is further than the nearest by this share, which is found sooner
_TINY = 1e-30  # for triangles with no area


@njit(inline="always", fastmath=True)
def _fraction(part: float, whole: float) -> float:
    """Their ratio, kept within 0 and 1."""
    return min(max(part / (whole + _TINY), 0.0), 1.0)


@njit(inline="always", fastmath=True)
def _nearest_in_triangle(p: np.ndarray, a: np.ndarray, b: np.ndarray, c: np.ndarray) -> tuple[float, float, float]:
    """The squared distance from p to the triangle abc, and the s and t of its nearest point a + s u + t v.

    With u = b − a, v = c − a and w = p − a, it minimises |w − s u − t v|²: in the plane by Cramer's rule and, if that
    point lies outside, along each of the three edges.
    """
    uu = uv = vv = wu = wv = ww = 0.0
    for axis in range(3):
        u = b[axis] - a[axis]
        v = c[axis] - a[axis]
        w = p[axis] - a[axis]
        uu += u * u
        uv += u * v
        vv += v * v
        wu += w * u
        wv += w * v
        ww += w * w
    determinant = uu * vv - uv * uv + _TINY
    s = (vv * wu - uv * wv) / determinant
    t = (uu * wv - uv * wu) / determinant
    if s >= 0 and t >= 0 and s + t <= 1:
        return ww - s * wu - t * wv, s, t

    along_ab = _fraction(wu, uu)
    along_ac = _fraction(wv, vv)
    along_bc = _fraction(uu - uv + wv - wu, uu - 2 * uv + vv)
    best = np.inf, 0.0, 0.0
    for s, t in ((along_ab, 0.0), (0.0, along_ac), (1 - along_bc, along_bc)):
        squared = ww - 2 * (s * wu + t * wv) + s * s * uu + 2 * s * t * uv + t * t * vv
        if squared < best[0]:
            best = squared, s, t
    return best


@kernel(fastmath=True)
def _walk(
    points: np.ndarray,
    vertices: np.ndarray,
    faces: np.ndarray,
    fan_starts: np.ndarray,
    fans: np.ndarray,
    start_faces: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Move each point to the nearest of the faces that touch its own, until that is its own."""
    end_faces = start_faces.copy()
    barycentric = np.empty((len(points), 3))
    for n, p in enumerate(points):
        best = np.inf, 0.0, 0.0
        current = -1
        while current != end_faces[n]:
            current = end_faces[n]
            for corner in faces[current]:
                for face in fans[fan_starts[corner] : fan_starts[corner + 1]]:
                    a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
                    found = _nearest_in_triangle(p, vertices[a], vertices[b], vertices[c])
                    if found[0] < best[0]:
                        best = found
                        end_faces[n] = face
        _, s, t = best
        barycentric[n, 0] = 1 - s - t
        barycentric[n, 1] = s
        barycentric[n, 2] = t
    return end_faces, barycentric


class SurfaceWalk:
    """Walks on any shape of a mesh with these `faces` (f, 3) and so many vertices."""

    def __init__(self, faces: np.ndarray, vertex_count: int) -> None:
        self.faces = faces.astype(np.int64)
        self._fan_starts, self._fans = fans_of(self.faces, vertex_count)

    def start_faces(self, vertices: np.ndarray, points: np.ndarray) -> np.ndarray:
        """(n,): for each of the points (n, 3), a face at about its nearest vertex."""
        tree = cKDTree(vertices, balanced_tree=False, compact_nodes=False)
        nearest = tree.query(points, eps=_START_SLACK)[1]
        return self._fans[self._fan_starts[nearest].clip(max=len(self._fans) - 1)]

    def nearest(
        self, vertices: np.ndarray, points: np.ndarray, start_faces: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The faces (n,) on which the walks end, and the barycentric coordinates (n, 3) of the nearest points there."""
        return _walk(points, vertices, self.faces, self._fan_starts, self._fans, start_faces)
