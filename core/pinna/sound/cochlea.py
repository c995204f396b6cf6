"""The cochlear model behind CPM, after McDermott and Simoncelli: a gammatone filter bank, and its bands' envelopes.

Each band is a circular convolution with a complex gammatone of the centre frequency f and the bandwidth b,

    h(t) = 1.9 (2πb)⁴ t³ exp(2π (if − b) t) / (3! rate),

advanced by the delay of its peak. The band's signal z is compressed to √(|Re z|^0.6 + |Im z|^0.6), smoothed
and resampled to 400 Hz. All of these values are those of the code of Gupta et al. (2022), so that figures compare.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numba import float32
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft
from scipy.signal import firwin

from pinna.judging.hearing import erb_number, frequency_at, gammatone_bandwidth
from pinna.kernels import kernel
from pinna.parallel import ordered_map

RATE = 20_000
ENVELOPE_RATE = 400
BANDS = {RATE: 36, 2 * RATE: 42}  # by the sampling rate, equally dense in ERB
LOWEST_CENTRE_HZ = 50
GAMMATONE_GAIN = 1.9
GAMMATONE_TAIL_SECONDS = 0.125  # kept after its peak
COMPRESSION = 0.6  # the power of each part; the root then leaves 0.3 for the magnitude
SMOOTHING_TAPS = 18  # at RATE, under a Hamming window
SMOOTHING_HZ = 200
# The anti-aliasing filter of SciPy's `resample_poly`.
DECIMATION_ZERO_CROSSINGS = 20
DECIMATION_WINDOW = "kaiser", 5.0

# These trade the cost of a call against the processor's cache, and change no result beyond rounding.
_FFT_SIZE = 16384  # at RATE
_BLOCKS_AT_ONCE = 8
_SAMPLES_AT_ONCE = 2048
_THREADS = 2


def centre_frequencies(rate: int) -> np.ndarray:
    """(bands,) Hz, at equal steps of ERB number up to half the rate."""
    return frequency_at(np.linspace(erb_number(LOWEST_CENTRE_HZ), erb_number(rate / 2), BANDS[rate]))


@dataclass(frozen=True)
class _FilterBank:
    """The gammatones' `spectra` (bands, FFT size), and how many samples they reach into the `past` and the `future`."""

    spectra: np.ndarray
    past: int
    future: int


@cache
def _gammatones(rate: int) -> _FilterBank:
    centres = centre_frequencies(rate)
    decays = 2 * np.pi * gammatone_bandwidth(centres)  # 2πb, per second
    leads = np.ceil(3 * rate / decays).astype(int)  # t³ exp(−2πbt) peaks at t = 3 / 2πb
    past = round(GAMMATONE_TAIL_SECONDS * rate) - 1
    responses = np.zeros((len(centres), _FFT_SIZE * rate // RATE), complex)
    for response, centre, decay, lead in zip(responses, centres, decays, leads):
        lags = np.arange(-lead, past + 1)  # the negative ones wrap around
        t = 3 / decay + (lags + 1) / rate  # the study's code has the peak one sample early
        response[lags] = GAMMATONE_GAIN * decay**4 * t**3 * np.exp((2j * np.pi * centre - decay) * t) / (6 * rate)
    return _FilterBank(fft.fft(responses), past, int(leads.max()))


@kernel(fastmath=True)
def _smoothed_and_decimated(x: np.ndarray, smoothing: np.ndarray, lowpass: np.ndarray, factor: int) -> np.ndarray:
    """Two FIR filters on x (n,), which is 0 outside. The second is centred, and is evaluated only where it is kept.

    s[i] = Σₖ smoothing[k] x[i − k]
    y[m] = Σₖ lowpass[k] s[m factor + k − half], where `lowpass` has 2 half + 1 taps
    """
    count = len(x)
    half = len(lowpass) // 2
    smoothed = np.zeros(count + 2 * half, np.float32)  # s, between two margins of zeros
    for start in range(0, count, _SAMPLES_AT_ONCE):
        stop = min(start + _SAMPLES_AT_ONCE, count)
        for lag in range(len(smoothing)):
            first = max(start, lag)
            weight = smoothing[lag]
            sums = smoothed[half + first : half + stop]
            delayed = x[first - lag : stop - lag]
            for i in range(len(sums)):
                sums[i] += weight * delayed[i]

    decimated = np.empty(count // factor, np.float32)
    for m in range(len(decimated)):
        window = smoothed[m * factor : m * factor + len(lowpass)]
        total = float32(0)
        for k in range(len(lowpass)):
            total += lowpass[k] * window[k]
        decimated[m] = total
    return decimated


def envelopes(samples: np.ndarray, rate: int) -> np.ndarray:
    """(bands, n) at ENVELOPE_RATE, of samples at one of the rates in BANDS.

    The convolution is by overlap-save. It needs double precision, since compression lifts rounding out of silence.
    """
    bank = _gammatones(rate)
    fft_size = bank.spectra.shape[1]
    hop = fft_size - bank.past - bank.future
    count = len(samples)
    to_whole_hops = -count % hop
    padding = bank.past, bank.future + to_whole_hops
    blocks = fft.fft(sliding_window_view(np.pad(samples.astype(float), padding, "wrap"), fft_size)[::hop])

    factor = rate // ENVELOPE_RATE
    smoothing = firwin(SMOOTHING_TAPS * rate // RATE, SMOOTHING_HZ, fs=rate).astype(np.float32)
    lowpass = firwin(DECIMATION_ZERO_CROSSINGS * factor + 1, 1 / factor, window=DECIMATION_WINDOW).astype(np.float32)

    def envelope(gammatone: np.ndarray) -> np.ndarray:
        compressed = np.empty((len(blocks), hop), np.float32)
        for start in range(0, len(blocks), _BLOCKS_AT_ONCE):
            some = slice(start, start + _BLOCKS_AT_ONCE)
            band = fft.ifft(blocks[some] * gammatone, overwrite_x=True)
            parts = band.view(float)[:, 2 * bank.past : 2 * (bank.past + hop)]  # real and imaginary by turns
            powers = np.abs(parts, dtype=np.float32) ** np.float32(COMPRESSION)
            np.sqrt(powers[:, 0::2] + powers[:, 1::2], out=compressed[some])
        return _smoothed_and_decimated(compressed.ravel()[:count], smoothing, lowpass, factor)

    return np.array(list(ordered_map(envelope, bank.spectra, _THREADS)))
