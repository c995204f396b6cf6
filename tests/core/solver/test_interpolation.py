"""The blend between solved frequencies, on a field whose resonances and echoes are known."""

import numpy as np
import pytest

from pinna.solver import sweep
from pinna.solver.interpolation import Interpolant

DISTANCES = np.linspace(0, 200, 600)
WEIGHTS = np.full(len(DISTANCES), len(DISTANCES) ** -0.5)
PER_HZ = 2 * np.pi / 346180


def field(frequencies, resonances):
    """A wave that runs outward and rings at each resonance (Hz, Q) in a pattern of its own, and a weak echo."""
    patterns = np.random.default_rng(0).normal(size=(len(resonances), len(DISTANCES)))
    f = np.asarray(frequencies)[:, None]
    ringing = sum(each / (1 - 1j * q * (f / hz - hz / f)) for each, (hz, q) in zip(patterns, resonances))
    return (1 + ringing) * np.exp(1.1j * PER_HZ * f * DISTANCES) + 0.1 * np.exp(1j * PER_HZ * f * (400 - DISTANCES))


def through(frequencies, resonances):
    return Interpolant(PER_HZ * frequencies, field(frequencies, resonances), DISTANCES, WEIGHTS)


@pytest.mark.parametrize("resonances", [[(4000, 4)], [(4000, 4), (7300, 12), (7900, 30), (12345, 60), (16000, 15)]])
def test_the_sweep_finds_sharp_resonances_with_few_solves(resonances):
    solved = more = sweep.first_round(20000)
    while len(more):
        interpolant = through(solved, resonances)
        more = sweep.next_round(solved, lambda trials, its=interpolant: its.errors(PER_HZ * trials), sweep.TOLERANCE)
        solved = np.r_[solved, more]
    everywhere = np.linspace(1, 20000, 1500)
    errors = np.linalg.norm((interpolant.at(PER_HZ * everywhere) - field(everywhere, resonances)) * WEIGHTS, axis=1)
    assert len(solved) < 50 and errors.max() < sweep.TOLERANCE
    assert interpolant.at(PER_HZ * solved) == pytest.approx(field(solved, resonances), abs=1e-4)


def test_pulling_back_is_the_transpose():
    solved, wanted, resonances = sweep.first_round(8000), np.array([0, 100, 3000, 7777.0]), [(4000, 4)]
    interpolant = through(solved, resonances)
    loads = np.random.default_rng(1).normal(size=(len(wanted), len(DISTANCES), 2)) @ [1, 1j]
    pulled = np.sum(interpolant.pulled_back(PER_HZ * wanted, loads) * field(solved, resonances))
    assert pulled.real == pytest.approx(np.sum(loads * interpolant.at(PER_HZ * wanted)).real, rel=1e-3)
