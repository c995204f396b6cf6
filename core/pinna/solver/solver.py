"""The reciprocal Burton-Miller boundary-element method, with one pressure for each face of a rigid closed mesh.

The faces at the microphone vibrate, and by reciprocity the sound that reaches a point is that point's HRTF. With
G = exp(ikr) / 4πr, q = ∂p/∂n, and S, K, K' and N the four boundary operators, the equation at each face's centre is

    (1/2 − K − i c N) p = −(S + i c (1/2 + K')) q.

Burton and Miller's c is 1/k. The operator is never stored whole: see `split`.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse.linalg import LinearOperator, gmres
from scipy.spatial import cKDTree

from pinna.gpu import own_kernels_on_gpu
from pinna.kernels import kernel
from pinna.solver.far import Far, grid_shape, padded_shape
from pinna.solver.near import Near
from pinna.solver.panels import Panels, dot, minus, static_integrals
from pinna.solver.preconditioner import Preconditioner
from pinna.solver.split import REACH, Split

TOLERANCE = 3e-4
HISTORY = 6  # earlier solutions from which the next is guessed
RESTART, RESTARTS = 100, 4
CELLS_PER_WAVE = 4.5
PART_CELLS = 1.4  # the longest part of a panel that three quadrature points serve
_NANOSECONDS = 10, 0.7  # that a product takes for each cell of the padded grid, and for each near pair


@dataclass(frozen=True)
class Layout:
    """The cheapest grid for a mesh, a solve's relative cost, and the memory: once, and for each thread."""

    split: Split
    cost: float
    shared_bytes: int
    solving_bytes: int

    @classmethod
    def of(cls, panels: Panels, top: float) -> "Layout":
        extent = np.ptp(panels.corners.reshape(-1, 3), axis=0)
        cells = min(2 * np.pi / top / CELLS_PER_WAVE, extent.max() / 16) * 0.9 ** np.arange(16)
        some = panels.centres[:: len(panels) // 400 + 1]
        pairs = cKDTree(some).count_neighbors(cKDTree(panels.centres), REACH * cells) * len(panels) / len(some)
        pairs += 60 * len(panels)
        volumes = np.array([np.prod(padded_shape(grid_shape(extent, cell)), dtype=float) for cell in cells])
        points = 3 * np.sum(np.ceil(panels.longest / (PART_CELLS * cells[:, None])) ** 2, 1)
        costs = _NANOSECONDS @ np.array([volumes + 4 * points, pairs])
        best = costs.argmin()
        shared = 28 * pairs[best] + 400 * points[best] + 3000 * len(panels)
        solving = 8 * pairs[best] + 40 * volumes[best] + 8 * (RESTART + 80) * len(panels)
        return cls(Split(float(cells[best]), top), float(costs[best] * (1 + 4 * top)), int(shared), int(solving))


@kernel(fastmath=True, error_model="numpy")
def _driven(panels: tuple, quadrature: tuple, flux: np.ndarray, k: float, coupling: np.ndarray) -> np.ndarray:
    """The equation's right side."""
    (corners, centres, normals), (first, points, weights) = panels, quadrature
    out = np.zeros(len(centres), np.complex128)
    for j in np.flatnonzero(flux):
        for i in range(len(centres)):
            single, _, slope, _ = static_integrals(centres[i], normals[i], corners[j], normals[j], i == j)
            s, by_normal = complex(single), complex(slope + 2 * np.pi * (i == j))
            for point in range(first[j], first[j + 1]):
                d = minus(centres[i], points[point])
                r = np.sqrt(dot(d, d)) + 1e-9
                wave = complex(np.cos(k * r), np.sin(k * r))
                s += weights[point] * (wave - 1) / r
                by_normal += weights[point] * (wave * complex(-1, k * r) + 1) * dot(d, normals[i]) / r**3
            out[i] -= flux[j] * (s + 1j * coupling[i] * by_normal) / (4 * np.pi)
    return out


class Solver:
    """For one mesh, at any wavenumber up to its layout's. Several threads may solve at once.

    `flux` is q on each face, and `shares` each face's c in units of 1/k.
    """

    def __init__(
        self, panels: Panels, flux: np.ndarray, shares: np.ndarray, layout: Layout, device: str = "cpu"
    ) -> None:
        self._panels, self._flux, self._shares = panels, flux, shares
        self._quadrature = panels.quadrature(PART_CELLS * layout.split.cell)
        self._near, self._far = (
            Near(panels, self._quadrature, layout.split),
            Far(panels, self._quadrature, layout.split),
        )
        self._gpu = None
        if own_kernels_on_gpu(device):
            from pinna.solver.cuda import Operator

            self._gpu = Operator(self._near, self._far)
        self._preconditioner = Preconditioner(panels)
        # On a closed surface the static K turns a constant into −1/2, and N into 0. What the quadrature and the grid
        # miss of that would swamp the low frequencies, so it is taken off the diagonal.
        ones = np.ones(len(panels), np.complex64)
        self._excess = self._operator(0.0, ones.real.copy())(ones) + 0.5

    def _operator(self, k: float, coupling: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """K + i c N."""
        if self._gpu:
            return self._gpu.at(k, coupling)
        near, far = self._near.at(k, coupling), self._far.at(k, coupling)
        return lambda p: near @ p + far @ p

    def _guess(self, earlier: np.ndarray, step: float) -> np.ndarray:
        """The next solution, by linear prediction once each face's delay from the source is taken out."""
        source = self._panels.centres[np.argmax(np.abs(self._flux))]
        turn = np.exp(1.15j * step * np.linalg.norm(self._panels.centres - source, axis=1))  # paths are curved
        past = np.array([p * turn**age for age, p in enumerate(earlier[::-1][:HISTORY], 1)]).T
        if past.shape[1] < 3:
            return past[:, 0].astype(np.complex64)
        weighted = past * np.sqrt(self._panels.areas)[:, None]
        factors = np.linalg.lstsq(weighted[:, 1:], weighted[:, 0], rcond=TOLERANCE)[0]
        return (past[:, :-1] @ factors).astype(np.complex64)

    def solve(self, k: float, earlier: np.ndarray | tuple = (), step: float = 0.0) -> np.ndarray | None:
        """Each face's pressure, or None if it does not converge. `earlier` holds those at equal steps below k."""
        panels, quadrature, coupling = self._panels, self._quadrature, (self._shares / k).astype(np.float32)
        layers, inverse = self._operator(k, coupling), self._preconditioner.at(k, coupling)
        diagonal = 0.5 + self._excess.real + 1j * coupling * self._excess.imag

        def apply(p: np.ndarray) -> np.ndarray:
            return diagonal * p - layers(p)

        driven = _driven(
            (panels.corners, panels.centres, panels.normals),
            (quadrature.starts, quadrature.points, quadrature.weights),
            self._flux,
            k,
            coupling,
        ).astype(np.complex64)
        # Each row counts by its area and by the size of its diagonal, so that the residual measures pressure.
        scale = (np.sqrt(panels.areas) / np.hypot(0.5, 0.55 * coupling / np.sqrt(panels.areas))).astype(np.float32)
        start = self._guess(np.asarray(earlier), step) if len(earlier) else np.zeros_like(driven)
        operator = LinearOperator((len(panels),) * 2, lambda y: scale * apply(inverse(y / scale)), dtype=np.complex64)
        left, limit = scale * (driven - apply(start) if len(earlier) else driven), np.linalg.norm(scale * driven)
        change, failed = gmres(operator, left, rtol=0, atol=TOLERANCE * limit, restart=RESTART, maxiter=RESTARTS)
        pressure = start + inverse(change / scale)
        return None if failed or not np.isfinite(pressure).all() else pressure
