"""A set of HRTFs, and its interaural differences of time (ITD) and level (ILD)."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy import fft

from pinna.data.directions import unit_vectors
from pinna.errors import PinnaError

ITD_CUTOFF_HZ = 3000.0  # the LAP challenge's
ITD_FILTER_ORDER = 10  # likewise
FILTER_CYCLES = 8  # of its cutoff, which a response must last, or the filter's delay would push it out
FADE_HZ = 3500  # over which impulse responses fade out above their solved band
RESAMPLING_WINDOW = "kaiser", 9  # less ripple than SciPy's β of 5, for a wider transition
LEAST_MAGNITUDE = 1e-10  # −200 dB, which stands in for the level of 0


@dataclass(frozen=True)
class Hrtf:
    """The responses of one or two ears to sources all around: impulse responses (HRIRs), or transfer functions.

    - `positions`: (directions, 3), each source's azimuth and elevation in degrees and its distance in metres. Azimuth 0
      is ahead and 90 is left.
    - `sides`: "left" or "right" for each ear.
    - `microphones`: (ears, 3) mm from the head's centre, with +x ahead, +y left and +z up.
    - `values`: (directions, ears, n), without a unit. These are real impulse responses of n taps or, if `rate` is 0,
      complex transfer functions at the n `frequencies`. Time runs as exp(+iωt).
    - `rate`: the impulse responses' sampling rate in Hz, or 0.
    - `frequencies`: (n,) Hz for transfer functions, and else empty.
    - `name`: what messages and tables call it.
    - `history`: an entry for each command that led to it.
    - `solved_up_to`: the Hz above which impulse responses hold only a fade. It is infinite for measured ones.
    - `origin`: how it was made, such as by which solver.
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
    origin: str = ""

    def take(self, directions: np.ndarray) -> Hrtf:
        """Some of its directions, by indices or a mask."""
        return replace(self, positions=self.positions[directions], values=self.values[directions])

    def of_sides(self, sides: tuple[str, ...]) -> Hrtf:
        """These ears, in this order."""
        ears = [self.sides.index(side) for side in sides]
        return replace(self, sides=sides, microphones=self.microphones[ears], values=self.values[:, ears])

    @property
    def towards_ears(self) -> np.ndarray:
        """(directions, ears): the sine of each source's lateral angle, positive on the ear's own side."""
        leftwards = unit_vectors(self.positions)[:, 1]
        return np.outer(leftwards, [1 if side == "left" else -1 for side in self.sides])

    @property
    def is_binaural(self) -> bool:
        """Whether it has impulse responses of both ears."""
        return bool(self.rate) and len(self.sides) == 2

    def require_binaural(self) -> Hrtf:
        """Itself, or an error if it lacks impulse responses of both ears."""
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
        """The transfer functions (directions, ears, frequencies), at `frequencies` in Hz.

        Impulse responses give any frequency exactly, by their discrete-time Fourier transform
        H(f) = Σₙ h[n] exp(−2πi f n / rate). Stored transfer functions give the nearest that they have.
        """
        if not self.rate:
            nearest = np.abs(self.frequencies - frequencies[:, None]).argmin(1)
            return self.values[..., nearest]
        directions, ears, taps = self.values.shape
        phases = 2 * np.pi / self.rate * np.outer(np.arange(taps), frequencies)
        hrirs = self.values.reshape(-1, taps)
        spectra = hrirs @ np.cos(phases) - 1j * (hrirs @ np.sin(phases))
        return spectra.reshape(directions, ears, -1)

    def resampled(self, rate: float) -> Hrtf:
        """Impulse responses at another `rate` in Hz, with the same gain at each frequency that both rates hold."""
        if rate == self.rate:
            return self
        from scipy.signal import resample_poly

        hrirs = resample_poly(self.values, round(rate), round(self.rate), axis=-1, window=RESAMPLING_WINDOW)
        return replace(self, values=hrirs * self.rate / rate, rate=rate)

    def itd(self, cutoff: float = ITD_CUTOFF_HZ) -> np.ndarray:
        """The interaural time difference (directions,) in µs, positive where the left ear leads.

        It is the lag, in whole samples, at which the ears' envelopes correlate best: argmax over τ of
        Σₙ e_left[n] e_right[n + τ]. Each e is the Hilbert envelope of an impulse response, after a Butterworth low-pass
        at `cutoff` Hz, or at the end of the solved band if that is lower.
        """
        from scipy.signal import butter, hilbert, sosfilt

        hrirs = self.require_binaural().values
        cutoff = min(cutoff, self.solved_up_to)
        taps = max(hrirs.shape[-1], round(FILTER_CYCLES * self.rate / cutoff))
        padded = np.pad(hrirs, ((0, 0), (0, 0), (0, taps - hrirs.shape[-1])))
        lowpass = butter(ITD_FILTER_ORDER, cutoff, fs=self.rate, output="sos")
        envelopes = np.abs(hilbert(sosfilt(lowpass, padded)))

        left, right = fft.rfft(envelopes, 2 * taps).swapaxes(0, 1)
        peaks = fft.irfft(right * left.conj()).argmax(1)
        lags = np.where(peaks < taps, peaks, peaks - 2 * taps)  # the second half holds the negative lags
        return lags * 1e6 / self.rate


def fade(bins: int, step: float) -> np.ndarray:
    """The gains of so many bins, `step` Hz apart, from the end of the solved band to half the rate: cos² down to 0."""
    fading_bins = min(FADE_HZ / step, max(bins, 1))
    fraction = np.minimum(np.arange(1, bins + 1) / fading_bins, 1)
    return np.cos(np.pi / 2 * fraction) ** 2


def decibels(values: np.ndarray) -> np.ndarray:
    """20 log₁₀ |values|."""
    return 20 * np.log10(np.maximum(np.abs(values), LEAST_MAGNITUDE))


def level_difference(values: np.ndarray) -> np.ndarray:
    """The ILD (directions,) in dB of impulse responses or spectra (directions, 2, n): 20 log₁₀ (‖left‖ / ‖right‖)."""
    left, right = decibels(np.linalg.norm(values, axis=2)).T
    return left - right
