"""An ear's score near one change of it, as a formula that costs no solve.

If the skin's moves and the microphone's shift differ from that change by Δ, then as in Gauss and Newton's method

    dtf² ≈ (s + g·Δ / 2s)² + CURVATURE |J Δ|² + DAMPING mean(Δ²),

where s is the score there and g the slope of its square. |J Δ| is the RMS change of the directional levels, from random
probes. The damping keeps a step to where the formula holds.
"""

from typing import NamedTuple

import numpy as np

from pinna.calibration.listeners import BANDS, FINENESS, SLACK, Change, Listener
from pinna.errors import ignore
from pinna.judging.directional import EDGES_HZ
from pinna.restoration.relief import Values
from pinna.solver.gradients import Transfer
from pinna.solver.probing import Probes
from pinna.solver.settings import Settings

CURVATURE = 0.2  # under 1, since levels change less than in proportion once a notch has moved past them
DAMPING = 3.0  # dB² per mm² of the moves
SHIFT_DAMPING = 0.05  # and of the shift

PROBED_HZ = np.sqrt(EDGES_HZ[1:] * EDGES_HZ[:-1])[9:]  # the pinna hardly matters in the bands below
DRAWS = 3
NOTCH_DEPTH = 0.05  # of the mean power; a band's average fills in deeper notches


class Landscape(NamedTuple):
    """About the `centre` (v + 3,), which holds the moves and then the shift: s, g (v + 3,) and J (probes, v + 3)."""

    centre: Values
    score: Values
    slope: Values
    probes: Values

    def squared_score(self, change: Values, areas: Values) -> Values:
        """For a `change` (v + 3,), and the vertices' shares (v,) of the area."""
        step = change - self.centre
        along_slope = self.score + self.slope @ step / (2 * self.score)
        damping = DAMPING * step[:-3] ** 2 @ areas + SHIFT_DAMPING * step[-3:] @ step[-3:]
        return along_slope**2 + CURVATURE * ((self.probes @ step) ** 2).sum() + damping


def flat(change: Change) -> np.ndarray:
    """(v + 3,), without the turn."""
    return np.r_[change.moves, change.shift].astype(np.float32)


def probed(listener: Listener, change: Change) -> np.ndarray:
    """J (probes, v + 3) at a change."""
    head = listener.head(change)
    probes = Probes(head, Settings(frequencies=tuple(PROBED_HZ), fineness=FINENESS), DRAWS, ignore, SLACK)
    transfer = Transfer(probes.band, head.mesh)
    rows = [
        flat(listener.pulled_back(head, change, transfer.to_vertices(slopes), slopes.microphone))
        for slopes in probes.slopes(listener.positions, listener.weights[:, 0], NOTCH_DEPTH, seed=0)
    ]
    return np.array(rows) / np.float32(np.sqrt(BANDS * DRAWS))
