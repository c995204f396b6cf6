"""The sound that a solved surface sends to distant points, by the Kirchhoff-Helmholtz integral:

    p(x) = ∫ (p ∂G/∂n_y − q G) dS.

The source has unit strength, so with no head, and at the origin, it would give G(|x|). The HRTF is p(x) / G(|x|).
With R = |x| and cos θ = (x − y)·n_y / r, each point y of the surface adds to it

    (p (1/r − ik) cos θ − q) E dS,    where    E = exp(ik (r − R)) R/r.

From one of a run of evenly spaced wavenumbers to the next, E only turns by exp(iΔk (r − R)).
"""

from typing import NamedTuple

import numpy as np
from numba import float32, njit

from pinna.kernels import kernel
from pinna.solver.elements import Elements
from pinna.solver.panels import Samples

SUB_TRIANGLE_PHASE = 3.8  # k times the longest side that three points serve; a smaller one is slower and more exact
_BLOCK = 128  # targets or points that are worked on together, so that their sums stay in the processor's cache

_kernel = kernel(fastmath=True, error_model="numpy")


class Run(NamedTuple):
    """`count` wavenumbers per mm, from `first` on in equal steps."""

    first: float
    step: float
    count: int  # type: ignore[assignment]

    @property
    def wavenumbers(self) -> np.ndarray:
        return self.first + self.step * np.arange(self.count)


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


@njit(inline="always", fastmath=True, error_model="numpy")
def _ray(target: tuple, point: tuple, normal: tuple, run: Run) -> tuple:
    """cos θ and 1/r, and the real and imaginary parts of the run's first E and of its turn.

    r − R is taken as (r² − R²) / (r + R), which does not cancel in single precision.
    """
    x, y, z = point
    target_x, target_y, target_z, radius = target
    difference_of_squares = x * x + y * y + z * z - float32(2) * (target_x * x + target_y * y + target_z * z)
    r = np.sqrt(radius * radius + difference_of_squares)
    inverse_r = float32(1) / r
    turns_per_k = difference_of_squares / (r + radius) * float32(1 / (2 * np.pi))
    cosine, sine = _cosine_and_sine(float32(run.first) * turns_per_k)
    turn_real, turn_imag = _cosine_and_sine(float32(run.step) * turns_per_k)
    height = (target_x - x) * normal[0] + (target_y - y) * normal[1] + (target_z - z) * normal[2]
    return height * inverse_r, inverse_r, cosine * radius * inverse_r, sine * radius * inverse_r, turn_real, turn_imag


@_kernel
def _radiate(
    targets: np.ndarray, surface: np.ndarray, dipoles: np.ndarray, monopoles: np.ndarray, run: Run
) -> np.ndarray:
    """(count, t): the sums at `targets` (4, t) over the `surface` (6, q), with p dS and q dS as (q, count)."""
    count = targets.shape[1]
    real = np.zeros((run.count, count), np.float32)
    imag = np.zeros_like(real)
    cos_theta, inverse_r = np.empty(count, np.float32), np.empty(count, np.float32)
    e_real, e_imag = np.empty(count, np.float32), np.empty(count, np.float32)
    turn_real, turn_imag = np.empty(count, np.float32), np.empty(count, np.float32)
    for point in range(len(dipoles)):
        place = surface[0, point], surface[1, point], surface[2, point]
        normal = surface[3, point], surface[4, point], surface[5, point]
        for t in range(count):
            target = targets[0, t], targets[1, t], targets[2, t], targets[3, t]
            cos_theta[t], inverse_r[t], e_real[t], e_imag[t], turn_real[t], turn_imag[t] = _ray(
                target, place, normal, run
            )
        for m in range(run.count):
            k = float32(run.first + m * run.step)
            p_real, p_imag = dipoles[point, m].real, dipoles[point, m].imag
            q_real, q_imag = monopoles[point, m].real, monopoles[point, m].imag
            for t in range(count):
                a = cos_theta[t] * (p_real * inverse_r[t] + p_imag * k) - q_real
                b = cos_theta[t] * (p_imag * inverse_r[t] - p_real * k) - q_imag
                c, s = e_real[t], e_imag[t]
                real[m, t] += a * c - b * s
                imag[m, t] += a * s + b * c
                e_real[t] = c * turn_real[t] - s * turn_imag[t]
                e_imag[t] = c * turn_imag[t] + s * turn_real[t]
    return real + 1j * imag


@_kernel
def _irradiate(
    targets: np.ndarray, surface: np.ndarray, strengths: np.ndarray, run: Run
) -> tuple[np.ndarray, np.ndarray]:
    """(count, q) each: Σ g (1/r − ik) cos θ E and Σ g E on the `surface`, for the `strengths` g (t, count)."""
    count = surface.shape[1]
    slope_real = np.zeros((run.count, count), np.float32)
    slope_imag, value_real, value_imag = np.zeros_like(slope_real), np.zeros_like(slope_real), np.zeros_like(slope_real)
    cos_theta, inverse_r = np.empty(count, np.float32), np.empty(count, np.float32)
    e_real, e_imag = np.empty(count, np.float32), np.empty(count, np.float32)
    turn_real, turn_imag = np.empty(count, np.float32), np.empty(count, np.float32)
    for t in range(len(strengths)):
        target = targets[0, t], targets[1, t], targets[2, t], targets[3, t]
        for y in range(count):
            place = surface[0, y], surface[1, y], surface[2, y]
            normal = surface[3, y], surface[4, y], surface[5, y]
            cos_theta[y], inverse_r[y], e_real[y], e_imag[y], turn_real[y], turn_imag[y] = _ray(
                target, place, normal, run
            )
        for m in range(run.count):
            k = float32(run.first + m * run.step)
            g_real, g_imag = strengths[t, m].real, strengths[t, m].imag
            for y in range(count):
                c, s = e_real[y], e_imag[y]
                a = g_real * c - g_imag * s
                b = g_real * s + g_imag * c
                value_real[m, y] += a
                value_imag[m, y] += b
                slope_real[m, y] += cos_theta[y] * (a * inverse_r[y] + b * k)
                slope_imag[m, y] += cos_theta[y] * (b * inverse_r[y] - a * k)
                e_real[y] = c * turn_real[y] - s * turn_imag[y]
                e_imag[y] = c * turn_imag[y] + s * turn_real[y]
    return slope_real + 1j * slope_imag, value_real + 1j * value_imag


def _samples(elements: Elements, run: Run) -> Samples:
    k = max(run.wavenumbers[-1], 1e-3)
    return elements.samples(elements.panels.quadrature(SUB_TRIANGLE_PHASE / k, elements.one_point_phase / k))


def _columns(*parts: np.ndarray) -> np.ndarray:
    """Arrays with a row for each point, side by side, and transposed as the kernels take them."""
    return np.ascontiguousarray(np.column_stack(parts).T, np.float32)


def _blocks(columns: np.ndarray) -> list[np.ndarray]:
    return [columns[:, start : start + _BLOCK].copy() for start in range(0, columns.shape[1], _BLOCK)]


def radiated(elements: Elements, pressure: np.ndarray, flux: np.ndarray, run: Run, targets: np.ndarray) -> np.ndarray:
    """(count, t): p(x) / G(|x|) at `targets` (t, 3) in mm, from the nodes' `pressure` and `flux` (count, n)."""
    points, normals, basis = _samples(elements, run)
    at_points = basis.T.astype(np.float32)
    dipoles, monopoles = (np.ascontiguousarray(at_points @ each.T, np.complex64) for each in (pressure, flux))
    surface = _columns(points, normals)
    blocks = _blocks(_columns(targets, np.linalg.norm(targets, axis=1)))
    return np.hstack([_radiate(block, surface, dipoles, monopoles, run) for block in blocks])


def irradiated(
    elements: Elements, strengths: np.ndarray, run: Run, targets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The transpose of `radiated`: a and b (count, n), such that Σ `strengths` × radiated = Σ (a p − b q).

    They are the normal derivative and the value of the sound from the targets, summed over each basis function.
    """
    points, normals, basis = _samples(elements, run)
    columns = _columns(targets, np.linalg.norm(targets, axis=1))
    by_target = np.ascontiguousarray(strengths.T, np.complex64)
    parts = [_irradiate(columns, block, by_target, run) for block in _blocks(_columns(points, normals))]
    slopes, values = (np.hstack(each) @ basis.T for each in zip(*parts))
    return slopes, values
