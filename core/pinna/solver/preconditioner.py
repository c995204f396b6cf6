"""An incomplete LU factorisation with no fill-in, ILU(0), of the equation between each panel and its neighbours.

The matrix that is factored only resembles the true one. With the static operators S₀, K₀ and N₀ of a pair of panels
whose centres are r apart, it is

    1/2 − (K₀ + i c (N₀ + k² n_x·n_y S₀ (1/2 + ikr/3))) / (1 + (kr)²/8)².

The term in S₀ is what the series G = (1/r + ik − k² r/2 − ik³ r²/6 + …) / 4π adds to N between panels in one plane.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numba import uint64

from pinna.geometry.normals import equilateral_sides
from pinna.kernels import kernel
from pinna.solver.integrals import static_integrals
from pinna.solver.pairs import Pairs, pairs_within
from pinna.solver.panels import PanelArrays, Panels
from pinna.solver.vectors import dot, minus, norm

REACH_SIDES = 3.2  # of an equilateral panel of the same area; more neighbours save iterations, and make each dearer
DAMPING_PHASE_SQUARED = 8  # the (kr)² at which an entry is quartered: the series does not hold for large kr

_kernel = kernel(fastmath=True, error_model="numpy")


class _StaticEntries(NamedTuple):
    """For each pair: K₀, N₀, n_x·n_y S₀ and r."""

    double: np.ndarray
    hypersingular: np.ndarray
    aligned_single: np.ndarray
    distance: np.ndarray


class _Factors(NamedTuple):
    """L and U together in the matrix's own pattern, and the entry of each row's `diagonal`.

    L's diagonal of ones is left out, and U's is stored as its reciprocal.
    """

    values: np.ndarray
    diagonal: np.ndarray


@_kernel
def _static_entries(panels: PanelArrays, pairs: Pairs) -> _StaticEntries:
    corners, centres, normals = panels
    starts, columns = pairs
    double = np.empty(len(columns), np.float32)
    hypersingular = np.empty_like(double)
    aligned_single = np.empty_like(double)
    distance = np.empty_like(double)
    for i in range(len(centres)):
        for entry in range(starts[i], starts[i + 1]):
            j = columns[entry]
            exact = static_integrals(centres[i], normals[i], corners[j], normals[j], i == j)
            double[entry] = exact.double / (4 * np.pi)
            hypersingular[entry] = exact.hypersingular / (4 * np.pi)
            aligned_single[entry] = exact.single * dot(normals[i], normals[j]) / (4 * np.pi)
            distance[entry] = norm(minus(centres[i], centres[j]))
    return _StaticEntries(double, hypersingular, aligned_single, distance)


@_kernel
def _factor(pairs: Pairs, static: _StaticEntries, k: float, coupling: np.ndarray) -> _Factors:
    """Gaussian elimination by rows. For each j < i: l_ij = a_ij / u_jj, and row i loses l_ij times U's row j."""
    starts, columns = pairs
    static_double, static_hypersingular, aligned_single, distance = static
    values = np.empty(len(columns), np.complex64)
    diagonal = np.empty(len(coupling), np.int64)
    row = np.zeros(len(coupling), np.complex64)  # dense; what lands outside the pattern is never read
    for i in range(len(coupling)):
        for entry in range(starts[i], starts[i + 1]):
            kr = k * distance[entry]
            damping = 1 / (1 + kr * kr / DAMPING_PHASE_SQUARED) ** 2
            hypersingular = static_hypersingular[entry] + k * k * aligned_single[entry] * complex(1 / 2, kr / 3)
            row[columns[entry]] = -damping * (static_double[entry] + 1j * coupling[i] * hypersingular)
        row[i] += 1 / 2

        entry = starts[i]
        while columns[entry] < i:
            j = columns[entry]
            multiplier = row[j] * values[diagonal[j]]
            row[j] = multiplier
            for upper in range(uint64(diagonal[j] + 1), uint64(starts[j + 1])):
                row[columns[upper]] -= multiplier * values[upper]
            entry += 1
        diagonal[i] = entry
        row[i] = 1 / row[i]

        for entry in range(starts[i], starts[i + 1]):
            values[entry] = row[columns[entry]]
    return _Factors(values, diagonal)


@_kernel
def _substitute(pairs: Pairs, factors: _Factors, b: np.ndarray) -> np.ndarray:
    """The x (f,) of L U x = b, by forward and then back substitution."""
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
    """One mesh's static entries, which are factored anew at each frequency."""

    def __init__(self, panels: Panels) -> None:
        sides = equilateral_sides(panels.areas)
        self._pairs = pairs_within(panels.centres, REACH_SIDES * sides)
        self._static = _static_entries(panels.arrays, self._pairs)

    def at(self, k: float, coupling: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """The product with (L U)⁻¹. `coupling` (f,) holds each row's c, in mm."""
        return partial(_substitute, self._pairs, _factor(self._pairs, self._static, k, coupling))
