"""How much an ear's shape matters to its directional levels, from losses with random signs.

Each direction would take an adjoint solve of its own. But for any change of shape, a loss that sums the directions'
levels with random signs changes by their RMS change, in the mean square. That is Hutchinson's estimator.
"""

import numpy as np

from pinna.aliases import Note
from pinna.data.directions import cartesian
from pinna.data.head import Head
from pinna.solver.adjoint import Slopes, incident_loads
from pinna.solver.bands import Band
from pinna.solver.gradients import solved_for_gradients
from pinna.solver.responses import spectra_at
from pinna.solver.settings import Settings


class Probes:
    """Solves a checked head with one microphone at the `settings`' frequencies, for so many `draws` of the signs."""

    def __init__(self, head: Head, settings: Settings, draws: int, note: Note, slack: float = 1.0) -> None:
        self._draws = draws
        self._solution, (self._adjoint,) = solved_for_gradients(head, settings, draws, "auto", note, slack)
        self.band: Band = self._solution.bands[0]

    def slopes(self, positions: np.ndarray, weights: np.ndarray, notch_depth: float, seed: int) -> list[Slopes]:
        """In dB, for each draw and frequency. The level 10 log₁₀ |H|² changes by (20 / ln 10) Re(conj(H) δH) / |H|².

        The sources at `positions` count by their `weights`, which sum to 1. Notches count as no deeper than
        `notch_depth` of a frequency's mean power.
        """
        spectra = spectra_at(self._solution, positions)[:, 0].T
        power = np.abs(spectra) ** 2
        by_level = 20 / np.log(10) * spectra / np.maximum(power, notch_depth * (power @ weights)[:, None])
        random = np.random.default_rng(seed)
        slopes = []
        for _ in range(self._draws):
            signs = random.choice([-1.0, 1.0], spectra.shape) * np.sqrt(weights)
            signs -= weights * signs.sum(1, keepdims=True)  # what all directions share is no cue
            loads = incident_loads(self.band, self.band.frequencies, by_level * signs, 1000 * cartesian(positions))
            slopes += self._adjoint.slopes(loads)
        return slopes
