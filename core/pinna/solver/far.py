"""The far field: K + i c N of the smooth kernel of `ewald`, by the smooth particle-mesh Ewald method.

With B-splines W_m at the nodes m of a regular grid, and the kernel's samples g̃ with their blur undone (see `splines`),

    G_smooth(x − y) ≈ Σ_m Σ_l W_m(x) g̃(m − l) W_l(y).

So a product with the pressures p takes three steps:

    spread      σ_l = Σ_j p_j ∫ ∂W_l/∂n_y dS  over panel j, by quadrature
    convolve    φ = g̃ ∗ σ, by FFT on a grid that is padded with zeros, since the head has no periodic images
    gather      (K + i c N) p = Σ_m (W_m + i c ∂W_m/∂n_x) φ_m  at each panel's centre.

The grid serves all pairs of panels, near ones too. Unlike in the precorrected FFT method, nothing is taken off for
them, since the kernel is smooth there as well.
"""

from dataclasses import dataclass

import numpy as np
from numba import float32, uint64
from scipy import fft

from pinna.kernels import kernel
from pinna.solver.ewald import EwaldSplit
from pinna.solver.panels import Panels, Quadrature
from pinna.solver.splines import BLOCK, MARGIN, ORDER, Blocks, Stencils, deconvolving_transform, distances_on_circle

_kernel = kernel(fastmath=True, error_model="numpy")


def grid_shape(extent: np.ndarray, cell: float) -> np.ndarray:
    """(3,): the nodes of a grid around a box of `extent` (3,) mm, with room for the splines."""
    return np.floor(extent / cell).astype(int) + ORDER + 1


def padded_shape(shape: np.ndarray) -> list[int]:
    """Large enough that the convolution does not wrap around. The kernel is even, so ±(n − 1) may share a node."""
    return [fft.next_fast_len(2 * int(nodes) - 2) for nodes in shape]


def _interleaved(grid: np.ndarray) -> np.ndarray:
    """A complex grid as a flat array of real and imaginary parts in turn. It is a view if the grid is contiguous."""
    return grid.ravel().view(np.float32)


@_kernel
def _spread(blocks: Blocks, weights: np.ndarray, p: np.ndarray, grid: np.ndarray) -> None:
    """Add σ to an interleaved grid. The blocks of a cell are summed first, so that its nodes are visited once."""
    first_nodes, starts, panels, offsets = blocks
    real = np.zeros(BLOCK, np.float32)
    imag = np.zeros(BLOCK, np.float32)
    for cell in range(len(first_nodes)):
        for block in range(starts[cell], starts[cell + 1]):
            weight = weights[block]
            p_real, p_imag = p[panels[block]].real, p[panels[block]].imag
            for node in range(len(weight)):
                real[node] += p_real * weight[node]
                imag[node] += p_imag * weight[node]
        for node in range(len(offsets)):
            at = uint64(2 * (first_nodes[cell] + offsets[node]))
            grid[at] += real[node]
            grid[at + uint64(1)] += imag[node]
        real[:] = 0
        imag[:] = 0


def _convolved(grid: np.ndarray, spectrum: np.ndarray) -> np.ndarray:
    """φ from σ, which is overwritten. The axes are padded and cut one at a time, so no FFT runs on padding alone."""
    shape = grid.shape
    for axis in (0, 1, 2):
        grid = fft.fft(grid, spectrum.shape[axis], axis, overwrite_x=True)
    grid *= spectrum
    grid = fft.ifft(grid, axis=2, overwrite_x=True)[:, :, : shape[2]]
    grid = fft.ifft(grid, axis=1, overwrite_x=True)[:, : shape[1]]
    return fft.ifft(grid, axis=0, overwrite_x=True)[: shape[0]]


@_kernel
def _gather(
    blocks: Blocks, value_weights: np.ndarray, derivative_weights: np.ndarray, coupling: np.ndarray, grid: np.ndarray
) -> np.ndarray:
    """(f,): φ + i c ∂φ/∂n at the panels' centres, from an interleaved grid. Each panel has one block."""
    first_nodes, starts, panels, offsets = blocks
    out = np.empty(len(panels), np.complex64)
    real = np.empty(BLOCK, np.float32)
    imag = np.empty(BLOCK, np.float32)
    for cell in range(len(first_nodes)):
        for node in range(len(offsets)):
            at = uint64(2 * (first_nodes[cell] + offsets[node]))
            real[node] = grid[at]
            imag[node] = grid[at + uint64(1)]
        for block in range(starts[cell], starts[cell + 1]):
            value = value_weights[block]
            derivative = derivative_weights[block]
            c = coupling[panels[block]]
            sum_real = float32(0)
            sum_imag = float32(0)
            for node in range(len(value)):
                sum_real = sum_real + value[node] * real[node] - c * derivative[node] * imag[node]
                sum_imag = sum_imag + value[node] * imag[node] + c * derivative[node] * real[node]
            out[panels[block]] = complex(sum_real, sum_imag)
    return out


class FarField:
    """One mesh's grid of `shape` nodes, and its weights, which serve every frequency.

    `source_weights` spread the pressures and lie in the blocks `sources`. `value_weights` and `derivative_weights`
    gather φ and ∂φ/∂n, and lie in the blocks `targets`.
    """

    def __init__(self, panels: Panels, quadrature: Quadrature, split: EwaldSplit) -> None:
        self._split = split
        corner = panels.corners.min((0, 1))
        self.shape = grid_shape(panels.corners.max((0, 1)) - corner, split.cell)

        def in_cells(points: np.ndarray) -> np.ndarray:
            return np.maximum(points - corner, 0) / split.cell

        normals = panels.normals / split.cell  # since the splines' gradient is per cell
        panel_of_points = quadrature.panel_of_points()
        sources = Stencils(in_cells(quadrature.points), panel_of_points, self.shape)
        self.sources = sources.blocks
        self.source_weights = sources.dipole_weights(normals[panel_of_points] * quadrature.weights[:, None])

        targets = Stencils(in_cells(panels.centres), np.arange(len(panels)), self.shape)
        self.targets = targets.blocks
        self.value_weights = targets.monopole_weights()
        self.derivative_weights = targets.dipole_weights(normals)

        x, y, z = np.ogrid[tuple(slice(nodes + MARGIN) for nodes in self.shape)]
        self._squared_distances = (x * x + y * y + z * z).astype(np.int32)  # in cells, of one octant of the kernel

    def spread(self, p: np.ndarray) -> np.ndarray:
        """σ on the grid, for pressures p (f,)."""
        grid = np.zeros(self.shape, np.complex64)
        _spread(self.sources, self.source_weights, p, _interleaved(grid))
        return grid

    def spectrum(self, k: float) -> np.ndarray:
        """The DFT of g̃ on the padded grid, which is the method's influence function.

        It is computed in double precision, since undoing the blur magnifies rounding at the shortest waves.
        """
        every_square = np.arange(self._squared_distances[-1, -1, -1] + 1)
        samples = self._split.smooth(k, self._split.cell * np.sqrt(every_square))
        real_and_imag = np.array([samples.real, samples.imag])[:, self._squared_distances]
        padded = padded_shape(self.shape)
        for nodes, length in zip(self.shape, padded):  # each turn transforms the first axis, and makes it the last
            real_and_imag = np.tensordot(real_and_imag, deconvolving_transform(int(nodes), length), (1, 1))
        spectrum = (real_and_imag[0] + 1j * real_and_imag[1]).astype(np.complex64)
        for axis, length in enumerate(padded):  # from one octant to all eight
            spectrum = spectrum.take(distances_on_circle(length), axis)
        return spectrum

    def at(self, k: float, coupling: np.ndarray) -> "FarMatrix":
        """`coupling` (f,) holds each row's c, in mm."""
        return FarMatrix(self, self.spectrum(k), coupling)


@dataclass(frozen=True)
class FarMatrix:
    """K + i c N at one frequency."""

    far: FarField
    spectrum: np.ndarray
    coupling: np.ndarray

    def __matmul__(self, p: np.ndarray) -> np.ndarray:
        far = self.far
        field = _convolved(far.spread(p), self.spectrum)
        return _gather(far.targets, far.value_weights, far.derivative_weights, self.coupling, _interleaved(field))
