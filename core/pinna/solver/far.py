"""The far field: the boundary operators of the smooth kernel of `ewald`, by the particle-mesh Ewald method.

With the window W_m at the nodes m of a regular grid, and the kernel's samples g̃ with its blur undone (see `window`),

    G_smooth(x − y) ≈ Σ_m Σ_l W_m(x) g̃(m − l) W_l(y).

So with the weights V and D of `grid`, a product with the pressure p and the flux q takes three steps:

    spread      σ = Dᵀ p − Vᵀ q
    convolve    φ = g̃ ∗ σ, by FFT on a grid that is padded with zeros, since the head has no periodic images
    gather      (K + i c N) p − (S + i c K') q = (V + i c D) φ.

The grid serves all pairs of panels, near ones too. Unlike in the precorrected FFT method, nothing is taken off for
them, since the kernel is smooth there as well.
"""

import numpy as np
from scipy import fft

from pinna.solver.ewald import EwaldSplit
from pinna.solver.grid import Grid
from pinna.solver.panels import Samples
from pinna.solver.sparse import product
from pinna.solver.window import MARGIN, deconvolving_transform, distances_on_circle


def padded_shape(shape: np.ndarray) -> list[int]:
    """Large enough that the convolution does not wrap around. The kernel is even, so ±(n − 1) may share a node."""
    return [fft.next_fast_len(2 * int(nodes) - 2) for nodes in shape]


def _convolved(grid: np.ndarray, spectrum: np.ndarray) -> np.ndarray:
    """φ from σ, which is overwritten. The axes are padded and cut one at a time, so no FFT runs on padding alone."""
    shape = grid.shape
    for axis in (0, 1, 2):
        grid = fft.fft(grid, spectrum.shape[axis], axis, overwrite_x=True)
    grid *= spectrum
    grid = fft.ifft(grid, axis=2, overwrite_x=True)[:, :, : shape[2]]
    grid = fft.ifft(grid, axis=1, overwrite_x=True)[:, : shape[1]]
    return fft.ifft(grid, axis=0, overwrite_x=True)[: shape[0]]


class FarField:
    """One mesh's `grid`, with the weights of its `sources` and its `targets`, which serve every frequency."""

    def __init__(self, grid: Grid, trial: Samples, test: Samples, split: EwaldSplit) -> None:
        self._split = split
        self.grid = grid
        self.sources = grid.weights(trial)
        self.targets = self.sources if test is trial else grid.weights(test)
        x, y, z = np.ogrid[tuple(slice(nodes + MARGIN) for nodes in grid.shape)]
        self._squared_distances = (x * x + y * y + z * z).astype(np.int32)  # in cells, of one octant of the kernel

    def spectrum(self, k: float) -> np.ndarray:
        """The DFT of g̃ on the padded grid, which is the method's influence function.

        It is computed in double precision, since undoing the blur magnifies rounding at the shortest waves.
        """
        every_square = np.arange(self._squared_distances[-1, -1, -1] + 1)
        samples = self._split.smooth(k, self._split.cell * np.sqrt(every_square))
        real_and_imag = np.array([samples.real, samples.imag])[:, self._squared_distances]
        padded = padded_shape(self.grid.shape)
        for nodes, length in zip(self.grid.shape, padded):  # each turn transforms the first axis, and makes it the last
            real_and_imag = np.tensordot(real_and_imag, deconvolving_transform(int(nodes), length), (1, 1))
        spectrum = (real_and_imag[0] + 1j * real_and_imag[1]).astype(np.complex64)
        for axis, length in enumerate(padded):  # from one octant to all eight
            spectrum = spectrum.take(distances_on_circle(length), axis)
        return spectrum

    def product(self, spectrum: np.ndarray, coupling: float, pressure: np.ndarray, flux: np.ndarray) -> np.ndarray:
        """(K + i c N) p − (S + i c K') q, at the frequency of this `spectrum`."""
        field = _convolved(self.grid.spread(self.sources, pressure, flux), spectrum)
        return product(self.targets, coupling, field.ravel())
