"""The integrals of the static kernel 1/r over a flat triangle, in closed form.

They hold the singularities of the Green's function, so that only smooth remainders are left to quadrature.
"""

from typing import NamedTuple

import numpy as np

from pinna.aliases import Vector
from pinna.kernels import kernel
from pinna.solver.vectors import cross, dot, inlined, minus, norm

_TINY = 1e-300  # keeps a denominator above 0 where x lies on a side


class StaticIntegrals(NamedTuple):
    """4π times the four boundary operators at k = 0, for a density of 1 on one panel."""

    single: float  # S: ∫ 1/r dS
    double: float  # K: ∫ ∂(1/r)/∂n_y dS
    adjoint: float  # K': ∂/∂n_x of the single layer
    hypersingular: float  # N: ∂/∂n_x of the double layer


@inlined
def _side_terms(a: Vector, b: Vector, r_a: float, r_b: float, n_x: np.ndarray, n_y: np.ndarray) -> Vector:
    """What the side from a to b adds to the sums in S, K' and N. See `static_integrals`."""
    side = minus(b, a)
    length = norm(side)
    outward = cross(side, n_y)  # m, times the length
    mean_inverse_r = np.log((r_a + r_b + length) / max(r_a + r_b - length, _TINY)) / length  # L, over the length
    biot_savart = dot(cross(a, b), n_x) * (r_a + r_b) / max(r_a * r_b * (r_a * r_b + dot(a, b)), _TINY)
    return dot(a, outward) * mean_inverse_r, -dot(n_x, outward) * mean_inverse_r, -biot_savart


@kernel(fastmath=True, error_model="numpy")
def static_integrals(
    x: np.ndarray, n_x: np.ndarray, corners: np.ndarray, n_y: np.ndarray, on_panel: bool
) -> StaticIntegrals:
    """At a point x (3,) with the unit direction n_x, for a panel with `corners` (3, 3) and the normal n_y. All in mm.

    Let a, b and c lead from x to the corners. The double layer is the solid angle Ω under which x sees the panel,
    positive from the air. By Van Oosterom and Strackee's formula,

        tan(Ω/2) = −a·(b × c) / (|a||b||c| + (a·b)|c| + (b·c)|a| + (c·a)|b|).

    The divergence theorem turns the others into sums over the sides. The side from a to b has the length l, the outward
    unit normal m in the panel's plane, and L = ∫ dl/r = ln((|a| + |b| + l) / (|a| + |b| − l)). Then

        single          =  Σ (a·m) L + (a·n_y) Ω
        adjoint         = −Σ (n_x·m) L − (n_x·n_y) Ω
        hypersingular   = −Σ n_x·(a × b) (|a| + |b|) / (|a||b| (|a||b| + a·b)).

    The last is Biot and Savart's law, since a constant double layer acts as a vortex ring along its rim. For x
    `on_panel`, Ω = 0 gives the principal values of K and K', and N is Hadamard's finite part.
    """
    a = minus(corners[0], x)
    b = minus(corners[1], x)
    c = minus(corners[2], x)
    r_a, r_b, r_c = norm(a), norm(b), norm(c)

    solid_angle = 0.0
    if not on_panel:
        denominator = r_a * r_b * r_c + dot(a, b) * r_c + dot(b, c) * r_a + dot(c, a) * r_b
        solid_angle = -2 * np.arctan2(dot(a, cross(b, c)), denominator)

    single_ab, adjoint_ab, hypersingular_ab = _side_terms(a, b, r_a, r_b, n_x, n_y)
    single_bc, adjoint_bc, hypersingular_bc = _side_terms(b, c, r_b, r_c, n_x, n_y)
    single_ca, adjoint_ca, hypersingular_ca = _side_terms(c, a, r_c, r_a, n_x, n_y)
    single = single_ab + single_bc + single_ca + dot(a, n_y) * solid_angle
    adjoint = adjoint_ab + adjoint_bc + adjoint_ca - dot(n_x, n_y) * solid_angle
    hypersingular = hypersingular_ab + hypersingular_bc + hypersingular_ca
    return StaticIntegrals(single, solid_angle, adjoint, hypersingular)
