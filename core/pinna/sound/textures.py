"""Seeded sound textures by their names. Every control runs from 0 to 1."""

import inspect
import re
from collections.abc import Mapping

import numpy as np

from pinna.data.sound import Sound
from pinna.data.table import Table
from pinna.errors import PinnaError, check_choice
from pinna.sound.synthesis import Clip
from pinna.sound.synthesisers import SYNTHESISERS

RATE = 48_000
SECONDS = 2.0  # the study's clips last 1.5 to 2 s
PEAK = 0.7  # 3 dB under full scale
MIDDLE = 0.5  # of a control
LOWEST_RATE = 16_000  # which still holds the hi-hat's 7 kHz
HIGHEST_RATE = 192_000
LEAST_SECONDS = 0.1
MOST_SECONDS = 600


def find_texture(name: str) -> str | None:
    """A texture's own name, whatever the case, hyphens and plural of this one. None if there is no such texture."""
    stem = re.sub(r"[-_ ]", "", name.lower()).removesuffix("s")
    return next((own for own in SYNTHESISERS if own.removesuffix("s") == stem), None)


def texture_name(name: str) -> str:
    """The same, or an error."""
    own = find_texture(name) or name
    check_choice("texture", own, SYNTHESISERS)
    return own


def controls_of(name: str) -> list[str]:
    _clip, *controls = inspect.signature(SYNTHESISERS[texture_name(name)]).parameters
    return controls


def texture_table() -> Table:
    """A row for each `texture`, with its `controls`, and what they mean `from 0 to 1`."""
    rows = []
    for name, synthesiser in SYNTHESISERS.items():
        meanings = str(synthesiser.__doc__).splitlines()[0]
        rows.append({"texture": name, "controls": " ".join(controls_of(name)), "from 0 to 1": meanings})
    return Table.of(rows)


def _all_controls(name: str, given: Mapping[str, float]) -> dict[str, float]:
    controls = dict.fromkeys(controls_of(name), MIDDLE)
    for control, value in given.items():
        if control not in controls:
            raise PinnaError(f"{name} has no control {control!r}; choose from {', '.join(controls)}")
        if not 0 <= value <= 1:
            raise PinnaError(f"{control} is {value:g}; give 0 to 1")
        controls[control] = value
    return controls


def texture(
    name: str,
    controls: Mapping[str, float] | None = None,
    seed: int | tuple[int, ...] = 0,
    seconds: float = SECONDS,
    rate: int = RATE,
) -> Sound:
    """Synthesise a mono sound texture that peaks at 0.7.

    - `name`: one of those in `texture_table()`.
    - `controls`: values from 0 to 1 by the controls' names. Those that are not given are at 0.5.
    - `seed`: the same one gives the same samples.
    - `seconds`: its length, from 0.1 to 600.
    - `rate`: its sampling rate in Hz, from 16,000 to 192,000.
    """
    values = _all_controls(name, controls or {})
    if not (LOWEST_RATE <= rate <= HIGHEST_RATE and LEAST_SECONDS <= seconds <= MOST_SECONDS):
        raise PinnaError(
            f"cannot make {seconds:g} s of a texture at {rate} Hz;"
            f" give {LEAST_SECONDS} to {MOST_SECONDS} s, at {LOWEST_RATE} to {HIGHEST_RATE} Hz"
        )
    clip = Clip(round(seconds * rate), rate, np.random.default_rng(seed))
    samples = SYNTHESISERS[texture_name(name)](clip, **values)
    peak = np.abs(samples).max() or 1  # a short clip may fall between two events
    return Sound((samples * PEAK / peak).astype(np.float32)[None], rate, name)
