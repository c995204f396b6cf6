"""What an HRTF's own data say of the conventions that its file keeps to, since files often state them wrongly."""

import numpy as np
from scipy import fft

from pinna.data.directions import unit_vectors
from pinna.data.hrtf import Hrtf, decibels, fade

LATERAL_SPAN = 0.5  # of the sources' y on the unit sphere; with less, no cue can show a side
CORRELATION = 0.5  # of a cue with that y; measured heads give over 0.9
LEVEL_DB, LEAD_SECONDS = 0.3, 1e-4  # for each unit of y; a head gives 1.5 dB or more, and over 3e-4 s
PHASE_HZ = 4000  # up to here, a head's size decides the phase
EAR_PATH_M = 0.11  # how much nearer an ear seems to a source at its side than the centre does
SPEED = 343.0  # of sound in m/s


def _trend(cue: np.ndarray, lateral: np.ndarray, least: float) -> int:
    """1 if a cue clearly rises towards the left, −1 if it clearly falls, else 0."""
    covariance = np.cov(cue, lateral)
    slope = covariance[0, 1] / covariance[1, 1]
    clear = abs(slope) > least and covariance[0, 1] ** 2 > CORRELATION**2 * covariance[0, 0] * covariance[1, 1]
    return int(np.sign(slope)) if clear else 0


def side_of_first_ear(hrtf: Hrtf) -> str | None:
    """The side from which it hears sources louder or, failing that, earlier. None if the data do not show it."""
    lateral = unit_vectors(hrtf.positions)[:, 1]
    if np.ptp(lateral) < LATERAL_SPAN:
        return None
    against_second = np.array([1.0, -1.0])[: hrtf.values.shape[1]]
    trend = _trend(decibels(np.linalg.norm(hrtf.values, axis=2)) @ against_second, lateral, LEVEL_DB)
    if not trend and hrtf.rate:
        arrivals = np.abs(hrtf.values).argmax(2) / hrtf.rate
        trend = _trend(-arrivals @ against_second, lateral, LEAD_SECONDS)
    return {1: "left", -1: "right"}.get(trend)


def phase_is_reversed(hrtf: Hrtf) -> bool | None:
    """Whether transfer functions have time as exp(−iωt). None if the data do not show it.

    Under exp(+iωt) the ear nearer to a source leads, so the phase of a left ear follows +k a y over the sources' y.
    Each sign is scored by how well it cancels that: Σ over ears and frequencies of |Σ exp(i (phase ∓ k a y))|.
    """
    lateral, low = unit_vectors(hrtf.positions)[:, 1], hrtf.frequencies <= PHASE_HZ
    if np.ptp(lateral) < LATERAL_SPAN or not low.any():
        return None
    sides = np.array([1 if side == "left" else -1 for side in hrtf.sides])
    lead = 2 * np.pi * hrtf.frequencies[low] / SPEED * EAR_PATH_M * np.outer(lateral, sides)[..., None]
    phases = np.angle(hrtf.values[..., low])
    usual, opposite = (np.abs(np.exp(1j * (phases - sign * lead)).sum(0)).sum() for sign in (1, -1))
    return None if np.isclose(usual, opposite, rtol=1e-3) else bool(opposite > usual)


def start_of_fade(hrtf: Hrtf) -> float:
    """The Hz above which impulse responses are exactly pinna's fade, or infinity. pinna 0.2 did not store the band."""
    gains, bins = np.abs(fft.rfft(hrtf.values[0, 0])), hrtf.bins
    rounding = 1e-9 * gains.max()
    if gains[-1] < rounding:
        for last in range(1, len(bins) - 1):
            if np.allclose(gains[last + 1 :], gains[last] * fade(len(bins) - 1 - last, bins[1]), 0, rounding):
                return float(bins[last])
    return np.inf
