"""A sound in memory."""

from dataclasses import dataclass, replace

import numpy as np

from pinna.errors import PinnaError

SILENCE = 2e-4  # from peak to peak: a few steps of 16-bit dither
ANTIPHASE = -0.3  # the channels' correlation; unrelated ones come nowhere near it


@dataclass(frozen=True)
class Sound:
    """`samples` (channels, n) has one channel, or the left and the right ear. Full scale is 1, and `rate` is in Hz."""

    samples: np.ndarray
    rate: int
    name: str = "the sound"

    @property
    def seconds(self) -> float:
        return self.samples.shape[1] / self.rate

    @property
    def is_antiphase(self) -> bool:
        """Whether its two channels would clearly cancel."""
        if len(self.samples) < 2 or not self.samples.size:
            return False
        left, right = (channel - channel.mean() for channel in self.samples)
        return bool(left @ right < ANTIPHASE * np.sqrt(left @ left) * np.sqrt(right @ right))

    def mono(self) -> "Sound":
        """The mean of its channels, with the second inverted if they are in antiphase."""
        if len(self.samples) == 1:
            return self
        left, right = self.samples
        return replace(self, samples=((left - right if self.is_antiphase else left + right) / 2)[None])

    def below(self, hertz: float) -> "Sound":
        """With all higher frequencies taken out."""
        from scipy import fft

        count = self.samples.shape[1]
        padded = fft.next_fast_len(count, real=True)
        kept = fft.rfft(self.samples, padded)[:, : int(hertz * padded / self.rate) + 1]
        return replace(self, samples=fft.irfft(kept, padded)[:, :count])

    def require_audible(self) -> "Sound":
        for side, channel in zip(("the left channel of ", "the right channel of "), self.samples):
            if not len(channel) or np.ptp(channel) < SILENCE:
                raise PinnaError(
                    f"{side * (len(self.samples) > 1)}{self.name} is silent; give a sound that can be heard"
                )
        return self


def resampled(samples: np.ndarray, rate: int, to: int) -> np.ndarray:
    """Along the last axis, as float32."""
    if rate == to:
        return samples.astype(np.float32, copy=False)
    from scipy.signal import resample_poly

    return resample_poly(samples.astype(np.float32, copy=False), to, rate, axis=-1)
