"""Where a listener would point in the median plane: the sagittal-plane model of Baumgartner, Majdak and Laback (2014).

The listener has learnt a template for each polar angle r through their own ears. A target at the angle t reaches them
through other ears, and they compare its positive spectral gradients g with each template's:

    distance     d(t, r) = mean over bands of |g_target(t) − g_template(r)|, in dB for each ear
    similarity   s(t, r) = mean over the ears of 1 / (1 + exp(Γ (d − S)))
    response     p(t, a) ∝ Σᵣ s(t, r) exp(cos(r − a) / ε²), the probability of pointing to the angle a

Γ is the selectivity, S the listener's uncertainty, and ε the scatter of pointing in radians. The constants, but for
the uncertainty, are the defaults of the authors' Auditory Modeling Toolbox.
"""

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import expit

from pinna.data.directions import interaural, nearest_to_plane
from pinna.data.hrtf import Hrtf, decibels
from pinna.judging.hearing import GAMMATONE_ORDER, erb_number, frequency_at, gammatone_bandwidth

LOWEST_HZ = 700
HIGHEST_HZ = 18000
SELECTIVITY = 6.0  # Γ, per dB
UNCERTAINTY = 0.7  # S in dB; the toolbox's 1 confuses quadrants once in four trials even through one's own ears
SCATTER_DEGREES = 17.0  # ε
POLAR_RANGE_DEGREES = -30, 210
RESPONSE_STEP_DEGREES = 5
QUADRANT_DEGREES = 90  # a response that is off by this or more is a quadrant error, and any other a local one

# The spectra under the auditory filters. A finer step costs time; the narrowest filter is about 100 Hz wide.
SPECTRUM_STEP_HZ = 50
SPECTRUM_END_HZ = 22000  # leaves room for the upper skirt of the last filter
HIGHEST_PER_RATE = 0.45  # keeps the last filter's centre clear of half the sampling rate
MOST_AVERAGED = 4000  # directions in the common transfer function, which bounds its time and memory

LEAST_DIRECTIONS = 12
LEAST_HIGHEST_HZ = 2 * LOWEST_HZ  # an octave of bands
MOST_LATERAL_DEGREES = 5  # of a direction that counts as in the median plane
NEEDS = f"{LEAST_DIRECTIONS} shared directions in the median plane, and frequencies up to {LEAST_HIGHEST_HZ} Hz or more"


def _dtf_power(hrtf: Hrtf, directions: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """|DTF|² (directions, ears, frequencies): the HRTF without its common part, the mean in dB over all directions."""
    count = len(hrtf.positions)
    averaged = np.arange(0, count, count // MOST_AVERAGED + 1)
    common = decibels(hrtf.take(averaged).spectra(frequencies)).mean(0)
    levels = decibels(hrtf.take(directions).spectra(frequencies))
    return 10 ** ((levels - common) / 10)


def _filter_bank(frequencies: np.ndarray, highest: float) -> np.ndarray:
    """The power gains (frequencies, bands) of gammatones one ERB apart: (1 + ((f − centre) / b)²)⁻⁴."""
    first = erb_number(LOWEST_HZ)
    last = erb_number(highest)
    margin = (last - first) % 1 / 2  # the same at both ends
    centres = frequency_at(np.arange(first + margin, last, 1.0))
    detuning = (frequencies[:, None] - centres) / gammatone_bandwidth(centres)
    return (1 + detuning**2) ** -GAMMATONE_ORDER


def _positive_gradients(power: np.ndarray, filter_bank: np.ndarray) -> np.ndarray:
    """g (directions, ears, bands − 1) in dB: how far each band's level rises above that of the band below, or 0."""
    band_levels = 10 * np.log10(power @ filter_bank)
    return np.maximum(np.diff(band_levels), 0)


def _similarities(targets: np.ndarray, templates: np.ndarray, uncertainty: float) -> np.ndarray:
    """s (targets, templates), from the gradients of both. It is never quite 0, so the probabilities have a sum."""
    distances = np.abs(targets[:, None] - templates).mean(3)
    return expit(SELECTIVITY * (uncertainty - distances)).mean(2) + np.finfo(float).eps


def _response_weights(similarities: np.ndarray, angles: np.ndarray, responses: np.ndarray) -> np.ndarray:
    """p (targets, responses), not normalised. A spline first takes the templates from their `angles` to equal steps."""
    step = RESPONSE_STEP_DEGREES
    regular = np.arange(np.ceil(angles[0] / step) * step, angles[-1] + 1e-6, step)
    interpolated = CubicSpline(angles, similarities, axis=1)(regular).clip(0)
    von_mises = np.exp(np.cos(np.radians(regular[:, None] - responses)) / np.radians(SCATTER_DEGREES) ** 2)
    return interpolated @ von_mises


def _expected_errors(similarities: np.ndarray, angles: np.ndarray) -> tuple[float, float]:
    """The RMS of the local polar errors in degrees, and the quadrant errors in %, each as a mean over the targets."""
    responses = np.arange(-90, 270, RESPONSE_STEP_DEGREES)
    weights = _response_weights(similarities, angles, responses)
    errors = np.abs((responses - angles[:, None] + 180) % 360 - 180)
    local_weights = np.where(errors < QUADRANT_DEGREES, weights, 0)
    polar_errors = np.sqrt(np.sum(local_weights * errors**2, 1) / local_weights.sum(1))
    quadrant_rates = 1 - local_weights.sum(1) / weights.sum(1)
    return float(polar_errors.mean()), float(100 * quadrant_rates.mean())


def _median_plane(positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the directions that the model takes, and their ascending polar angles."""
    lateral, polar = interaural(positions)
    directions, angles = nearest_to_plane(polar, lateral)
    lowest, highest = POLAR_RANGE_DEGREES
    kept = (angles >= lowest) & (angles <= highest) & (np.abs(lateral[directions]) <= MOST_LATERAL_DEGREES)
    return directions[kept], angles[kept]


def localisation(other: Hrtf, own: Hrtf, highest: float, uncertainty: float) -> dict[str, float]:
    """The local polar error in degrees and the quadrant errors in %, listening through `other` and through `own`.

    Both have the same directions, and are heard up to `highest` Hz. Nothing is returned if they lack what it `NEEDS`.
    """
    directions, angles = _median_plane(own.positions)
    highest = min(highest, HIGHEST_HZ, HIGHEST_PER_RATE * min(own.rate, other.rate))
    if len(directions) < LEAST_DIRECTIONS or highest < LEAST_HIGHEST_HZ:
        return {}
    frequencies = np.arange(SPECTRUM_STEP_HZ, min(own.highest, other.highest, SPECTRUM_END_HZ), SPECTRUM_STEP_HZ)
    filter_bank = _filter_bank(frequencies, highest)
    targets = _positive_gradients(_dtf_power(other, directions, frequencies), filter_bank)
    templates = _positive_gradients(_dtf_power(own, directions, frequencies), filter_bank)
    polar, quadrant = _expected_errors(_similarities(targets, templates, uncertainty), angles)
    own_polar, own_quadrant = _expected_errors(_similarities(templates, templates, uncertainty), angles)
    return {
        "polar_error": polar,
        "quadrant_errors": quadrant,
        "own_polar_error": own_polar,
        "own_quadrant_errors": own_quadrant,
    }
