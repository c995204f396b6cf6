"""A sound in memory."""

from dataclasses import dataclass, replace

import numpy as np

from pinna.errors import PinnaError

SILENCE = 2e-4  # from peak to peak: a few steps of 16-bit dither
ANTIPHASE = -0.3  # the channels' correlation; unrelated ones come nowhere near it


@dataclass(frozen=True)
class Sound:
    """A mono or binaural sound.

    - `samples`: (channels, n), with full scale at ±1. There is one channel, or the left and then the right ear.
    - `rate`: the sampling rate in Hz.
    - `name`: what messages call it.
    """

    samples: np.ndarray
    rate: int
    name: str = "the sound"

    @property
    def seconds(self) -> float:
        """Its duration."""
        return self.samples.shape[1] / self.rate

    @property
    def is_antiphase(self) -> bool:
        """Whether its two channels would clearly cancel: their correlation is below −0.3."""
        if len(self.samples) < 2 or not self.samples.size:
            return False
        left, right = (channel - channel.mean() for channel in self.samples)
        return bool(left @ right < ANTIPHASE * np.sqrt(left @ left) * np.sqrt(right @ right))

    def mono(self) -> Sound:
        """The mean of its channels, with the second inverted if they are in antiphase."""
        if len(self.samples) == 1:
            return self
        left, right = self.samples
        total = left - right if self.is_antiphase else left + right
        return replace(self, samples=(total / 2)[None])

    def below(self, hertz: float) -> Sound:
        """With all higher frequencies taken out, by a brick-wall filter on the whole clip's spectrum."""
        from scipy import fft

        count = self.samples.shape[1]
        fft_size = fft.next_fast_len(count, real=True)
        last_bin = int(hertz * fft_size / self.rate)
        passband = fft.rfft(self.samples, fft_size)[:, : last_bin + 1]
        return replace(self, samples=fft.irfft(passband, fft_size)[:, :count])

    def require_audible(self) -> Sound:
        """Itself, or an error if a channel is silent."""
        for side, channel in zip(("left", "right"), self.samples):
            if not len(channel) or np.ptp(channel) < SILENCE:
                silent = self.name if len(self.samples) == 1 else f"the {side} channel of {self.name}"
                raise PinnaError(f"{silent} is silent; give a sound that can be heard")
        return self


def resampled(samples: np.ndarray, rate: int, to: int) -> np.ndarray:
    """From `rate` to another (both Hz) along the last axis, by polyphase filtering, as float32."""
    samples = samples.astype(np.float32, copy=False)
    if rate == to:
        return samples
    from scipy.signal import resample_poly

    return resample_poly(samples, to, rate, axis=-1)
