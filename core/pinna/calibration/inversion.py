"""The least change of an ear that explains its measurement.

The unknowns z are standard normal under the prior, and L-BFGS minimises

    DATA_WEIGHT × dtf² + |z|² / 2.

The skin's moves are a Matérn field, u = ℓ √(4π) (M + ℓ² L)⁻¹ √M z, with the vertices' areas M and the cotangent
Laplacian L. It is scaled by how hidden each place is, and favours sinking, since scanners add flesh to hollows.
The head may also turn, as it may have in the measurement or in the scan. That turn is not learnt.
"""

import numpy as np
from scipy.optimize import minimize

from pinna.calibration.listeners import Change, Listener
from pinna.geometry.diffusion import Diffusion
from pinna.judging.directional import EDGES_HZ
from pinna.restoration.controls import controls_of
from pinna.restoration.relief import bounded

DATA_WEIGHT = 15.0  # per dB²; more follows the measurement's own flaws too
LENGTH_MM = 2.5
OCCLUSIONS, SDS_MM = (0.25, 0.75), (0.35, 1.6)  # the prior's SD at these, and linear between
SINKING_BIAS = 0.4  # far from 0, the skin sinks 1 + this times as fast as u, and rises 1 − this
BIAS_WIDTH = 0.5
TURN_SD_DEGREES = 3.0
SHIFT_SD_MM = 1.5
# The highest frequency and the solves of each stage. Starting low keeps a resonance from settling on its neighbour.
STAGES = (EDGES_HZ[19], 5), (EDGES_HZ[-1], 11)
_STEP_MM = 1e-4  # of central differences


class _Prior:
    """From the unknowns (v + 6,) to a listener's change, and back for derivatives."""

    def __init__(self, listener: Listener) -> None:
        self._relief = relief = listener.relief
        self._diffusion = Diffusion(relief.mesh, LENGTH_MM)
        self._noise = LENGTH_MM * np.sqrt(4 * np.pi * self._diffusion.areas)
        self._sd = np.interp(relief.occlusion, OCCLUSIONS, SDS_MM) * controls_of(listener.rig).free
        self.size = len(self._sd) + 6

    def _field(self, unknowns: np.ndarray) -> np.ndarray:
        return self._diffusion.solve(self._noise * unknowns[:-6])

    def _moves(self, field: np.ndarray) -> np.ndarray:
        biased = field - SINKING_BIAS * (np.hypot(field, BIAS_WIDTH) - BIAS_WIDTH)
        return bounded(self._sd * biased, self._relief.flesh, self._relief.air)

    def change(self, unknowns: np.ndarray) -> Change:
        shift, turn = unknowns[-6:].reshape(2, 3)
        return Change(self._moves(self._field(unknowns)), SHIFT_SD_MM * shift, TURN_SD_DEGREES * turn)

    def pulled_back(self, unknowns: np.ndarray, slope: Change) -> np.ndarray:
        field = self._field(unknowns)
        by_field = slope.moves * (self._moves(field + _STEP_MM) - self._moves(field - _STEP_MM)) / (2 * _STEP_MM)
        by_noise = self._noise * self._diffusion.solve(by_field)
        return np.r_[by_noise, SHIFT_SD_MM * slope.shift, TURN_SD_DEGREES * slope.turn]


def inverted(listener: Listener) -> tuple[Change, float]:
    """The change, and the `dtf` in dB that it leaves."""
    prior = _Prior(listener)

    def objective(unknowns: np.ndarray, highest: float) -> tuple[float, np.ndarray]:
        loss, slope = listener.loss(prior.change(unknowns), highest)
        by_unknown = DATA_WEIGHT * prior.pulled_back(unknowns, slope)
        return DATA_WEIGHT * loss + unknowns @ unknowns / 2, by_unknown + unknowns

    unknowns = np.zeros(prior.size)
    for highest, solves in STAGES:
        options = {"maxfun": solves - 1, "maxls": 3}
        found = minimize(objective, unknowns, (highest,), "L-BFGS-B", jac=True, options=options)
        unknowns = found.x
    return prior.change(unknowns), float(np.sqrt((found.fun - unknowns @ unknowns / 2) / DATA_WEIGHT))
