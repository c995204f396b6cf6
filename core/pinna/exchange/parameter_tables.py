"""Parameters as CSV: a plain table with a row for each ear, and BezierPPM's `name,value` files for one ear."""

import csv
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np

from pinna.data.ears import Ears
from pinna.data.parameters import NAMES
from pinna.data.record import checked
from pinna.errors import PinnaError
from pinna.files import delimited, store
from pinna.files.atomic import new_file
from pinna.files.batch import Batch
from pinna.files.meshes import MILLIMETRES
from pinna.rig import channels
from pinna.rig.channels import CURVE_LABELS, KEY_LABELS, Channels, plain
from pinna.rig.interface import Rig, matching_rig
from pinna.rig.sampling import parameter_batch
from pinna.rig.template import RIG_OF_0_2
from pinna.version import __version__

NOT_IN_V3 = "shape.lobulus_form"
_LABELS = ("id", "rig")


def _layouts() -> tuple[dict[str, int], dict[str, int]]:
    """The names of v1 (and v2) and of v3 in file order, each with its place in `Channels.flat`."""
    places = Channels.from_flat(np.arange(len(Channels.at_rest().flat())))
    old, new = {}, {}

    def add(curve: str, end: str, channel: str, axes: Iterable[str], where: Iterable[int]) -> None:
        for axis, place in zip(axes, where):
            old[f"{channel}_{curve}-{end}_{axis}".removesuffix("_All")] = new[
                f"{end} bone-{curve}-{channel} {axis}"
            ] = place

    def add_mover(curve: str, end: str, mover: int) -> None:
        add(curve, end, "Location", "XYZ", places.location[mover])
        add(curve, end, "Rotation", "WXYZ", places.rotation[mover])

    add_mover("Parent", "Bendy", 0)
    add("Parent", "Bendy", "Scale", "XYZ", places.pose_scale)
    for label, place in zip(KEY_LABELS, places.keys):
        old[f"Shape_key_{label}"] = new[f"Shape-{label}-Weight"] = place
    for mover, bone in enumerate(channels.HANDLE_BONES, 1):
        curve, end = bone.split("-")
        add_mover(curve, end, mover)
    for label, place in zip(CURVE_LABELS, places.scales):
        add(label, "Bendy", "Scale", ["All"], [place])
    return old, new


_OLD, _NEW = _layouts()
_V3 = {name: place for name, place in _NEW.items() if "Lobulus-Form" not in name}
_PLACES = {plain(name): (place, layout is _NEW) for layout in (_OLD, _NEW) for name, place in layout.items()}


def _from_plain(sheet: delimited.Sheet, rig: Rig | None) -> Ears:
    lines, columns = sheet.columns()
    names = [name for name in columns if name not in _LABELS]
    if not names:
        raise PinnaError(f"{sheet.source} has no parameters; `parameter_table()` lists their names")
    digests = {digest.lower().removeprefix("rig-") for digest in columns.get("rig", ())}
    if len(digests) > 1:
        raise PinnaError(f"{sheet.source} mixes rigs ({', '.join(sorted(digests))}); give every row the same one")
    known = [name for name in names if name in NAMES] == names  # otherwise the batch names the unknown one
    values = np.array(
        [[sheet.number(c, line, name) if known else 0 for c, line in zip(columns[name], lines)] for name in names]
    )
    stem = Path(sheet.source).stem
    ids = [delimited.unguard(ear) or f"{stem}-{row}" for row, ear in enumerate(columns.get("id", [""] * len(lines)), 1)]
    digest = "".join(digests) or (rig.digest if rig else RIG_OF_0_2)
    rows = {"id": np.array(ids), "parameters": values.T}
    return Batch("parameters", rows, {"names": np.array(names)}, digest, source=sheet.source).require(Ears)


def _pairs(sheet: delimited.Sheet) -> tuple[Channels, dict[str, str], bool]:
    """The channels and `General` rows of a BezierPPM file, and whether it is v3."""
    values, general, seen, layouts = Channels.at_rest().flat(), {}, set(), set()
    for line, (name, *rest) in sheet.rows.items():
        if plain(name).startswith("general"):
            general[plain(name).removeprefix("general")] = " ".join(rest)
        elif plain(name) in _PLACES:
            place, v3 = _PLACES[plain(name)]
            if place in seen or len(rest) > 1:
                fault = "is given twice" if place in seen else "has more than one value"
                raise PinnaError(f"{name} in line {line} of {sheet.source} {fault}; keep one, with a decimal point")
            values[place] = sheet.number("".join(rest), line, name)
            if not np.isfinite(values[place]):
                raise PinnaError(f"{name} in line {line} of {sheet.source} is NaN or infinite; write a plain number")
            seen.add(place)
            layouts.add(v3)
        elif seen or any(map(delimited.is_number, rest)):  # what comes first and has no number is a title
            raise PinnaError(f"unknown parameter {name!r} in line {line} of {sheet.source}; use BezierPPM's names")
    if len(layouts) > 1:
        raise PinnaError(f"{sheet.source} mixes the names of v3 and of earlier layouts; keep to one")
    return Channels.from_flat(values), general, layouts != {False}


def _from_bezierppm(sheet: delimited.Sheet, rig: Rig | None, units: str | None) -> Ears:
    pose, general, v3 = _pairs(sheet)
    if ours := re.search(r"rig ([0-9a-f]{16})", general.get("apiname", "").lower()):
        rig = matching_rig(ours[1], sheet.source, rig)
    elif rig is None:
        raise PinnaError(
            f"{sheet.source} is a BezierPPM table, which means the same ear only on its own rig;"
            " name that .blend with `rig`, or apply it to pinna's anyway with `rig=template()`"
        )
    if not v3 and units is None and pose.location.any():
        raise PinnaError(
            f"{sheet.source} is a v1 or v2 table, which does not tell its unit; give `units='mm'` or `units='m'`"
        )
    if not np.linalg.norm(pose.rotation, axis=1).all():
        raise PinnaError(f"a rotation in {sheet.source} has W, X, Y and Z all 0; no rotation is W = 1")
    pose = replace(pose, location=pose.location * MILLIMETRES["m" if v3 else units or "mm"])
    return parameter_batch([Path(sheet.source).stem], channels.to_parameters(pose, rig.bones)[None], rig, sheet.source)


def read_parameters(place: store.Place, rig: Rig | None = None, units: str | None = None) -> Ears:
    """Any layout. BezierPPM's own files need their `rig`, and those of v1 and v2 the `units` of their locations."""
    with store.peeked(place) as (file, source, _):
        sheet = delimited.Sheet.parse(delimited.decode(file.read(delimited.MAX_BYTES + 1), source), source)
    firsts = [plain(cells[0]) for cells in sheet.rows.values()]
    if any(name in _PLACES or name == "generalmodel" for name in firsts):
        return checked(_from_bezierppm(sheet, rig, units))
    return _from_plain(sheet, rig)


def _first_words(path: Path) -> set[str]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return set(map(plain, re.split(r"[,;\t|\n]", file.read(1 << 16))))


def holds_parameters(path: Path) -> bool:
    """Whether a CSV file names any parameter, in any layout."""
    return not _first_words(path).isdisjoint({*_PLACES, *map(plain, NAMES)})


def takes_units(path: Path) -> bool:
    """Whether a CSV file is BezierPPM's v1 or v2, which alone do not fix the unit of their locations."""
    return not _first_words(path).isdisjoint(map(plain, _OLD))


class PlainWriter:
    """Writes batches of parameters as rows of id, rig and all 144 values."""

    def __init__(self, file: IO[str]) -> None:
        self._writer = csv.writer(file, lineterminator="\n")
        self._writer.writerow((*_LABELS, *NAMES))

    def write(self, ears: Ears) -> None:
        # The prefix keeps a spreadsheet from taking a digest such as 12e45… for a number.
        for ear, values in zip(ears.id, ears.parameters.tolist()):
            self._writer.writerow((delimited.guard(str(ear)), f"rig-{ears.rig}", *values))


def write_plain(path: Path, batches: Iterable[Ears]) -> None:
    with new_file(path) as part, part.open("w", encoding="utf-8", newline="") as file:
        writer = PlainWriter(file)
        for batch in batches:
            writer.write(batch)


def v3_text(ear: str, parameters: np.ndarray, rig: Rig, lossy: bool = False) -> str:
    """One ear as a v3 file, whose `General-APIName` names the rig."""
    if parameters[NAMES.index(NOT_IN_V3)] and not lossy:
        raise PinnaError(
            f"v3 cannot hold {NOT_IN_V3} (Lobulus-Form) of ear {ear}; use the plain layout, or drop it with `lossy`"
        )
    pose = channels.to_channels(parameters, rig.bones)
    values = (replace(pose, location=pose.location / MILLIMETRES["m"]).flat() + 0.0).tolist()
    general = {
        "Model": "BezierPPM",
        "Version": 3,
        "APIName": f"pinna for rig {rig.digest}",
        "APIVersion": __version__,
        "Author": "pinna",
    }
    rows = [(f"General-{name}", value) for name, value in general.items()] + [
        (name, values[at]) for name, at in _V3.items()
    ]
    return "".join(f"{name},{value}\n" for name, value in rows)
