"""The ways in which OpenEXR files hold depth: ours in mm, Blender's in its own unit, and BezierPPM's inverted."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from pinna.data.cameras import DISTANCE_MM, stored_depth
from pinna.errors import PinnaError
from pinna.files.pictures import read_depth
from pinna.files.schema import CAMERA_FILE

# Millimetres from a value in the file, for a camera at this distance in mm from the origin.
ENCODINGS: dict[str, Callable[[Any, float], Any]] = {
    "mm": lambda value, distance: value,
    "m": lambda value, distance: 1000 * value,
    "v1": lambda value, distance: (1 - value) * distance,
    "v3": lambda value, distance: (1 - value) * 1.25 * distance,
}

# An ear's median depth lies within this range around the origin's, which no two encodings can both give.
_MOST_IN_FRONT_MM = 28
_MOST_BEHIND_MM = 14

_BACKGROUND_SIZE = 6e4  # just under the largest half float, to which a background of 1e10 may have been clipped


def _foreground(values: np.ndarray) -> np.ndarray:
    """With NaN for the background: whatever is huge or not finite or, in a file with no such values, 0."""
    is_huge = ~(np.abs(values) < _BACKGROUND_SIZE)
    is_background = is_huge if is_huge.any() else values == 0
    return np.where(is_background, np.nan, values)


def guess_encoding(path: Path, distance: float) -> str:
    """The one that puts the ear in a depth file near the origin, for a camera `distance` mm from there."""
    values = read_depth(path)
    foreground = _foreground(values)
    median = np.nanmedian(foreground) if np.isfinite(foreground).any() else np.nan
    background_is_far = values.max() >= _BACKGROUND_SIZE  # inverted depth would have made it negative
    for name in ("mm", "m") if background_is_far else ("mm", "v1", "v3"):
        behind_origin = ENCODINGS[name](median, distance) - distance
        if -_MOST_IN_FRONT_MM < behind_origin < _MOST_BEHIND_MM:
            return name
    raise PinnaError(
        f"depth in {path} (median {median:.4g}) fits no encoding for cameras {distance:g} mm away;"
        f" give `depth_encoding`, and the cameras in a {CAMERA_FILE}"
    )


def decode(values: np.ndarray, encoding: str, distance: float, path: Path) -> np.ndarray:
    """Stored depth from the values in one file. What lies too far to be stored is background, but too near is wrong."""
    depth_mm = ENCODINGS[encoding](_foreground(values), distance)
    depth = stored_depth(depth_mm)
    is_too_near = np.isfinite(depth_mm) & (depth_mm < DISTANCE_MM) & (depth == 0)
    if is_too_near.any() or not depth.any():
        raise PinnaError(f"{path} read as {encoding} shows no ear 72 to 328 mm away; check `depth_encoding`")
    return depth
