"""From arguments and stdin to records."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

import typer

from pinna.data.record import Record
from pinna.errors import ignore
from pinna.exchange.reading import each_input, is_views_folder, read
from pinna.files import store
from pinna.files.names import MESH_FORMATS, TEXT_FORMATS, format_of
from pinna.rig.interface import Rig, default_rig
from pinna_cli.messages import say


def place(path: Path | None) -> Path | IO[bytes]:
    """The file that an argument names, or stdin."""
    if path is not None and str(path) != "-":
        return path
    if sys.stdin is None or sys.stdin.isatty():
        raise typer.BadParameter("no input; name a file, or pipe one in")
    return sys.stdin.buffer


def places(paths: Sequence[Path | None] | None) -> list[Path | IO[bytes]]:
    """The same for several arguments, each of which must exist before any work starts."""
    found = [place(path) for path in paths or [None]]
    for file in found:
        if isinstance(file, Path):
            file.stat()
    return found


def load_rig(path: Path | None) -> Rig | None:
    """The rig that --rig names."""
    if path is None:
        return None
    if str(path) == "builtin":
        return default_rig()
    from pinna.blender.rig import BlendRig

    return BlendRig(path)


def _may_take_units(where: store.Place) -> bool:
    if not isinstance(where, Path):  # stdin has no name, and may be a table of parameters
        with store.peeked(where) as (_, _, is_ours):
            return not is_ours
    if format_of(where) in TEXT_FORMATS and where.is_file():
        from pinna.exchange.parameter_tables import takes_units

        return takes_units(where)
    return format_of(where) in MESH_FORMATS


def check_reading_options(
    paths: Sequence[Path | None] | None, units: str | None = None, depth_encoding: str | None = None
) -> None:
    """Refuse those that none of the inputs uses."""
    if units not in (None, "mm") and not any(map(_may_take_units, each_input(places(paths), ignore))):
        reason = "only mesh files and BezierPPM's v1 and v2 tables take it, and the input is neither; leave it out"
        raise typer.BadParameter(reason, param_hint="--units")
    if depth_encoding and not any(path and is_views_folder(path) for path in paths or ()):
        raise typer.BadParameter("only a folder of views takes it; leave it out", param_hint="--depth-encoding")


class Source:
    """The inputs of a command that takes ears, with the options that say how to read them."""

    def __init__(
        self,
        paths: Sequence[Path | None] | None,
        rig: Path | None = None,
        units: str | None = None,
        depth_encoding: str | None = None,
    ) -> None:
        check_reading_options(paths, units, depth_encoding)
        self.rig = load_rig(rig)
        self._paths = paths
        self._units = units
        self._depth_encoding = depth_encoding

    def __iter__(self) -> Iterator[Record]:
        """The records of all inputs in turn."""
        return self.read(*self._paths or [None])

    def read(self, *paths: Path | None) -> Iterator[Record]:
        """Those of some of them."""
        return read(places(paths), self.rig, self._units, self._depth_encoding, "parameters", say)
