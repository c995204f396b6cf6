"""The sound that a solved surface sends to distant points."""

import numpy as np
from numba import float32, njit

from pinna.kernels import kernel
from pinna.solver.panels import Panels

CENTROID_PHASE = 0.45  # a panel over whose longest side the phase turns less than this counts as one point
PART_PHASE = 2.2  # larger panels are cut into parts of this


@njit(inline="always", fastmath=True)
def _turned(turns: float) -> tuple[float, float]:
    """Cosine and sine of 2π turns, to 1e-5, in a form that vectorises."""
    x = (turns - np.floor(turns + float32(0.5))) * float32(np.pi)
    xx = x * x
    sine = x * (
        float32(1) + xx * (float32(-1 / 6) + xx * (float32(1 / 120) + xx * (float32(-1 / 5040) + xx * float32(2.7e-6))))
    )
    cosine = float32(1) + xx * (
        float32(-0.5) + xx * (float32(1 / 24) + xx * (float32(-1 / 720) + xx * float32(2.415e-5)))
    )
    return cosine * cosine - sine * sine, float32(2) * sine * cosine


@kernel(fastmath=True, error_model="numpy")
def _radiate(targets: np.ndarray, sources: np.ndarray, k: float) -> np.ndarray:
    """Σ (p ∂G/∂n − q G) over G from the origin. sources: rows x, y, z, the normal, p's real and imaginary part, q."""
    real, imaginary = np.zeros(targets.shape[1], np.float32), np.zeros(targets.shape[1], np.float32)
    tx, ty, tz, wavenumber, per_mm = targets[0], targets[1], targets[2], float32(k), float32(k / (2 * np.pi))
    radii = np.sqrt(tx * tx + ty * ty + tz * tz)
    for n in range(len(sources)):
        x, y, z, nx, ny, nz, a, b, q = sources[n]
        own = x * x + y * y + z * z
        for t in range(len(radii)):
            more = own - float32(2) * (tx[t] * x + ty[t] * y + tz[t] * z)  # r² less the radius²
            r = np.sqrt(radii[t] * radii[t] + more)
            inverse = float32(1) / r
            cosine, sine = _turned(per_mm * more / (r + radii[t]))
            facing = ((tx[t] - x) * nx + (ty[t] - y) * ny + (tz[t] - z) * nz) * inverse
            u, v = facing * (a * inverse + b * wavenumber) - q, facing * (b * inverse - a * wavenumber)
            real[t] += (u * cosine - v * sine) * inverse
            imaginary[t] += (u * sine + v * cosine) * inverse
    return (real + 1j * imaginary) * radii


def transfer(panels: Panels, pressure: np.ndarray, flux: np.ndarray, k: float, points: np.ndarray) -> np.ndarray:
    """The HRTF at points (n, 3) in mm, in the convention exp(+iωt) of signal processing.

    `pressure` and its normal derivative `flux` are those of a source that would give G in the free field.
    """
    quadrature, small = panels.quadrature(PART_PHASE / k), panels.longest * k < CENTROID_PHASE
    parts = ~small[quadrature.owners]
    owners = np.r_[np.flatnonzero(small), quadrature.owners[parts]]
    places = np.vstack([panels.centres[small], quadrature.points[parts]])
    areas = np.r_[panels.areas[small], quadrature.weights[parts]]
    strengths = np.array([pressure.real, pressure.imag, flux]).T[owners] * areas[:, None]
    sources = np.hstack([places, panels.normals[owners], strengths], dtype=np.float32)
    return _radiate(np.ascontiguousarray(points.T, np.float32), sources, k).conj()
