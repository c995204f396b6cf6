"""The variables of an open SOFA file (AES69) as positions and responses, just as the file states them.

SOFA's data have the axes M (measurements), R (receivers, which are ears here), N (taps or frequencies) and sometimes E
(emitters). Each pair of a measurement and an emitter is one of our directions.
"""

from dataclasses import dataclass

import h5py
import numpy as np
from scipy import fft

from pinna.data.directions import cartesian, checked_grid, spherical
from pinna.errors import PinnaError
from pinna.files.hdf5 import own_dataset
from pinna.files.sofa_writing import AHEAD, MICROPHONES, MM_PER_M, MOST_VALUES, UP

MOST_TAPS = 1 << 16  # over a second at 48 kHz
LOWEST_RATE = 8000
HIGHEST_RATE = 768_000
_NEVER_WRITTEN = 1e36  # netCDF fills in 9.97e36 for whatever it does not find
_POSITION_DECIMALS = 9  # which take off the rounding of the way through Cartesian coordinates


def text_attribute(owner: h5py.HLObject, name: str) -> str:
    """Empty if it is missing, or is no text."""
    value = owner.attrs.get(name)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return value if isinstance(value, str) else ""


def _with_emitters(values: np.ndarray) -> np.ndarray:
    """(M, R, N, E), where E may have been left out."""
    return values[..., None] if values.ndim == 3 else values


def _by_direction(values: np.ndarray) -> np.ndarray:
    """(M, R, N, E) as (directions, R, N)."""
    _, receivers, length, _ = values.shape
    return np.moveaxis(values, 3, 1).reshape(-1, receivers, length)


@dataclass(frozen=True)
class SofaFile:
    """`source` names it in messages. Variables that do not fit each other raise ValueError, TypeError or IndexError."""

    file: h5py.File
    source: str

    def __contains__(self, name: str) -> bool:
        return name in self.file

    def attribute(self, name: str) -> str:
        return text_attribute(self.file, name)

    def array(self, name: str) -> np.ndarray:
        dataset = own_dataset(self.file, name)
        if dataset is None:
            raise PinnaError(f"{self.source} has no {name} of its own; give a SOFA file of HRIRs or HRTFs")
        if dataset.size > MOST_VALUES:
            raise PinnaError(f"{name} of {self.source} has more than {MOST_VALUES:,} values; give fewer directions")
        values = np.asarray(dataset[()], float)
        if not (np.abs(values) < _NEVER_WRITTEN).all():
            raise PinnaError(
                f"{name} of {self.source} holds NaN, or values that were never written; copy or make it again"
            )
        return values

    def _coordinate_type(self, name: str) -> str:
        return text_attribute(self.file[name], "Type").lower()

    def _points(self, name: str, typed_like: str = "") -> np.ndarray:
        """Cartesian (n, 3) in metres. Of receivers and emitters that move, those of the first measurement."""
        values = self.array(name)
        if values.ndim == 3:
            values = values[..., 0]
        values = values.reshape(-1, 3)
        return cartesian(values) if self._coordinate_type(typed_like or name) == "spherical" else values

    def _axes(self, owner: str) -> np.ndarray:
        """(M or 1, 3, 3): the unit rows ahead, left and up of the "Listener" or the "Source"."""
        view = f"{owner}View"
        ahead = AHEAD
        up = UP
        if view in self:
            ahead = self._points(view)
            if f"{owner}Up" in self:
                up = self._points(f"{owner}Up", typed_like=view)
        left = np.cross(up, ahead)
        axes = np.stack(np.broadcast_arrays(ahead, left, np.cross(ahead, left)), 1)
        return axes / np.linalg.norm(axes, axis=2, keepdims=True)

    def _emitter_offsets(self) -> np.ndarray:
        """(M or 1, E, 3) metres from the source. Without an axis of emitters, the source itself is the only one."""
        at_source = np.zeros((1, 1, 3))
        data = self.file.get("Data.IR", self.file.get("Data.Real"))
        shape: tuple[int, ...] = getattr(data, "shape", ())
        if len(shape) < 4:
            return at_source
        emitters = shape[3]
        if self._coordinate_type("EmitterPosition") != "spherical harmonics":
            return self._points("EmitterPosition").reshape(emitters, 3) @ self._axes("Source")
        if emitters > 1:
            raise PinnaError(
                f"{self.source} holds spherical harmonics, not directions; have it evaluated on a grid first"
            )
        return at_source

    def positions(self) -> np.ndarray:
        """(M or 1, E, 3) in degrees and metres, as the listener sees them. Some laboratories turn the listener."""
        points = self._points("SourcePosition")[:, None] + self._emitter_offsets()
        if "ListenerPosition" in self:
            points = points - self._points("ListenerPosition")[:, None]
        in_listener_frame = points @ self._axes("Listener").swapaxes(1, 2)
        positions = spherical(in_listener_frame.reshape(-1, 3)).round(_POSITION_DECIMALS)
        return checked_grid(positions, self.source).reshape(in_listener_frame.shape)

    def microphones(self) -> np.ndarray:
        """(R or 1, 3) in mm."""
        return MM_PER_M * self._points(MICROPHONES if MICROPHONES in self else "ReceiverPosition")

    def rate(self) -> float:
        """The one sampling rate of its impulse responses, in Hz."""
        (rate,) = np.unique(self.array("Data.SamplingRate"))
        if not LOWEST_RATE <= rate <= HIGHEST_RATE:
            raise PinnaError(
                f"{self.source} has a rate of {rate:g} Hz; give one from {LOWEST_RATE:,} to {HIGHEST_RATE:,}"
            )
        return float(rate)

    def transfer_functions(self) -> np.ndarray:
        """Complex (directions, R, N)."""
        return _by_direction(_with_emitters(self.array("Data.Real") + 1j * self.array("Data.Imag")))

    def _delays(self, shape: tuple[int, ...]) -> np.ndarray:
        """(directions, R, 1) in samples after the earliest, for data of the `shape` (M, R, N, E)."""
        measurements, receivers, _, emitters = shape
        stored = np.atleast_3d(self.array("Data.Delay") if "Data.Delay" in self else 0.0)
        delays = np.broadcast_to(stored[:, :, None], (measurements, receivers, 1, emitters))
        return _by_direction(delays) - stored.min()

    def impulse_responses(self) -> np.ndarray:
        """(directions, R, taps), with the file's delays d put back in by the phase exp(−2πi f d)."""
        stored = _with_emitters(self.array("Data.IR"))
        hrirs = _by_direction(stored)
        delays = self._delays(stored.shape)
        taps = hrirs.shape[2] + int(np.ceil(delays.max()))
        if taps > MOST_TAPS:
            raise PinnaError(
                f"the responses in {self.source} have more than {MOST_TAPS:,} samples; give HRIRs, not rooms"
            )
        if not delays.any():
            return hrirs
        return fft.irfft(fft.rfft(hrirs, taps) * np.exp(-2j * np.pi * fft.rfftfreq(taps) * delays), taps)
