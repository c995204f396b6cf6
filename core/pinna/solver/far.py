"""The far field: the boundary operators of the smooth kernel of `ewald`, by the particle-mesh Ewald method.

With the window W_m at the nodes m of a regular grid, and the kernel's samples g̃ with its blur undone (see `window`),

    G_smooth(x − y) ≈ Σ_m Σ_l W_m(x) g̃(m − l) W_l(y).

So with the weights V and D of `grid`, a product with the pressure p and the flux q takes three steps:

    spread      σ = Dᵀ p − Vᵀ q
    convolve    φ = g̃ ∗ σ, in `convolution`
    gather      (K + i c N) p − (S + i c K') q = (V + i c D) φ.

The grid serves all pairs of panels, near ones too. Unlike in the precorrected FFT method, nothing is taken off for
them, since the kernel is smooth there as well.
"""

import numpy as np

from pinna.solver.convolution import Convolution
from pinna.solver.ewald import EwaldSplit
from pinna.solver.grid import Grid
from pinna.solver.panels import Samples
from pinna.solver.sparse import add_transposed, product


class FarField:
    """One mesh's `grid`, with the weights of its `sources` and its `targets`, which serve every frequency."""

    def __init__(self, grid: Grid, trial: Samples, test: Samples, split: EwaldSplit) -> None:
        self._split = split
        self._convolution = Convolution(grid.shape)
        self.grid = grid
        self.sources = grid.weights(trial)
        self.targets = self.sources if test is trial else grid.weights(test)

    def spectrum(self, k: float) -> np.ndarray:
        """That of g̃, as `convolution` takes it. It is the method's influence function."""
        return self._convolution.spectrum(lambda cells: self._split.smooth(k, self._split.cell * cells))

    def product(self, spectrum: np.ndarray, coupling: float, pressure: np.ndarray, flux: np.ndarray) -> np.ndarray:
        """(K + i c N) p − (S + i c K') q, at the frequency of this `spectrum`."""
        values = np.zeros(self.grid.shape, np.complex64)
        add_transposed(self.sources, 1, pressure, values.ravel())
        add_transposed(self.sources, 0, -flux, values.ravel())
        self._convolution.apply(values, spectrum)
        return product(self.targets, coupling, values.ravel())
