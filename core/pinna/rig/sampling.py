"""Random ears. The same seed gives the same bits on every machine."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pinna.data.ears import Ears
from pinna.data.parameters import DEFAULT, GROUPS, HIGH, LOW, MAX_EARS, NAMES, PARAMETERS, REACH, complete
from pinna.errors import PinnaError, check_choice
from pinna.rig.interface import Rig, default_rig
from pinna.rig.template import released_rig

# Independent random streams. `sample` uses the first alone, so its ears are never ones that a network trained on.
SAMPLE, TRAINING, VALIDATION = range(3)

_EARS_PER_BATCH = 1024
_NUMBERS_PER_COUNT = 4  # that Philox gives for each value of its counter
_NUMBERS_PER_EAR = 148  # one for each of a rig's 145 modes, rounded up to whole counts
_FIXED_POINT = 2.0**20  # modes and their amounts are multiplied as whole numbers of 1 / this
_ONE_SIDED = LOW == DEFAULT  # the parameters that can only grow


def _uniform_numbers(seed: int, stream: int, start: int, stop: int) -> np.ndarray:
    """(stop − start, _NUMBERS_PER_EAR) numbers in [0, 1), for the ears with these indices.

    Philox is a counter-based generator, so it can jump to any ear, and its raw output is the same in every numpy.
    """
    key = np.array([seed, stream], np.uint64)
    generator = np.random.Philox(key=key, counter=start * _NUMBERS_PER_EAR // _NUMBERS_PER_COUNT)
    bits = generator.random_raw((stop - start, _NUMBERS_PER_EAR))
    return (bits >> np.uint64(64 - 53)) * 2.0**-53  # a float64 holds 53 bits


@dataclass(frozen=True)
class Distribution:
    """The groups in `vary` are independent and uniform within `spread` times their default range.

    "all" draws ears that differ as real ones do, whose parameters move together: default + spread Σₘ uₘ modeₘ, with the
    rig's modes and each uₘ uniform from −1 to 1.
    """

    vary: Sequence[str] = ("location",)
    spread: float = 1.0
    rig: Rig | None = None  # whatever it lacks stays at its default

    def __post_init__(self) -> None:
        for group in self.vary:
            check_choice("parameter group", group, (*GROUPS, "all"))
        if not 0 <= self.spread < np.inf:
            raise PinnaError(f"the spread is {self.spread}; give a number from 0 up")

    @cached_property
    def _modes(self) -> np.ndarray | None:
        """A built-in rig's for "all", in fixed point. Nothing is known of how another rig's parameters go together."""
        built_in = released_rig((self.rig or default_rig()).digest)
        if "all" not in self.vary or built_in is None:
            return None
        return np.rint(built_in.modes.astype(float) * _FIXED_POINT)

    @cached_property
    def bounds(self) -> np.ndarray:
        """Lowest and highest values (2, 144)."""
        varies = np.array(["all" in self.vary or parameter.group in self.vary for parameter in PARAMETERS])
        if self.rig:
            varies &= ~self.rig.lacks
        reach = REACH if self._modes is None else np.abs(self._modes).sum(0) / _FIXED_POINT
        half_width = varies * self.spread * reach
        return np.clip([DEFAULT - half_width, DEFAULT + half_width], LOW, HIGH)

    def draw(self, seed: int, start: int, stop: int, stream: int = SAMPLE) -> np.ndarray:
        """Parameters (stop − start, 144) of the ears with these indices."""
        if not 0 <= seed < 2**63:
            raise PinnaError(f"the seed is {seed}; give a whole number from 0 to 2^63")
        uniform = _uniform_numbers(seed, stream, start, stop)
        low, high = self.bounds
        if self._modes is None:
            return low + (high - low) * uniform[:, : len(NAMES)]

        # Whole numbers add up exactly, in whatever order a machine multiplies matrices.
        amounts = np.rint((2 * uniform[:, : len(self._modes)] - 1) * _FIXED_POINT)
        deviation = amounts @ self._modes / _FIXED_POINT**2
        deviation = np.where(_ONE_SIDED, np.abs(deviation), deviation)
        return np.clip(DEFAULT + self.spread * deviation, low, high)

    def ids(self, seed: int, start: int, stop: int) -> np.ndarray:
        """Such as s0-000017, with a digest of the ranges after the seed unless they are the study's."""
        tag = f"s{seed}"
        if not np.array_equal(self.bounds, Distribution().bounds):
            tag += "-" + hashlib.sha256(self.bounds.astype("<f8").tobytes()).hexdigest()[:6]
        return np.array([f"{tag}-{index:06d}" for index in range(start, stop)])


def parameter_batch(
    ids: Sequence[str] | np.ndarray, parameters: np.ndarray, rig: Rig | None = None, source: str = "the input"
) -> Ears:
    """Make ears from parameters of your own.

    `ids` has a name for each ear, and `parameters` (n, 144) a row in the order of `NAMES`, in mm and degrees. They
    belong to `rig`, by default the built-in one. `source` names the ears in messages.
    """
    names = np.asarray(ids, str)
    rows = complete(np.asarray(parameters), NAMES)
    if names.shape != rows.shape[:1]:
        raise PinnaError(f"there are {len(rows)} rows of parameters, and {names.size} ids; give one for each")
    return Ears(id=names, parameters=rows, rig=(rig or default_rig()).digest, source=source)


def sample(
    n: int, seed: int = 0, vary: Sequence[str] = ("location",), spread: float = 1.0, rig: Rig | None = None
) -> Iterator[Ears]:
    """Draw `n` random ears, in batches.

    Each ear follows from the `seed`, its index and the ranges alone. `vary` lists the groups of parameters to draw,
    among "location", "rotation", "scale", "shape" and "pose"; with "all" the ears differ as people's do. `spread`
    multiplies each range, so 0 gives the template. The ears belong to `rig`, by default the built-in one.
    """
    if not 1 <= n <= MAX_EARS:
        raise PinnaError(f"cannot draw {n} ears; ask for 1 to {MAX_EARS:,}")
    distribution = Distribution(vary, spread, rig)
    for start in range(0, n, _EARS_PER_BATCH):
        stop = min(start + _EARS_PER_BATCH, n)
        yield parameter_batch(distribution.ids(seed, start, stop), distribution.draw(seed, start, stop), rig)
