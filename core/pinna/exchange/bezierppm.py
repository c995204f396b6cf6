"""BezierPPM's `name,value` files, which hold one ear as Blender's pose channels."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pinna.data.ears import Ears
from pinna.data.parameters import NAMES
from pinna.data.record import checked
from pinna.errors import PinnaError
from pinna.files import delimited
from pinna.files.mesh_reading import MILLIMETRES
from pinna.rig.channels import CURVE_LABELS, HANDLE_BONES, KEY_LABELS, Channels, plain, to_channels, to_parameters
from pinna.rig.interface import Rig, matching_rig
from pinna.rig.sampling import parameter_batch
from pinna.version import __version__

NOT_IN_V3 = "shape.lobulus_form"


def _layouts() -> tuple[dict[str, int], dict[str, int]]:
    """The names of v1 (and v2) and of v3 in file order, each with its place in `Channels.flat`."""
    places = Channels.from_flat(np.arange(len(Channels.at_rest().flat())))
    v1: dict[str, int] = {}
    v3: dict[str, int] = {}

    def add(curve: str, end: str, channel: str, axes: Iterable[str], where: Iterable[int]) -> None:
        for axis, place in zip(axes, where):
            v1[f"{channel}_{curve}-{end}_{axis}".removesuffix("_All")] = place
            v3[f"{end} bone-{curve}-{channel} {axis}"] = place

    def add_bone(curve: str, end: str, bone: int) -> None:
        add(curve, end, "Location", "XYZ", places.location[bone])
        add(curve, end, "Rotation", "WXYZ", places.rotation[bone])

    add_bone("Parent", "Bendy", 0)
    add("Parent", "Bendy", "Scale", "XYZ", places.pose_scale)
    for label, place in zip(KEY_LABELS, places.keys):
        v1[f"Shape_key_{label}"] = place
        v3[f"Shape-{label}-Weight"] = place
    for bone, name in enumerate(HANDLE_BONES, 1):
        curve, end = name.split("-")
        add_bone(curve, end, bone)
    for label, place in zip(CURVE_LABELS, places.scales):
        add(label, "Bendy", "Scale", ["All"], [place])
    return v1, v3


_V1, _V3 = _layouts()
V1_NAMES = {plain(name): place for name, place in _V1.items()}
ALL_NAMES = V1_NAMES | {plain(name): place for name, place in _V3.items()}


@dataclass(frozen=True)
class _Contents:
    pose: Channels
    general: dict[str, str]  # the rows whose names start with `General`, by the rest of their names
    is_v3: bool


def _contents(sheet: delimited.Sheet) -> _Contents:
    values = Channels.at_rest().flat()
    general = {}
    name_by_place: dict[int, str] = {}
    for line, (name, *cells) in sheet.rows.items():
        where = f"in line {line} of {sheet.source}"
        if plain(name).startswith("general"):
            general[plain(name).removeprefix("general")] = " ".join(cells)
        elif (place := ALL_NAMES.get(plain(name))) is not None:
            if place in name_by_place or len(cells) > 1:
                fault = "is given twice" if place in name_by_place else "has more than one value"
                raise PinnaError(f"{name} {where} {fault}; keep one, with a decimal point")
            values[place] = sheet.number("".join(cells), line, name)
            if not np.isfinite(values[place]):
                raise PinnaError(f"{name} {where} is NaN or infinite; write a plain number")
            name_by_place[place] = plain(name)
        elif name_by_place or any(map(delimited.is_number, cells)):  # what comes first and has no number is a title
            raise PinnaError(f"unknown parameter {name!r} {where}; use BezierPPM's names")
    of_v1 = [name in V1_NAMES for name in name_by_place.values()]
    if any(of_v1) and not all(of_v1):
        raise PinnaError(f"{sheet.source} mixes the names of v3 and of earlier layouts; keep to one")
    return _Contents(Channels.from_flat(values), general, is_v3=not any(of_v1))


def is_bezierppm(sheet: delimited.Sheet) -> bool:
    firsts = (plain(cells[0]) for cells in sheet.rows.values())
    return any(name in ALL_NAMES or name == "generalmodel" for name in firsts)


def from_bezierppm(sheet: delimited.Sheet, rig: Rig | None, units: str | None) -> Ears:
    """The ear in a file of any version. Those that pinna wrote name their rig; v3 is in m, and others in `units`."""
    contents = _contents(sheet)
    pose = contents.pose
    if named := re.search(r"rig ([0-9a-f]{16})", contents.general.get("apiname", "").lower()):
        rig = matching_rig(named[1], sheet.source, rig)
    elif rig is None:
        raise PinnaError(
            f"{sheet.source} is a BezierPPM table, which means the same ear only on its own rig;"
            " name that .blend with `rig`, or apply it to pinna's anyway with `rig=template()`"
        )
    if not contents.is_v3 and units is None and pose.location.any():
        raise PinnaError(
            f"{sheet.source} is a v1 or v2 table, which does not tell its unit; give `units='mm'` or `units='m'`"
        )
    if not np.linalg.norm(pose.rotation, axis=1).all():
        raise PinnaError(f"a rotation in {sheet.source} has W, X, Y and Z all 0; no rotation is W = 1")
    unit = "m" if contents.is_v3 else units or "mm"
    parameters = to_parameters(replace(pose, location=pose.location * MILLIMETRES[unit]), rig.bones)
    return checked(parameter_batch([Path(sheet.source).stem], parameters[None], rig, sheet.source))


def v3_text(ear: str, parameters: np.ndarray, rig: Rig, lossy: bool = False) -> str:
    """One ear as a v3 file, whose `General-APIName` names the rig."""
    if parameters[NAMES.index(NOT_IN_V3)] and not lossy:
        raise PinnaError(
            f"v3 cannot hold {NOT_IN_V3} (Lobulus-Form) of ear {ear}; use the plain layout, or drop it with `lossy`"
        )
    pose = to_channels(parameters, rig.bones)
    in_metres = replace(pose, location=pose.location / MILLIMETRES["m"])
    values = (in_metres.flat() + 0.0).tolist()  # adding 0 turns −0 into 0
    rows = {
        "General-Model": "BezierPPM",
        "General-Version": 3,
        "General-APIName": f"pinna for rig {rig.digest}",
        "General-APIVersion": __version__,
        "General-Author": "pinna",
    }
    rows |= {name: values[place] for name, place in _V3.items() if "Lobulus-Form" not in name}
    return "".join(f"{name},{value}\n" for name, value in rows.items())
