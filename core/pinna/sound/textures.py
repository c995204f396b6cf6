"""Seeded synthesisers of sound textures. Every control runs from 0 to 1."""

import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.signal import butter, oaconvolve, sosfilt

from pinna.data.sound import Sound
from pinna.errors import PinnaError
from pinna.kernels import kernel

RATE, SECONDS, PEAK = 48_000, 2.0, 0.7
RATES, LENGTHS = (16_000, 192_000), (0.1, 600)
TUBES_HZ, PARTIALS = (219.8, 245.8, 293.9, 331.6, 366.1), (1, 2.66, 5, 7.9, 11.2)


@kernel()
def _resonate(x: np.ndarray, turns: np.ndarray, quality: float) -> np.ndarray:
    """A band-pass of gain 1 whose centre moves, in turns a sample: a state-variable filter, which stays stable."""
    out, band, low = np.empty_like(x), 0.0, 0.0
    for n in range(len(x)):
        g = np.tan(np.pi * min(turns[n], 0.49))
        passed = (band + g * (x[n] - low)) / (1 + g * (g + 1 / quality))
        band, low, out[n] = 2 * passed - band, low + 2 * g * passed, passed / quality
    return out


@dataclass(frozen=True)
class Stage:
    """What a synthesiser works with."""

    count: int
    rate: int
    random: np.random.Generator

    @property
    def seconds(self) -> float:
        return self.count / self.rate

    def time(self, seconds: float | None = None) -> np.ndarray:
        return np.arange(self.count if seconds is None else int(seconds * self.rate)) / self.rate

    def phase(self) -> float:
        return self.random.uniform(0, 2 * np.pi)

    def drift(self, hertz: float) -> CubicSpline:
        """A smooth random curve of time that stays within about ±1."""
        knots = (np.arange(-3 - int(4 * hertz), hertz * self.seconds + 4) + self.random.random()) / hertz
        return CubicSpline(knots, self.random.uniform(-1, 1, len(knots)))

    def resonance(self, x: np.ndarray, hertz: float | np.ndarray, quality: float) -> np.ndarray:
        return _resonate(x, np.zeros(len(x)) + hertz / self.rate, quality)

    def burst(self, decay: float, hertz: float, quality: float, seconds: float = 0.08) -> np.ndarray:
        t = self.time(seconds)
        return self.resonance(self.random.standard_normal(len(t)) * np.exp(-t / decay), hertz, quality)

    def ring(self, hertz: float, decay: float) -> np.ndarray:
        t = self.time(7 * decay)
        return np.sin(2 * np.pi * hertz * t) * np.exp(-t / decay) * (hertz < self.rate / 2)

    def beats(self, per_second: float, irregularity: float = 0.0) -> np.ndarray:
        """Times from before the start, each moved by up to `irregularity` periods."""
        steps = np.arange(-2, self.seconds * per_second + 2) + self.random.random()
        return (steps + irregularity * self.random.uniform(-1, 1, len(steps))) / per_second

    def mix(self, events: Iterable[tuple[float, np.ndarray]]) -> np.ndarray:
        out = np.zeros(self.count)
        for time, samples in events:
            start = round(time * self.rate)
            heard = samples[max(-start, 0) : max(self.count - start, 0)]
            out[max(start, 0) :][: len(heard)] += heard
        return out


def fm(stage: Stage, carrier: float, modulation: float, index: float) -> np.ndarray:
    """carrier 330 to 660 Hz; modulation 0 to 20 Hz; index 0 to 25"""
    turns = 2 * np.pi * stage.time()
    return np.sin(
        330 * 2**carrier * turns + stage.phase() + 25 * index * np.sin(20 * modulation * turns + stage.phase())
    )


def wind(stage: Stage, strength: float, deviation: float, gustiness: float, howliness: float) -> np.ndarray:
    """strength 180 to 620 Hz; deviation 0 to 0.75 octaves; gustiness 0 to 3 Hz; howliness Q 0.5 to 40.5"""
    noise = sosfilt(butter(5, 400, fs=stage.rate, output="sos"), stage.random.standard_normal(stage.count))
    centre = (180 + 440 * strength) * 2 ** (0.75 * deviation * stage.drift(3 * gustiness + 1e-3)(stage.time()))
    return stage.resonance(noise, centre, 0.5 + 40 * howliness)


def chimes(stage: Stage, strength: float, size: float) -> np.ndarray:
    """strength 0.4 to 4 Hz of swinging; size from an octave above 220 Hz to an octave below"""
    events = []
    for tube in TUBES_HZ:
        pitch, decay = tube * 2 ** (1 - 2 * size), 0.4 + 0.6 * size
        tone = np.zeros(len(stage.time(7 * decay)))
        for number, ratio in enumerate(PARTIALS, 1):
            partial = stage.ring(pitch * ratio, decay / number**0.7) / number
            tone[: len(partial)] += partial
        swing = stage.drift(0.4 + 3.6 * strength)
        times = swing.roots(extrapolate=False)
        events += [(time, tone, min(abs(swing(time, 1)) / 2 + 0.2, 1)) for time in times[times < stage.seconds]]
    return stage.mix((time, force * tone) for time, tone, force in events)


def windchimes(stage: Stage, strength: float, size: float) -> np.ndarray:
    """as chimes, over wind of the same strength"""
    air = wind(stage, strength, 0.5, 0.5, 0.1)
    return chimes(stage, strength, size) + (0.04 + 0.12 * strength) * air / air.std()


def tapping(stage: Stage, rate: float, phase: float) -> np.ndarray:
    """rate 1 to 8 cycles a second; phase of the second tap, 0.05 to 0.5 cycles"""
    cycles, delay = stage.beats(8**rate), (0.05 + 0.45 * phase) / 8**rate
    taps = (0, 700, 1.0), (delay, 1100, 0.7)
    return stage.mix((t + late, gain * stage.burst(0.004, hertz, 14)) for t in cycles for late, hertz, gain in taps)


def pops(stage: Stage, rate: float, frequency: float, irregularity: float) -> np.ndarray:
    """rate 2 to 16 a second; frequency 440 to 880 Hz; irregularity 0 to 0.5 periods"""
    times = stage.beats(2 * 8**rate, irregularity / 2)
    pitches = 440 * 2 ** (frequency + stage.random.normal(0, 1 / 12, len(times)))
    return stage.mix((time, stage.burst(0.0002, hertz, 40, 0.15)) for time, hertz in zip(times, pitches))


def chirps(stage: Stage, rate: float, frequency: float, irregularity: float) -> np.ndarray:
    """rate 2 to 16 a second; frequency 1 to 3 kHz; irregularity 0 to 0.5 periods"""
    t = stage.time(0.05)
    turns = 2 * np.pi * np.cumsum(1000 * 3**frequency * 2 ** (10 * t - 0.25)) / stage.rate
    chirp = (np.sin(turns) + 0.3 * np.sin(2 * turns)) * np.sin(np.pi * t / 0.05) ** 2
    return stage.mix((time, chirp) for time in stage.beats(2 * 8**rate, irregularity / 2))


def applause(stage: Stage, clappers: float, rate: float) -> np.ndarray:
    """clappers 1 to 15; rate 1.4 to 5.7 claps a second"""
    events = []
    for _ in range(round(1 + 14 * clappers)):
        pace, hertz, gain = stage.random.uniform((0.9, 900, 0.5), (1.1, 2600, 1))
        times = stage.beats(pace * 2 ** (0.5 + 2 * rate), 0.08)
        events += [(time, gain * stage.burst(0.008, hertz, 1.5)) for time in times]
    return stage.mix(events)


def bees(stage: Stage, frequency: float, busyness: float) -> np.ndarray:
    """frequency 150 to 450 Hz; busyness 1 to 12 Hz of darting"""
    t, out, darting = stage.time(), np.zeros(stage.count), 1 + 11 * busyness
    for _ in range(4):
        pitch = 150 * 3**frequency * 2 ** (stage.random.normal(0, 0.06) + 0.12 * stage.drift(darting)(t))
        half = np.pi * np.cumsum(pitch) / stage.rate + stage.phase()
        harmonics = int(0.45 * stage.rate / pitch.max())
        pulses = np.sin((2 * harmonics + 1) * half) / np.sin(half) - 1  # every harmonic, and no alias
        out += stage.resonance(pulses, 2 * pitch, 0.5) * np.exp(0.7 * stage.drift(darting / 2)(t))
    return out


def drums(stage: Stage, tempo: float, reverb: float) -> np.ndarray:
    """tempo 80 to 160 beats a minute; reverb 0 to 0.6 s"""
    t, sixteenth = stage.time(0.3), 15 / (80 * 2**tempo)
    kick = np.sin(2 * np.pi * (50 * t + 2.5 * (1 - np.exp(-t / 0.03)))) * np.exp(-t / 0.05)
    voices: dict[str, Callable[[], np.ndarray]] = {
        "x.....x.x.x.....": lambda: kick,
        "....x.......x..x": lambda: (
            0.7 * stage.burst(0.04, 2200, 0.6, 0.3) + 0.4 * stage.ring(190, 0.3 / 7 + 1e-4)[: len(t)]
        ),
        "x.x.x.x.x.x.x.x.": lambda: 0.2 * stage.burst(0.015, 7000, 1.2),
    }
    first, steps = stage.random.integers(16), range(-8, int(stage.seconds / sixteenth) + 1)
    dry = stage.mix(
        (step * sixteenth, stage.random.uniform(0.8, 1) * voice())
        for pattern, voice in voices.items()
        for step in steps
        if pattern[(first + step) % 16] == "x"
    )
    t = stage.time(0.6 * reverb + 1e-3)
    tail = stage.random.standard_normal(len(t)) * np.exp(-6.9 * t / t[-1])
    return dry + 0.6 * reverb * oaconvolve(dry, tail / np.linalg.norm(tail))[: stage.count]


TEXTURES: dict[str, Callable[..., np.ndarray]] = {
    synthesiser.__name__: synthesiser
    for synthesiser in (fm, wind, windchimes, chimes, tapping, pops, chirps, applause, bees, drums)
}


def known(name: str) -> str | None:
    """A texture's name, whatever its hyphens and its plural."""
    stem = re.sub(r"[-_ ]", "", name.lower()).removesuffix("s")
    return next((texture for texture in TEXTURES if texture.removesuffix("s") == stem), None)


def controls_of(name: str) -> list[str]:
    if (found := known(name)) is None:
        raise PinnaError(f"there is no texture {name!r}; choose from {', '.join(TEXTURES)}")
    return list(inspect.signature(TEXTURES[found]).parameters)[1:]


def texture(
    name: str,
    controls: Mapping[str, float] | None = None,
    seed: int | tuple[int, ...] = 0,
    seconds: float = SECONDS,
    rate: int = RATE,
) -> Sound:
    """A mono sound that peaks at 0.7. Controls that are not given are at 0.5."""
    values = dict.fromkeys(controls_of(name), 0.5)
    for control, value in (controls or {}).items():
        if control not in values:
            raise PinnaError(f"{name} has no control {control!r}; choose from {', '.join(values)}")
        if not 0 <= value <= 1:
            raise PinnaError(f"{control} is {value:g}; give 0 to 1")
        values[control] = value
    if not (RATES[0] <= rate <= RATES[1] and LENGTHS[0] <= seconds <= LENGTHS[1]):
        limits = "give {} to {} s, at {} to {} Hz".format(*LENGTHS, *RATES)
        raise PinnaError(f"cannot make {seconds:g} s of a texture at {rate} Hz; {limits}")
    samples = TEXTURES[str(known(name))](Stage(round(seconds * rate), rate, np.random.default_rng(seed)), **values)
    return Sound((samples * PEAK / (np.abs(samples).max() or 1)).astype(np.float32)[None], rate, name)
