"""Finds the sound files in a folder, and the settings that their names give."""

import re
from collections import defaultdict
from pathlib import Path

from pinna.errors import PinnaError
from pinna.files.names import format_of
from pinna.files.sounds import FORMATS

LEAST_SETTINGS = 4  # the anchor and three more, since any two points correlate perfectly
_NUMBER = re.compile(r"((?:(?<![^_=])-)?\d+(?:\.\d+)?)")  # a hyphen is a sign only at the start, or after _ or =


def _natural_order(path: Path) -> list[str | float]:
    """A key of text and numbers by turns, which sorts 2 before 10."""
    parts = _NUMBER.split(path.name.casefold())
    return [float(part) if index % 2 else part for index, part in enumerate(parts)]


def _visible(folder: Path) -> list[Path]:
    """Without hidden files, and without such as __MACOSX."""
    return sorted((path for path in folder.iterdir() if not path.name.startswith((".", "__"))), key=_natural_order)


def sound_files(path: Path) -> list[Path]:
    """A file itself, or those of a folder in the order that people give them: 2 before 10."""
    if not path.is_dir():
        path.stat()  # raises if there is none
        return [path]
    files = [file for file in _visible(path) if format_of(file) in FORMATS and file.is_file()]
    if not files:
        raise PinnaError(f"{path} holds no sound file; give one of {', '.join(FORMATS)}")
    return files


def _settings_in(names: list[str], folder: Path) -> list[float]:
    """The first number in which the names differ."""
    numbers_by_name = [[float(number) for number in _NUMBER.findall(name)] for name in names]
    for numbers in zip(*numbers_by_name):
        if len(set(numbers)) > 1:
            return list(numbers)
    raise PinnaError(f"the names in {folder} do not give the settings; name a subfolder by each one's value")


def recordings(folder: Path) -> dict[float, list[Path]]:
    """The files of each setting, ascending: the first number in which subfolders' or files' names differ."""
    subfolders = [path for path in _visible(folder) if path.is_dir()]
    entries = subfolders or sound_files(folder)
    names = [entry.name if subfolders else entry.stem for entry in entries]
    files = defaultdict[float, list[Path]](list)
    for setting, entry in zip(_settings_in(names, folder), entries):
        files[setting] += sound_files(entry)
    if len(files) < LEAST_SETTINGS:
        raise PinnaError(f"{folder} has {len(files)} settings; give an anchor and at least three more")
    return dict(sorted(files.items()))
