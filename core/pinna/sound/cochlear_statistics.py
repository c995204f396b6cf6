"""CPM, the cochlear param-metric of Gupta et al. (2022), on the texture statistics of McDermott and Simoncelli.

The envelope e of each cochlear band has the mean μ and the variance σ², and passes through twenty modulation filters.
Seven sets of statistics follow, with ⟨·⟩ the mean over time; see `TextureStatistics`. Then

    CPM = Σ over the sets of (1 − cos ∠(set of a, set of b)).

The constants are those of the study's code.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.signal import firwin, kaiser_beta, kaiserord

from pinna.sound import cochlea
from pinna.sound.cochlea import ENVELOPE_RATE

RMS = 0.01  # to which every sound is scaled, so CPM ignores level
MODULATION_CENTRES_HZ = np.geomspace(0.5, 200, 20)
HIGHEST_MODULATION_HZ = 199  # just under half the envelopes' rate
STOPBAND_DB = 60
MOST_FILTER_ORDER = 798
FASTEST_MODULATION = 1 / 4  # of a band's centre frequency
CORRELATED_NEIGHBOURS = 2  # bands to either side
_LEAST_VARIANCE = 1e-300  # so that a constant envelope divides by no 0


class TextureStatistics(NamedTuple):
    """Population moments. m is a band's envelope after one modulation filter."""

    power: np.ndarray  # (bands,): ⟨e²⟩
    marginals: np.ndarray  # (bands, 4): μ, σ² / μ², the skewness ⟨(e − μ)³⟩ / σ³ and the kurtosis ⟨(e − μ)⁴⟩ / σ⁴
    variance: np.ndarray  # (bands,): σ²
    correlations: np.ndarray  # (bands, bands): Pearson's, between envelopes
    modulation_power: np.ndarray  # (bands, modulations): ⟨m²⟩ / σ²
    slow_modulation_power: np.ndarray  # the same, but 1 from FASTEST_MODULATION upwards
    modulation_correlations: np.ndarray  # (bands, bands, modulations): between the m of neighbours, and else 0


def _modulation_filter(centre: float) -> np.ndarray:
    """The taps of a linear-phase FIR filter, by Kaiser's window method. They are odd in number.

    Its skirts run from half the centre frequency up to that, and down again to 1.5 times it. The first filter is a
    low-pass, and the last a high-pass.
    """
    low = centre / 2
    high = min(1.5 * centre, HIGHEST_MODULATION_HZ)
    is_lowpass = bool(centre == MODULATION_CENTRES_HZ[0])
    if is_lowpass:
        cutoffs = [high / 2]
        transition = high
    elif centre == MODULATION_CENTRES_HZ[-1]:
        cutoffs = [(low + high) / 2]
        transition = high - low
    else:
        cutoffs = [(low + centre) / 2, (centre + high) / 2]
        transition = min(centre - low, high - centre)
    needed_taps, _ = kaiserord(STOPBAND_DB, transition / (ENVELOPE_RATE / 2))
    order = min(2 * (needed_taps // 2), MOST_FILTER_ORDER)
    window = "kaiser", kaiser_beta(STOPBAND_DB)
    return firwin(order + 1, cutoffs, window=window, pass_zero=is_lowpass, scale=False, fs=ENVELOPE_RATE)


@lru_cache(4)
def _modulation_gains(count: int) -> np.ndarray:
    """(modulations, bins): the filters' real spectra, when centred on lag 0 and wrapped around `count` samples."""
    wrapped = np.zeros((len(MODULATION_CENTRES_HZ), count))
    for response, centre in zip(wrapped, MODULATION_CENTRES_HZ):
        taps = _modulation_filter(centre)
        lags = np.arange(len(taps)) - len(taps) // 2
        np.add.at(response, lags % count, taps)
    return fft.rfft(wrapped).real.astype(np.float32)


def _variances_and_correlations(centred: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(bands,) and (bands, bands), of signals (bands, n) with a mean of 0."""
    covariance = (centred @ centred.T).astype(float) / centred.shape[1]
    variance = covariance.diagonal() + _LEAST_VARIANCE
    deviation = np.sqrt(variance)
    return variance, covariance / deviation / deviation[:, None]


def _modulation_moments(centred: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """⟨m²⟩ (bands, modulations) and the correlations (bands, bands, modulations), of envelopes with a mean of 0."""
    count = centred.shape[1]
    spectra = fft.rfft(centred)
    moments = [_variances_and_correlations(fft.irfft(spectra * gain, count)) for gain in _modulation_gains(count)]
    variances, correlations = zip(*moments)
    return np.stack(variances, -1), np.stack(correlations, -1)


def statistics(samples: np.ndarray, rate: int) -> TextureStatistics:
    """Of whole seconds (n,) at 20 kHz or, for the full band, at 40 kHz."""
    rms = np.sqrt(np.square(samples).mean(dtype=float))
    envelopes = cochlea.envelopes(samples * np.float32(RMS / rms), rate)

    mean = envelopes.mean(1, dtype=float)
    centred = envelopes - mean[:, None].astype(np.float32)
    variance, correlations = _variances_and_correlations(centred)
    squares = centred * centred
    skewness = (squares * centred).mean(1, dtype=float) / variance**1.5
    kurtosis = (squares * squares).mean(1, dtype=float) / variance**2

    modulation_variance, modulation_correlations = _modulation_moments(centred)
    modulation_power = modulation_variance / variance[:, None]
    is_too_fast = FASTEST_MODULATION * cochlea.centre_frequencies(rate)[:, None] <= MODULATION_CENTRES_HZ
    bands = np.arange(len(envelopes))
    are_neighbours = np.abs(bands - bands[:, None]) <= CORRELATED_NEIGHBOURS
    return TextureStatistics(
        power=variance + mean**2,
        marginals=np.c_[mean, variance / mean**2, skewness, kurtosis],
        variance=variance,
        correlations=correlations,
        modulation_power=modulation_power,
        slow_modulation_power=np.where(is_too_fast, 1, modulation_power),
        modulation_correlations=modulation_correlations * are_neighbours[..., None],
    )


def _cosine_distance(a: np.ndarray, b: np.ndarray) -> float:
    """1 − cos ∠(a, b), as ½ ‖a / ‖a‖ − b / ‖b‖‖², which keeps its digits when the two are close."""
    return float(np.square(a / np.linalg.norm(a) - b / np.linalg.norm(b)).sum() / 2)


def cpm(a: TextureStatistics, b: TextureStatistics) -> float:
    """From 0 for equal statistics, up to 2 for each of the seven sets."""
    return sum(map(_cosine_distance, a, b))
