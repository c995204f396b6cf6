"""A sound in memory."""

from dataclasses import dataclass

import numpy as np

from pinna.errors import PinnaError

SILENCE = 2e-4  # from peak to peak: a few steps of 16-bit dither


@dataclass(frozen=True)
class Sound:
    """`samples` (channels, n) has one channel, or the left and the right ear. Full scale is 1, and `rate` is in Hz."""

    samples: np.ndarray
    rate: int
    name: str = "the sound"

    @property
    def seconds(self) -> float:
        return self.samples.shape[1] / self.rate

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
