"""The sound that a solved surface sends to distant points, by the Kirchhoff-Helmholtz integral:

    p(x) = ∫ (p ∂G/∂n_y − q G) dS.

The source has unit strength, so with no head, and at the origin, it would give G(|x|). The HRTF is p(x) / G(|x|).
"""

import numpy as np
from numba import float32, njit

from pinna.kernels import kernel
from pinna.solver.panels import Panels

# Both are k times a longest side, in radians. Smaller ones give more points, and a more exact integral.
CENTROID_PHASE = 0.45  # a panel under this counts as one point at its centre
SUB_TRIANGLE_PHASE = 2.2  # the others have three points on each sub-triangle of up to this


@njit(inline="always", fastmath=True)
def _cosine_and_sine(turns: float) -> tuple[float, float]:
    """Of the angle 2π turns, to 1e-5, in a form that vectorises.

    Half of the angle is reduced to |x| ≤ π/2, where Taylor's series serve, and is then doubled. The last coefficients
    are a little under 1/9! and 1/8!, which makes up for the terms that are left out.
    """
    x = (turns - np.floor(turns + float32(0.5))) * float32(np.pi)
    x2 = x * x
    sine_tail = float32(1 / 120) + x2 * (float32(-1 / 5040) + x2 * float32(2.7e-6))
    cosine_tail = float32(1 / 24) + x2 * (float32(-1 / 720) + x2 * float32(2.415e-5))
    sine = x * (float32(1) + x2 * (float32(-1 / 6) + x2 * sine_tail))
    cosine = float32(1) + x2 * (float32(-1 / 2) + x2 * cosine_tail)
    return cosine * cosine - sine * sine, float32(2) * sine * cosine


@kernel(fastmath=True, error_model="numpy")
def _radiate(
    targets: np.ndarray, points: np.ndarray, normals: np.ndarray, dipoles: np.ndarray, monopoles: np.ndarray, k: float
) -> np.ndarray:
    """(n,): p(x) / G(|x|) at `targets` (3, n), from `points` y (m, 3) with `dipoles` p dS and `monopoles` q dS (m,).

    With R = |x| and cos θ = (x − y)·n_y / r, each point adds

        (p (1/r − ik) cos θ − q) exp(ik (r − R)) R/r dS.

    r − R is taken as (r² − R²) / (r + R), which does not cancel in single precision.
    """
    target_x, target_y, target_z = targets[0], targets[1], targets[2]
    radii = np.sqrt(target_x * target_x + target_y * target_y + target_z * target_z)
    wavenumber = float32(k)
    turns_per_mm = float32(k / (2 * np.pi))
    sum_real = np.zeros(len(radii), np.float32)
    sum_imag = np.zeros(len(radii), np.float32)
    for point in range(len(points)):
        x, y, z = points[point]
        normal_x, normal_y, normal_z = normals[point]
        p_real, p_imag = dipoles[point].real, dipoles[point].imag
        q = monopoles[point]
        squared_norm = x * x + y * y + z * z
        for t in range(len(radii)):
            difference_of_squares = squared_norm - float32(2) * (target_x[t] * x + target_y[t] * y + target_z[t] * z)
            r = np.sqrt(radii[t] * radii[t] + difference_of_squares)
            inverse_r = float32(1) / r
            cosine, sine = _cosine_and_sine(turns_per_mm * difference_of_squares / (r + radii[t]))
            height = (target_x[t] - x) * normal_x + (target_y[t] - y) * normal_y + (target_z[t] - z) * normal_z
            cos_theta = height * inverse_r
            real = cos_theta * (p_real * inverse_r + p_imag * wavenumber) - q
            imag = cos_theta * (p_imag * inverse_r - p_real * wavenumber)
            sum_real[t] += (real * cosine - imag * sine) * inverse_r
            sum_imag[t] += (real * sine + imag * cosine) * inverse_r
    return (sum_real + 1j * sum_imag) * radii


def transfer(panels: Panels, pressure: np.ndarray, flux: np.ndarray, k: float, targets: np.ndarray) -> np.ndarray:
    """(n,): the HRTF at `targets` (n, 3) in mm, conjugated into the convention exp(+iωt) of signal processing.

    `pressure` (f,) is p on the panels, and `flux` (f,) is its real normal derivative q, with ∫ q dS = −1.
    """
    is_small = panels.longest * k < CENTROID_PHASE
    quadrature = panels.quadrature(SUB_TRIANGLE_PHASE / k)
    panel_of_points = quadrature.panel_of_points()
    on_large = ~is_small[panel_of_points]

    panel = np.r_[np.flatnonzero(is_small), panel_of_points[on_large]]
    points = np.vstack([panels.centres[is_small], quadrature.points[on_large]])
    areas = np.r_[panels.areas[is_small], quadrature.weights[on_large]]
    return _radiate(
        np.ascontiguousarray(targets.T, np.float32),
        points.astype(np.float32),
        panels.normals[panel].astype(np.float32),
        (pressure[panel] * areas).astype(np.complex64),
        (flux[panel] * areas).astype(np.float32),
        k,
    ).conj()
