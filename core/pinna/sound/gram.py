"""The Gram metrics of Gupta et al. (2022): GM, GMcos and AGM.

Six untrained convolutions of different widths run side by side over the time axis of a log spectrogram S. Each has
512 random filters W, whose activations F give a Gram matrix G over the T frames that have one:

    F[t, j] = max(0, Σₗ Σₖ S[t + l, k] W[l, k, j])        G = Fᵀ F / T

G says which features occur together, and not when, so it describes a texture. The constants are the study's.
"""

from dataclasses import dataclass
from functools import lru_cache
from threading import Lock

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from pinna.kernels import kernel
from pinna.parallel import ordered_map
from pinna.sound.spectrogram import BINS, FRAMES_AT_ONCE

FILTERS = 512
WIDTHS = 2, 4, 8, 16, 64, 128  # in frames; the study has no 32
AGM_LENGTH = 128
AGM_LEAST_RANGE = 1.2e-6  # a column with less is not scaled

_FEW_BLOCKS = 8  # up to here our own product is used, and beyond it that of BLAS
_FFT_ROUNDING = np.float32(2e-5)  # in parts of a block's largest output
_LEAST_NORM = np.float32(1e-30)  # so that a matrix of zeros stays one
_ONE_AT_A_TIME = Lock()  # for making the weights' spectra, which reach 136 MB


def weights(width: int, seed: int) -> np.ndarray:
    """W (width, BINS, FILTERS): normal, with a mean of 0 and a variance of 4 / ((BINS + FILTERS) width)."""
    normal = np.random.default_rng([seed, width]).standard_normal((width, BINS, FILTERS), np.float32)
    return normal * np.float32(np.sqrt(4 / ((BINS + FILTERS) * width)))


@lru_cache(len(WIDTHS))
def _weight_spectra(width: int, seed: int) -> np.ndarray:
    """(width + 1, BINS, FILTERS): along time, over 2 width frames, and conjugated since the layers correlate."""
    spectra = fft.rfft(weights(width, seed), 2 * width, axis=0)
    return np.conjugate(spectra, out=spectra)


@kernel(fastmath=True)
def _partial_products(blocks: np.ndarray, spectra: np.ndarray) -> np.ndarray:
    """Re(blocks) @ spectra and Im(blocks) @ spectra, stacked, in one pass over the spectra.

    `blocks` is complex (frequencies, blocks, BINS). `spectra` (frequencies, BINS, 2 FILTERS) and the result are
    complex numbers viewed as pairs of floats.
    """
    frequencies, block_count, bins = blocks.shape
    products = np.zeros((2, frequencies, block_count, spectra.shape[2]), np.float32)
    for frequency in range(frequencies):
        for k in range(bins):
            row = spectra[frequency, k]
            for block in range(block_count):
                real = blocks[frequency, block, k].real
                imaginary = blocks[frequency, block, k].imag
                of_real = products[0, frequency, block]
                of_imaginary = products[1, frequency, block]
                for column in range(len(row)):
                    of_real[column] += real * row[column]
                    of_imaginary[column] += imaginary * row[column]
    return products


def _product(blocks: np.ndarray, spectra: np.ndarray) -> np.ndarray:
    """blocks @ spectra. For a few blocks, BLAS would spend longer rearranging the spectra than multiplying."""
    if blocks.shape[1] > _FEW_BLOCKS:
        return blocks @ spectra
    of_real, of_imaginary = _partial_products(blocks, spectra.view(np.float32)).view(np.complex64)
    return of_real + 1j * of_imaginary


def _activations(frames: np.ndarray, spectra: np.ndarray) -> np.ndarray:
    """F (frames − width + 1, FILTERS), by overlap-save, which takes up to 30 times fewer products than the sum.

    Each block of 2 width frames gives width + 1 outputs.
    """
    width = len(spectra) - 1
    hop = width + 1
    count = len(frames) - width + 1
    to_whole_hops = -count % hop
    padded = np.pad(frames, ((0, to_whole_hops), (0, 0)))
    blocks = sliding_window_view(padded, 2 * width, 0)[::hop].transpose(2, 0, 1)  # (time, blocks, BINS)
    sums = fft.irfft(_product(fft.rfft(blocks, axis=0), spectra), axis=0)  # (time, blocks, FILTERS)
    # Silence must give exactly 0, or GM would standardise the rounding of a filter that never fires.
    threshold = _FFT_ROUNDING * np.abs(sums).max(0)
    valid = sums[:hop]
    rectified = valid * (valid > threshold)
    return rectified.swapaxes(0, 1).reshape(-1, FILTERS)[:count]


def _gram_matrix(spectrogram: np.ndarray, width: int, seed: int) -> np.ndarray:
    """G (FILTERS, FILTERS) of one layer."""
    with _ONE_AT_A_TIME:
        spectra = _weight_spectra(width, seed)
    outputs = len(spectrogram) - width + 1
    total = np.zeros((FILTERS, FILTERS), np.float32)
    for start in range(0, outputs, FRAMES_AT_ONCE):
        activations = _activations(spectrogram[start : start + FRAMES_AT_ONCE + width - 1], spectra)
        total += activations.T @ activations
    return total / np.float32(outputs)


def _z_scores(matrix: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    """Each column with a mean of 0 and a population deviation of 1, or all 0 if it is constant."""
    varies = ranges > 0
    scores = (matrix - matrix.mean(0)) / np.where(varies, ranges, np.float32(np.inf))  # or squares could underflow
    deviations = np.sqrt(np.einsum("ij,ij->j", scores, scores) / FILTERS)
    scores /= np.where(varies, deviations, np.float32(1))
    return scores


def _accumulated(matrix: np.ndarray, lows: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    """(AGM_LENGTH,): with each column scaled to run from 0 to 1, the sum of the column means of all square blocks."""
    block_means = matrix.reshape(-1, AGM_LENGTH, FILTERS).mean(1)
    scaled = (block_means - lows) / np.where(ranges < AGM_LEAST_RANGE, 1, ranges)
    return scaled.reshape(-1, AGM_LENGTH).sum(0, dtype=float)


@dataclass(frozen=True)
class Gram:
    """One layer's matrix G, in the form that each metric takes."""

    normalised: np.ndarray  # G / ‖G‖, for GMcos
    z_scores: np.ndarray  # for GM
    accumulated: np.ndarray  # for AGM

    @classmethod
    def of(cls, matrix: np.ndarray) -> Gram:
        lows = matrix.min(0)
        ranges = matrix.max(0) - lows
        return cls(
            normalised=matrix / (np.linalg.norm(matrix) + _LEAST_NORM),
            z_scores=_z_scores(matrix, ranges),
            accumulated=_accumulated(matrix, lows, ranges),
        )


def grams(spectrogram: np.ndarray, seed: int) -> list[Gram]:
    """Of a spectrogram with at least 128 frames. The widest layer takes longest, so it starts first."""
    return list(ordered_map(lambda width: Gram.of(_gram_matrix(spectrogram, width, seed)), reversed(WIDTHS)))


def _squared_norm(values: np.ndarray) -> float:
    return float(np.vdot(values, values))


def gm(a: list[Gram], b: list[Gram]) -> float:
    """Σ over the layers of the mean squared difference between the z-scored matrices."""
    return sum(_squared_norm(x.z_scores - y.z_scores) for x, y in zip(a, b)) / FILTERS**2


def gmcos(a: list[Gram], b: list[Gram]) -> float:
    """The mean over the layers of 1 − cos ∠(Ga, Gb), which is ½ ‖Ga / ‖Ga‖ − Gb / ‖Gb‖‖²."""
    return sum(_squared_norm(x.normalised - y.normalised) for x, y in zip(a, b)) / 2 / len(WIDTHS)


def agm(a: list[Gram], b: list[Gram]) -> float:
    """The accumulated Gram metric: ‖Σ over the layers of (accumulated a − accumulated b)‖²."""
    return _squared_norm(np.sum([x.accumulated - y.accumulated for x, y in zip(a, b)], 0))
