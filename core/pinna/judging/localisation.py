"""Where a listener would point in the median plane, by the model of Baumgartner, Majdak and Laback (2014).

The listener compares the rising edges in a sound's auditory spectrum with those that each direction gives through
their own ears. Its constants, but for the uncertainty, are the defaults of the authors' Auditory Modeling Toolbox.
"""

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import expit

from pinna.data.directions import interaural, plane
from pinna.data.hrtf import Hrtf, decibels
from pinna.judging.hearing import bandwidth_at, frequency_at, place_of

BAND_HZ = 700, 18000
SELECTIVITY = 6.0  # per dB
UNCERTAINTY = 0.7  # dB; the toolbox's 1 confuses quadrants once in four trials even through the listener's own ears
SCATTER_DEGREES = 17.0
POLAR_DEGREES = -30, 210
_LEAST_DIRECTIONS, _OFF_DEGREES = 12, 5
NEEDS = f"{_LEAST_DIRECTIONS} shared directions in the median plane, and frequencies up to {2 * BAND_HZ[0]} Hz or more"


def _gradients(hrtf: Hrtf, rows: np.ndarray, frequencies: np.ndarray, highest: float) -> np.ndarray:
    """(rows, ears, bands) in dB, of directional transfer functions under gammatones one ERB apart."""
    common = decibels(
        hrtf.take(np.arange(0, len(hrtf.values), len(hrtf.values) // 4000 + 1)).spectra(frequencies)
    ).mean(0)
    power = 10 ** ((decibels(hrtf.take(rows).spectra(frequencies)) - common) / 10)
    low, high = place_of(BAND_HZ[0]), place_of(highest)
    centres = frequency_at(np.arange(low + (high - low) % 1 / 2, high, 1.0))
    filters = (1 + ((frequencies[:, None] - centres) / bandwidth_at(centres)) ** 2) ** -4.0
    return np.maximum(np.diff(10 * np.log10(power @ filters)), 0)


def _errors(heard: np.ndarray, own: np.ndarray, angles: np.ndarray, uncertainty: float) -> tuple[float, float]:
    distances = np.abs(heard[:, None] - own).mean(3)
    similarity = expit(SELECTIVITY * (uncertainty - distances)).mean(2) + np.finfo(float).eps
    guesses, answers = np.arange(np.ceil(angles[0] / 5) * 5, angles[-1] + 1e-6, 5), np.arange(-90, 270, 5)
    scatter = np.exp(np.cos(np.radians(guesses[:, None] - answers)) / np.radians(SCATTER_DEGREES) ** 2)
    chances = CubicSpline(angles, similarity, axis=1)(guesses).clip(0) @ scatter
    misses = np.abs((answers - angles[:, None] + 180) % 360 - 180)
    local = chances * (misses < 90)
    polar = np.sqrt(np.sum(local * misses**2, 1) / local.sum(1))
    return float(polar.mean()), float(100 * np.mean(1 - local.sum(1) / chances.sum(1)))


def localisation(
    other: Hrtf, own: Hrtf, highest: float = BAND_HZ[1], uncertainty: float = UNCERTAINTY
) -> dict[str, float]:
    """The local polar error in degrees and the quadrant errors in %, listening through `other` and through `own`.

    Both have the same directions. Nothing is returned if they lack what it `NEEDS`.
    """
    lateral, polar = interaural(own.positions)
    rows, angles = plane(polar, lateral)
    kept = (angles >= POLAR_DEGREES[0]) & (angles <= POLAR_DEGREES[1]) & (np.abs(lateral[rows]) <= _OFF_DEGREES)
    highest = min(highest, BAND_HZ[1], 0.45 * min(own.rate, other.rate))
    if kept.sum() < _LEAST_DIRECTIONS or highest < 2 * BAND_HZ[0]:
        return {}
    frequencies = np.arange(50, min(own.highest, other.highest, 22000), 50)
    heard, learnt = (_gradients(hrtf, rows[kept], frequencies, highest) for hrtf in (other, own))
    figures = (*_errors(heard, learnt, angles[kept], uncertainty), *_errors(learnt, learnt, angles[kept], uncertainty))
    return dict(zip(("polar_error", "quadrant_errors", "own_polar_error", "own_quadrant_errors"), figures))
