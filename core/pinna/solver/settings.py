"""What is asked of the solver, and the frequencies that follow from it."""

from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from pinna.errors import PinnaError
from pinna.geometry.mesh import Mesh

RATES = 48000, 44100
LIMITS = {"highest": (1000, 24000), "speed": (300, 400), "fineness": (0.5, 4), "taps": (64, 2048)}
FREQUENCY_LIMITS_HZ = 20, 24000
LEAD_M = 0.3  # all responses are late by the time that sound takes for this, as Mesh2HRTF's are
RINGING_SECONDS = 1e-3  # after the last arrival; a drawn ear's response has then fallen by 38 dB or more
TAPS_MULTIPLE = 32  # a period that has to be lengthened is rounded up to this


@dataclass(frozen=True)
class Settings:
    """What `hrtf` solves: impulse responses, or transfer functions at given frequencies.

    `rate` is the sampling rate, 48000 or 44100 Hz, and `taps` the length of a response, an even number from 64 to 2048.
    `highest` is the frequency in Hz up to which the responses are solved. They fade out above it.
    `frequencies`, in Hz, asks for transfer functions at just these, in place of impulse responses.
    `speed` is that of sound, in m/s.
    `fineness`, from 0.5 to 4, divides the edge lengths of the graded meshes.
    `keep_mesh` solves on the mesh as it is, from the face nearest the microphone, as Mesh2HRTF does.
    """

    rate: int = 48000
    taps: int = 256
    highest: float = 20000.0
    frequencies: tuple[float, ...] = ()
    speed: float = 346.18
    fineness: float = 1.0
    keep_mesh: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "frequencies", tuple(map(float, self.frequencies)))
        for name, (low, high) in LIMITS.items():
            if not low <= getattr(self, name) <= high:
                raise PinnaError(f"`{name}` is {getattr(self, name):g}; give {low:g} to {high:g}")
        low, high = FREQUENCY_LIMITS_HZ
        for frequency in self.frequencies:
            if not low <= frequency <= high:
                raise PinnaError(f"`frequencies` has {frequency:g}; give {low} to {high} Hz")
        if self.rate not in RATES:
            raise PinnaError(
                f"`rate` is {self.rate}, and the solver offers 48000 and 44100; players resample as needed"
            )
        if self.taps % 2:
            raise PinnaError(f"`taps` is {self.taps}; give an even number")

    @property
    def solved(self) -> np.ndarray:
        """The ascending frequencies in Hz: the given ones, or a response's bins up to the first to reach `highest`."""
        if self.frequencies:
            return np.unique(np.array(self.frequencies, float))
        step = self.rate / self.taps
        last_bin = min(ceil(self.highest / step), self.taps // 2)
        return step * np.arange(1, last_bin + 1)

    def for_head(self, mesh: Mesh) -> "Settings":
        """With enough taps for the lead, the way to the furthest skin and back, and the ear's ringing.

        Frequencies at equal steps give a periodic response, so whatever came later would wrap around to its start.
        """
        furthest_m = np.linalg.norm(mesh.vertices, axis=1).max() / 1000
        seconds = (LEAD_M + 2 * furthest_m) / self.speed + RINGING_SECONDS
        needed = seconds * self.rate
        if needed <= self.taps:
            return self
        return replace(self, taps=TAPS_MULTIPLE * ceil(needed / TAPS_MULTIPLE))

    def wavelength(self, frequency: float) -> float:
        """In mm, for a frequency in Hz."""
        return 1000 * self.speed / float(frequency)

    def wavenumber(self, frequency: float) -> float:
        """k = 2π / wavelength, per mm, for a frequency in Hz."""
        return 2 * np.pi * float(frequency) / (1000 * self.speed)
