"""What the textures' synthesisers are built from. Times are in seconds, and frequencies in Hz."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline

from pinna.kernels import kernel

HIGHEST_CENTRE = 0.49  # in cycles a sample; the filter's tangent has its pole at 0.5
RING_DECAYS = 7  # after so many time constants, a tone has fallen by 60 dB
LEAD_IN_SECONDS = 4  # that a drift begins before the clip, so that what it struck earlier still rings

Event = tuple[float, np.ndarray]  # when it starts, and its samples


@kernel()
def _band_pass(x: np.ndarray, centres: np.ndarray, quality: float) -> np.ndarray:
    """A state-variable filter with trapezoidal integrators, which stays stable while its centre moves.

    `centres` (n,) are in cycles a sample. With g = tan(π centre), and the integrators' states s₁ and s₂:

        band = (s₁ + g (x − s₂)) / (1 + g (g + 1 / Q))        s₁ ← 2 band − s₁        s₂ ← s₂ + 2 g band

    The output is band / Q, which has a gain of 1 at the centre.
    """
    out = np.empty_like(x)
    s1 = 0.0
    s2 = 0.0
    for n in range(len(x)):
        g = np.tan(np.pi * min(centres[n], HIGHEST_CENTRE))
        band = (s1 + g * (x[n] - s2)) / (1 + g * (g + 1 / quality))
        s1 = 2 * band - s1
        s2 = s2 + 2 * g * band
        out[n] = band / quality
    return out


@dataclass(frozen=True)
class Clip:
    """A clip in the making: its `count` of samples, their `rate`, and the source of all its random numbers."""

    count: int
    rate: int
    random: np.random.Generator

    @property
    def seconds(self) -> float:
        return self.count / self.rate

    def times(self, seconds: float | None = None) -> np.ndarray:
        """Of the samples of the whole clip, or of so many seconds."""
        count = self.count if seconds is None else int(seconds * self.rate)
        return np.arange(count) / self.rate

    def random_phase(self) -> float:
        return self.random.uniform(0, 2 * np.pi)

    def drift(self, hertz: float) -> CubicSpline:
        """A smooth curve of time that stays within about ±1: a spline through so many random values a second."""
        first = -3 - int(LEAD_IN_SECONDS * hertz)  # a few more knots at both ends keep the spline's ends outside
        last = hertz * self.seconds + 4
        knots = (np.arange(first, last) + self.random.random()) / hertz
        return CubicSpline(knots, self.random.uniform(-1, 1, len(knots)))

    def band_pass(self, x: np.ndarray, centre: float | np.ndarray, quality: float) -> np.ndarray:
        """Of second order, with one centre frequency or one for each sample."""
        return _band_pass(x, np.zeros(len(x)) + centre / self.rate, quality)

    def burst(self, decay: float, centre: float, quality: float, seconds: float = 0.08) -> np.ndarray:
        """White noise under exp(−t / decay), through a band-pass."""
        t = self.times(seconds)
        return self.band_pass(self.random.standard_normal(len(t)) * np.exp(-t / decay), centre, quality)

    def damped_sine(self, hertz: float, decay: float) -> np.ndarray:
        """sin(2π hertz t) exp(−t / decay), or silence if it would alias."""
        t = self.times(RING_DECAYS * decay)
        if hertz >= self.rate / 2:
            return np.zeros(len(t))
        return np.sin(2 * np.pi * hertz * t) * np.exp(-t / decay)

    def beats(self, per_second: float, irregularity: float = 0.0) -> np.ndarray:
        """Times from two periods before the start to two after the end, each off by up to `irregularity` periods."""
        periods = np.arange(-2, self.seconds * per_second + 2) + self.random.random()
        return (periods + irregularity * self.random.uniform(-1, 1, len(periods))) / per_second

    def mix(self, events: Iterable[Event]) -> np.ndarray:
        """The sum of whatever parts of the events fall within the clip."""
        out = np.zeros(self.count)
        for time, samples in events:
            onset = round(time * self.rate)
            start = max(onset, 0)
            stop = min(onset + len(samples), self.count)
            if start < stop:
                out[start:stop] += samples[start - onset : stop - onset]
        return out
