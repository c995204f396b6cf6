"""A closed mesh as the solver sees it: flat panels, and quadrature points on them."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import sparse

from pinna.geometry.mesh import Mesh
from pinna.geometry.normals import area_normals

RULE_POINTS = 3  # on each sub-triangle of a panel


@cache
def _barycentric_rule(cuts: int) -> np.ndarray:
    """(3 cuts², 3): barycentric coordinates of points of equal weight, on a triangle with sides cut into `cuts`.

    Each of the cuts² sub-triangles has the symmetric Gauss rule of degree 2: the point (2/3, 1/6, 1/6) in each order.
    With 0 cuts it is the centre alone.
    """
    if not cuts:
        return np.full((1, 3), 1 / 3)
    upright = [[(i, j), (i + 1, j), (i, j + 1)] for i in range(cuts) for j in range(cuts - i)]
    inverted = [[(i + 1, j + 1), (i, j + 1), (i + 1, j)] for i in range(cuts) for j in range(cuts - i - 1)]
    gauss_rule = np.eye(3) / 2 + 1 / 6
    last_two = (gauss_rule @ np.array(upright + inverted) / cuts).reshape(-1, 2)
    return np.c_[1 - last_two.sum(1), last_two]


class Quadrature(NamedTuple):
    """`points` (q, 3) in mm with `weights` (q,) in mm². Panel j has those from starts[j] up to starts[j + 1].

    `barycentric` (q, 3) holds the values there of the hat functions of the panel's corners.
    """

    starts: np.ndarray
    points: np.ndarray
    weights: np.ndarray
    barycentric: np.ndarray

    def panel_of_points(self) -> np.ndarray:
        """(q,): the panel on which each point lies."""
        counts = np.diff(self.starts)
        return np.repeat(np.arange(len(counts)), counts)

    def cuts(self) -> np.ndarray:
        """(f,): into how many pieces each panel's sides are cut."""
        return np.sqrt(np.diff(self.starts) / RULE_POINTS)


class Samples(NamedTuple):
    """Basis functions at `points` (q, 3) with `normals` (q, 3): ∫ φ_a f dS = Σ basis[a, point] f(point)."""

    points: np.ndarray
    normals: np.ndarray
    basis: sparse.csr_array


class PanelArrays(NamedTuple):
    """What compiled kernels take of `Panels`."""

    corners: np.ndarray
    centres: np.ndarray
    normals: np.ndarray


class Panels:
    """The f faces of a mesh in mm, anticlockwise as seen from the air.

    `corners` is (f, 3 corners, 3). The `centres` are (f, 3), and so are the unit `normals`, which point
    into the air. `areas` (f,) are in mm², and `longest` (f,) is the length of each panel's longest side.
    """

    def __init__(self, mesh: Mesh) -> None:
        self.faces = mesh.faces.astype(np.uint32)
        self.corners = np.ascontiguousarray(mesh.vertices[mesh.faces], float)
        self.centres = self.corners.mean(1)
        scaled_normals = area_normals(mesh.vertices, mesh.faces)
        self.areas = np.linalg.norm(scaled_normals, axis=1)
        self.normals = scaled_normals / self.areas[:, None]
        sides = np.roll(self.corners, -1, axis=1) - self.corners
        self.longest = np.linalg.norm(sides, axis=2).max(1)

    def __len__(self) -> int:
        return len(self.areas)

    @property
    def arrays(self) -> PanelArrays:
        return PanelArrays(self.corners, self.centres, self.normals)

    @property
    def hat_gradients(self) -> np.ndarray:
        """(f, 3 corners, 3), per mm: ∇φ = n × the opposite side / twice the area, for each corner's hat function."""
        opposite_sides = np.roll(self.corners, 1, axis=1) - np.roll(self.corners, -1, axis=1)
        return np.cross(self.normals[:, None], opposite_sides) / (2 * self.areas[:, None, None])

    def quadrature(self, side: float | np.ndarray, one_point_side: float = 0.0) -> Quadrature:
        """A composite rule, on sub-triangles whose sides are no longer than `side` mm, which may be (f,).

        A panel with no side over `one_point_side` has only its centre.
        """
        cuts = np.where(self.longest > one_point_side, np.ceil(self.longest / side), 0).astype(int)
        counts = np.maximum(RULE_POINTS * cuts**2, 1)
        starts = np.r_[0, np.cumsum(counts)]
        points = np.empty((starts[-1], 3))
        barycentric = np.empty_like(points)
        for cut in np.unique(cuts):
            alike = np.flatnonzero(cuts == cut)
            rule = _barycentric_rule(cut)
            rows = starts[alike, None] + np.arange(len(rule))
            barycentric[rows] = rule
            points[rows] = rule @ self.corners[alike]
        return Quadrature(starts, points, np.repeat(self.areas / counts, counts), barycentric)
