"""Reads SOFA files (AES69), which are netCDF-4 and hence HDF5, and brings them to pinna's conventions."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np

from pinna.aliases import Note
from pinna.data import conventions
from pinna.data.hrtf import Hrtf
from pinna.errors import PinnaError, warn
from pinna.files import store
from pinna.files.batch import KINDS
from pinna.files.hdf5 import own_dataset
from pinna.files.heaps import check_file
from pinna.files.sofa_variables import SofaFile, text_attribute
from pinna.files.sofa_writing import MOST_VALUES, SOLVED_UP_TO, WHOLE_HISTORY

LAST_SWAPPED_ARI_VERSION = 1, 1, 0  # up to here, ARI's toolbox stated the right ear first by default, and held the left


def _history(sofa: SofaFile) -> tuple[str, ...]:
    whole = own_dataset(sofa.file, WHOLE_HISTORY)
    if whole is not None and whole.size <= MOST_VALUES:
        return tuple(map(str, json.loads(whole[()].tobytes())))
    return tuple(sofa.attribute("History").splitlines())


def _as_stored(sofa: SofaFile) -> Hrtf:
    """With its ears in the file's order, and their sides not yet known."""
    if "Data.Real" in sofa:
        values = sofa.transfer_functions()
        frequencies = sofa.array("N").reshape(values.shape[2])
        rate = 0.0
    else:
        values = sofa.impulse_responses()
        frequencies = np.empty(0)
        rate = sofa.rate()
    directions, ears, _ = values.shape
    if not 1 <= ears <= 2 or not values.size:
        raise PinnaError(f"{sofa.source} has {ears} receivers; give the responses of one or two ears")
    positions = sofa.positions()
    emitters = positions.shape[1]
    return Hrtf(
        positions=np.broadcast_to(positions, (directions // emitters, emitters, 3)).reshape(-1, 3),
        sides=(),
        microphones=np.broadcast_to(sofa.microphones(), (ears, 3)).copy(),
        values=values,
        rate=rate,
        frequencies=frequencies,
        name=Path(sofa.source).stem,
        history=_history(sofa),
        origin=sofa.attribute("Origin"),
    )


def _is_from_old_ari_toolbox(sofa: SofaFile) -> bool:
    version = tuple(map(int, re.findall(r"\d+", sofa.attribute("APIVersion"))))
    return sofa.attribute("APIName").startswith("ARI SOFA API") and version <= LAST_SWAPPED_ARI_VERSION


def _stated_side(sofa: SofaFile, microphones: np.ndarray) -> str:
    """Of the first receiver: by its y against that of the second, or against 0 if it is alone."""
    y = microphones[:, 1]
    if len(y) == 1:
        return "left" if y[0] >= 0 else "right"
    return "left" if y[0] >= y[1] or _is_from_old_ari_toolbox(sofa) else "right"


def _with_left_ear_first(hrtf: Hrtf, sofa: SofaFile, note: Note) -> Hrtf:
    """The data decide which ear is which. Only where they cannot do the stated positions count."""
    stated = _stated_side(sofa, hrtf.microphones)
    first = conventions.side_of_first_ear(hrtf) or stated
    if first != stated:
        note(f"{sofa.source} states the {stated} ear first, but its data are those of the {first}; went by the data")
    if len(hrtf.microphones) == 1:
        return replace(hrtf, sides=(first,))
    left_to_right = np.argsort(-hrtf.microphones[:, 1], kind="stable")
    values = hrtf.values if first == "left" else hrtf.values[:, ::-1].copy()
    return replace(hrtf, sides=("left", "right"), microphones=hrtf.microphones[left_to_right], values=values)


def _with_usual_phase(hrtf: Hrtf, sofa: SofaFile, note: Note) -> Hrtf:
    """Transfer functions with time as exp(+iωt). The data decide, or else the program that wrote them."""
    is_reversed = conventions.phase_is_reversed(hrtf)
    if is_reversed is None:
        is_reversed = sofa.attribute("ApplicationName") == "Mesh2HRTF"
    if not is_reversed:
        return hrtf
    note(f"{sofa.source} has time as exp(-iωt), as Mesh2HRTF's transfer functions do; reversed its phase")
    return replace(hrtf, values=hrtf.values.conj())


def _solved_up_to(hrtf: Hrtf, sofa: SofaFile) -> float:
    """The end of the band in Hz, which only pinna's own impulse responses have."""
    if SOLVED_UP_TO in sofa:
        return max(sofa.array(SOLVED_UP_TO).item(), hrtf.bins[1])
    if sofa.attribute("ApplicationName") == "pinna":
        return conventions.start_of_fade(hrtf)
    return np.inf


@contextmanager
def _opened(path: str | Path) -> Iterator[SofaFile]:
    if Path(path).is_dir():
        raise PinnaError(f"{path} is a folder; name a SOFA file (a Mesh2HRTF project has them in Output2HRTF)")
    with store.peeked(path) as (handle, source, is_hdf5):
        if not is_hdf5:
            raise PinnaError(f"{source} is not a SOFA file; `hrtf()` makes one from a head")
        check_file(handle)
        try:
            with h5py.File(handle, "r") as file, np.errstate(all="ignore"):
                if text_attribute(file, "Conventions") != "SOFA":
                    kind = KINDS.get(text_attribute(file, "kind"))
                    held = kind.contents if kind else "other HDF5 data"
                    raise PinnaError(f"{source} holds {held}, and this needs a SOFA file; `hrtf()` makes one")
                yield SofaFile(file, source)
        except ValueError, TypeError, IndexError:
            raise PinnaError(f"the variables of {source} do not fit each other; copy or make it again") from None


def read_sofa(path: str | Path, note: Note = warn) -> Hrtf:
    """Read the impulse responses or transfer functions of one or two ears, and put the left ear first.

    - `path`: a SOFA file, from pinna or any other program.
    - `note`: hears what was corrected: the order of the ears, or the sign of the phase.
    """
    with _opened(path) as sofa:
        hrtf = _with_left_ear_first(_as_stored(sofa), sofa, note)
        if hrtf.rate:
            return replace(hrtf, solved_up_to=_solved_up_to(hrtf, sofa))
        return _with_usual_phase(hrtf, sofa, note)


def read_positions(path: str | Path) -> np.ndarray:
    """A SOFA file's sources (n, 3), in degrees and metres."""
    with _opened(path) as sofa:
        return sofa.positions().reshape(-1, 3)
