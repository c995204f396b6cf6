"""CPM: statistics of a cochlear model's envelopes and their modulations, after McDermott and Simoncelli."""

from functools import cache, lru_cache

import numpy as np
from numba import float32
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft
from scipy.signal import firwin, kaiser_beta, kaiserord

from pinna.judging.hearing import bandwidth_at, frequency_at, place_of
from pinna.kernels import kernel
from pinna.parallel import ordered_map

RATE, ENVELOPE_RATE = 20_000, 400
CHANNELS = {RATE: 36, 2 * RATE: 42}  # equally dense
MODULATIONS = np.geomspace(0.5, 200, 20)
Statistics = list[np.ndarray]


def centres(rate: int) -> np.ndarray:
    return frequency_at(np.linspace(place_of(50), place_of(rate / 2), CHANNELS[rate]))


@cache
def _gammatones(rate: int) -> tuple[np.ndarray, int, int]:
    """Their spectra for blocks that overlap, and how many samples they reach back and ahead."""
    bandwidths = 2 * np.pi * bandwidth_at(centres(rate))
    leads, back = np.ceil(3 * rate / bandwidths).astype(int), rate // 8 - 1
    filters = np.zeros((len(leads), 16384 * rate // RATE), complex)
    for row, centre, bandwidth, lead in zip(filters, centres(rate), bandwidths, leads):
        lags = np.arange(-lead, back + 1)
        t = 3 / bandwidth + (lags + 1) / rate
        row[lags] = 1.9 * bandwidth**4 * t**3 * np.exp((2j * np.pi * centre - bandwidth) * t) / (6 * rate)
    return fft.fft(filters), back, int(leads.max())


@kernel(fastmath=True)
def _slowed(envelope: np.ndarray, smoothing: np.ndarray, lowpass: np.ndarray, down: int) -> np.ndarray:
    """A causal FIR, then what `resample_poly` does, but only at the samples that are kept."""
    count, half = len(envelope), len(lowpass) // 2
    smooth, out = np.zeros(count + 2 * half, np.float32), np.empty(count // down, np.float32)
    for start in range(0, count, 2048):
        for lag in range(len(smoothing)):
            first, last, weight = max(start, lag), min(start + 2048, count), smoothing[lag]
            into, source = smooth[half + first : half + last], envelope[first - lag : last - lag]
            for n in range(len(into)):
                into[n] += weight * source[n]
    for n in range(len(out)):
        total, source = float32(0), smooth[n * down : n * down + len(lowpass)]
        for k in range(len(lowpass)):
            total += lowpass[k] * source[k]
        out[n] = total
    return out


def _envelopes(samples: np.ndarray, rate: int) -> np.ndarray:
    """(channels, n) at ENVELOPE_RATE. The filters need double precision: compression lifts rounding out of silence."""
    (filters, back, ahead), down = _gammatones(rate), rate // ENVELOPE_RATE
    size, count = filters.shape[1], len(samples)
    hop = size - back - ahead
    blocks = fft.fft(
        sliding_window_view(np.pad(samples.astype(float), (back, ahead + -count % hop), "wrap"), size)[::hop]
    )
    smoothing = firwin(18 * rate // RATE, 200, fs=rate).astype(np.float32)
    lowpass = firwin(20 * down + 1, 1 / down, window=("kaiser", 5.0)).astype(np.float32)

    def channel(spectrum: np.ndarray) -> np.ndarray:
        envelope = np.empty((len(blocks), hop), np.float32)
        for start in range(0, len(blocks), 8):
            parts = fft.ifft(blocks[start : start + 8] * spectrum, overwrite_x=True).view(float)
            parts = np.abs(parts[:, 2 * back : 2 * (back + hop)], dtype=np.float32) ** np.float32(0.6)
            np.sqrt(parts[:, ::2] + parts[:, 1::2], out=envelope[start : start + 8])
        return _slowed(envelope.ravel()[:count], smoothing, lowpass, down)

    return np.array(list(ordered_map(channel, filters, 2)))


@lru_cache(4)
def _modulation_gains(count: int) -> np.ndarray:
    """(bands, bins): zero-phase Kaiser filters, wrapped around an envelope of this length."""
    filters = np.zeros((len(MODULATIONS), count))
    for row, centre in zip(filters, MODULATIONS):
        low, high = centre / 2, min(1.5 * centre, 199)
        edges, width = [(low + centre) / 2, (centre + high) / 2], min(centre - low, high - centre)
        if centre == MODULATIONS[0]:
            edges, width = [high / 2], high
        elif centre == MODULATIONS[-1]:
            edges, width = [(low + high) / 2], high - low
        half = min(kaiserord(60, width / (ENVELOPE_RATE / 2))[0] // 2, 399)
        options = {"window": ("kaiser", kaiser_beta(60)), "pass_zero": bool(centre == MODULATIONS[0]), "scale": False}
        np.add.at(row, np.arange(-half, half + 1) % count, firwin(2 * half + 1, edges, fs=ENVELOPE_RATE, **options))
    return fft.rfft(filters).real.astype(np.float32)


def _correlations(centred: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Variances and correlations of rows with a mean of 0."""
    covariance = (centred @ centred.T).astype(float) / centred.shape[1]
    variance = covariance.diagonal() + 1e-300
    return variance, covariance / np.sqrt(variance) / np.sqrt(variance)[:, None]


def statistics(samples: np.ndarray, rate: int = RATE) -> Statistics:
    """The seven sets, of whole seconds at 20 kHz or, for the full band, at 40 kHz."""
    envelopes = _envelopes(samples * np.float32(0.01 / np.sqrt(np.square(samples).mean(dtype=float))), rate)
    mean = envelopes.mean(1, float)
    centred = envelopes - mean[:, None].astype(np.float32)
    variance, correlations = _correlations(centred)
    squares = centred * centred
    skewness, kurtosis = (
        (squares * centred).mean(1, float) / variance**1.5,
        (squares * squares).mean(1, float) / variance**2,
    )
    spectra, count = fft.rfft(centred), centred.shape[1]
    powers, between = zip(*(_correlations(fft.irfft(spectra * gain, count)) for gain in _modulation_gains(count)))
    modulation, index = np.transpose(powers) / variance[:, None], np.arange(len(mean))
    return [
        variance + mean**2,
        np.c_[mean, variance / mean**2, skewness, kurtosis],
        variance,
        correlations,
        modulation,
        np.where(centres(rate)[:, None] / 4 <= MODULATIONS, 1, modulation),
        np.dstack(between) * (np.abs(index - index[:, None]) <= 2)[..., None],
    ]


def cpm(a: Statistics, b: Statistics) -> float:
    """The sum of the sets' cosine distances."""
    return float(sum(np.square(x / np.linalg.norm(x) - y / np.linalg.norm(y)).sum() / 2 for x, y in zip(a, b)))
