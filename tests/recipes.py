"""The sound metrics' recipes, transcribed as directly as torch and SciPy allow, for tests and benchmarks."""

import numpy as np
import torch
from scipy import signal

from pinna.sound.gram import WIDTHS, weights  # the same random networks; all else is independent


def layers(seed=0):
    return [torch.from_numpy(weights(width, seed).transpose(2, 1, 0).copy()) for width in WIDTHS]


def spectrogram(samples):
    window = torch.hann_window(512)
    stft = torch.stft(torch.as_tensor(samples), 512, 128, window=window, center=False, return_complex=True)
    return stft.abs().log1p()


def grams(samples, layers):
    """The raw matrices, those with z-scored columns, and AGM's vector."""
    frames = spectrogram(samples)
    active = (torch.conv1d(frames[None], weight)[0].relu() for weight in layers)
    raw = [features @ features.T / features.shape[1] for features in active]
    standard = [((g - g.mean(0)) / g.std(0, correction=0)).nan_to_num(0, 0, 0) for g in raw]
    spans = [g.amax(0) - g.amin(0) for g in raw]
    scaled = [(g - g.amin(0)) / torch.where(span < 1.2e-6, 1, span) for g, span in zip(raw, spans)]
    blocks = (block for g in scaled for rows in g.split(128) for block in rows.split(128, 1))
    return raw, standard, sum(block.mean(0) for block in blocks)


def gram_distances(a, b):
    raw_a, standard_a, vector_a = a
    raw_b, standard_b, vector_b = b
    cosines = [torch.cosine_similarity(x.double().ravel(), y.double().ravel(), 0) for x, y in zip(raw_a, raw_b)]
    return {
        "gm": float(sum((x - y).square().mean() for x, y in zip(standard_a, standard_b))),
        "gmcos": 1 - float(sum(cosines)) / 6,
        "agm": float((vector_a - vector_b).square().sum()),
    }


def circular(x, taps, first_lag):
    wrapped = np.zeros(x.shape[-1], complex)
    np.add.at(wrapped, (first_lag + np.arange(len(taps))) % len(wrapped), taps)
    return np.fft.ifft(np.fft.fft(x) * np.fft.fft(wrapped))


def modulation_filter(number, centre):
    low = centre / 2
    high = min(1.5 * centre, 199)
    if number == 0:
        edges = high / 2
        width = high
    elif number == 19:
        edges = (low + high) / 2
        width = high - low
    else:
        edges = [(low + centre) / 2, (centre + high) / 2]
        width = min(centre - low, high - centre)
    taps, beta = signal.kaiserord(60, width / 200)
    order = min(taps - 1 + (taps - 1) % 2, 798)
    return signal.firwin(order + 1, edges, window=("kaiser", beta), pass_zero=number == 0, scale=False, fs=400)


def statistics(samples, rate):
    x = signal.resample_poly(samples[: len(samples) // rate * rate].astype(float), 20000, rate)
    x *= 0.01 / np.sqrt(np.mean(x**2))
    centres = (np.geomspace(1 + 0.00437 * 50, 1 + 0.00437 * 10000, 36) - 1) / 0.00437
    envelopes = []
    for f in centres:
        b = 2 * np.pi * 1.0183 * (24.7 + f / 9.265)
        lead = int(np.ceil(20000 * 3 / b))
        t = 3 / b + np.arange(1 - lead, 2501) / 20000
        band = circular(x, 1.9 * b**4 * t**3 * np.exp((2j * np.pi * f - b) * t) / (6 * 20000), -lead)
        compressed = np.sqrt(abs(band.real) ** 0.6 + abs(band.imag) ** 0.6)
        smooth = signal.lfilter(signal.firwin(18, 200, fs=20000), 1, compressed)
        envelopes.append(signal.resample_poly(smooth, 1, 50))
    e = np.array(envelopes)
    modulations = np.geomspace(0.5, 200, 20)
    bands = [circular(e, taps, -(len(taps) // 2)).real for taps in map(modulation_filter, range(20), modulations)]
    z = (e - e.mean(1, keepdims=True)) / e.std(1, keepdims=True)
    power = np.var(bands, 2).T / e.var(1)[:, None]
    near = np.abs(np.subtract.outer(range(36), range(36))) <= 2
    return [
        np.mean(e**2, 1),
        np.c_[e.mean(1), e.var(1) / e.mean(1) ** 2, np.mean(z**3, 1), np.mean(z**4, 1)],
        e.var(1),
        np.corrcoef(e),
        power,
        np.where(modulations >= centres[:, None] / 4, 1, power),
        np.dstack([np.corrcoef(band) * near for band in bands]),
    ]


def cpm(a, b):
    return sum(1 - np.vdot(x, y) / np.linalg.norm(x) / np.linalg.norm(y) for x, y in zip(a, b))
