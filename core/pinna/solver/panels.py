"""A closed mesh as the solver sees it: flat panels with quadrature points, and exact integrals over one of them."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numba import njit

from pinna.geometry.mesh import Mesh
from pinna.geometry.normals import area_normals
from pinna.kernels import kernel

Vector = tuple[float, float, float]
_inline = njit(inline="always", fastmath=True, error_model="numpy")


@cache
def _rule(cuts: int) -> np.ndarray:
    """Corner shares (3 cuts², 3) of the three-point rule on a triangle whose sides are cut into so many parts."""
    upright = [[(i, j), (i + 1, j), (i, j + 1)] for i in range(cuts) for j in range(cuts - i)]
    inverted = [[(i + 1, j + 1), (i, j + 1), (i + 1, j)] for i in range(cuts) for j in range(cuts - i - 1)]
    points = ((np.eye(3) / 2 + 1 / 6) @ np.array(upright + inverted) / cuts).reshape(-1, 2)
    return np.c_[1 - points.sum(1), points]


@dataclass(frozen=True)
class Quadrature:
    """Panel j has the `points` from starts[j] to starts[j + 1], each with the area in `weights`."""

    starts: np.ndarray
    points: np.ndarray
    weights: np.ndarray

    @cached_property
    def owners(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))


class Panels:
    """The faces of a mesh in mm, anticlockwise as seen from the air."""

    def __init__(self, mesh: Mesh) -> None:
        self.corners = np.ascontiguousarray(mesh.vertices[mesh.faces], float)
        self.centres = self.corners.mean(1)
        sides = self.corners[:, [1, 2, 0]] - self.corners
        normals = area_normals(mesh.vertices, mesh.faces)
        self.areas = np.linalg.norm(normals, axis=1)
        self.normals = normals / self.areas[:, None]
        self.longest = np.linalg.norm(sides, axis=2).max(1)

    def __len__(self) -> int:
        return len(self.areas)

    def quadrature(self, side: float) -> Quadrature:
        """Three points in each part of a panel, with parts no longer than `side`."""
        cuts = np.ceil(self.longest / side).astype(int)
        starts = np.r_[0, np.cumsum(3 * cuts**2)]
        points = np.empty((starts[-1], 3))
        for n in np.unique(cuts):
            points[starts[:-1][cuts == n, None] + np.arange(3 * n * n)] = _rule(n) @ self.corners[cuts == n]
        return Quadrature(starts, points, np.repeat(self.areas / np.diff(starts), np.diff(starts)))


@_inline
def minus(a: np.ndarray | Vector, b: np.ndarray | Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@_inline
def dot(a: np.ndarray | Vector, b: np.ndarray | Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@_inline
def _cross(a: Vector, b: np.ndarray | Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@_inline
def _side(a: Vector, b: Vector, to_a: float, to_b: float, normal: np.ndarray, along: np.ndarray) -> Vector:
    """One side's shares of ∫ 1/r and of its derivative, and of the solid angle's derivative."""
    side = minus(b, a)
    length = np.sqrt(dot(side, side))
    outward, line = _cross(side, normal), np.log((to_a + to_b + length) / max(to_a + to_b - length, 1e-300)) / length
    induced = dot(_cross(a, b), along) * (to_a + to_b) / max(to_a * to_b * (to_a * to_b + dot(a, b)), 1e-300)
    return dot(a, outward) * line, -dot(along, outward) * line, -induced


@kernel(fastmath=True, error_model="numpy")
def static_integrals(
    x: np.ndarray, along: np.ndarray, corners: np.ndarray, normal: np.ndarray, own: bool
) -> tuple[float, float, float, float]:
    """For r = |x − y| over a panel: ∫ 1/r, ∫ ∂(1/r)/∂n_y, and the derivative of each as x moves `along`.

    On the panel itself (`own`) these are principal values and the finite part.
    """
    a, b, c = minus(corners[0], x), minus(corners[1], x), minus(corners[2], x)
    p, q, r = np.sqrt(dot(a, a)), np.sqrt(dot(b, b)), np.sqrt(dot(c, c))
    spread = p * q * r + dot(a, b) * r + dot(b, c) * p + dot(c, a) * q
    angle = 0.0 if own else -2 * np.arctan2(dot(a, _cross(b, c)), spread)
    u, v, w = _side(a, b, p, q, normal, along), _side(b, c, q, r, normal, along), _side(c, a, r, p, normal, along)
    single = u[0] + v[0] + w[0] + dot(a, normal) * angle
    return single, angle, u[1] + v[1] + w[1] - dot(along, normal) * angle, u[2] + v[2] + w[2]
