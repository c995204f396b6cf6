"""The reciprocal Burton-Miller boundary-element method, with one pressure for each face of a rigid closed mesh.

The faces at the microphone vibrate, and by reciprocity the sound that reaches a point is that point's HRTF. With
G = exp(ikr) / 4πr and the flux q = ∂p/∂n, the equation at each face's centre is

    (1/2 − K − i c N) p = −(S + i c (1/2 + K')) q.

The four boundary operators are

    S q = ∫ G q dS           the single layer       K' q = ∂(S q)/∂n_x    the adjoint double layer
    K p = ∫ ∂G/∂n_y p dS     the double layer       N p = ∂(K p)/∂n_x     the hypersingular operator.

The coupling c keeps the solution unique at the resonances of the head's interior. Burton and Miller's is 1/k, and here
each face has its own weight on that. K + i c N is never stored whole. It is applied by the particle-mesh Ewald method:
`ewald` splits G, `near` holds the short-range part as a sparse matrix, and `far` applies the smooth part by FFT.
"""

from collections.abc import Callable

import numpy as np
from scipy.sparse.linalg import LinearOperator, gmres

from pinna.gpu import own_kernels_on_gpu
from pinna.kernels import kernel
from pinna.solver.ewald import EwaldSplit
from pinna.solver.far import FarField
from pinna.solver.integrals import static_integrals
from pinna.solver.near import NearField
from pinna.solver.panels import PanelArrays, Panels, Quadrature
from pinna.solver.preconditioner import Preconditioner
from pinna.solver.vectors import dot, minus, norm

TOLERANCE = 3e-4  # of the weighted residual, relative to the right-hand side; a smaller one takes more iterations
RESTART = 100  # iterations in a cycle of GMRES, each of which keeps a vector
CYCLES = 4  # after so many, a frequency has not converged
SUB_TRIANGLE_CELLS = 1.4  # the longest side that three quadrature points serve, since G_smooth varies from cell to cell
HYPERSINGULAR_SIZE = 0.55  # N counts as this over √area in the weight of a row

PREDICTION_DEPTH = 6  # earlier solutions at most, from which the next is guessed
LEAST_PREDICTION_DEPTH = 3  # with fewer, the last one alone is the guess
DETOUR = 1.15  # sound creeps around the head, so its path is longer than the straight line

_TINY_MM = 1e-9  # keeps r above 0

Product = Callable[[np.ndarray], np.ndarray]  # of a matrix with a complex vector (f,)


@kernel(fastmath=True, error_model="numpy")
def right_hand_side(
    panels: PanelArrays, quadrature: Quadrature, flux: np.ndarray, k: float, coupling: np.ndarray
) -> np.ndarray:
    """(f,): −(S + i c (1/2 + K')) q, summed directly over the few panels that vibrate, by singularity subtraction.

    The part 1/r of 4πG is integrated in closed form. The rest is bounded, and is left to quadrature:

        in S:  (exp(ikr) − 1) / r,    in K':  (exp(ikr) (ikr − 1) + 1) (x − y)·n_x / r³.
    """
    corners, centres, normals = panels
    point_starts, points, weights = quadrature
    out = np.zeros(len(centres), np.complex128)
    for j in np.flatnonzero(flux):
        for i in range(len(centres)):
            exact = static_integrals(centres[i], normals[i], corners[j], normals[j], i == j)
            single = complex(exact.single)
            adjoint = complex(exact.adjoint)
            for point in range(point_starts[j], point_starts[j + 1]):
                offset = minus(centres[i], points[point])
                r = norm(offset) + _TINY_MM
                wave = complex(np.cos(k * r), np.sin(k * r))
                single += weights[point] * (wave - 1) / r
                adjoint += weights[point] * (wave * complex(-1, k * r) + 1) * dot(offset, normals[i]) / r**3
            out[i] -= flux[j] * (single + 1j * coupling[i] * adjoint) / (4 * np.pi)
        out[j] -= 1j * coupling[j] * flux[j] / 2
    return out


class Solver:
    """The equation on one mesh, at any wavenumber up to the split's `k_max`. Several threads may solve at once.

    `flux` (f,) is q in 1/mm², and `coupling_weight` (f,) is each face's c in units of 1/k.
    """

    def __init__(
        self, panels: Panels, flux: np.ndarray, coupling_weight: np.ndarray, split: EwaldSplit, device: str = "cpu"
    ) -> None:
        self._panels = panels
        self._flux = flux
        self._coupling_weight = coupling_weight
        self._quadrature = panels.quadrature(SUB_TRIANGLE_CELLS * split.cell)
        self._near = NearField(panels, self._quadrature, split)
        self._far = FarField(panels, self._quadrature, split)
        self._gpu = None
        if own_kernels_on_gpu(device):
            from pinna.solver.cuda import GpuOperator

            self._gpu = GpuOperator(self._near, self._far)
        self._preconditioner = Preconditioner(panels)
        self._row_sum_error = self._static_row_sum_error()

    def _layer_operator(self, k: float, coupling: np.ndarray) -> Product:
        """K + i c N."""
        if self._gpu:
            return self._gpu.at(k, coupling)
        near = self._near.at(k, coupling)
        far = self._far.at(k, coupling)
        return lambda p: near @ p + far @ p

    def _static_row_sum_error(self) -> np.ndarray:
        """(f,): the errors of K's row sums as the real part, and of N's as the imaginary part.

        By Gauss's identity, on a closed surface at k = 0, K turns a constant 1 into −1/2, and N turns it into 0. What
        the quadrature and the grid miss of that would swamp the low frequencies.
        """
        count = len(self._panels)
        static = self._layer_operator(0.0, np.ones(count, np.float32))
        return static(np.ones(count, np.complex64)) + 1 / 2

    def _left_hand_side(self, k: float, coupling: np.ndarray) -> Product:
        """1/2 − K − i c N, with the errors of the row sums taken off the diagonals of K and N."""
        layers = self._layer_operator(k, coupling)
        diagonal = 1 / 2 + self._row_sum_error.real + 1j * coupling * self._row_sum_error.imag
        return lambda p: diagonal * p - layers(p)

    def _row_weights(self, coupling: np.ndarray) -> np.ndarray:
        """(f,): √area over the rough size of the diagonal, so that the residual measures pressure on the skin."""
        sizes = np.sqrt(self._panels.areas)
        diagonal = np.hypot(1 / 2, HYPERSINGULAR_SIZE * coupling / sizes)
        return (sizes / diagonal).astype(np.float32)

    def _predicted(self, earlier: np.ndarray, k_step: float) -> np.ndarray:
        """(f,): a guess at the next solution, by linear prediction over frequency.

        A face at the path length d from the source turns its phase by about d Δk a step. That is taken out first: the
        solution from m steps before becomes u_m = p_m exp(i m d Δk). Least squares over the skin then gives the factors
        a of u_1 ≈ Σ a_m u_{m+1}, and the guess is Σ a_m u_m.
        """
        centres = self._panels.centres
        source = centres[np.argmax(np.abs(self._flux))]
        turn = np.exp(1j * DETOUR * k_step * np.linalg.norm(centres - source, axis=1))
        latest_first = earlier[::-1][:PREDICTION_DEPTH]
        u = np.array([pressure * turn**steps for steps, pressure in enumerate(latest_first, 1)]).T
        if len(latest_first) < LEAST_PREDICTION_DEPTH:
            return u[:, 0].astype(np.complex64)
        weighted = u * np.sqrt(self._panels.areas)[:, None]
        factors = np.linalg.lstsq(weighted[:, 1:], weighted[:, 0], rcond=TOLERANCE)[0]
        return (u[:, :-1] @ factors).astype(np.complex64)

    def solve(self, k: float, earlier: np.ndarray | None = None, k_step: float = 0.0) -> np.ndarray | None:
        """(f,): each face's pressure in 1/mm, or None if it does not converge.

        `earlier` (m, f) holds the solutions at k − m k_step, …, k − k_step, which give the first guess p₀. For the
        equation A p = b, the row weights W and the preconditioner M, restarted GMRES solves

            W A M⁻¹ W⁻¹ z = W (b − A p₀),    and then    p = p₀ + M⁻¹ W⁻¹ z.
        """
        coupling = (self._coupling_weight / k).astype(np.float32)
        left_hand_side = self._left_hand_side(k, coupling)
        precondition = self._preconditioner.at(k, coupling)
        weights = self._row_weights(coupling)
        b = right_hand_side(self._panels.arrays, self._quadrature, self._flux, k, coupling).astype(np.complex64)

        if earlier is not None and len(earlier):
            guess = self._predicted(earlier, k_step)
            residual = b - left_hand_side(guess)
        else:
            guess = np.zeros_like(b)
            residual = b

        def preconditioned(z: np.ndarray) -> np.ndarray:
            return weights * left_hand_side(precondition(z / weights))

        operator = LinearOperator((len(b), len(b)), preconditioned, dtype=np.complex64)
        limit = TOLERANCE * np.linalg.norm(weights * b)
        z, failed = gmres(operator, weights * residual, rtol=0, atol=limit, restart=RESTART, maxiter=CYCLES)
        pressure = guess + precondition(z / weights)
        if failed or not np.isfinite(pressure).all():
            return None
        return pressure
