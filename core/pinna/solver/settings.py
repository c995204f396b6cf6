"""What is asked of the solver, and the lengths and frequencies that follow from it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from pinna.errors import PinnaError
from pinna.geometry.mesh import Mesh
from pinna.solver.admittance import USUAL, Admittance, Admittances, admittances

LIMITS = {
    "rate": (44100, 192000),
    "taps": (64, 8192),
    "highest": (1000, 24000),
    "speed": (300, 400),
    "fineness": (0.5, 4),
}
FREQUENCY_LIMITS_HZ = 20, 24000
USUAL_TAPS = 256  # at rates up to USUAL_RATE, and so many more for each multiple of that
USUAL_RATE = 48000
LEAD_M = 0.3  # all responses are late by the time that sound takes for this, as Mesh2HRTF's are
RINGING_SECONDS = 1e-3  # after the last arrival; a drawn ear's response has then fallen by 38 dB or more
TAPS_MULTIPLE = 32  # responses that have to be lengthened are rounded up to this
LONGEST_PERIODS = 4  # after so many times the usual length, a response is silent, and is filled with zeros


@dataclass(frozen=True)
class Settings:
    """What `hrtf` solves: impulse responses, or transfer functions at given frequencies.

    `rate` is the sampling rate, from 44100 to 192000 Hz, and `taps` the length of a response, an even number from 64 to
    8192. By default that is 256 up to 48 kHz, 512 up to 96 kHz and so on, or more if a torso's echoes need it. One
    solve serves every rate and length.
    `highest` is the frequency in Hz up to which the responses are solved. They fade out above it.
    `frequencies`, in Hz, asks for transfer functions at just these, in place of impulse responses.
    `speed` is that of sound, in m/s.
    `fineness`, from 0.5 to 4, divides the edge lengths of the graded meshes.
    `keep_mesh` solves on the mesh as it is, from the face nearest the microphone, as Mesh2HRTF does.
    `admittance` lets the "skin", the "hair" or the "clothes" absorb, as in `{"skin": 0.01, "hair": (0.3, 4000)}`. Each
    has its admittance in units of the air's, from 0 to 2, and may have a corner in Hz under which it grows stiff.
    Clothes have 0.3 unless they are named or `keep_mesh` is set, and the rest is rigid.
    """

    rate: int = USUAL_RATE
    taps: int | None = None
    highest: float = 20000.0
    frequencies: tuple[float, ...] = ()
    speed: float = 346.18
    fineness: float = 1.0
    keep_mesh: bool = False
    admittance: Admittances | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "frequencies", tuple(map(float, self.frequencies)))
        object.__setattr__(self, "admittance", self.absorbing)
        for name, (low, high) in LIMITS.items():
            value = getattr(self, name)
            if value is not None and not low <= value <= high:
                raise PinnaError(f"`{name}` is {value:g}; give {low:g} to {high:g}")
        low, high = FREQUENCY_LIMITS_HZ
        for frequency in self.frequencies:
            if not low <= frequency <= high:
                raise PinnaError(f"`frequencies` has {frequency:g}; give {low} to {high} Hz")
        if self.taps is not None and self.taps % 2:
            raise PinnaError(f"`taps` is {self.taps}; give an even number")

    @property
    def absorbing(self) -> tuple[Admittance, ...]:
        """The regions that absorb. A mapping adds to the usual ones, and a list, as in a stored solution, is whole."""
        given = {} if self.admittance is None else self.admittance
        return admittances(USUAL | dict(given) if isinstance(given, Mapping) and not self.keep_mesh else given)

    @property
    def top(self) -> float:
        """The highest frequency that is solved, in Hz."""
        return max(self.frequencies, default=self.highest)

    def sampled_like(self, other: Settings) -> Settings:
        """With the other's rate and taps, on which no solve depends."""
        return replace(self, rate=other.rate, taps=other.taps)

    def least_taps(self, mesh: Mesh) -> int:
        """Enough for the lead, the way to the furthest skin and back, and the ear's ringing."""
        furthest_m = np.linalg.norm(mesh.vertices, axis=1).max() / 1000
        seconds = (LEAD_M + 2 * furthest_m) / self.speed + RINGING_SECONDS
        return TAPS_MULTIPLE * ceil(seconds * self.rate / TAPS_MULTIPLE)

    def _whole_taps(self, mesh: Mesh) -> int:
        return max(USUAL_TAPS * ceil(self.rate / USUAL_RATE), self.least_taps(mesh))

    def taps_for(self, mesh: Mesh) -> int:
        """The length of a head's responses."""
        return int(self.taps or self._whole_taps(mesh))

    def period_for(self, mesh: Mesh) -> int:
        """The length of the DFT that gives a head's responses. Whatever came later would wrap around to their start."""
        whole = self._whole_taps(mesh)
        return min(max(self.taps_for(mesh), whole), LONGEST_PERIODS * whole)

    def wavelength(self, frequency: float) -> float:
        """In mm, for a frequency in Hz."""
        return 1000 * self.speed / float(frequency)

    def wavenumbers(self, frequencies: np.ndarray) -> np.ndarray:
        """k = 2π / wavelength, per mm, for frequencies in Hz."""
        return 2 * np.pi * np.asarray(frequencies, float) / (1000 * self.speed)

    def wavenumber(self, frequency: float) -> float:
        """The same for one frequency."""
        return float(self.wavenumbers(np.array(frequency)))
