"""From arguments and stdin to batches."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

import typer

from pinna.files import store
from pinna.files.batch import Batch
from pinna.files.meshes import READABLE, format_of, mesh_batch


def place(path: Path | None) -> Path | IO[bytes]:
    """The file that an argument names, or stdin."""
    if path is not None and str(path) != "-":
        return path
    if sys.stdin is None or sys.stdin.isatty():
        raise typer.BadParameter("no input; name a file, or pipe one in")
    return sys.stdin.buffer


def places(paths: Sequence[Path] | None) -> list[Path | IO[bytes]]:
    """The same for several arguments, each of which must exist before any work starts."""
    found = [place(path) for path in paths or [Path("-")]]
    for file in found:
        if isinstance(file, Path):
            file.stat()
    return found


def is_mesh_file(path: Path | None) -> bool:
    return path is not None and format_of(path) in READABLE


def read(path: Path | None, units: str = "mm") -> Iterator[Batch]:
    """The batches of any input that holds ears."""
    if path is not None and is_mesh_file(path):
        return iter([mesh_batch(path, units)])
    return store.read(place(path))


def read_all(paths: Sequence[Path] | None, units: str = "mm") -> Iterator[Batch]:
    places(paths)
    return (batch for path in paths or [Path("-")] for batch in read(path, units))
