"""The log spectrogram of Gupta et al. (2022), on which the Gram metrics build, and the L2 distance between two."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

WINDOW = 512  # samples
BINS = WINDOW // 2 + 1
FRAME_RATE = 125  # a second: the study's hop of 128 samples at 16 kHz
FRAMES_AT_ONCE = 4096  # which bounds the memory for a long sound


def spectrogram(samples: np.ndarray, rate: int) -> np.ndarray:
    """(frames, BINS) of samples (n,): ln(1 + |STFT|), under a periodic Hann window and with no padding."""
    frames = sliding_window_view(samples, WINDOW)[:: rate // FRAME_RATE]
    hann = (np.sin(np.pi * np.arange(WINDOW) / WINDOW) ** 2).astype(np.float32)
    parts = (frames[start : start + FRAMES_AT_ONCE] for start in range(0, len(frames), FRAMES_AT_ONCE))
    return np.vstack([np.log1p(np.abs(fft.rfft(part * hann))) for part in parts])


def seconds_for(frames: int, rate: int) -> float:
    """How long a sound at this rate must be to give so many frames."""
    return WINDOW / rate + (frames - 1) / FRAME_RATE


def l2(a: np.ndarray, b: np.ndarray) -> float:
    """The Euclidean distance ‖a − b‖ between spectrograms, over the shorter one's length."""
    frames = min(len(a), len(b))
    return float(np.sqrt(np.square(a[:frames] - b[:frames]).sum(dtype=float)))
