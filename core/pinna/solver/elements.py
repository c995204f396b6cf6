"""How the pressure and the flux vary over a mesh, and where the equation is made to hold.

Both are sums over nodes, Σ p_a φ_a(x), with one basis function φ_a for each.
"""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
from scipy import sparse

from pinna.geometry.mesh import Mesh
from pinna.geometry.nearest import nearest_on
from pinna.solver import collocation, galerkin
from pinna.solver.ewald import EwaldSplit
from pinna.solver.near import NearField
from pinna.solver.panels import Panels, Quadrature, Samples

# Burton and Miller's coupling is 1/k. Linear elements take fewer iterations with somewhat more. It levels off at low
# frequencies, where it would magnify the small errors of N, and the head has no inner resonances to keep away.
COUPLING_GAIN = 1.6
LONGEST_COUPLING_MM = 30.0


class Elements(ABC):
    """The basis functions on a `mesh`, with their `nodes` (n, 3) in mm."""

    nodes: np.ndarray
    # What the grid must offer: fewer cells to a wave, and longer sub-triangles, would be faster and less accurate.
    cells_per_wave: float
    sub_triangle_cells: float
    one_point_phase: float  # k times the longest side of a panel that may radiate from its centre alone
    nanoseconds_per_pair: float  # to integrate one of the near field

    def __init__(self, mesh: Mesh) -> None:
        self.mesh = mesh
        self.panels = Panels(mesh)

    @abstractmethod
    def values_at(self, quadrature: Quadrature) -> sparse.csr_array:
        """(q, n): each basis function at each point."""

    @abstractmethod
    def test_samples(self, trial: Samples) -> Samples:
        """The weights with which the equation is summed for each node."""

    @abstractmethod
    def near_field(self, quadrature: Quadrature, split: EwaldSplit, has_flux: np.ndarray) -> NearField: ...

    @abstractmethod
    def coupling(self, k: float) -> float:
        """Burton and Miller's c in mm."""

    @abstractmethod
    def source_at(self, microphone: np.ndarray) -> np.ndarray:
        """(n,): the flux in 1/mm² that stands for a microphone. It integrates to −1, so that alone it would give G."""

    def samples(self, quadrature: Quadrature) -> Samples:
        normals = self.panels.normals[quadrature.panel_of_points()]
        return Samples(quadrature.points, normals, (self.values_at(quadrature).T * quadrature.weights).tocsr())

    @cached_property
    def mass(self) -> sparse.csr_array:
        """M = ∫ φ_a φ_b dS, in mm²."""
        quadrature = self.panels.quadrature(self.panels.longest)
        return (self.samples(quadrature).basis @ self.values_at(quadrature)).astype(np.float32)

    @cached_property
    def areas(self) -> np.ndarray:
        """(n,): ∫ φ_a dS, in mm²."""
        return self.mass.sum(1)


class Linear(Elements):
    """A hat function at each vertex, in Galerkin's method. Its error in the HRTF falls with about the fourth power of
    the edges' length, so three nodes to a wave suffice."""

    cells_per_wave = 3.35
    sub_triangle_cells = 2.2
    one_point_phase = 0.0
    nanoseconds_per_pair = 1400

    def __init__(self, mesh: Mesh) -> None:
        super().__init__(mesh)
        self.nodes = np.ascontiguousarray(mesh.vertices, float)

    def values_at(self, quadrature: Quadrature) -> sparse.csr_array:
        corners = self.mesh.faces[quadrature.panel_of_points()]
        parts = quadrature.barycentric.ravel(), corners.ravel(), np.arange(0, corners.size + 1, 3)
        return sparse.csr_array(parts, (len(corners), len(self.nodes)))

    def test_samples(self, trial: Samples) -> Samples:
        return trial

    def near_field(self, quadrature: Quadrature, split: EwaldSplit, has_flux: np.ndarray) -> NearField:
        return galerkin.near_field(self.panels, quadrature, split, has_flux)

    def coupling(self, k: float) -> float:
        return 1 / np.hypot(k / COUPLING_GAIN, 1 / LONGEST_COUPLING_MM)

    def source_at(self, microphone: np.ndarray) -> np.ndarray:
        """A point x as a flux is M⁻¹ φ(x). Two steps of Jacobi's method give that without the hat functions' blur."""
        foot = nearest_on(self.mesh, microphone[None])
        face = foot.faces[0]
        hats = np.zeros(len(self.nodes))
        hats[self.mesh.faces[face]] = 1 / 3 + self.panels.hat_gradients[face] @ (
            foot.points[0] - self.panels.centres[face]
        )
        blurred = hats / self.areas
        return (self.mass @ blurred) / self.areas - 2 * blurred


class Constant(Elements):
    """One value for each face, with the equation held at its centre. This is Mesh2HRTF's collocation."""

    cells_per_wave = 4.0
    sub_triangle_cells = 1.4
    one_point_phase = 0.45
    nanoseconds_per_pair = 120

    def __init__(self, mesh: Mesh) -> None:
        super().__init__(mesh)
        self.nodes = self.panels.centres

    def values_at(self, quadrature: Quadrature) -> sparse.csr_array:
        panels = quadrature.panel_of_points()
        return sparse.csr_array((np.ones(len(panels)), panels, np.arange(len(panels) + 1)))

    def test_samples(self, trial: Samples) -> Samples:
        return self.samples(self.panels.quadrature(np.inf, one_point_side=np.inf))

    def near_field(self, quadrature: Quadrature, split: EwaldSplit, has_flux: np.ndarray) -> NearField:
        return collocation.near_field(self.panels, quadrature, split, has_flux)

    def coupling(self, k: float) -> float:
        return 1 / k

    def source_at(self, microphone: np.ndarray) -> np.ndarray:
        """The nearest face alone vibrates."""
        face = nearest_on(self.mesh, microphone[None]).faces[0]
        return np.where(np.arange(len(self.nodes)) == face, -1 / self.panels.areas[face], 0.0)
