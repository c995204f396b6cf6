"""The near field between linear elements: Galerkin's double integrals of the short-range kernel g = ψ/4πr.

With the hat functions φ_a(x) and φ_b(y) of two vertices,

    S_ab = ∬ φ_a φ_b g,    K_ab = K'_ba = ∬ φ_a φ_b ∂g/∂n_y,    N_ab = −∬ (curl φ_a · curl φ_b g + φ_a φ_b n_x·n_y Δg).

The last is Maue's identity, which moves both derivatives of the hypersingular operator onto the hat functions, as
curl φ = n × ∇φ.

The outer integral is by quadrature. So is the inner one, but for the singular parts over a panel that lies close.
"""

import numpy as np
from numba import uint64
from scipy import sparse

from pinna.aliases import Vector
from pinna.geometry.vectors import dot, inlined, minus, norm, plus, times
from pinna.kernels import kernel
from pinna.solver.ewald import LAPLACIAN, POWERS, SLOPE, VALUE, EwaldSplit, table_row
from pinna.solver.integrals import linear_integrals
from pinna.solver.near import NearField, Quadratic
from pinna.solver.pairs import Pairs, pairs_within
from pinna.solver.panels import PanelArrays, Panels, Quadrature

EXACT_SIDES = 1.2  # closed forms serve within so many of a panel's longest sides of its centre
# A pair of panels is kept if their centres lie within these fractions of the cutoff plus their longest sides. That
# saves the pairs that only touch the rim of ψ, where it is nearly 0.
KEPT_CUTOFF_FRACTION = 0.92
KEPT_PANEL_FRACTION = 0.25
DOUBLE, HYPERSINGULAR, SINGLE = range(3)
_TINY_MM = 1e-9  # keeps r above 0
_ZERO = 0.0, 0.0, 0.0

ByCorner = tuple[Vector, Vector, Vector]  # for each corner of a panel, the factors of 1, k² and k⁴


@inlined
def _added(sums: ByCorner, shares: Vector, powers: Vector) -> ByCorner:
    return (
        plus(sums[0], times(shares[0], powers)),
        plus(sums[1], times(shares[1], powers)),
        plus(sums[2], times(shares[2], powers)),
    )


@inlined
def _over_panel(
    x: np.ndarray, j: int, panels: PanelArrays, quadrature: Quadrature, reach: float, table: np.ndarray, cutoff: float
) -> tuple[ByCorner, ByCorner, ByCorner]:
    """4π times ∫ φ_b g, ∫ φ_b ∂g/∂n_y and ∫ φ_b Δg over panel j, for a point x at the height h above it.

    Within the cutoff, each kernel is a regular part from `table` plus a singular part:

        of 4πg:  1/r − k² r/2,    of 4πg'/r:  −1/r³ − k²/2r,    of 4πΔg:  −k²/r;    and ∂g/∂n_y = −h g'/r.

    Within `reach` of the panel's centre, the singular parts are integrated over the whole panel in closed form. The
    quadrature then takes off again what that has added beyond the cutoff.
    """
    apart = minus(x, panels.centres[j])
    height = dot(apart, panels.normals[j])
    is_exact = dot(apart, apart) < reach * reach
    single = double = laplacian = (_ZERO, _ZERO, _ZERO)
    for point in range(uint64(quadrature.starts[j]), uint64(quadrature.starts[j + 1])):
        r = norm(minus(x, quadrature.points[point])) + _TINY_MM
        if r >= cutoff and not is_exact:
            continue
        singular = np.float64(r < cutoff) - np.float64(is_exact)  # how often the singular part counts here
        inverse_r = 1 / r
        row = table_row(r, cutoff)
        value = plus(table[row, VALUE], (singular * inverse_r, -singular * r / 2, 0.0))
        slope = plus(table[row, SLOPE], (-singular * inverse_r**3, -singular * inverse_r / 2, 0.0))
        curvature = plus(table[row, LAPLACIAN], (0.0, -singular * inverse_r, 0.0))
        shares = times(quadrature.weights[point], quadrature.barycentric[point])
        single = _added(single, shares, value)
        double = _added(double, shares, times(-height, slope))
        laplacian = _added(laplacian, shares, curvature)

    if is_exact:
        exact = linear_integrals(x, panels.corners[j], panels.normals[j])
        single = _added(single, exact.single, (1.0, 0.0, 0.0))
        double = _added(_added(double, exact.double, (1.0, 0.0, 0.0)), exact.single, (0.0, height / 2, 0.0))
        laplacian = _added(laplacian, exact.single, (0.0, -1.0, 0.0))
        single = _added(single, exact.distance, (0.0, -0.5, 0.0))
    return single, double, laplacian


@kernel(fastmath=True, error_model="numpy")
def _integrate(
    panels: PanelArrays,
    faces: np.ndarray,
    curls: np.ndarray,
    quadrature: Quadrature,
    panel_pairs: Pairs,
    pairs: Pairs,
    exact_reach: np.ndarray,
    table: np.ndarray,
    cutoff: float,
) -> np.ndarray:
    """(pairs, 3, POWERS): K, N and S between vertices, summed over the pairs of their panels."""
    out = np.zeros((len(pairs.columns), 3, POWERS), np.float32)
    entry_of = np.empty((3, len(pairs.starts) - 1), np.uint64)  # for each corner of panel i, by the column
    sums = np.empty((3, 3, 3, POWERS))  # by the corners a and b, the kernel and the power
    for i in range(len(faces)):
        for a in range(3):
            for entry in range(uint64(pairs.starts[faces[i, a]]), uint64(pairs.starts[faces[i, a] + 1])):
                entry_of[a, pairs.columns[entry]] = entry

        for panel_entry in range(uint64(panel_pairs.starts[i]), uint64(panel_pairs.starts[i + 1])):
            j = panel_pairs.columns[panel_entry]
            sums[:] = 0
            whole = _ZERO  # ∬ g
            for point in range(uint64(quadrature.starts[i]), uint64(quadrature.starts[i + 1])):
                x = quadrature.points[point]
                single, double, laplacian = _over_panel(x, j, panels, quadrature, exact_reach[j], table, cutoff)
                weight = quadrature.weights[point] / (4 * np.pi)
                whole = plus(whole, times(weight, plus(plus(single[0], single[1]), single[2])))
                for a in range(3):
                    share = weight * quadrature.barycentric[point, a]
                    for b in range(3):
                        for power in range(POWERS):
                            sums[a, b, DOUBLE, power] += share * double[b][power]
                            sums[a, b, HYPERSINGULAR, power] += share * laplacian[b][power]
                            sums[a, b, SINGLE, power] += share * single[b][power]

            normals_cosine = dot(panels.normals[i], panels.normals[j])
            for a in range(3):
                for b in range(3):
                    entry = entry_of[a, faces[j, b]]
                    curl_product = dot(curls[i, a], curls[j, b])
                    for power in range(POWERS):
                        by_laplacian = normals_cosine * sums[a, b, HYPERSINGULAR, power]
                        out[entry, DOUBLE, power] += sums[a, b, DOUBLE, power]
                        out[entry, HYPERSINGULAR, power] -= curl_product * whole[power] + by_laplacian
                        out[entry, SINGLE, power] += sums[a, b, SINGLE, power]
    return out


def _vertex_pairs(faces: np.ndarray, panel_pairs: Pairs) -> Pairs:
    """The pairs of vertices that are corners of a pair of panels."""
    starts = np.arange(0, faces.size + 1, 3, dtype=np.int32)
    corners = sparse.csr_array((np.ones(faces.size, bool), faces.ravel().astype(np.int32), starts))
    pattern = corners.T.tocsr() @ (panel_pairs.pattern() @ corners)
    pattern.sort_indices()
    return Pairs(pattern.indptr.astype(np.int64), pattern.indices.astype(np.uint32))


def near_field(panels: Panels, quadrature: Quadrature, split: EwaldSplit, has_flux: np.ndarray) -> NearField:
    """For a mesh whose flux is 0 at the vertices other than `has_flux` (v,)."""
    exact_reach = EXACT_SIDES * panels.longest
    reach = KEPT_CUTOFF_FRACTION * split.cutoff / 2 + KEPT_PANEL_FRACTION * panels.longest
    panel_pairs = pairs_within(panels.centres, reach, reach)
    pairs = _vertex_pairs(panels.faces, panel_pairs)
    curls = np.cross(panels.normals[:, None], panels.hat_gradients)
    table = split.regular_parts
    integrals = _integrate(
        panels.arrays, panels.faces, curls, quadrature, panel_pairs, pairs, exact_reach, table, split.cutoff
    )

    # S and K' are the transposes of S and K, so the columns that meet a flux come from those rows.
    flux_pairs, entries = pairs.transposed_rows(has_flux)
    return NearField(
        Quadratic(pairs, np.ascontiguousarray(integrals[:, [DOUBLE, HYPERSINGULAR]].T)),
        Quadratic(flux_pairs, np.ascontiguousarray(integrals[entries][:, [SINGLE, DOUBLE]].T)),
    )
