"""An incomplete LU factorisation with no fill-in, ILU(0), of the equation between each node and its neighbours.

The near field's entries are at hand. For the far field's, each node counts as a point with its area A and its dipole
d = ∫ φ n dS. With a = g'/r and b = g'' − g'/r of the smooth kernel g,

    K_ij ≈ −a A_i (x_i − x_j)·d_j,    N_ij ≈ −a d_i·d_j − b (x_i − x_j)·d_i (x_i − x_j)·d_j / r².
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numba import complex64, uint64

from pinna.geometry.vectors import dot, minus, norm
from pinna.kernels import kernel
from pinna.solver.elements import Elements
from pinna.solver.ewald import EwaldSplit
from pinna.solver.pairs import Pairs
from pinna.solver.panels import Samples
from pinna.solver.sparse import Twin

REACH = 5.0  # in units of √area of a node; more neighbours save iterations, and make each dearer
_TABLE_ROWS = 256  # of the smooth kernel's derivatives, up to the furthest neighbour

_kernel = kernel(fastmath=True, error_model="numpy")


class _Neighbours(NamedTuple):
    """For each of the `pairs`: its entry in the near field, M, r, and the factors of a in K and of a and b in N."""

    pairs: Pairs
    near_entries: np.ndarray
    mass: np.ndarray
    distances: np.ndarray
    factors: np.ndarray


class _Factors(NamedTuple):
    """L and U together in the matrix's own pattern, and the entry of each row's `diagonal`.

    L's diagonal of ones is left out, and U's is stored as its reciprocal.
    """

    values: np.ndarray
    diagonal: np.ndarray


@_kernel
def _is_neighbour(pairs: Pairs, nodes: np.ndarray, reach: np.ndarray) -> np.ndarray:
    out = np.empty(len(pairs.columns), np.bool_)
    for i in range(len(nodes)):
        for entry in range(pairs.starts[i], pairs.starts[i + 1]):
            j = pairs.columns[entry]
            out[entry] = norm(minus(nodes[i], nodes[j])) < (reach[i] + reach[j]) / 2
    return out


@_kernel
def _point_factors(
    pairs: Pairs, nodes: np.ndarray, areas: np.ndarray, dipoles: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    distances = np.empty(len(pairs.columns), np.float32)
    factors = np.empty((len(distances), 3), np.float32)
    for i in range(len(nodes)):
        for entry in range(pairs.starts[i], pairs.starts[i + 1]):
            j = pairs.columns[entry]
            apart = minus(nodes[i], nodes[j])
            distances[entry] = norm(apart)
            factors[entry, 0] = -areas[i] * dot(apart, dipoles[j])
            factors[entry, 1] = -dot(dipoles[i], dipoles[j])
            factors[entry, 2] = -dot(apart, dipoles[i]) * dot(apart, dipoles[j]) / (dot(apart, apart) + 1e-12)
    return distances, factors


@_kernel
def _factor(
    neighbours: _Neighbours, near: np.ndarray, smooth: np.ndarray, step: float, coupling: float, by_mass: np.ndarray
) -> _Factors:
    """Gaussian elimination by rows. For each j < i: l_ij = a_ij / u_jj, and row i loses l_ij times U's row j."""
    (starts, columns), near_entries, mass, distances, factors = neighbours
    values = np.empty(len(columns), np.complex64)
    diagonal = np.empty(len(by_mass), np.int64)
    row = np.zeros(len(by_mass), np.complex64)  # dense; what lands outside the pattern is never read
    for i in range(len(by_mass)):
        for entry in range(uint64(starts[i]), uint64(starts[i + 1])):
            a, b = smooth[uint64(distances[entry] / step + 0.5)]
            double = near[0, near_entries[entry]] + a * factors[entry, 0]
            hypersingular = near[1, near_entries[entry]] + a * factors[entry, 1] + b * factors[entry, 2]
            row[columns[entry]] = by_mass[columns[entry]] * mass[entry] - double - 1j * coupling * hypersingular

        entry = starts[i]
        while columns[entry] < i:
            j = columns[entry]
            multiplier = row[j] * values[diagonal[j]]
            row[j] = multiplier
            for upper in range(uint64(diagonal[j] + 1), uint64(starts[j + 1])):
                row[columns[upper]] -= multiplier * values[upper]
            entry += 1
        diagonal[i] = entry
        row[i] = complex64(1) / row[i]

        for entry in range(uint64(starts[i]), uint64(starts[i + 1])):
            values[entry] = row[columns[entry]]
    return _Factors(values, diagonal)


@_kernel
def _substitute(pairs: Pairs, factors: _Factors, b: np.ndarray) -> np.ndarray:
    """The x (n,) of L U x = b, by forward and then back substitution."""
    starts, columns = pairs
    values, diagonal = factors
    x = b.copy()
    for i in range(len(x)):
        total = x[i]
        for entry in range(uint64(starts[i]), uint64(diagonal[i])):
            total -= values[entry] * x[columns[entry]]
        x[i] = total
    for i in range(len(x) - 1, -1, -1):
        total = x[i]
        for entry in range(uint64(diagonal[i] + 1), uint64(starts[i + 1])):
            total -= values[entry] * x[columns[entry]]
        x[i] = total * values[diagonal[i]]
    return x


class Preconditioner:
    """One mesh's neighbours, among the `near_pairs`. Their equation is factored anew at each frequency."""

    def __init__(self, elements: Elements, samples: Samples, near_pairs: Pairs, split: EwaldSplit) -> None:
        self._split = split
        reach = REACH * np.sqrt(elements.areas)
        entries = np.flatnonzero(_is_neighbour(near_pairs, elements.nodes, reach))
        pairs = near_pairs.only(entries)
        mass = elements.mass[pairs.rows().view(np.int32), pairs.columns.view(np.int32)]
        distances, factors = _point_factors(pairs, elements.nodes, elements.areas, samples.basis @ samples.normals)
        self._neighbours = _Neighbours(pairs, entries.astype(np.uint32), mass, distances, factors)
        self._radii = np.linspace(0, distances.max(), _TABLE_ROWS)

    def at(self, k: float, near: Twin, coupling: float, by_mass: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """The product with (L U)⁻¹ for M diag(`by_mass`) − K − i c N. `near` has the near field at this k."""
        smooth = self._split.smooth_derivatives(k, self._radii)
        factors = _factor(self._neighbours, near.values, smooth, self._radii[1], coupling, by_mass)
        return partial(_substitute, self._neighbours.pairs, factors)
