"""Writes SOFA files (AES69) that libmysofa loads, and with it FFmpeg, OpenAL Soft, Steam Audio and SPARTA.

That library parses HDF5 by itself, and takes less than the standard allows. Each constant below is one of its limits.
What does not fit within them goes into variables of our own, which it passes over.
"""

import json
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pinna.data.hrtf import Hrtf
from pinna.errors import PinnaError
from pinna.files.atomic import new_file
from pinna.version import __version__

NAME_BYTES, HISTORY_BYTES = 100, 900  # it finds only the attributes in the first few kB of their heap
OFF_AXIS_MM = 19.0  # ears must lie within 20 mm of the y axis, and of each other's mirror image
CHUNK_VALUES = 1_000_000  # version 1.3.1 takes no larger chunk
MOST_VALUES = 200_000_000  # our own limit, for reading too
MICROPHONES, SOLVED_UP_TO, WHOLE_HISTORY = "MicrophonePosition", "SolvedUpTo", "WholeHistory"
_CONVENTIONS = {
    (2, "FIR"): "SimpleFreeFieldHRIR",
    (2, "TF"): "SimpleFreeFieldHRTF",
    (1, "FIR"): "GeneralFIR",
    (1, "TF"): "GeneralTF",
}
Variable = tuple[str, Any]  # its dimensions, a letter each, and its values


def _shortened(text: str, most: int) -> str:
    """As ASCII, with escapes such as \\xe9, and with its middle left out if it is too long."""
    plain = text.encode("ascii", "backslashreplace").decode()
    return plain if len(plain) <= most else f"{plain[: most // 2 - 3]} ... {plain[2 - most // 2 :]}"


def _receivers(microphones: np.ndarray) -> np.ndarray:
    """The microphones or, if libmysofa would refuse a pair, two points as far apart on the y axis."""
    if len(microphones) == 1:
        return microphones
    left, right = microphones
    if max(np.abs(microphones[:, ::2]).max(), abs(left[1] + right[1])) < OFF_AXIS_MM and left[1] >= 0:
        return microphones
    return np.outer([1, -1], [0, abs(left[1] - right[1]) / 2, 0])


def _variables(hrtf: Hrtf) -> dict[str, Variable]:
    """The standard's, in metres."""
    found: dict[str, Variable] = {
        "ListenerPosition": ("IC", np.zeros((1, 3))),
        "ReceiverPosition": ("RCI", _receivers(hrtf.microphones)[..., None] / 1000),
        "SourcePosition": ("MC", hrtf.positions),
        "EmitterPosition": ("ECI", np.zeros((1, 3, 1))),
    }
    if len(hrtf.sides) == 2:
        found |= {"ListenerUp": ("IC", np.eye(3)[2:]), "ListenerView": ("IC", np.eye(3)[:1])}
    if not hrtf.rate:
        parts = {"Data.Real": ("MRN", hrtf.values.real), "Data.Imag": ("MRN", hrtf.values.imag)}
        return found | parts | {"N": ("N", hrtf.frequencies)}
    delays = np.zeros((1, len(hrtf.sides)))
    return found | {
        "Data.IR": ("MRN", hrtf.values),
        "Data.SamplingRate": ("I", [hrtf.rate]),
        "Data.Delay": ("IR", delays),
    }


def _own_variables(hrtf: Hrtf) -> dict[str, Variable]:
    found: dict[str, Variable] = {}
    if not np.array_equal(_receivers(hrtf.microphones), hrtf.microphones):
        found[MICROPHONES] = "RC", hrtf.microphones / 1000
    if np.isfinite(hrtf.solved_up_to):
        found[SOLVED_UP_TO] = "I", [hrtf.solved_up_to]
    if (history := "\n".join(hrtf.history)) != _shortened(history, HISTORY_BYTES):
        found[WHOLE_HISTORY] = "IS", np.frombuffer(json.dumps(hrtf.history).encode(), "S1")[None]
    return found


def _attributes(hrtf: Hrtf, variables: dict[str, Variable]) -> dict[str, str]:
    """All that the convention asks for, under sofar's names. sofar verifies them together with the variables."""
    import sofar

    sofa = sofar.Sofa(_CONVENTIONS[len(hrtf.sides), "FIR" if hrtf.rate else "TF"])
    sofa.GLOBAL_ApplicationName, sofa.GLOBAL_ApplicationVersion = "pinna", __version__
    sofa.GLOBAL_Title = _shortened(hrtf.name, NAME_BYTES)
    sofa.GLOBAL_History = _shortened("\n".join(hrtf.history), HISTORY_BYTES)
    sofa.GLOBAL_Origin = _shortened(hrtf.origin, NAME_BYTES)
    if len(hrtf.sides) == 2:
        sofa.GLOBAL_ListenerShortName = sofa.GLOBAL_Title
    for name, (_, values) in variables.items():
        setattr(sofa, name.replace(".", "_"), np.asarray(values))
    sofa.verify(mode="write")
    return {name: value for name, value in vars(sofa).items() if isinstance(value, str) and not name.startswith("_")}


def _chunk(shape: tuple[int, ...]) -> list[int]:
    """The whole shape, or as few equal parts of its longest axis as CHUNK_VALUES allows."""
    chunk, longest = list(shape), int(np.argmax(shape))
    most = max(CHUNK_VALUES * shape[longest] // math.prod(shape), 1)
    chunk[longest] = math.ceil(shape[longest] / math.ceil(shape[longest] / most))
    return chunk


def _write(path: Path, variables: dict[str, Variable], attributes: dict[str, str]) -> None:
    from netCDF4 import Dataset

    def attributes_of(owner: str) -> dict[str, str]:
        prefix = owner.replace(".", "_") + "_"
        return {name.removeprefix(prefix): text for name, text in attributes.items() if name.startswith(prefix)}

    sizes = {letter: size for letters, values in variables.values() for letter, size in zip(letters, np.shape(values))}
    with Dataset(path, "w", format="NETCDF4") as file:
        file.setncatts(attributes_of("GLOBAL"))
        for letter, size in sizes.items():
            file.createDimension(letter, size)
        for name, (letters, values) in variables.items():
            kind, chunk = "S1" if "S" in letters else "f8", _chunk(np.shape(values))
            variable = file.createVariable(name, kind, tuple(letters), zlib=True, complevel=1, chunksizes=chunk)
            variable.setncatts(attributes_of(name))
        for name, (_, values) in variables.items():  # only now, since libmysofa reads no header beyond 32 MB
            file[name][:] = values


def _checked(hrtf: Hrtf) -> Hrtf:
    """With the left ear first, as players expect."""
    ears = len(hrtf.sides)
    if hrtf.sides not in (("left",), ("right",), ("left", "right"), ("right", "left")):
        raise PinnaError(f"{hrtf.name} has the sides {hrtf.sides}; give left, right or both")
    fits = hrtf.values.ndim == 3 and hrtf.values.shape[:2] == (len(hrtf.positions), ears)
    if not fits or np.shape(hrtf.microphones) != (ears, 3) or not np.isfinite(hrtf.values).all():
        raise PinnaError(f"{hrtf.name} needs finite values (directions, ears, n), and a microphone for each ear")
    if hrtf.values.size >= MOST_VALUES:
        raise PinnaError(f"{hrtf.name} has more than {MOST_VALUES:,} values; ask for fewer directions or taps")
    return replace(hrtf, microphones=np.asarray(hrtf.microphones)).of_sides(tuple(sorted(hrtf.sides)))


def write_sofa(path: str | Path, hrtf: Hrtf) -> None:
    """SimpleFreeFieldHRIR or SimpleFreeFieldHRTF. Those need two ears, so one ear is GeneralFIR or GeneralTF."""
    hrtf = _checked(hrtf)
    variables = _variables(hrtf)
    attributes = _attributes(hrtf, variables)
    with new_file(Path(path)) as part:
        try:
            _write(part, variables | _own_variables(hrtf), attributes)
        except RuntimeError as error:  # netCDF reports a full disk so
            raise OSError(str(error)) from None
