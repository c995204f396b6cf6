"""The JSON file that describes a folder of views."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from pinna.data.cameras import SUBSETS, Cameras
from pinna.errors import PinnaError
from pinna.exchange.depth_encodings import ENCODINGS
from pinna.files.schema import FIRST_VERSION, check_kind

DETAIL_FILE = "detail.npy"  # a fit's, in its ear's folder
_CAMERA_KEYS = "azimuth", "elevation", "distance", "field_of_view"
_MOST_CAMERAS = max(SUBSETS)


@dataclass(frozen=True)
class FolderDescription:
    """What must be known of a folder to read its pictures."""

    cameras: Cameras
    numbers: list[int]  # in the pictures' names, one for each camera
    encoding: str | None = None  # of depth
    ids: Mapping[str, str] = field(default_factory=dict)  # of the ears, by the names of their folders
    detailed: tuple[str, ...] = ()  # the ears' folders that have a DETAIL_FILE
    history: tuple[str, ...] = ()


def write_description(path: Path, description: FolderDescription) -> None:
    """The pictures must be numbered from 0."""
    stored = {
        "format_version": FIRST_VERSION,
        "size": description.cameras.size,
        "cameras": [dict(zip(_CAMERA_KEYS, position)) for position in description.cameras.positions.tolist()],
        "depth": description.encoding,
        "detail": description.detailed,
        "ears": description.ids,
        "history": description.history,
    }
    path.write_text(json.dumps(stored, indent=1) + "\n")


def _parsed(path: Path) -> FolderDescription:
    stored = json.loads(path.read_text("utf-8-sig"))
    check_kind(str(path), "views", stored.get("format_version", FIRST_VERSION))
    positions = np.array([[camera[key] for key in _CAMERA_KEYS] for camera in stored["cameras"]], float)
    if not np.isfinite(positions).all() or not 0 < len(positions) <= _MOST_CAMERAS:
        raise ValueError("the cameras are not usable")
    if stored.get("depth") not in (None, *ENCODINGS):
        raise ValueError("the encoding of depth is unknown")
    return FolderDescription(
        cameras=Cameras(positions, int(stored["size"])),
        numbers=list(range(len(positions))),
        encoding=stored.get("depth"),
        ids={name: str(ear) for name, ear in stored.get("ears", {}).items()},
        detailed=tuple(map(str, stored.get("detail", ()))),
        history=tuple(map(str, stored.get("history", ()))),
    )


def read_description(path: Path) -> FolderDescription:
    try:
        return _parsed(path)
    except ValueError, TypeError, KeyError, AttributeError:
        raise PinnaError(f"{path} is not a camera file; write it as `write_views()` does") from None
