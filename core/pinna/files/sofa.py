"""SOFA files (AES69), which are netCDF-4 and hence HDF5."""

from pathlib import Path

import h5py
import numpy as np
from scipy import fft

from pinna.data.directions import cartesian, checked_grid, spherical
from pinna.data.hrtf import Hrtf
from pinna.errors import PinnaError
from pinna.files import store
from pinna.files.atomic import new_file
from pinna.files.hdf5 import own_dataset
from pinna.files.heaps import check_file
from pinna.version import __version__

MOST_VALUES = 200_000_000
MOST_TAPS = 1 << 16


def write_sofa(path: str | Path, hrtf: Hrtf) -> None:
    """SimpleFreeFieldHRIR or SimpleFreeFieldHRTF. Those need two ears, so one ear is GeneralFIR or GeneralTF."""
    import sofar

    conventions = (
        ("SimpleFreeFieldHRIR", "SimpleFreeFieldHRTF") if len(hrtf.sides) == 2 else ("GeneralFIR", "GeneralTF")
    )
    sofa = sofar.Sofa(conventions[not hrtf.rate])
    sofa.GLOBAL_ApplicationName, sofa.GLOBAL_ApplicationVersion = "pinna", __version__
    sofa.GLOBAL_Title, sofa.GLOBAL_History = hrtf.name, "\n".join(hrtf.history)
    sofa.GLOBAL_Origin = "boundary-element method, rigid surface, blocked canal"
    sofa.SourcePosition, sofa.ReceiverPosition = hrtf.positions, hrtf.microphones[..., None] / 1000
    if len(hrtf.sides) == 2:
        sofa.GLOBAL_ListenerShortName = hrtf.name
    if hrtf.rate:
        sofa.Data_IR, sofa.Data_SamplingRate, sofa.Data_Delay = hrtf.values, hrtf.rate, np.zeros((1, len(hrtf.sides)))
    else:
        sofa.Data_Real, sofa.Data_Imag, sofa.N = hrtf.values.real, hrtf.values.imag, hrtf.frequencies
    with new_file(Path(path), ".sofa") as part:
        try:
            sofar.write_sofa(str(part), sofa, compression=1)  # this verifies it against its convention first
        except RuntimeError as error:  # netCDF reports a full disk so
            raise OSError(str(error)) from None


def _text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else value if isinstance(value, str) else ""


def _array(file: h5py.File, name: str, source: str) -> np.ndarray:
    if (dataset := own_dataset(file, name)) is None:
        raise PinnaError(f"{source} has no {name} of its own; give a SOFA file of HRIRs or HRTFs")
    if dataset.size > MOST_VALUES:
        raise PinnaError(f"{name} of {source} has more than {MOST_VALUES:,} values; give fewer directions")
    if not np.isfinite(values := np.asarray(dataset[()], float)).all():
        raise PinnaError(f"{name} of {source} holds NaN; make the file again")
    return values


def _points(file: h5py.File, name: str, source: str, typed_like: str = "") -> np.ndarray:
    """Cartesian (n, 3) in metres."""
    values, kind = _array(file, name, source), _text(file[typed_like or name].attrs.get("Type"))
    values = (values[..., 0] if values.ndim == 3 else values).reshape(-1, 3)
    return cartesian(values) if kind.lower() == "spherical" else values


def _positions(file: h5py.File, source: str) -> np.ndarray:
    """The sources as the listener sees them. Some laboratories turn the listener and leave the source."""
    points = _points(file, "SourcePosition", source)
    if "ListenerPosition" in file:
        points = points - _points(file, "ListenerPosition", source)
    ahead = _points(file, "ListenerView", source) if "ListenerView" in file else np.eye(3)[:1]
    up = _points(file, "ListenerUp", source, "ListenerView") if "ListenerUp" in file else np.eye(3)[2:]
    left = np.cross(up, ahead)
    axes = [axis / np.linalg.norm(axis, axis=1, keepdims=True) for axis in (ahead, left, np.cross(ahead, left))]
    return checked_grid(spherical(np.transpose([np.sum(points * axis, 1) for axis in axes])).round(9), source)


def _delayed(values: np.ndarray, delays: np.ndarray, source: str) -> np.ndarray:
    """Impulse responses with the file's delays, in samples, put back into them."""
    delays = np.broadcast_to(delays, values.shape[:2]) - delays.min()
    if (taps := values.shape[2] + int(np.ceil(delays.max()))) > MOST_TAPS:
        raise PinnaError(f"the responses in {source} have more than {MOST_TAPS:,} samples; give HRIRs, not rooms")
    if not delays.any():
        return values
    return fft.irfft(fft.rfft(values, taps) * np.exp(-2j * np.pi * fft.rfftfreq(taps) * delays[..., None]), taps)


def _read(file: h5py.File, source: str) -> Hrtf:
    if _text(file.attrs.get("Conventions")) != "SOFA":
        raise PinnaError(f"{source} is HDF5, but not SOFA; `pinna hrtf` makes that")
    rate, frequencies, positions = 0.0, np.empty(0), _positions(file, source)
    if "Data.Real" in file:
        values = _array(file, "Data.Real", source) + 1j * _array(file, "Data.Imag", source)
        frequencies = _array(file, "N", source).reshape(values.shape[2])
    else:
        values, (rate,) = _array(file, "Data.IR", source), np.unique(_array(file, "Data.SamplingRate", source))
    if values.ndim != 3 or not 1 <= values.shape[1] <= 2 or not (len(frequencies) or 8000 <= rate <= 768_000):
        raise PinnaError(f"{source} does not hold one or two ears' responses at an audio rate; give HRIRs or HRTFs")
    if rate:
        values = _delayed(values, _array(file, "Data.Delay", source) if "Data.Delay" in file else np.zeros(1), source)
    # Of two receivers the first is the left ear, even in the many files whose positions say otherwise.
    microphones = 1000 * np.broadcast_to(_points(file, "ReceiverPosition", source), (values.shape[1], 3))
    sides = ("left", "right") if len(microphones) == 2 else ("left",) if microphones[0, 1] >= 0 else ("right",)
    history = tuple(_text(file.attrs.get("History")).splitlines())
    positions = np.broadcast_to(positions, (len(values), 3))
    return Hrtf(positions, sides, microphones, values, float(rate), frequencies, Path(source).stem, history)


def read_sofa(path: str | Path) -> Hrtf:
    """Impulse responses or transfer functions of one or two ears, in any version of the standard."""
    with store.peeked(path) as (handle, source, is_hdf5):
        if not is_hdf5:
            raise PinnaError(f"{source} is not a SOFA file; `pinna hrtf` makes one")
        check_file(handle)
        try:
            with h5py.File(handle, "r") as file, np.errstate(all="ignore"):
                return _read(file, source)
        except (ValueError, TypeError, IndexError):
            raise PinnaError(f"the variables of {source} do not fit each other; make the file again") from None
