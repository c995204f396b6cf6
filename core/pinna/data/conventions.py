"""What an HRTF's own data say of the conventions that its file keeps to, since files often state them wrongly.

The tests follow cues over the sources' y on the unit sphere, which runs from −1 on the right to 1 on the left.
"""

import numpy as np
from scipy import fft

from pinna.data.directions import unit_vectors
from pinna.data.hrtf import Hrtf, decibels, fade

LEAST_SPAN_OF_Y = 0.5  # with less, no cue can show a side
# A cue shows a side if its correlation with y and its slope over y both pass these. Of 38 measured heads, each gave a
# correlation of at least 0.97 for level and 0.88 for arrival, and slopes of at least 15.7 dB and 0.54 ms.
LEAST_CORRELATION = 0.5
LEAST_LEVEL_SLOPE_DB = 0.3
LEAST_LEAD_SLOPE_SECONDS = 1e-4

PHASE_HZ = 4000  # up to here, a head's size decides the phase
EAR_PATH_M = 0.11  # how much nearer an ear seems to a source at its side than the centre does
SPEED_OF_SOUND = 343.0  # m/s
PHASE_TIE = 1e-3  # two scores within this fraction of each other decide nothing
FADE_ROUNDING = 1e-9  # of the largest gain: far above the rounding of doubles, and far below a recording's noise


def _favoured_side(cue: np.ndarray, y: np.ndarray, least_slope: float) -> str | None:
    """The side towards which a cue clearly rises, if any, by its linear regression on y. Both are (directions,)."""
    (cue_variance, covariance), (_, y_variance) = np.cov(cue, y)
    slope = covariance / y_variance
    is_correlated = covariance**2 > LEAST_CORRELATION**2 * cue_variance * y_variance
    if not (is_correlated and abs(slope) > least_slope):
        return None
    return "left" if slope > 0 else "right"


def _first_against_second(cue: np.ndarray) -> np.ndarray:
    """Of a cue (directions, ears): the first ear's minus the second's, or a lone ear's own."""
    return cue[:, 0] - cue[:, 1] if cue.shape[1] == 2 else cue[:, 0]


def side_of_first_ear(hrtf: Hrtf) -> str | None:
    """The side from which it hears sources louder or, failing that, earlier. None if the data do not show it."""
    y = unit_vectors(hrtf.positions)[:, 1]
    if np.ptp(y) < LEAST_SPAN_OF_Y:
        return None
    levels = decibels(np.linalg.norm(hrtf.values, axis=2))
    side = _favoured_side(_first_against_second(levels), y, LEAST_LEVEL_SLOPE_DB)
    if side or not hrtf.rate:
        return side
    arrivals = np.abs(hrtf.values).argmax(2) / hrtf.rate
    return _favoured_side(-_first_against_second(arrivals), y, LEAST_LEAD_SLOPE_SECONDS)


def _coherence(phases: np.ndarray) -> float:
    """Σ over ears and frequencies of |Σ over directions of exp(i phase)|."""
    return float(np.abs(np.exp(1j * phases).sum(0)).sum())


def phase_is_reversed(hrtf: Hrtf) -> bool | None:
    """Whether transfer functions have time as exp(−iωt). None if the data do not show it.

    Under exp(+iωt) the ear nearer to a source leads, so the phase of a left ear follows +k a y, with k the wavenumber
    and a = EAR_PATH_M. Each sign is scored by how coherent the directions are once that lead is taken out.
    """
    y = unit_vectors(hrtf.positions)[:, 1]
    is_low = hrtf.frequencies <= PHASE_HZ
    if np.ptp(y) < LEAST_SPAN_OF_Y or not is_low.any():
        return None
    wavenumbers = 2 * np.pi * hrtf.frequencies[is_low] / SPEED_OF_SOUND
    leads = wavenumbers * EAR_PATH_M * hrtf.towards_ears[..., None]
    phases = np.angle(hrtf.values[..., is_low])
    usual = _coherence(phases - leads)
    opposite = _coherence(phases + leads)
    if np.isclose(usual, opposite, rtol=PHASE_TIE):
        return None
    return opposite > usual


def start_of_fade(hrtf: Hrtf) -> float:
    """The Hz above which impulse responses are exactly pinna's fade, or infinity. pinna 0.2 did not store the band."""
    gains = np.abs(fft.rfft(hrtf.values[0, 0]))
    bins = hrtf.bins
    rounding = FADE_ROUNDING * gains.max()
    if gains[-1] >= rounding:
        return np.inf
    for last_solved in range(1, len(bins) - 1):
        above = gains[last_solved + 1 :]
        if np.allclose(above, gains[last_solved] * fade(len(above), bins[1]), rtol=0, atol=rounding):
            return float(bins[last_solved])
    return np.inf
