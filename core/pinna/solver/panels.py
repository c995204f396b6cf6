"""A closed mesh as the solver sees it: flat panels, each with one pressure, and quadrature points on them."""

from functools import cache
from typing import NamedTuple

import numpy as np

from pinna.geometry.mesh import Mesh
from pinna.geometry.normals import area_normals

RULE_POINTS = 3  # on each sub-triangle of a panel


@cache
def _barycentric_rule(cuts: int) -> np.ndarray:
    """(3 cuts², 3): barycentric coordinates of points of equal weight, on a triangle with sides cut into `cuts`.

    Each of the cuts² sub-triangles has the symmetric Gauss rule of degree 2: the point (2/3, 1/6, 1/6) in each order.
    """
    upright = [[(i, j), (i + 1, j), (i, j + 1)] for i in range(cuts) for j in range(cuts - i)]
    inverted = [[(i + 1, j + 1), (i, j + 1), (i + 1, j)] for i in range(cuts) for j in range(cuts - i - 1)]
    gauss_rule = np.eye(3) / 2 + 1 / 6
    last_two = (gauss_rule @ np.array(upright + inverted) / cuts).reshape(-1, 2)
    return np.c_[1 - last_two.sum(1), last_two]


class Quadrature(NamedTuple):
    """`points` (q, 3) in mm with `weights` (q,) in mm². Panel j has those from starts[j] up to starts[j + 1]."""

    starts: np.ndarray
    points: np.ndarray
    weights: np.ndarray

    def panel_of_points(self) -> np.ndarray:
        """(q,): the panel on which each point lies."""
        counts = np.diff(self.starts)
        return np.repeat(np.arange(len(counts)), counts)

    def cuts(self) -> np.ndarray:
        """(f,): into how many pieces each panel's sides are cut."""
        return np.sqrt(np.diff(self.starts) / RULE_POINTS)


class PanelArrays(NamedTuple):
    """What compiled kernels take of `Panels`."""

    corners: np.ndarray
    centres: np.ndarray
    normals: np.ndarray


class Panels:
    """The f faces of a mesh in mm, anticlockwise as seen from the air.

    `corners` is (f, 3 corners, 3). The `centres` (f, 3) are the collocation points, and the unit `normals` (f, 3) point
    into the air. `areas` (f,) are in mm², and `longest` (f,) is the length of each panel's longest side.
    """

    def __init__(self, mesh: Mesh) -> None:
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

    def quadrature(self, side: float) -> Quadrature:
        """A composite rule, on sub-triangles whose sides are no longer than `side` mm."""
        cuts = np.ceil(self.longest / side).astype(int)
        counts = RULE_POINTS * cuts**2
        starts = np.r_[0, np.cumsum(counts)]
        points = np.empty((starts[-1], 3))
        for cut in np.unique(cuts):
            alike = np.flatnonzero(cuts == cut)
            barycentric = _barycentric_rule(cut)
            points[starts[alike, None] + np.arange(len(barycentric))] = barycentric @ self.corners[alike]
        return Quadrature(starts, points, np.repeat(self.areas / counts, counts))
