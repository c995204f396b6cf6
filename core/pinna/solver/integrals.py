"""The integrals of the static kernel 1/r over a flat triangle, in closed form.

They hold the singularities of the Green's function, so that only smooth remainders are left to quadrature.
"""

from typing import NamedTuple

import numpy as np

from pinna.aliases import Vector
from pinna.geometry.vectors import cross, dot, inlined, minus, norm, plus, times
from pinna.kernels import kernel

_IN_PLANE_MM = 1e-9  # a height under this is rounding
_TINY = 1e-300  # keeps a denominator above 0 where x lies on a side


class StaticIntegrals(NamedTuple):
    """4π times the four boundary operators at k = 0, for a density of 1 on one panel."""

    single: float  # S: ∫ 1/r dS
    double: float  # K: ∫ ∂(1/r)/∂n_y dS
    adjoint: float  # K': ∂/∂n_x of the single layer
    hypersingular: float  # N: ∂/∂n_x of the double layer


class LinearIntegrals(NamedTuple):
    """Over one panel, for the hat function φ of each corner."""

    single: Vector  # ∫ φ/r dS
    double: Vector  # ∫ φ ∂(1/r)/∂n_y dS
    distance: Vector  # ∫ φ r dS


@inlined
def _solid_angle(a: Vector, b: Vector, c: Vector, r_a: float, r_b: float, r_c: float) -> float:
    denominator = r_a * r_b * r_c + dot(a, b) * r_c + dot(b, c) * r_a + dot(c, a) * r_b
    return -2 * np.arctan2(dot(a, cross(b, c)), denominator)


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

    solid_angle = 0.0 if on_panel else _solid_angle(a, b, c, r_a, r_b, r_c)
    single_ab, adjoint_ab, hypersingular_ab = _side_terms(a, b, r_a, r_b, n_x, n_y)
    single_bc, adjoint_bc, hypersingular_bc = _side_terms(b, c, r_b, r_c, n_x, n_y)
    single_ca, adjoint_ca, hypersingular_ca = _side_terms(c, a, r_c, r_a, n_x, n_y)
    single = single_ab + single_bc + single_ca + dot(a, n_y) * solid_angle
    adjoint = adjoint_ab + adjoint_bc + adjoint_ca - dot(n_x, n_y) * solid_angle
    hypersingular = hypersingular_ab + hypersingular_bc + hypersingular_ca
    return StaticIntegrals(single, solid_angle, adjoint, hypersingular)


@inlined
def _along_side(a: Vector, b: Vector, r_a: float, r_b: float, n_y: np.ndarray) -> tuple[Vector, Vector]:
    """The outward unit normal m of the side from a to b, and its integrals L₋₁, L₁ and L₃, where L_n = ∫ rⁿ dl.

    With s along the side from the foot of x, which lies at the distance d,  (n + 1) L_n = [s rⁿ] + n d² L_{n−2}.
    """
    side = minus(b, a)
    length = norm(side)
    s_a = dot(a, side) / length
    s_b = s_a + length
    squared_gap = r_a * r_a - s_a * s_a
    inverse = np.log((r_a + r_b + length) / max(r_a + r_b - length, _TINY))
    first = (s_b * r_b - s_a * r_a + squared_gap * inverse) / 2
    third = (s_b * r_b**3 - s_a * r_a**3 + 3 * squared_gap * first) / 4
    return times(1 / length, cross(side, n_y)), (inverse, first, third)


@kernel(fastmath=True, error_model="numpy")
def linear_integrals(x: np.ndarray, corners: np.ndarray, n_y: np.ndarray) -> LinearIntegrals:
    """At a point x (3,) at the height h over a panel with `corners` (3, 3) and the normal n_y. All in mm.

    A hat function is φ(x₀) + ∇φ·ρ, where ρ leads from the foot x₀ of x to a point on the panel. With the names of
    `static_integrals` and `_along_side`, the divergence theorem gives

        ∫ h/r³ = Ω,                         ∫ ρ h/r³ = −h Σ m L₋₁
        ∫ 1/r  = Σ (a·m) L₋₁ − h Ω,         ∫ ρ/r    = Σ m L₁
        ∫ r    = (Σ (a·m) L₁ + h² ∫ 1/r) / 3,   ∫ ρ r = Σ m L₃ / 3.

    In the panel's own plane Ω counts as 0, which gives the principal value.
    """
    a = minus(corners[0], x)
    b = minus(corners[1], x)
    c = minus(corners[2], x)
    r_a, r_b, r_c = norm(a), norm(b), norm(c)
    height = -dot(a, n_y)
    solid_angle = _solid_angle(a, b, c, r_a, r_b, r_c) if abs(height) > _IN_PLANE_MM else 0.0

    # Each side lies opposite to a corner, and these triples are in the order of those corners.
    m_a, along_a = _along_side(b, c, r_b, r_c, n_y)
    m_b, along_b = _along_side(c, a, r_c, r_a, n_y)
    m_c, along_c = _along_side(a, b, r_a, r_b, n_y)
    gaps = dot(b, m_a), dot(c, m_b), dot(a, m_c)
    inverse = along_a[0], along_b[0], along_c[0]
    first = along_a[1], along_b[1], along_c[1]
    third = along_a[2], along_b[2], along_c[2]
    of_inverse = dot(gaps, inverse) - height * solid_angle
    of_distance = (dot(gaps, first) + height * height * of_inverse) / 3

    def with_hats(constant: float, by_side: Vector) -> Vector:
        """∫ φ f for each corner, from ∫ f and the factors of each m in ∫ ρ f. Here ∇φ = −m / the corner's altitude."""
        moment = plus(plus(times(by_side[0], m_a), times(by_side[1], m_b)), times(by_side[2], m_c))
        return (
            (gaps[0] * constant - dot(m_a, moment)) / (gaps[0] - dot(a, m_a)),
            (gaps[1] * constant - dot(m_b, moment)) / (gaps[1] - dot(b, m_b)),
            (gaps[2] * constant - dot(m_c, moment)) / (gaps[2] - dot(c, m_c)),
        )

    return LinearIntegrals(
        with_hats(of_inverse, first),
        with_hats(solid_angle, times(-height, inverse)),
        with_hats(of_distance, times(1 / 3, third)),
    )
