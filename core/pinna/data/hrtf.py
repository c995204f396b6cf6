"""A set of HRTFs, and the cues that it holds."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy import fft

from pinna.errors import PinnaError

ITD_CUTOFF_HZ = 3000.0  # the LAP challenge's
FILTER_CYCLES = 8  # of its cutoff, which a response must last, or the filter's delay would push it out
FADE_HZ = 3500  # over which impulse responses fade out above their solved band


@dataclass(frozen=True)
class Hrtf:
    """`values` (directions, ears, n): impulse responses at `rate` or, if that is 0, spectra at `frequencies` (Hz).

    Time runs as exp(+iωt). `positions` (directions, 3) are in degrees and metres, and `microphones` (ears, 3) in mm.
    Impulse responses hold the HRTF up to `solved_up_to` Hz, and above that only a fade.
    """

    positions: np.ndarray
    sides: tuple[str, ...]
    microphones: np.ndarray
    values: np.ndarray
    rate: float = 0.0
    frequencies: np.ndarray = field(default_factory=lambda: np.empty(0))
    name: str = "the HRTF"
    history: tuple[str, ...] = ()
    solved_up_to: float = np.inf
    origin: str = ""  # how it was made, such as by which solver

    def take(self, directions: np.ndarray) -> "Hrtf":
        return replace(self, positions=self.positions[directions], values=self.values[directions])

    def of_sides(self, sides: tuple[str, ...]) -> "Hrtf":
        ears = [self.sides.index(side) for side in sides]
        return replace(self, sides=sides, microphones=self.microphones[ears], values=self.values[:, ears])

    @property
    def is_binaural(self) -> bool:
        """Whether it has impulse responses of both ears."""
        return bool(self.rate) and len(self.sides) == 2

    def require_binaural(self) -> "Hrtf":
        if not self.is_binaural:
            held = f"only the {self.sides[0]} ear" if self.rate else "transfer functions at single frequencies"
            raise PinnaError(
                f"{self.name} holds {held}, and this needs impulse responses of both ears;"
                " `hrtf()` makes those without `ear` and `frequencies`"
            )
        return self

    @property
    def bins(self) -> np.ndarray:
        """Its own frequencies in Hz."""
        return fft.rfftfreq(self.values.shape[-1], 1 / self.rate) if self.rate else self.frequencies

    @property
    def highest(self) -> float:
        """The frequency in Hz beyond which it holds nothing that may be scored or shown."""
        return float(min(self.solved_up_to, self.rate / 2) if self.rate else self.frequencies.max())

    def spectra(self, frequencies: np.ndarray) -> np.ndarray:
        """(directions, ears, frequencies), exactly: at any for impulse responses, else at some of its own."""
        if not self.rate:
            return self.values[..., np.abs(self.frequencies - frequencies[:, None]).argmin(1)]
        phases = 2 * np.pi / self.rate * np.outer(np.arange(self.values.shape[-1]), frequencies)
        flat = self.values.reshape(-1, len(phases))
        return (flat @ np.cos(phases) - 1j * (flat @ np.sin(phases))).reshape(*self.values.shape[:2], -1)

    def resampled(self, rate: float) -> "Hrtf":
        """Impulse responses with the same gain at each frequency that both rates hold."""
        if rate == self.rate:
            return self
        from scipy.signal import resample_poly

        values = (
            resample_poly(self.values, round(rate), round(self.rate), axis=-1, window=("kaiser", 9)) * self.rate / rate
        )
        return replace(self, values=values, rate=rate)

    def itd(self, cutoff: float = ITD_CUTOFF_HZ) -> np.ndarray:
        """In µs, positive where the left ear leads: the lag of the envelopes under `cutoff` Hz, and within the band."""
        from scipy.signal import butter, hilbert, sosfilt

        values = self.require_binaural().values
        cutoff = min(cutoff, self.solved_up_to)
        room = max(round(FILTER_CYCLES * self.rate / cutoff) - values.shape[-1], 0)
        low = sosfilt(butter(10, cutoff, fs=self.rate, output="sos"), np.pad(values, ((0, 0), (0, 0), (0, room))))
        taps = low.shape[-1]
        left, right = fft.rfft(np.abs(hilbert(low)), 2 * taps).swapaxes(0, 1)
        return ((fft.irfft(right * left.conj()).argmax(1) + taps) % (2 * taps) - taps) * 1e6 / self.rate


def fade(bins: int, step: float) -> np.ndarray:
    """The gains of so many bins, `step` Hz apart, from the end of the solved band to half the rate: cos² down to 0."""
    length = min(FADE_HZ / step, max(bins, 1))
    return np.cos(np.pi / 2 * np.minimum(np.arange(1, bins + 1) / length, 1)) ** 2


def decibels(values: np.ndarray) -> np.ndarray:
    return 20 * np.log10(np.maximum(np.abs(values), 1e-10))


def level_difference(values: np.ndarray) -> np.ndarray:
    """The ILD in dB of impulse responses or spectra (directions, 2, n), positive where the left ear is louder."""
    left, right = decibels(np.linalg.norm(values, axis=2)).T
    return left - right
