"""The near field between constant elements: the short-range kernel g = ψ/4πr from each panel to each one's centre.

Each row is scaled by its panel's area, as Galerkin's would be.
"""

import numpy as np
from numba import uint64

from pinna.geometry.vectors import dot, minus, norm, plus, times
from pinna.kernels import kernel
from pinna.solver.ewald import LAPLACIAN, POWERS, SLOPE, VALUE, EwaldSplit, table_row
from pinna.solver.integrals import static_integrals
from pinna.solver.near import NearField, Quadratic
from pinna.solver.pairs import Pairs, pairs_within
from pinna.solver.panels import PanelArrays, Panels, Quadrature

# Closed forms serve within this many sub-triangle sides of a panel's centre, where quadrature of 1/r is poor. A panel
# of several sub-triangles adds a fraction of the rest of its longest side, to reach as far from the outer ones.
EXACT_SIDES = 2.2
EXACT_PANEL_FRACTION = 0.35
# A pair is kept if its centres lie within these fractions of the cutoff plus the panel's longest side. That saves the
# pairs that only touch the rim of ψ, where it is nearly 0.
KEPT_CUTOFF_FRACTION = 0.92
KEPT_PANEL_FRACTION = 0.3
_TINY_MM = 1e-12  # keeps r above 0


@kernel(fastmath=True, error_model="numpy")
def _integrate(
    panels: PanelArrays,
    areas: np.ndarray,
    quadrature: Quadrature,
    pairs: Pairs,
    exact_reach: np.ndarray,
    table: np.ndarray,
    cutoff: float,
    of_flux: bool,
) -> np.ndarray:
    """(POWERS, 2, pairs): K and N or, `of_flux`, S and K', from panel j to the centre of panel i.

    For any kernel g(r), let a = g'/r, b = g'' − g'/r = Δg − 3a, and h = (x − y)·n_y, the height of x over the panel:

        K = −∫ a h dS,    N = −∫ (a n_x·n_y + b h (x − y)·n_x / r²) dS,    S = ∫ g dS,    K' = ∫ a (x − y)·n_x dS.

    Within the cutoff, 4πg is the singular part 1/r − k² r/2, plus a regular part from `table`. Within exact_reach[j],
    the singular part is integrated over the whole panel in closed form:

        of 1/r:     4π K = double,          4π N = hypersingular,    4π S = single,    4π K' = adjoint
        of −r/2:    4π K = h single / 2,    4π N = (n_x·n_y single + h adjoint) / 2.

    The quadrature then takes off again what that has added beyond the cutoff. Triples hold the factors of 1, k² and k⁴.
    """
    corners, centres, normals = panels
    starts, columns = pairs
    out = np.empty((POWERS, 2, len(columns)), np.float32)
    for i in range(len(centres)):
        x = centres[i]
        n_x = normals[i]
        for entry in range(uint64(starts[i]), uint64(starts[i + 1])):
            j = columns[entry]
            apart = minus(x, centres[j])
            height = dot(apart, normals[j])
            normals_cosine = dot(n_x, normals[j])
            is_exact = dot(apart, apart) < exact_reach[j] ** 2

            first = second = (0.0, 0.0, 0.0)
            for point in range(uint64(quadrature.starts[j]), uint64(quadrature.starts[j + 1])):
                offset = minus(x, quadrature.points[point])
                weight = quadrature.weights[point]
                r = norm(offset) + _TINY_MM
                inverse_r = 1 / r
                regular = table[table_row(r, cutoff)]
                inside = np.float64(r < cutoff)
                singular = inside - np.float64(is_exact)  # how often the singular part counts here
                if of_flux:
                    g = plus(regular[VALUE], (singular * inverse_r, -inside * r / 2, 0.0))
                    a = plus(regular[SLOPE], (-singular * inverse_r**3, -inside * inverse_r / 2, 0.0))
                    first = plus(first, times(weight, g))
                    second = plus(second, times(weight * dot(offset, n_x), a))
                else:
                    a = plus(regular[SLOPE], (-singular * inverse_r**3, -singular * inverse_r / 2, 0.0))
                    b = minus(plus(regular[LAPLACIAN], (0.0, -singular * inverse_r, 0.0)), times(3.0, a))
                    ray_cosines = dot(offset, n_x) * height * inverse_r * inverse_r
                    first = minus(first, times(weight * height, a))
                    second = minus(second, times(weight, plus(times(normals_cosine, a), times(ray_cosines, b))))

            if is_exact:
                exact = static_integrals(x, n_x, corners[j], normals[j], i == j)
                if of_flux:
                    first = plus(first, (exact.single, 0.0, 0.0))
                    second = plus(second, (exact.adjoint, 0.0, 0.0))
                else:
                    hypersingular_by_k2 = (normals_cosine * exact.single + height * exact.adjoint) / 2
                    first = plus(first, (exact.double, height * exact.single / 2, 0.0))
                    second = plus(second, (exact.hypersingular, hypersingular_by_k2, 0.0))

            for power in range(POWERS):
                out[power, 0, entry] = areas[i] * first[power] / (4 * np.pi)
                out[power, 1, entry] = areas[i] * second[power] / (4 * np.pi)
    return out


def near_field(panels: Panels, quadrature: Quadrature, split: EwaldSplit, has_flux: np.ndarray) -> NearField:
    """For a mesh whose flux is 0 on the panels other than `has_flux` (f,)."""
    sub_side = panels.longest / quadrature.cuts()
    exact_reach = EXACT_SIDES * sub_side + EXACT_PANEL_FRACTION * (panels.longest - sub_side)
    kept_reach = KEPT_CUTOFF_FRACTION * split.cutoff + KEPT_PANEL_FRACTION * panels.longest
    pairs = pairs_within(panels.centres, np.zeros(len(panels)), np.maximum(kept_reach, exact_reach))

    def integrated(some: Pairs, of_flux: bool) -> Quadratic:
        table = split.regular_parts
        return Quadratic(
            some, _integrate(panels.arrays, panels.areas, quadrature, some, exact_reach, table, split.cutoff, of_flux)
        )

    return NearField(integrated(pairs, False), integrated(pairs.only(np.flatnonzero(has_flux[pairs.columns])), True))
