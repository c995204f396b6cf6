"""Refuses, before any work, an output that would replace something or that cannot be written."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from pinna.errors import PinnaError
from pinna.files.atomic import refuse_output, reserve
from pinna.files.schema import CAMERA_FILE, PARAMETER_FILE

Paths = Sequence[Path | None] | None


def _read_from(folder: Path) -> list[Path]:
    from pinna.exchange.reading import IN_A_FOLDER, WITH_SOFA, files_in, is_views_folder

    if is_views_folder(folder):
        return [folder / CAMERA_FILE, folder / PARAMETER_FILE]
    return files_in(folder, IN_A_FOLDER)[0] + files_in(folder, WITH_SOFA)[0]


@cache  # a batch claims an output for each of its inputs
def _protected(inputs: tuple[Path | None, ...]) -> list[Path]:
    """The inputs that have names, the files that are read from those that are folders, and stdin."""
    named = [path for path in inputs if path]
    inside = [file for path in named if path.is_dir() for file in _read_from(path)]
    return [*named, *inside, Path("/dev/stdin")]


def claim(path: Path, force: bool, inputs: Paths = None) -> Path:
    protected = _protected(tuple(inputs or ()))
    refuse_output(path, force, protected)
    reserve(path, protected)
    return path


def claim_plot(path: Path, force: bool, inputs: Paths = None) -> None:
    from pinna.report import plots

    plots.checked_format(claim(path, force, inputs))


def claim_folder(path: Path, force: bool, inputs: Paths = None) -> Path:
    if not path.exists():
        return claim(path, force, inputs)
    if not path.is_dir():
        raise PinnaError(f"{path} is a file, not a folder; choose another name")
    if not force and any(path.iterdir()):
        raise PinnaError(f"{path} exists and is not empty; choose another name, or write into it with --force")
    reserve(path, _protected(tuple(inputs or ())))
    return path
