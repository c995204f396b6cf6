"""How two HRTFs differ in what tells directions apart: their directional transfer functions (DTFs).

An ear's power is averaged in 24 bands, evenly spaced on the ERB scale from 1 to 16 kHz. The DTF is each band's level
less its mean over the directions, which takes out the microphone, the loudspeaker and the canal's depth. Then

    dtf = √(mean over the bands and the ears of Σ w (DTF_a − DTF_b)²),

where w is a direction's share of the solid angle. Sources count above −45°, on the ear's own side or near the median
plane, since the others are faint or were not measured.
"""

import numpy as np
from scipy import fft
from scipy.spatial import SphericalVoronoi

from pinna.data.directions import unit_vectors
from pinna.data.hrtf import LEAST_MAGNITUDE, Hrtf

_ERB_PER_HZ = 0.00437  # Glasberg and Moore's ERB number goes as log(1 + this × f)
EDGES_HZ = (np.geomspace(1 + 1000 * _ERB_PER_HZ, 1 + 16000 * _ERB_PER_HZ, 25) - 1) / _ERB_PER_HZ
IS_LOW = np.sqrt(EDGES_HZ[1:] * EDGES_HZ[:-1]) < 4000  # the head's and the torso's bands; the others are the pinna's
PARTS = {"dtf": np.ones_like(IS_LOW), "dtf_low": IS_LOW, "dtf_high": ~IS_LOW}
LOWEST_DEGREES = -45.1  # both allow for angles that a file has rounded
FAR_SIDE_DEGREES = 10.1
FLOOR_DEGREES = 15  # under the lowest source, a ring of points takes the solid angle that has no sources
FFT_LENGTH = 4096  # at least


def direction_weights(hrtf: Hrtf) -> np.ndarray:
    """(directions, ears): w, which sums to 1 for an ear unless no source counts. A repeated direction counts once."""
    towards = unit_vectors(hrtf.positions)
    distinct = np.unique(towards.round(5) + 0.0, axis=0, return_index=True)[1]
    distinct = distinct[towards[distinct, 2] > np.sin(np.radians(LOWEST_DEGREES))]
    areas = np.zeros(len(towards))
    if len(distinct):
        floor_elevation = np.degrees(np.arcsin(towards[distinct, 2].min())) - FLOOR_DEGREES
        floor = unit_vectors(np.array([(azimuth, floor_elevation, 1) for azimuth in range(0, 360, 5)]))
        cells = SphericalVoronoi(np.vstack([towards[distinct], floor]), threshold=1e-9)
        areas[distinct] = cells.calculate_areas()[: len(distinct)]
    weights = areas[:, None] * (hrtf.towards_ears > -np.sin(np.radians(FAR_SIDE_DEGREES)))
    return weights / np.maximum(weights.sum(0), np.finfo(float).tiny)


class DirectionalLevels:
    """The DTFs `levels` (directions, ears, bands) in dB of impulse responses, for `weights` (directions, ears)."""

    def __init__(self, hrtf: Hrtf, weights: np.ndarray) -> None:
        self._taps = hrtf.values.shape[-1]
        self._length = max(FFT_LENGTH, self._taps)
        self._weights = weights[..., None]
        hertz = fft.rfftfreq(self._length, 1 / hrtf.rate)
        in_band = (EDGES_HZ[:-1, None] <= hertz) & (hertz < EDGES_HZ[1:, None])
        self._means = in_band / np.maximum(in_band.sum(1, keepdims=True), 1)
        self._spectra = fft.rfft(hrtf.values, self._length)
        self._powers = np.abs(self._spectra) ** 2 @ self._means.T + LEAST_MAGNITUDE**2
        levels = 10 * np.log10(self._powers)
        self.levels = levels - np.sum(self._weights * levels, axis=0)

    def pulled_back(self, slope: np.ndarray) -> np.ndarray:
        """From a loss's derivative by the `levels` to that by the impulse responses."""
        by_level = slope - self._weights * slope.sum(0)
        by_power = by_level * 10 / np.log(10) / self._powers @ self._means
        return self._length * fft.irfft(by_power * self._spectra, self._length)[..., : self._taps]


def mean_squares(a: np.ndarray, b: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(bands,) in dB²: of the difference between two sets of levels, as a mean over the ears."""
    return np.einsum("de,deb->b", weights, (a - b) ** 2) / weights.shape[1]


def dtf_distances(a: Hrtf, b: Hrtf, highest: float) -> dict[str, float]:
    """In dB, for matched impulse responses: those of PARTS whose bands all lie under `highest` Hz.

    There are none unless each ear has two directions to tell apart.
    """
    weights = direction_weights(b)
    if np.count_nonzero(weights, axis=0).min() < 2:
        return {}
    squares = mean_squares(DirectionalLevels(a, weights).levels, DirectionalLevels(b, weights).levels, weights)
    is_held = np.round(EDGES_HZ[1:]) <= min(highest, a.highest, b.highest)
    return {name: float(np.sqrt(squares[bands].mean())) for name, bands in PARTS.items() if is_held[bands].all()}
