"""From arguments and stdin to batches."""

import fcntl
import os
import select
import stat
import struct
import sys
import termios
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

import typer

from pinna.data.batch import Batch
from pinna.files import store
from pinna.files.meshes import READABLE, format_of, mesh_batch
from pinna.rig.interface import Rig, default_rig
from pinna_cli.messages import say

TEXT = ("csv", "tsv", "txt")
PIPE_PATIENCE_SECONDS = 3  # ssh leaves stdin open and silent for ever, so no command can wait for it


def data_is_piped(seconds: float = 0, first: bytes = store.HDF5_MAGIC[:1]) -> bool:
    """Whether stdin has data for us: a file with this first byte, or a pipe that fills in time.

    Nothing is read, since a shell loop may own what is there.
    """
    mode = os.fstat(0).st_mode
    if stat.S_ISREG(mode):
        return os.pread(0, 1, 0) == first
    if not (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)) or not select.select([0], [], [], seconds)[0]:
        return False
    return struct.unpack("i", fcntl.ioctl(0, termios.FIONREAD, bytes(4)))[0] > 0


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


class Source:
    """Reads any input that holds ears, with the options that say how."""

    def __init__(self, rig: Path | None = None, units: str | None = None, depth_encoding: str | None = None) -> None:
        self.rig, self.units, self.depth_encoding = load_rig(rig), units, depth_encoding

    def read(self, path: Path | None) -> Iterator[Batch]:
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
        return iter([mesh_batch(path, self.units or "mm")])

    def read_all(self, paths: Sequence[Path] | None) -> Iterator[Batch]:
        places(paths)
        return (batch for path in paths or [Path("-")] for batch in self.read(path))

    def _table(self, file: store.Place) -> Batch:
        from pinna.exchange.parameter_tables import read_parameters

        return read_parameters(file, self.rig, self.units)

    def _by_content(self, where: store.Place) -> Iterator[Batch]:
        """Stdin has no name, and may be a table of parameters."""
        with store.peeked(where) as (file, source, ours):
            yield from store.read(file, source) if ours or isinstance(where, Path) else [self._table(file)]
