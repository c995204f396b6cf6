"""The cochlea's frequency scale, in equivalent rectangular bandwidths (ERB) after Glasberg and Moore."""

import numpy as np


def place_of(hertz: float) -> float:
    return 9.265 * np.log1p(0.00437 * hertz)


def frequency_at(places: np.ndarray) -> np.ndarray:
    return np.expm1(places / 9.265) / 0.00437


def bandwidth_at(hertz: np.ndarray) -> np.ndarray:
    """The b in Hz of fourth-order gammatones that are one ERB wide."""
    return 1.0183 * (24.7 + hertz / 9.265)
