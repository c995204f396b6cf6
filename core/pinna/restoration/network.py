"""The small network that says, from an ear's relief, how far its true skin lies under the scanned one.

Each control has a state h. With the features x, the means P over an anchor's controls and A over a control's anchors,

    h = relu(x W + A E),      and then twice      h ← h + relu(h W + A P h C + b),

so the embedding E tells a control where on the ear it lies, and C how its surroundings look. Its move is linear in h.
Each control near the canal votes for a place of the microphone beside its own, and the votes count by a softmax of h.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import h5py
import numpy as np

from pinna.restoration.controls import Controls, controls_of
from pinna.restoration.relief import Relief, Values, bounded
from pinna.rig.template import template

SHIPPED = Path(__file__).with_name("shipped.h5")
LAYERS = 2


def layout_of(controls: Controls) -> dict[str, np.ndarray]:
    """The arrays that `answer` needs besides the learnt ones."""
    return {name: getattr(controls, name) for name in ("by_anchor", "by_control", "near_canal", "canal_prior")}


def answer(arrays: Mapping[str, Values], features: Values) -> tuple[Values, Values]:
    """From features (n, c, k) to the controls' outward moves (n, c) and the microphones' shifts (n, 3), in mm."""
    standardised = (features - arrays["mean"]) / arrays["sd"]
    state = (standardised @ arrays["input"] + arrays["by_anchor"] @ arrays["embedding"]).clip(min=0)
    for layer in range(LAYERS):
        surroundings = arrays["by_anchor"] @ (arrays["by_control"] @ state @ arrays["context"][layer])
        state = state + (state @ arrays["own"][layer] + surroundings + arrays["bias"][layer]).clip(min=0)

    near = arrays["near_canal"]
    odds = np.e ** (state[:, near] @ arrays["microphone"] + arrays["canal_prior"])
    places = features[:, near, -3:] - features[:, :1, -3:]
    places = places + state[:, near] @ arrays["offset"]
    return state @ arrays["output"], (odds[..., None] * places).sum(1) / odds.sum(1)[:, None]


@dataclass(frozen=True, eq=False)
class Restorer:
    """The learnt `weights` for ears of the `rig` with this digest."""

    rig: str
    weights: Mapping[str, np.ndarray]

    def moves(self, relief: Relief) -> tuple[np.ndarray, np.ndarray]:
        """In mm: each vertex's outward move (v,), and the microphone's shift (3,)."""
        controls = controls_of(template(self.rig))
        moves, (shift,) = answer(layout_of(controls) | dict(self.weights), controls.features(relief)[None])
        return bounded(controls.spread(moves.T)[:, 0], relief.flesh, relief.air), shift

    def save(self, path: Path) -> None:
        with h5py.File(path, "w") as file:
            file.update(self.weights)
            file.attrs["rig"] = self.rig

    @classmethod
    def load(cls, path: Path) -> Restorer:
        """From a file that `python -m pinna.calibration` wrote."""
        with h5py.File(path, "r", locking=False) as file:
            return cls(file.attrs["rig"], {name: dataset[()] for name, dataset in file.items()})


@cache
def shipped_restorer() -> Restorer:
    return Restorer.load(SHIPPED)
