"""Gram matrices of six untrained convolutions over a spectrogram, and what GM, GMcos and AGM make of them."""

from dataclasses import dataclass
from functools import lru_cache
from threading import Lock

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from pinna.kernels import kernel
from pinna.parallel import ordered_map

WINDOW, BINS, FILTERS = 512, 257, 512
WIDTHS = 2, 4, 8, 16, 64, 128
FRAME_RATE = 125
_CHUNK = 4096  # frames at a time
_FEW_BLOCKS = 8
_ROUNDING = np.float32(2e-5)  # of the FFT, in parts of a block's largest output
_MAKING = Lock()


def spectrogram(samples: np.ndarray, rate: int) -> np.ndarray:
    """(frames, BINS): log(1 + magnitude), under a periodic Hann window."""
    frames = sliding_window_view(samples, WINDOW)[:: rate // FRAME_RATE]
    window = (np.sin(np.pi * np.arange(WINDOW) / WINDOW) ** 2).astype(np.float32)
    return np.vstack(
        [np.log1p(np.abs(fft.rfft(frames[n : n + _CHUNK] * window))) for n in range(0, len(frames), _CHUNK)]
    )


def weights(width: int, seed: int) -> np.ndarray:
    """(width, BINS, FILTERS) of one layer."""
    drawn = np.random.default_rng([seed, width]).standard_normal((width, BINS, FILTERS), np.float32)
    return drawn * np.float32(np.sqrt(4 / ((BINS + FILTERS) * width)))


@lru_cache(len(WIDTHS))
def _spectra(width: int, seed: int) -> np.ndarray:
    """(width + 1, BINS, FILTERS): the weights' spectra along time, conjugated since the layers correlate."""
    spectra = fft.rfft(weights(width, seed), 2 * width, axis=0)
    return np.conjugate(spectra, out=spectra)


@kernel(fastmath=True)
def _few_products(blocks: np.ndarray, spectra: np.ndarray) -> np.ndarray:
    """blocks @ spectra, reading the spectra once. BLAS would spend longer rearranging them than multiplying.

    `spectra` comes as floats. The real and the imaginary part of the blocks give one complex product each.
    """
    out = np.zeros((2, len(blocks), blocks.shape[1], spectra.shape[2]), np.float32)
    for n in range(len(blocks)):
        for row in range(spectra.shape[1]):
            w = spectra[n, row]
            for block in range(blocks.shape[1]):
                a, b, real, imaginary = (
                    blocks[n, block, row].real,
                    blocks[n, block, row].imag,
                    out[0, n, block],
                    out[1, n, block],
                )
                for column in range(len(w)):
                    real[column] += a * w[column]
                    imaginary[column] += b * w[column]
    return out


def _layer(frames: np.ndarray, width: int, seed: int) -> np.ndarray:
    """The Gram matrix of one layer. Convolving by FFT, in overlapping blocks, takes up to 30 times fewer products."""
    with _MAKING:
        spectra = _spectra(width, seed)
    outputs, hop, total = len(frames) - width + 1, width + 1, np.zeros((FILTERS, FILTERS), np.float32)
    for start in range(0, outputs, _CHUNK):
        count = min(_CHUNK, outputs - start)
        padded = np.pad(frames[start : start + count + width - 1], ((0, -count % hop), (0, 0)))
        blocks = fft.rfft(sliding_window_view(padded, 2 * width, 0)[::hop].transpose(2, 0, 1), axis=0)
        if blocks.shape[1] > _FEW_BLOCKS:
            products = blocks @ spectra
        else:
            real, imaginary = _few_products(blocks, spectra.view(np.float32)).view(np.complex64)
            products = real + 1j * imaginary
        # Silence must give exactly 0, or GM would standardise the rounding of a filter that never fires.
        sums = fft.irfft(products, axis=0)
        active = (
            (sums[:hop] * (sums[:hop] > _ROUNDING * np.abs(sums).max(0))).swapaxes(0, 1).reshape(-1, FILTERS)[:count]
        )
        total += active.T @ active
    return total / np.float32(outputs)


@dataclass(frozen=True)
class Gram:
    """One layer's matrix as each metric takes it: of length 1, with standardised columns, and as AGM's vector."""

    unit: np.ndarray
    standard: np.ndarray
    summary: np.ndarray

    @classmethod
    def of(cls, matrix: np.ndarray) -> "Gram":
        low = matrix.min(0)
        span = matrix.max(0) - low
        centred = (matrix - matrix.mean(0)) / np.where(span > 0, span, np.float32(np.inf))  # squares must not underflow
        means = (matrix.reshape(-1, 128, FILTERS).mean(1) - low) / np.where(span < 1.2e-6, 1, span)
        centred /= np.sqrt(np.einsum("ij,ij->j", centred, centred) / FILTERS) + (span == 0)
        return cls(matrix / (np.linalg.norm(matrix) + np.float32(1e-30)), centred, means.reshape(-1, 128).sum(0, float))


def grams(frames: np.ndarray, seed: int = 0) -> list[Gram]:
    """Of a spectrogram with at least 128 frames."""
    return list(ordered_map(lambda width: Gram.of(_layer(frames, width, seed)), WIDTHS[::-1]))


def _squared(difference: np.ndarray) -> float:
    return float(np.vdot(difference, difference))


def gm(a: list[Gram], b: list[Gram]) -> float:
    return sum(_squared(x.standard - y.standard) for x, y in zip(a, b)) / FILTERS**2


def gmcos(a: list[Gram], b: list[Gram]) -> float:
    return sum(_squared(x.unit - y.unit) for x, y in zip(a, b)) / 2 / len(WIDTHS)


def agm(a: list[Gram], b: list[Gram]) -> float:
    return _squared(np.sum([x.summary - y.summary for x, y in zip(a, b)], 0))


def l2(a: np.ndarray, b: np.ndarray) -> float:
    """Between spectrograms, over the shorter one's length."""
    return float(np.sqrt(np.square(a[: len(b)] - b[: len(a)]).sum(dtype=float)))
