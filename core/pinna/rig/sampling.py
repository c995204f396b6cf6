"""Random ears."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pinna.errors import PinnaError
from pinna.files.batch import Batch
from pinna.rig.interface import Rig, default_rig
from pinna.rig.parameters import DEFAULT, GROUPS, HIGH, LOW, NAMES, PARAMETERS, REACH

# Independent random streams. `sample` uses the first alone, so its ears are never ones that a network trained on.
SAMPLE, TRAINING, VALIDATION = range(3)
MAX_EARS = 10**9
_BATCH = 1024


@dataclass(frozen=True)
class Distribution:
    """The groups in `vary` are independent and uniform within `spread` times their default range."""

    vary: Sequence[str] = ("location",)
    spread: float = 1.0
    rig: Rig | None = None  # whatever it lacks stays at its default

    def __post_init__(self) -> None:
        for group in set(self.vary) - {*GROUPS, "all"}:
            raise PinnaError(f"there is no parameter group {group!r}; choose from {', '.join(GROUPS)}, all")
        if not 0 <= self.spread < np.inf:
            raise PinnaError(f"the spread is {self.spread}; give a number from 0 up")

    @property
    def bounds(self) -> np.ndarray:
        """Lowest and highest values (2, 144)."""
        varies = np.array(["all" in self.vary or parameter.group in self.vary for parameter in PARAMETERS])
        if self.rig:
            varies &= ~self.rig.lacks
        return np.clip(DEFAULT + np.outer([-1, 1], varies * self.spread * REACH), LOW, HIGH)

    def draw(self, seed: int, start: int, stop: int, stream: int = SAMPLE) -> np.ndarray:
        """Parameters (stop − start, 144) of the ears with these indices."""
        if not 0 <= seed < 2**63:
            raise PinnaError(f"the seed is {seed}; give a whole number from 0 to 2^63")
        # Philox can jump to any ear, four numbers a step, and its raw output is the same in every numpy.
        bits = np.random.Philox(key=np.array([seed, stream], np.uint64), counter=start * len(NAMES) // 4)
        uniform = (bits.random_raw((stop - start, len(NAMES))) >> np.uint64(11)) * 2.0**-53
        low, high = self.bounds
        return low + (high - low) * uniform

    def ids(self, seed: int, start: int, stop: int) -> np.ndarray:
        """Such as s0-000017, with a digest of the ranges after the seed unless they are the study's."""
        tag = f"s{seed}"
        if not np.array_equal(self.bounds, Distribution().bounds):
            tag += "-" + hashlib.sha256(self.bounds.astype("<f8").tobytes()).hexdigest()[:6]
        return np.array([f"{tag}-{index:06d}" for index in range(start, stop)])


def parameter_batch(
    ids: Sequence[str] | np.ndarray, parameters: np.ndarray, rig: Rig | None = None, source: str = "the input"
) -> Batch:
    """Parameters (n, 144) as a batch that other stages take."""
    rows = {"id": np.asarray(ids, str), "parameters": parameters}
    return Batch("parameters", rows, {"names": np.array(NAMES)}, (rig or default_rig()).digest, source=source)


def sample(
    n: int, seed: int = 0, vary: Sequence[str] = ("location",), spread: float = 1.0, rig: Rig | None = None
) -> Iterator[Batch]:
    """Draw n ears. Each follows from the seed, its index and the ranges alone."""
    if not 1 <= n <= MAX_EARS:
        raise PinnaError(f"cannot draw {n} ears; ask for 1 to {MAX_EARS:,}")
    distribution = Distribution(vary, spread, rig)
    for start in range(0, n, _BATCH):
        span = seed, start, min(start + _BATCH, n)
        yield parameter_batch(distribution.ids(*span), distribution.draw(*span), rig)
