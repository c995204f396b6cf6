"""The near field: K + i c N of the short-range kernel ψ/4πr, as a sparse matrix. See `ewald`.

Both operators are quadratics in k², whose coefficients are integrated once for a band of frequencies.

The kernels index with unsigned integers, for which numba need not check for a negative index.
"""

from dataclasses import dataclass

import numpy as np
from numba import complex64, float32, uint64

from pinna.aliases import Vector
from pinna.kernels import kernel
from pinna.solver.ewald import INTERVALS, POWERS, EwaldSplit
from pinna.solver.integrals import static_integrals
from pinna.solver.pairs import Pairs, pairs_within
from pinna.solver.panels import PanelArrays, Panels, Quadrature
from pinna.solver.vectors import dot, inlined, minus, norm, plus, times

# Closed forms serve within this many sub-triangle sides of a panel's centre, where quadrature of 1/r is poor. A panel
# of several sub-triangles adds a fraction of the rest of its longest side, to reach as far from the outer ones.
EXACT_SIDES = 2.2
EXACT_PANEL_FRACTION = 0.35
# A pair is kept if its centres lie within these fractions of the cutoff plus the panel's longest side. That saves the
# pairs that only touch the rim of ψ, where it is nearly 0.
KEPT_CUTOFF_FRACTION = 0.92
KEPT_PANEL_FRACTION = 0.3
_TINY_MM = 1e-12  # keeps r above 0

_kernel = kernel(fastmath=True, error_model="numpy")


@inlined
def _interpolated(table: np.ndarray, derivative: int, row: int, fraction: float) -> Vector:
    """One of the table's two derivatives, for the three powers of k², a fraction of the way to the next row."""
    rest = 1 - fraction
    above = row + uint64(1)
    return (
        rest * table[row, derivative, 0] + fraction * table[above, derivative, 0],
        rest * table[row, derivative, 1] + fraction * table[above, derivative, 1],
        rest * table[row, derivative, 2] + fraction * table[above, derivative, 2],
    )


@_kernel
def _integrate(
    panels: PanelArrays, quadrature: Quadrature, pairs: Pairs, exact_reach: np.ndarray, table: np.ndarray, cutoff: float
) -> np.ndarray:
    """(2, POWERS, pairs): K and N from panel j to the centre of panel i, by singularity subtraction.

    For any kernel g(r), let a = g'/r, b = g'' − g'/r, and h = (x − y)·n_y, the height of x over the panel. Then

        4π K = −∫ a h dS,    4π N = −∫ (a n_x·n_y + b h (x − y)·n_x / r²) dS.

    Here g = ψ/r. Within the cutoff that is the singular part 1/r − k² r/2, plus a regular part whose a and b are in
    `table`. Within exact_reach[j], the singular part is integrated over the whole panel in closed form:

        of 1/r:     4π K = double,          4π N = hypersingular
        of −r/2:    4π K = h single / 2,    4π N = (n_x·n_y single + h adjoint) / 2.

    The quadrature then takes off again what that has added beyond the cutoff. `a`, `b`, `double` and `hypersingular`
    are triples, of the factors of 1, k² and k⁴.
    """
    corners, centres, normals = panels
    point_starts, points, weights = quadrature
    starts, columns = pairs
    out = np.empty((2, POWERS, len(columns)), np.float32)
    for i in range(len(centres)):
        x = centres[i]
        n_x = normals[i]
        for entry in range(uint64(starts[i]), uint64(starts[i + 1])):
            j = columns[entry]
            apart = minus(x, centres[j])
            height = dot(apart, normals[j])
            normals_cosine = dot(n_x, normals[j])
            is_exact = dot(apart, apart) < exact_reach[j] ** 2

            double = (0.0, 0.0, 0.0)
            hypersingular = (0.0, 0.0, 0.0)
            for point in range(uint64(point_starts[j]), uint64(point_starts[j + 1])):
                offset = minus(x, points[point])
                r = norm(offset) + _TINY_MM
                inverse_r = 1 / r
                singular = np.float64(r < cutoff) - np.float64(is_exact)  # how often the singular part counts here
                a = (-singular * inverse_r**3, -singular * inverse_r / 2, 0.0)
                b = (3 * singular * inverse_r**3, singular * inverse_r / 2, 0.0)
                if r < cutoff:
                    place = r * (INTERVALS / cutoff)
                    row = uint64(place)
                    a = plus(a, _interpolated(table, 0, row, place - row))
                    b = plus(b, _interpolated(table, 1, row, place - row))
                ray_cosines = dot(offset, n_x) * height * inverse_r * inverse_r
                integrand = plus(times(normals_cosine, a), times(ray_cosines, b))
                double = minus(double, times(weights[point] * height, a))
                hypersingular = minus(hypersingular, times(weights[point], integrand))

            if is_exact:
                exact = static_integrals(x, n_x, corners[j], normals[j], i == j)
                double_by_k2 = height * exact.single / 2
                hypersingular_by_k2 = (normals_cosine * exact.single + height * exact.adjoint) / 2
                double = plus(double, (exact.double, double_by_k2, 0.0))
                hypersingular = plus(hypersingular, (exact.hypersingular, hypersingular_by_k2, 0.0))

            for power in range(POWERS):
                out[0, power, entry] = double[power] / (4 * np.pi)
                out[1, power, entry] = hypersingular[power] / (4 * np.pi)
    return out


@_kernel
def _evaluate(starts: np.ndarray, coefficients: np.ndarray, k: float, coupling: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` (2, pairs) with K and c N at one k, by Horner's rule in k²."""
    k2 = float32(k * k)
    double_0, double_1, double_2 = coefficients[0, 0], coefficients[0, 1], coefficients[0, 2]
    hyper_0, hyper_1, hyper_2 = coefficients[1, 0], coefficients[1, 1], coefficients[1, 2]
    for i in range(len(coupling)):
        for entry in range(uint64(starts[i]), uint64(starts[i + 1])):
            out[0, entry] = double_0[entry] + k2 * (double_1[entry] + k2 * double_2[entry])
            out[1, entry] = coupling[i] * (hyper_0[entry] + k2 * (hyper_1[entry] + k2 * hyper_2[entry]))


@_kernel
def _multiply(pairs: Pairs, values: np.ndarray, p: np.ndarray) -> np.ndarray:
    """A sparse matrix times p. Real and imaginary parts are kept apart, so that the inner loop vectorises."""
    starts, columns = pairs
    real, imag = values[0], values[1]
    p_real, p_imag = p.real.copy(), p.imag.copy()
    out = np.empty_like(p)
    for i in range(len(p)):
        sum_real = float32(0)
        sum_imag = float32(0)
        for entry in range(uint64(starts[i]), uint64(starts[i + 1])):
            j = columns[entry]
            sum_real = sum_real + real[entry] * p_real[j] - imag[entry] * p_imag[j]
            sum_imag = sum_imag + real[entry] * p_imag[j] + imag[entry] * p_real[j]
        out[i] = complex64(complex(sum_real, sum_imag))
    return out


@dataclass(frozen=True)
class NearMatrix:
    """K + i c N at one frequency. `values` (2, pairs) holds its real and its imaginary parts."""

    pairs: Pairs
    values: np.ndarray

    def __matmul__(self, p: np.ndarray) -> np.ndarray:
        return _multiply(self.pairs, self.values, p)


class NearField:
    """One mesh's `pairs`, and for them the `coefficients` (2, POWERS, pairs) of K and N in powers of k²."""

    def __init__(self, panels: Panels, quadrature: Quadrature, split: EwaldSplit) -> None:
        sub_side = panels.longest / quadrature.cuts()
        exact_reach = EXACT_SIDES * sub_side + EXACT_PANEL_FRACTION * (panels.longest - sub_side)
        kept_reach = KEPT_CUTOFF_FRACTION * split.cutoff + KEPT_PANEL_FRACTION * panels.longest
        self.pairs = pairs_within(panels.centres, np.maximum(kept_reach, exact_reach))
        self.coefficients = _integrate(
            panels.arrays, quadrature, self.pairs, exact_reach, split.regular_derivatives, split.cutoff
        )

    def at(self, k: float, coupling: np.ndarray) -> NearMatrix:
        """`coupling` (f,) holds each row's c, in mm."""
        values = np.empty((2, len(self.pairs.columns)), np.float32)
        _evaluate(self.pairs.starts, self.coefficients, k, coupling, values)
        return NearMatrix(self.pairs, values)
