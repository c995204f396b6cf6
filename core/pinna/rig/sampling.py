"""Random ears."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pinna.data.ears import Ears
from pinna.data.parameters import DEFAULT, GROUPS, HIGH, LOW, MAX_EARS, NAMES, PARAMETERS, REACH, complete
from pinna.errors import PinnaError
from pinna.rig.interface import Rig, default_rig
from pinna.rig.template import released_rig

# Independent random streams. `sample` uses the first alone, so its ears are never ones that a network trained on.
SAMPLE, TRAINING, VALIDATION = range(3)
_BATCH = 1024
_DRAWS = 148  # random numbers for each ear
_GRAIN = 2.0**20


@dataclass(frozen=True)
class Distribution:
    """The groups in `vary` are independent and uniform within `spread` times their default range.

    "all" draws ears that differ as real ones do, whose parameters move together.
    """

    vary: Sequence[str] = ("location",)
    spread: float = 1.0
    rig: Rig | None = None  # whatever it lacks stays at its default

    def __post_init__(self) -> None:
        for group in set(self.vary) - {*GROUPS, "all"}:
            raise PinnaError(f"there is no parameter group {group!r}; choose from {', '.join(GROUPS)}, all")
        if not 0 <= self.spread < np.inf:
            raise PinnaError(f"the spread is {self.spread}; give a number from 0 up")

    @cached_property
    def _modes(self) -> np.ndarray | None:
        """A built-in rig's, for `all`. Nothing is known of how another rig's parameters may move together."""
        built_in = released_rig((self.rig or default_rig()).digest)
        if "all" not in self.vary or built_in is None:
            return None
        return np.rint(built_in.modes.astype(float) * _GRAIN)

    @cached_property
    def bounds(self) -> np.ndarray:
        """Lowest and highest values (2, 144)."""
        varies = np.array(["all" in self.vary or parameter.group in self.vary for parameter in PARAMETERS])
        if self.rig:
            varies &= ~self.rig.lacks
        reach = REACH if self._modes is None else np.abs(self._modes).sum(0) / _GRAIN
        return np.clip(DEFAULT + np.outer([-1, 1], varies * self.spread * reach), LOW, HIGH)

    def draw(self, seed: int, start: int, stop: int, stream: int = SAMPLE) -> np.ndarray:
        """Parameters (stop − start, 144) of the ears with these indices."""
        if not 0 <= seed < 2**63:
            raise PinnaError(f"the seed is {seed}; give a whole number from 0 to 2^63")
        # Philox can jump to any ear, four numbers a step, and its raw output is the same in every numpy.
        bits = np.random.Philox(key=np.array([seed, stream], np.uint64), counter=start * _DRAWS // 4)
        uniform = (bits.random_raw((stop - start, _DRAWS)) >> np.uint64(11)) * 2.0**-53
        low, high = self.bounds
        if self._modes is None:
            return low + (high - low) * uniform[:, : len(NAMES)]
        # Whole numbers add up exactly, in whatever order a machine multiplies matrices.
        shift = np.rint((2 * uniform[:, : len(self._modes)] - 1) * _GRAIN) @ self._modes / _GRAIN**2
        return np.clip(DEFAULT + self.spread * np.where(LOW < DEFAULT, shift, np.abs(shift)), low, high)

    def ids(self, seed: int, start: int, stop: int) -> np.ndarray:
        """Such as s0-000017, with a digest of the ranges after the seed unless they are the study's."""
        tag = f"s{seed}"
        if not np.array_equal(self.bounds, Distribution().bounds):
            tag += "-" + hashlib.sha256(self.bounds.astype("<f8").tobytes()).hexdigest()[:6]
        return np.array([f"{tag}-{index:06d}" for index in range(start, stop)])


def parameter_batch(
    ids: Sequence[str] | np.ndarray, parameters: np.ndarray, rig: Rig | None = None, source: str = "the input"
) -> Ears:
    """Ears from their ids and their parameters (n, 144), on the given or the built-in rig."""
    names = np.asarray(ids, str)
    rows = complete(np.asarray(parameters), NAMES)
    if names.shape != rows.shape[:1]:
        raise PinnaError(f"there are {len(rows)} rows of parameters, and {names.size} ids; give one for each")
    return Ears(id=names, parameters=rows, rig=(rig or default_rig()).digest, source=source)


def sample(
    n: int, seed: int = 0, vary: Sequence[str] = ("location",), spread: float = 1.0, rig: Rig | None = None
) -> Iterator[Ears]:
    """Draw n ears. Each follows from the seed, its index and the ranges alone."""
    if not 1 <= n <= MAX_EARS:
        raise PinnaError(f"cannot draw {n} ears; ask for 1 to {MAX_EARS:,}")
    distribution = Distribution(vary, spread, rig)
    for start in range(0, n, _BATCH):
        span = seed, start, min(start + _BATCH, n)
        yield parameter_batch(distribution.ids(*span), distribution.draw(*span), rig)
