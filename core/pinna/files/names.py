"""What file names say, and safe ones for ears."""

import re
from collections.abc import Iterable
from pathlib import Path

MESH_FORMATS = "ply", "stl", "obj", "glb", "off", "xyz"
TEXT_FORMATS = "csv", "tsv", "txt"
HDF5_FORMATS = "h5", "hdf5"
_LONGEST_STEM = 60


def format_of(path: Path) -> str:
    """Its suffix in lower case, without the dot."""
    return path.suffix[1:].lower()


def names_a_folder(path: str | Path) -> bool:
    """Whether an output is a folder, or is written as one."""
    return str(path).endswith("/") or Path(path).is_dir()


class FileNames:
    """Turns ids into names that stay inside a folder and differ, even where letter case does not count."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = set(taken)

    def __call__(self, ear: str) -> str:
        stem = re.sub(r"[^\w.-]", "_", ear)[:_LONGEST_STEM].lstrip(".-") or "ear"
        name = stem
        copy = 1
        while name.casefold() in self._taken:
            copy += 1
            name = f"{stem}-{copy}"
        self._taken.add(name.casefold())
        return name
