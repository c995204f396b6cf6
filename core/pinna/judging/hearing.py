"""The cochlea's frequency scale, in equivalent rectangular bandwidths (ERB) after Glasberg and Moore.

An auditory filter at f Hz has an ERB of 24.7 + f / 9.265 Hz, and the ERB number counts such filters up from 0 Hz.
"""

import numpy as np

LEAST_ERB_HZ = 24.7
EAR_Q = 9.265  # centre frequency over ERB, at high frequencies
PER_HZ = 0.00437  # 1 / (LEAST_ERB_HZ × EAR_Q), rounded as published
GAMMATONE_ORDER = 4
GAMMATONE_B_PER_ERB = 1.0183  # for that order


def erb_number(hertz: float) -> float:
    """9.265 ln(1 + 0.00437 f)."""
    return EAR_Q * np.log1p(PER_HZ * hertz)


def frequency_at(erb_numbers: np.ndarray) -> np.ndarray:
    """In Hz: the reverse of `erb_number`."""
    return np.expm1(erb_numbers / EAR_Q) / PER_HZ


def gammatone_bandwidth(centres: np.ndarray) -> np.ndarray:
    """The b in Hz that makes gammatones t³ exp(−2πbt) cos(2πft) one ERB wide, at centre frequencies f in Hz."""
    return GAMMATONE_B_PER_ERB * (LEAST_ERB_HZ + centres / EAR_Q)
