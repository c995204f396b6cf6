"""The near field: the boundary operators of the short-range kernel ψ/4πr of `ewald`, as sparse matrices.

Each is a quadratic in k², whose coefficients `galerkin` or `collocation` integrate once for all frequencies.
"""

from typing import NamedTuple

import numpy as np

from pinna.solver.pairs import Pairs
from pinna.solver.sparse import Twin


class Quadratic(NamedTuple):
    """Two operators on the same `pairs`, with their `coefficients` (POWERS, 2, pairs) of 1, k² and k⁴."""

    pairs: Pairs
    coefficients: np.ndarray

    def at(self, k: float) -> Twin:
        constant, by_k2, by_k4 = self.coefficients
        k2 = np.float32(k * k)
        values = by_k4 * k2  # Horner's rule, in place
        values += by_k2
        values *= k2
        values += constant
        return Twin(*self.pairs, values)


class NearField(NamedTuple):
    """K and N, which act `on_pressure`, and S and K', which act `on_flux` and have only the columns that meet one."""

    on_pressure: Quadratic
    on_flux: Quadratic
