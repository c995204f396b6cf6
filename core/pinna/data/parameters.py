"""The 144 parameters: names, order, units, limits and sampling ranges."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches

import numpy as np

from pinna.errors import PinnaError

CURVES = (
    "lobulus",
    "helix_low",
    "helix_middle",
    "helix_up",
    "tragus",
    "antitragus",
    "anthelix",
    "crus_inferius_anthelicis",
    "crus_superius_anthelicis",
)
KEYS = (
    "antitragus_crease",
    "cavum_conchae_depth",
    "cymba_conchae_depth",
    "crus_helicis_prominence",
    "upper_helix_depth",
    "middle_helix_depth",
    "lower_helix_depth",
    "lobulus_form",
    "scapha_depth",
    "fossa_triangularis_depth",
    "crus_inferius_anthelicis_lower_crease",
    "crus_inferius_anthelicis_upper_crease",
    "crus_superius_anthelicis_lower_crease",
    "crus_superius_anthelicis_upper_crease",
    "tragus_upper_dent",
    "crus_helicis_upper_dent",
    "crus_helicis_lower_dent",
    "ear_canal_diameter",
)
ONE_SIDED_KEYS = ("crus_helicis_upper_dent", "crus_helicis_lower_dent")
MAX_EARS = 10**9
GROUPS = ("location", "rotation", "scale", "shape", "pose")

# Where each part lies in a row of parameters. A curve has start and end location, start and end rotation, scale.
PER_CURVE = 13
POSE = slice(0, 9)
POSE_LOCATION = slice(0, 3)
POSE_ROTATION = slice(3, 6)
POSE_SCALE = slice(6, 9)
BENDS = slice(POSE.stop, POSE.stop + len(CURVES) * PER_CURVE)
SHAPE = slice(BENDS.stop, BENDS.stop + len(KEYS))


@dataclass(frozen=True)
class Parameter:
    """One control of the rig. `sample` draws it within `default` ± `reach`, and never outside its limits."""

    name: str
    group: str
    unit: str
    default: float
    reach: float
    low: float
    high: float


def _along_axes(stem: str, like: Parameter) -> list[Parameter]:
    return [replace(like, name=f"{stem}.{axis}") for axis in "xyz"]


def _parameters() -> tuple[Parameter, ...]:
    pose_location = Parameter("", "pose", "mm", default=0, reach=2, low=-200, high=200)
    pose_rotation = Parameter("", "pose", "degree", default=0, reach=5, low=-180, high=180)
    pose_scale = Parameter("", "pose", "1", default=1, reach=0.1, low=0.25, high=4)
    location = Parameter("", "location", "mm", default=0, reach=1, low=-20, high=20)
    rotation = Parameter("", "rotation", "degree", default=0, reach=4, low=-90, high=90)
    scale = Parameter("", "scale", "1", default=1, reach=0.08, low=0.25, high=4)
    shape = Parameter("", "shape", "1", default=0, reach=0.4, low=-1, high=1)

    rows = _along_axes("pose.location", pose_location)
    rows += _along_axes("pose.rotation", pose_rotation)
    rows += _along_axes("pose.scale", pose_scale)
    for curve in CURVES:
        for end in ("start", "end"):
            rows += _along_axes(f"{curve}.{end}.location", location)
        for end in ("start", "end"):
            rows += _along_axes(f"{curve}.{end}.rotation", rotation)
        rows.append(replace(scale, name=f"{curve}.scale"))
    for key in KEYS:
        rows.append(replace(shape, name=f"shape.{key}", low=0 if key in ONE_SIDED_KEYS else shape.low))
    return tuple(rows)


PARAMETERS = _parameters()
NAMES = tuple(parameter.name for parameter in PARAMETERS)
DEFAULT = np.array([parameter.default for parameter in PARAMETERS], float)
REACH = np.array([parameter.reach for parameter in PARAMETERS], float)
LOW = np.array([parameter.low for parameter in PARAMETERS], float)
HIGH = np.array([parameter.high for parameter in PARAMETERS], float)
LOCATIONS = np.array([parameter.group == "location" for parameter in PARAMETERS])  # those that the study varies


def complete(values: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """Rows (n, 144) in the rig's order, from columns with any of its names; the others keep their defaults."""
    if values.ndim != 2 or values.shape[1] != len(names) or values.dtype.kind not in "fiu":
        raise PinnaError(f"parameters of shape {values.shape} do not fit {len(names)} names; give one number per name")
    if tuple(names) == NAMES:
        return np.ascontiguousarray(values, float)
    rows = np.tile(DEFAULT, (len(values), 1))
    for column, name in enumerate(names):
        if name not in NAMES:
            close = get_close_matches(name, NAMES, 1)
            remedy = f"did you mean {close[0]}?" if close else "`parameter_table()` lists the names"
            raise PinnaError(f"unknown parameter {name!r}; {remedy}")
        if name in names[:column]:
            raise PinnaError(f"parameter {name} is given twice; remove one")
        rows[:, NAMES.index(name)] = values[:, column]
    return rows


def check(rows: np.ndarray, ids: Sequence[str] | np.ndarray) -> None:
    """Refuse rows (n, 144) that hold NaN or pass a limit."""
    within_limits = (rows >= LOW) & (rows <= HIGH)
    if not within_limits.all():
        row, column = np.argwhere(~within_limits)[0]
        parameter = PARAMETERS[column]
        value = rows[row, column]
        shown = "NaN" if np.isnan(value) else f"{value:g}"
        raise PinnaError(
            f"{parameter.name} of ear {ids[row]} is {shown}; give a number from {parameter.low:g} to {parameter.high:g}"
        )
