"""Writes SOFA files (AES69) that libmysofa loads, and with it FFmpeg, OpenAL Soft, Steam Audio and SPARTA.

That library parses HDF5 by itself, and takes less than the standard allows. What does not fit within its limits goes
into variables of our own, which it passes over.
"""

import json
import math
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pinna.data.hrtf import Hrtf
from pinna.errors import PinnaError
from pinna.files.atomic import new_file
from pinna.version import __version__

# libmysofa's limits. It finds only the attributes in the first few kB of their heap, so texts are short.
NAME_BYTES = 100
HISTORY_BYTES = 900
OFF_AXIS_MM = 19.0  # ears must lie within 20 mm of the y axis, and of each other's mirror image
CHUNK_VALUES = 1_000_000  # version 1.3.1 takes no larger chunk

MOST_VALUES = 200_000_000  # our own limit, for reading too: 1.6 GB
MM_PER_M = 1000
AHEAD = np.array([[1.0, 0, 0]])
UP = np.array([[0, 0, 1.0]])

# Our own variables.
MICROPHONES = "MicrophonePosition"
SOLVED_UP_TO = "SolvedUpTo"
WHOLE_HISTORY = "WholeHistory"

_CONVENTIONS = {  # by the number of ears and the type of data
    (2, "FIR"): "SimpleFreeFieldHRIR",
    (2, "TF"): "SimpleFreeFieldHRTF",
    (1, "FIR"): "GeneralFIR",
    (1, "TF"): "GeneralTF",
}


class Variable(NamedTuple):
    """Its `dimensions` have a letter each, as in the standard.

    M are measurements, R receivers, E emitters, N taps or frequencies, C the 3 coordinates, S characters, and I is 1.
    """

    dimensions: str
    values: Any


def _shortened(text: str, most: int) -> str:
    """As ASCII, with escapes such as \\xe9, and with its middle left out if it has more than `most` bytes."""
    plain = text.encode("ascii", "backslashreplace").decode()
    if len(plain) <= most:
        return plain
    gap = " ... "
    start_bytes = (most - len(gap)) // 2
    end_bytes = most - len(gap) - start_bytes
    return plain[:start_bytes] + gap + plain[-end_bytes:]


def _receivers(microphones: np.ndarray) -> np.ndarray:
    """(ears, 3) mm: the microphones or, if libmysofa would refuse a pair, two points as far apart on the y axis."""
    if len(microphones) == 1:
        return microphones
    x, (left_y, right_y), z = microphones.T
    off_axis = np.abs([x, z]).max()
    asymmetry = abs(left_y + right_y)
    if max(off_axis, asymmetry) < OFF_AXIS_MM and left_y >= 0:
        return microphones
    half_width = abs(left_y - right_y) / 2
    return np.array([[0, half_width, 0], [0, -half_width, 0]])


def _standard_variables(hrtf: Hrtf) -> dict[str, Variable]:
    ears = len(hrtf.sides)
    variables = {
        "ListenerPosition": Variable("IC", np.zeros((1, 3))),
        "ReceiverPosition": Variable("RCI", _receivers(hrtf.microphones)[..., None] / MM_PER_M),
        "SourcePosition": Variable("MC", hrtf.positions),
        "EmitterPosition": Variable("ECI", np.zeros((1, 3, 1))),
    }
    if ears == 2:
        variables["ListenerUp"] = Variable("IC", UP)
        variables["ListenerView"] = Variable("IC", AHEAD)
    if hrtf.rate:
        variables["Data.IR"] = Variable("MRN", hrtf.values)
        variables["Data.SamplingRate"] = Variable("I", [hrtf.rate])
        variables["Data.Delay"] = Variable("IR", np.zeros((1, ears)))
    else:
        variables["Data.Real"] = Variable("MRN", hrtf.values.real)
        variables["Data.Imag"] = Variable("MRN", hrtf.values.imag)
        variables["N"] = Variable("N", hrtf.frequencies)
    return variables


def _own_variables(hrtf: Hrtf) -> dict[str, Variable]:
    """Whatever the standard's variables and attributes have lost."""
    variables = {}
    if not np.array_equal(_receivers(hrtf.microphones), hrtf.microphones):
        variables[MICROPHONES] = Variable("RC", hrtf.microphones / MM_PER_M)
    if np.isfinite(hrtf.solved_up_to):
        variables[SOLVED_UP_TO] = Variable("I", [hrtf.solved_up_to])
    history = "\n".join(hrtf.history)
    if history != _shortened(history, HISTORY_BYTES):
        characters = np.frombuffer(json.dumps(hrtf.history).encode(), "S1")
        variables[WHOLE_HISTORY] = Variable("IS", characters[None])
    return variables


def _attributes(hrtf: Hrtf, variables: dict[str, Variable]) -> dict[str, str]:
    """All that the convention asks for, under sofar's names. sofar verifies them together with the variables."""
    import sofar

    sofa = sofar.Sofa(_CONVENTIONS[len(hrtf.sides), "FIR" if hrtf.rate else "TF"])
    sofa.GLOBAL_ApplicationName = "pinna"
    sofa.GLOBAL_ApplicationVersion = __version__
    sofa.GLOBAL_Title = _shortened(hrtf.name, NAME_BYTES)
    sofa.GLOBAL_History = _shortened("\n".join(hrtf.history), HISTORY_BYTES)
    sofa.GLOBAL_Origin = _shortened(hrtf.origin, NAME_BYTES)
    if len(hrtf.sides) == 2:
        sofa.GLOBAL_ListenerShortName = sofa.GLOBAL_Title
    for name, variable in variables.items():
        setattr(sofa, name.replace(".", "_"), np.asarray(variable.values))
    sofa.verify(mode="write")
    return {name: value for name, value in vars(sofa).items() if isinstance(value, str) and not name.startswith("_")}


def _chunk(shape: tuple[int, ...]) -> list[int]:
    """The whole shape, or as few equal parts of its longest axis as CHUNK_VALUES allows."""
    axis = int(np.argmax(shape))
    longest_part = max(CHUNK_VALUES * shape[axis] // math.prod(shape), 1)
    parts = math.ceil(shape[axis] / longest_part)
    chunk = list(shape)
    chunk[axis] = math.ceil(shape[axis] / parts)
    return chunk


def _write(path: Path, variables: dict[str, Variable], attributes: dict[str, str]) -> None:
    from netCDF4 import Dataset

    def attributes_of(owner: str) -> dict[str, str]:
        prefix = owner.replace(".", "_") + "_"
        return {name.removeprefix(prefix): text for name, text in attributes.items() if name.startswith(prefix)}

    sizes: dict[str, int] = {}
    for dimensions, values in variables.values():
        sizes.update(zip(dimensions, np.shape(values)))
    with Dataset(path, "w", format="NETCDF4") as file:
        file.setncatts(attributes_of("GLOBAL"))
        for letter, size in sizes.items():
            file.createDimension(letter, size)
        for name, (dimensions, values) in variables.items():
            dtype = "S1" if "S" in dimensions else "f8"
            chunk = _chunk(np.shape(values))
            created = file.createVariable(name, dtype, tuple(dimensions), zlib=True, complevel=1, chunksizes=chunk)
            created.setncatts(attributes_of(name))
        for name, variable in variables.items():  # only now, since libmysofa reads no header beyond 32 MB
            file[name][:] = variable.values


def _checked(hrtf: Hrtf) -> Hrtf:
    """With the left ear first, as players expect."""
    ears = len(hrtf.sides)
    if hrtf.sides not in (("left",), ("right",), ("left", "right"), ("right", "left")):
        raise PinnaError(f"{hrtf.name} has the sides {hrtf.sides}; give left, right or both")
    values_fit = hrtf.values.ndim == 3 and hrtf.values.shape[:2] == (len(hrtf.positions), ears)
    microphones_fit = np.shape(hrtf.microphones) == (ears, 3)
    if not (values_fit and microphones_fit and np.isfinite(hrtf.values).all()):
        raise PinnaError(f"{hrtf.name} needs finite values (directions, ears, n), and a microphone for each ear")
    if hrtf.values.size >= MOST_VALUES:
        raise PinnaError(f"{hrtf.name} has more than {MOST_VALUES:,} values; ask for fewer directions or taps")
    return replace(hrtf, microphones=np.asarray(hrtf.microphones)).of_sides(tuple(sorted(hrtf.sides)))


def write_sofa(path: str | Path, hrtf: Hrtf) -> None:
    """Write a SOFA file that common players load.

    - `path`: the file's name.
    - `hrtf`: two ears are written as SimpleFreeFieldHRIR or SimpleFreeFieldHRTF, and one as GeneralFIR or GeneralTF.
    """
    hrtf = _checked(hrtf)
    variables = _standard_variables(hrtf)
    attributes = _attributes(hrtf, variables)
    with new_file(Path(path)) as part:
        try:
            _write(part, variables | _own_variables(hrtf), attributes)
        except RuntimeError as error:  # netCDF reports a full disk so
            raise OSError(str(error)) from None
