"""Picks the frequencies to solve, in rounds, until the interpolation between them is good everywhere.

A round depends on the rounds before it alone. So its frequencies can be solved side by side, and the result does not
depend on the number of threads, or on where a solve was interrupted.
"""

from collections.abc import Callable
from itertools import pairwise
from math import ceil

import numpy as np

TOLERANCE = 0.015  # of the estimated error, as a share of the pressure that the source would give on a flat wall
GRADIENT_TOLERANCE = (
    0.005  # a change of the shape shifts each resonance, and that is harder to blend than the resonance
)
FIRST_STEP_HZ = 1700  # between the first frequencies; a smaller one leaves more of them without a good first guess
FIRST_LOW_HZ = 250.0  # the lowest, which the sound of near sources needs
LEAST_FIRST = 3  # frequencies above that one
TRIALS = 7  # the places in each gap between solved frequencies at which the error is estimated
LEAST_GAP_HZ = 60  # a narrower one is not split, since no head rings for that long
ROUND_SHARE = 1 / 3  # of the gaps, at most, that a round splits, since each solve also helps in the other gaps
USUAL_GROWTH = 1.8  # about so many times the first round's solves are needed in all


def first_round(highest: float) -> np.ndarray:
    """In Hz, up to `highest`."""
    steps = max(ceil(highest / FIRST_STEP_HZ), LEAST_FIRST)
    even = np.linspace(0, highest, steps + 1)[1:]
    return np.r_[min(FIRST_LOW_HZ, even[0] / 2), even]


def next_round(solved: np.ndarray, errors_at: Callable[[np.ndarray], np.ndarray], tolerance: float) -> np.ndarray:
    """The worst frequency in each of the worst gaps between the `solved` ones, in Hz. It is empty once none is bad."""
    gaps = [gap for gap in pairwise(np.r_[0, np.sort(solved)]) if gap[1] - gap[0] > LEAST_GAP_HZ]
    trials = np.array([np.linspace(*gap, TRIALS + 2)[1:-1] for gap in gaps]).reshape(-1, TRIALS)
    errors = errors_at(trials.ravel()).reshape(trials.shape)
    worst_errors = errors.max(1)
    worst_gaps = np.argsort(-worst_errors)[: ceil(ROUND_SHARE * len(gaps))]
    bad_gaps = worst_gaps[worst_errors[worst_gaps] > tolerance]
    return np.sort(trials[bad_gaps, errors[bad_gaps].argmax(1)])
