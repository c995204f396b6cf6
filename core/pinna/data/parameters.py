"""The 144 parameters: names, order, units, limits and sampling ranges."""

from collections.abc import Sequence
from dataclasses import dataclass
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


def _parameters() -> tuple[Parameter, ...]:
    def vector(stem: str, group: str, unit: str, *numbers: float) -> list[Parameter]:
        return [Parameter(f"{stem}.{axis}", group, unit, *numbers) for axis in "xyz"]

    rows = vector("pose.location", "pose", "mm", 0, 2, -200, 200)
    rows += vector("pose.rotation", "pose", "degree", 0, 5, -180, 180)
    rows += vector("pose.scale", "pose", "1", 1, 0.1, 0.25, 4)
    for curve in CURVES:
        for end in ("start", "end"):
            rows += vector(f"{curve}.{end}.location", "location", "mm", 0, 1, -20, 20)
        for end in ("start", "end"):
            rows += vector(f"{curve}.{end}.rotation", "rotation", "degree", 0, 4, -90, 90)
        rows.append(Parameter(f"{curve}.scale", "scale", "1", 1, 0.08, 0.25, 4))
    rows += [Parameter(f"shape.{key}", "shape", "1", 0, 0.4, 0 if key in ONE_SIDED_KEYS else -1, 1) for key in KEYS]
    return tuple(rows)


PARAMETERS = _parameters()
NAMES = tuple(parameter.name for parameter in PARAMETERS)
DEFAULT, REACH, LOW, HIGH = np.array([(p.default, p.reach, p.low, p.high) for p in PARAMETERS], float).T.copy()
LOCATIONS = np.array([p.group == "location" for p in PARAMETERS])  # those that the study varies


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
