"""The Kaiser-Bessel window that carries sources from the surface onto a regular grid, and fields back. See `far`.

A point u, in cells from the grid's corner, touches the WIDTH³ nodes m from ⌊u⌋ on, with the weights

    W_m(u) = Π w(m − u − WIDTH/2 + 1)  over the three axes,    w(t) = (I₀(β √(1 − (2t/WIDTH)²)) − 1) / (I₀(β) − 1).
"""

from functools import cache

import numpy as np
from scipy import fft

WIDTH = 6  # cells; a wider window is more accurate on the same grid, and costs WIDTH³ for each point
BETA = 12.5  # a larger one has lower side lobes, but a wider main lobe, which then reaches the waves' aliases
MARGIN = 14  # cells beyond the grid at which the kernel is sampled, since undoing the blur is felt that far
_SAMPLES_PER_CELL = 512  # of the window's table
_FILTER_PERIODS = 4  # the filter that undoes the blur is computed on a circle of so many times the samples

_OFFSETS = np.linspace(-WIDTH / 2, WIDTH / 2, WIDTH * _SAMPLES_PER_CELL + 1)
_VALUES = (np.i0(BETA * np.sqrt(1 - (2 * _OFFSETS / WIDTH) ** 2)) - 1) / (np.i0(BETA) - 1)
_SLOPES = np.gradient(_VALUES, _OFFSETS)


def stencils(places: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For `places` (n, 3) in cells: their first nodes (n, 3), and along each axis w and ∂w/∂u (n, 3, WIDTH)."""
    first_nodes = np.floor(places)
    in_table = (1 + first_nodes - places) * _SAMPLES_PER_CELL
    below = np.minimum(in_table.astype(np.int64), _SAMPLES_PER_CELL - 1)
    fractions = (in_table - below).astype(np.float32)[..., None]

    def looked_up(table: np.ndarray) -> np.ndarray:
        rows = table[np.arange(_SAMPLES_PER_CELL + 1)[:, None] + _SAMPLES_PER_CELL * np.arange(WIDTH)].astype(
            np.float32
        )
        return rows[below] + fractions * np.diff(rows, axis=0)[below]

    return first_nodes.astype(np.int64), looked_up(_VALUES), looked_up(-_SLOPES)


def distances_on_circle(length: int) -> np.ndarray:
    """(length,): how far each index of a periodic axis lies from index 0."""
    return np.minimum(np.arange(length), length - np.arange(length))


@cache
def deconvolving_transform(nodes: int, padded: int) -> np.ndarray:
    """The matrix (padded // 2 + 1, nodes + MARGIN) from an even kernel's samples g_m on one axis to its spectrum.

    Spreading and gathering together blur by B(θ) = Σ ŵ(θ + 2πm)², which is the spectrum of the window's autocorrelation
    at whole cells. The filter s with the spectrum 1/B undoes that. It is applied before the kernel is cut to the grid,
    so that the cut leaves no ringing:

        g̃_j = s_j g_0 + Σ (s_{j−m} + s_{j+m}) g_m  over m > 0.

    The result is the DFT of g̃ on a circle of `padded` nodes. That is real and even, so only its first half is given.
    """
    samples = nodes + MARGIN
    period = _FILTER_PERIODS * samples
    lags = np.arange(-WIDTH, WIDTH + 1)
    autocorrelation = np.correlate(_VALUES, _VALUES, "full")[::_SAMPLES_PER_CELL] / _SAMPLES_PER_CELL
    both_blurs = np.cos(2 * np.pi * np.outer(np.arange(period), lags) / period) @ autocorrelation
    sharpening = fft.ifft(1 / both_blurs).real

    j = np.minimum(distances_on_circle(padded), nodes)[:, None]  # no two nodes lie further apart
    m = np.arange(samples)
    mirrored = np.where(m > 0, sharpening[j + m], 0)
    return fft.rfft(sharpening[j - m] + mirrored, axis=0).real
