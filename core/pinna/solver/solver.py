"""The Burton-Miller boundary-element method: the pressure on a closed surface, from the flux through it.

The skin at the microphone vibrates, and by reciprocity the sound that reaches a point is that point's HRTF. With
G = exp(ikr) / 4πr and the flux q = ∂p/∂n, the equation on the surface is

    (1/2 − K − i c N) p + (S + i c (1/2 + K')) q = 0.

The four boundary operators are

    S q = ∫ G q dS           the single layer       K' q = ∂(S q)/∂n_x    the adjoint double layer
    K p = ∫ ∂G/∂n_y p dS     the double layer       N p = ∂(K p)/∂n_x     the hypersingular operator.

The coupling c keeps the solution unique at the resonances of the head's interior. Where the surface has the admittance
β, in units of the air's, it gives way, and the flux is the source's less i k β p.

`elements` turns the operators into matrices, and each 1/2 into M/2. They are never stored whole, but applied by the
particle-mesh Ewald method: `ewald` splits G, `near` holds the short-range part, and `far` applies the smooth one.
"""

from collections.abc import Callable

import numpy as np
from scipy.sparse.linalg import LinearOperator, gmres

from pinna.gpu import own_kernels_on_gpu
from pinna.solver.elements import Elements
from pinna.solver.ewald import EwaldSplit
from pinna.solver.far import FarField
from pinna.solver.grid import Grid
from pinna.solver.preconditioner import Preconditioner
from pinna.solver.sparse import Twin, product

RESTART = 100  # iterations in a cycle of GMRES, each of which keeps a vector
CYCLES = 4  # after so many, a frequency has not converged

Layers = Callable[[np.ndarray, np.ndarray], np.ndarray]  # from p and q (n,) to (K + i c N) p − (S + i c K') q


class Solver:
    """The equation on one mesh, at any wavenumber up to the split's `k_max`. Several threads may solve at once.

    `has_flux` (n,) marks the nodes that may have a source or an admittance.
    """

    def __init__(self, elements: Elements, has_flux: np.ndarray, split: EwaldSplit, device: str = "cpu") -> None:
        self.elements = elements
        quadrature = elements.panels.quadrature(elements.sub_triangle_cells * split.cell)
        trial = elements.samples(quadrature)
        self.near = elements.near_field(quadrature, split, has_flux)
        self.far = FarField(Grid.around(elements.mesh.vertices, split.cell), trial, elements.test_samples(trial), split)
        self.preconditioner = Preconditioner(elements, trial, self.near.on_pressure.pairs, split)
        self._gpu = None
        if own_kernels_on_gpu(device):
            from pinna.solver.cuda import GpuLayers

            self._gpu = GpuLayers(self.near, self.far)
        self.row_sum_error = self._static_row_sum_error()

    def layers(self, k: float, coupling: float, near_on_pressure: Twin) -> Layers:
        """`near_on_pressure` is the near field of K and N at this k."""
        if self._gpu:
            return self._gpu.at(k, coupling)
        near_on_flux = self.near.on_flux.at(k)
        spectrum = self.far.spectrum(k)

        def layers(p: np.ndarray, q: np.ndarray) -> np.ndarray:
            near = product(near_on_pressure, coupling, p) - product(near_on_flux, coupling, q)
            return near + self.far.product(spectrum, coupling, p, q)

        return layers

    def _static_row_sum_error(self) -> np.ndarray:
        """(n,): the errors of K's row sums as the real part, and of N's as the imaginary part.

        By Gauss's identity, on a closed surface at k = 0, K turns a constant 1 into −1/2, and N turns it into 0. What
        the quadrature and the grid miss of that would swamp the low frequencies.
        """
        ones = np.ones(len(self.elements.nodes), np.complex64)
        static = self.layers(0.0, 1.0, self.near.on_pressure.at(0))
        return static(ones, 0 * ones) + self.elements.areas / 2


class Equation:
    """A solver's equation at the wavenumber k, for a surface with the `admittance` (n,). It serves any source."""

    def __init__(self, solver: Solver, k: float, admittance: np.ndarray) -> None:
        self._mass = solver.elements.mass
        self._coupling = float(solver.elements.coupling(k))
        self._flux_by_pressure = (-1j * k * admittance).astype(np.complex64)
        near = solver.near.on_pressure.at(k)
        self._layers = solver.layers(k, self._coupling, near)
        self._diagonal = solver.row_sum_error.real + 1j * self._coupling * solver.row_sum_error.imag
        by_mass = (1 + 1j * self._coupling * self._flux_by_pressure) / 2
        self._precondition = solver.preconditioner.at(k, near, self._coupling, by_mass)

    def _left_hand_side(self, pressure: np.ndarray, source: np.ndarray | float) -> np.ndarray:
        """With the errors of the row sums taken off the diagonals of K and N."""
        flux = source + self._flux_by_pressure * pressure
        halves = self._mass @ (pressure + 1j * self._coupling * flux) / 2
        return halves + self._diagonal * pressure - self._layers(pressure, flux)

    def solve(
        self, source: np.ndarray, weights: np.ndarray, tolerance: float, guess: np.ndarray | None = None
    ) -> np.ndarray | None:
        """(n,): the pressure for the flux `source`, or None if it does not converge.

        With the equation A p = b and its preconditioner P, the error of p is about P⁻¹ (b − A p). So with the `weights`
        W of its norm, and the `guess` p₀, restarted GMRES solves

            W P⁻¹ A W⁻¹ z = W P⁻¹ (b − A p₀)  to the `tolerance`,    and then    p = p₀ + W⁻¹ z.
        """
        start = np.zeros(len(source), np.complex64) if guess is None else guess.astype(np.complex64)
        weights = weights.astype(np.float32)
        error = -weights * self._precondition(self._left_hand_side(start, source.astype(np.complex64)))

        def preconditioned(z: np.ndarray) -> np.ndarray:
            return weights * self._precondition(self._left_hand_side(z / weights, 0.0))

        operator = LinearOperator((len(start), len(start)), preconditioned, dtype=np.complex64)
        z, failed = gmres(operator, error, rtol=0, atol=tolerance, restart=RESTART, maxiter=CYCLES)
        pressure = start + z / weights
        return None if failed or not np.isfinite(pressure).all() else pressure
