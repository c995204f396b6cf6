"""From arguments and stdin to batches."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

import typer

from pinna.data.record import Record
from pinna.files import store
from pinna.files.meshes import READABLE, format_of, mesh_batch
from pinna.rig.interface import Rig, default_rig
from pinna_cli.messages import say

TEXT = ("csv", "tsv", "txt")
_UNUSED_UNITS = typer.BadParameter(
    "only mesh files and BezierPPM's v1 and v2 tables take it, and the input is neither; leave it out",
    param_hint="--units",
)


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


def load_rig(path: Path | None) -> Rig | None:
    """The rig that --rig names."""
    if path is None or str(path) == "builtin":
        return default_rig() if path else None
    from pinna.blender.rig import BlendRig

    return BlendRig(path)


def is_foreign(path: Path | None) -> bool:
    """Whether an argument names something other than pinna's own HDF5 or stream."""
    return path is not None and (path.is_dir() or format_of(path) in (*READABLE, *TEXT, "blend"))


def _takes_units(path: Path) -> bool:
    if format_of(path) not in TEXT or not path.is_file():
        return format_of(path) in READABLE
    from pinna.exchange.parameter_tables import takes_units

    return takes_units(path)


class Source:
    """Reads any input that holds ears, with the options that say how. It refuses those that none of `paths` uses."""

    def __init__(
        self,
        paths: Sequence[Path | None] | None,
        rig: Path | None = None,
        units: str | None = None,
        depth_encoding: str | None = None,
        any_size: bool = False,
    ) -> None:
        named = [path for path in paths or () if path and str(path) != "-"]
        self._units_unused = units not in (None, "mm") and not any(map(_takes_units, named))
        if self._units_unused and paths and len(named) == len(paths):  # stdin may still bring a table
            raise _UNUSED_UNITS
        if depth_encoding and not any(path.is_dir() for path in named):
            raise typer.BadParameter("only a folder of views takes it; leave it out", param_hint="--depth-encoding")
        self.rig, self.units, self.depth_encoding = load_rig(rig), units, depth_encoding
        self.any_size = any_size

    def read(self, path: Path | None) -> Iterator[Record]:
        if path is None or not is_foreign(path):
            return self._by_content(place(path))
        if path.is_dir():
            from pinna.exchange.folders import read_folder

            return read_folder(path, self.depth_encoding, say, self.rig)
        if format_of(path) == "blend":
            from pinna.blender.rig import BlendRig

            return iter([BlendRig(path).saved_pose()])
        if format_of(path) in TEXT:
            return iter([self._table(path)])
        return iter([mesh_batch(path, self.units, say, self.any_size)])

    def read_all(self, paths: Sequence[Path] | None) -> Iterator[Record]:
        places(paths)
        return (batch for path in paths or [Path("-")] for batch in self.read(path))

    def _table(self, file: store.Place) -> Record:
        from pinna.exchange.parameter_tables import read_parameters

        return read_parameters(file, self.rig, self.units)

    def _by_content(self, where: store.Place) -> Iterator[Record]:
        """Stdin has no name, and may be a table of parameters."""
        with store.peeked(where) as (file, source, ours):
            if ours and self._units_unused:
                raise _UNUSED_UNITS
            yield from store.read(file, source) if ours or isinstance(where, Path) else [self._table(file)]
