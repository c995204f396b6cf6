"""Reads SOFA files (AES69), which are netCDF-4 and hence HDF5."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
from scipy import fft

from pinna.aliases import Note
from pinna.data import conventions
from pinna.data.directions import cartesian, checked_grid, spherical
from pinna.data.hrtf import Hrtf
from pinna.errors import PinnaError, warn
from pinna.files import store
from pinna.files.batch import KINDS
from pinna.files.hdf5 import own_dataset
from pinna.files.heaps import check_file
from pinna.files.sofa_writing import MICROPHONES, MOST_VALUES, SOLVED_UP_TO, WHOLE_HISTORY

MOST_TAPS = 1 << 16
RATES = 8000, 768_000
_NEVER_WRITTEN = 1e36  # netCDF fills in 9.97e36 for whatever it does not find


def _text(owner: h5py.HLObject, name: str) -> str:
    value = owner.attrs.get(name)
    return value.decode(errors="replace") if isinstance(value, bytes) else value if isinstance(value, str) else ""


def _array(file: h5py.File, name: str, source: str) -> np.ndarray:
    if (dataset := own_dataset(file, name)) is None:
        raise PinnaError(f"{source} has no {name} of its own; give a SOFA file of HRIRs or HRTFs")
    if dataset.size > MOST_VALUES:
        raise PinnaError(f"{name} of {source} has more than {MOST_VALUES:,} values; give fewer directions")
    if not (np.abs(values := np.asarray(dataset[()], float)) < _NEVER_WRITTEN).all():
        raise PinnaError(f"{name} of {source} holds NaN, or values that were never written; copy or make it again")
    return values


def _points(file: h5py.File, name: str, source: str, typed_like: str = "") -> np.ndarray:
    """Cartesian (n, 3) in metres."""
    values, kind = _array(file, name, source), _text(file[typed_like or name], "Type")
    values = (values[..., 0] if values.ndim == 3 else values).reshape(-1, 3)
    return cartesian(values) if kind.lower() == "spherical" else values


def _axes(file: h5py.File, owner: str, source: str) -> np.ndarray:
    """(n, 3, 3): the rows ahead, left and up of the Listener or the Source."""
    view = f"{owner}View"
    ahead = _points(file, view, source) if view in file else np.eye(3)[:1]
    up = _points(file, f"{owner}Up", source, view) if f"{owner}Up" in file and view in file else np.eye(3)[2:]
    left = np.cross(up, ahead)
    axes = np.stack(np.broadcast_arrays(ahead, left, np.cross(ahead, left)), 1)
    return axes / np.linalg.norm(axes, axis=2, keepdims=True)


def _emitters(file: h5py.File, source: str) -> np.ndarray:
    """(measurements or 1, emitters, 3) metres from the source, where the data have an axis of emitters."""
    shape: tuple[int, ...] = getattr(file.get("Data.IR", file.get("Data.Real")), "shape", ())
    if len(shape) < 4:
        return np.zeros((1, 1, 3))
    if _text(file["EmitterPosition"], "Type").lower() == "spherical harmonics":
        if shape[3] > 1:
            raise PinnaError(f"{source} holds spherical harmonics, not directions; have it evaluated on a grid first")
        return np.zeros((1, 1, 3))
    return _points(file, "EmitterPosition", source).reshape(shape[3], 3) @ _axes(file, "Source", source)


def _positions(file: h5py.File, source: str) -> np.ndarray:
    """(measurements or 1, emitters, 3) as the listener sees them. Some laboratories turn the listener."""
    points = _points(file, "SourcePosition", source)[:, None] + _emitters(file, source)
    if "ListenerPosition" in file:
        points = points - _points(file, "ListenerPosition", source)[:, None]
    seen = points @ _axes(file, "Listener", source).swapaxes(1, 2)
    return checked_grid(spherical(seen.reshape(-1, 3)).round(9), source).reshape(seen.shape)


def _by_direction(values: np.ndarray) -> np.ndarray:
    """(measurements, ears, n, emitters) as (directions, ears, n)."""
    return np.moveaxis(values, 3, 1).reshape(-1, *values.shape[1:3])


def _with_emitters(values: np.ndarray) -> np.ndarray:
    return values[..., None] if values.ndim == 3 else values


def _impulse_responses(file: h5py.File, source: str) -> np.ndarray:
    """With the file's delays, in samples, put back into them."""
    stored = _with_emitters(_array(file, "Data.IR", source))
    values = _by_direction(stored)
    delays = np.atleast_3d(_array(file, "Data.Delay", source) if "Data.Delay" in file else 0.0)[:, :, None]
    delays = _by_direction(np.broadcast_to(delays, stored[:, :, :1].shape)) - delays.min()
    if (taps := values.shape[2] + int(np.ceil(delays.max()))) > MOST_TAPS:
        raise PinnaError(f"the responses in {source} have more than {MOST_TAPS:,} samples; give HRIRs, not rooms")
    if not delays.any():
        return values
    return fft.irfft(fft.rfft(values, taps) * np.exp(-2j * np.pi * fft.rfftfreq(taps) * delays), taps)


def _history(file: h5py.File) -> tuple[str, ...]:
    if (whole := own_dataset(file, WHOLE_HISTORY)) is not None and whole.size <= MOST_VALUES:
        return tuple(map(str, json.loads(whole[()].tobytes())))
    return tuple(_text(file, "History").splitlines())


def _as_stored(file: h5py.File, source: str) -> Hrtf:
    """With its ears in the file's order, and not yet named."""
    rate, frequencies = 0.0, np.empty(0)
    if "Data.Real" in file:
        values = _by_direction(
            _with_emitters(_array(file, "Data.Real", source) + 1j * _array(file, "Data.Imag", source))
        )
        frequencies = _array(file, "N", source).reshape(values.shape[2])
    else:
        values = _impulse_responses(file, source)
        (rate,) = np.unique(_array(file, "Data.SamplingRate", source))
        if not RATES[0] <= rate <= RATES[1]:
            raise PinnaError(f"{source} has a rate of {rate:g} Hz; give one from {RATES[0]:,} to {RATES[1]:,}")
    if not 1 <= values.shape[1] <= 2 or not values.size:
        raise PinnaError(f"{source} has {values.shape[1]} receivers; give the responses of one or two ears")
    positions = _positions(file, source)
    positions = np.broadcast_to(positions, (len(values) // positions.shape[1], *positions.shape[1:])).reshape(-1, 3)
    receivers = _points(file, MICROPHONES if MICROPHONES in file else "ReceiverPosition", source)
    microphones = 1000 * np.broadcast_to(receivers, (values.shape[1], 3))
    labels = Path(source).stem, _history(file)
    return Hrtf(positions, (), microphones, values, float(rate), frequencies, *labels, origin=_text(file, "Origin"))


def _stated_side(file: h5py.File, microphones: np.ndarray) -> str:
    """Of the first receiver. ARI's toolbox up to 1.1.0 stated the right ear first by default, and held the left."""
    version = tuple(map(int, re.findall(r"\d+", _text(file, "APIVersion"))))
    if len(microphones) == 2 and _text(file, "APIName").startswith("ARI SOFA API") and version <= (1, 1, 0):
        return "left"
    return "left" if microphones[0, 1] >= microphones[1:, 1].sum() else "right"


def _left_first(file: h5py.File, hrtf: Hrtf, source: str, note: Note) -> Hrtf:
    """The data decide which ear is which. Only where they cannot do the stated positions count."""
    stated = _stated_side(file, hrtf.microphones)
    first = conventions.side_of_first_ear(hrtf) or stated
    if first != stated:
        note(f"{source} states the {stated} ear first, but its data are those of the {first}; went by the data")
    if len(hrtf.microphones) == 1:
        return replace(hrtf, sides=(first,))
    microphones = hrtf.microphones[np.argsort(-hrtf.microphones[:, 1], kind="stable")]
    values = hrtf.values if first == "left" else hrtf.values[:, ::-1].copy()
    return replace(hrtf, sides=("left", "right"), microphones=microphones, values=values)


def _read(file: h5py.File, source: str, note: Note) -> Hrtf:
    hrtf, application = _left_first(file, _as_stored(file, source), source, note), _text(file, "ApplicationName")
    if not hrtf.rate:
        reversed_phase = conventions.phase_is_reversed(hrtf)
        if application == "Mesh2HRTF" if reversed_phase is None else reversed_phase:
            note(f"{source} has time as exp(-iωt), as Mesh2HRTF's transfer functions do; reversed its phase")
            return replace(hrtf, values=hrtf.values.conj())
    elif SOLVED_UP_TO in file:
        return replace(hrtf, solved_up_to=max(_array(file, SOLVED_UP_TO, source).item(), hrtf.bins[1]))
    elif application == "pinna":
        return replace(hrtf, solved_up_to=conventions.start_of_fade(hrtf))
    return hrtf


@contextmanager
def _opened(path: str | Path) -> Iterator[tuple[h5py.File, str]]:
    if Path(path).is_dir():
        raise PinnaError(f"{path} is a folder; name a SOFA file (a Mesh2HRTF project has them in Output2HRTF)")
    with store.peeked(path) as (handle, source, is_hdf5):
        if not is_hdf5:
            raise PinnaError(f"{source} is not a SOFA file; `hrtf()` makes one from a head")
        check_file(handle)
        try:
            with h5py.File(handle, "r") as file, np.errstate(all="ignore"):
                if _text(file, "Conventions") != "SOFA":
                    kind = KINDS.get(_text(file, "kind"))
                    held = kind.contents if kind else "other HDF5 data"
                    raise PinnaError(f"{source} holds {held}, and this needs a SOFA file; `hrtf()` makes one")
                yield file, source
        except (ValueError, TypeError, IndexError):
            raise PinnaError(f"the variables of {source} do not fit each other; copy or make it again") from None


def read_sofa(path: str | Path, note: Note = warn) -> Hrtf:
    """Impulse responses or transfer functions of one or two ears, the left first. `note` hears what was corrected."""
    with _opened(path) as (file, source):
        return _read(file, source, note)


def read_positions(path: str | Path) -> np.ndarray:
    """A SOFA file's sources (n, 3), in degrees and metres."""
    with _opened(path) as (file, source):
        return _positions(file, source).reshape(-1, 3)
