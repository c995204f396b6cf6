"""Where records and tables go. Make a sink before the work starts, so that it can refuse in time."""

import sys
from collections.abc import Collection, Iterable
from pathlib import Path

from pinna.data.record import Record
from pinna.data.table import Table
from pinna.errors import PinnaError, plural
from pinna.files import store
from pinna.files.names import HDF5_FORMATS, MESH_FORMATS, format_of
from pinna.files.table_writing import write_table
from pinna_cli import stdout
from pinna_cli.claims import Paths, claim
from pinna_cli.history import stamped
from pinna_cli.messages import counted, say

OTHER_FORMATS = *MESH_FORMATS, "blend", "png", "exr", "sofa", "wav", "flac"  # never those of HDF5 or a table


class Sink:
    """A stage's output: a named file, a pipe, a redirected file, or a default name when people are watching stdout."""

    def __init__(self, path: Path | None, default: str, force: bool, inputs: Paths = None) -> None:
        path, self.announce = stdout.destination(path, default)
        if path and format_of(path) in OTHER_FORMATS:
            raise PinnaError(f"this stage writes HDF5, which {path} does not name; end the name in .h5")
        self.path = claim(path, force, inputs) if path else None

    def write(self, batches: Iterable[Record], seed: int | None = None, private: Collection[Path] = ()) -> None:
        """`seed` and `private` are as for `this_step`."""
        batches = stamped(counted(batches), seed, private)
        if self.path is None:
            stdout.print_records(batches)
        elif format_of(self.path) == "csv":
            from pinna.exchange.parameter_tables import write_parameters

            write_parameters(self.path, batches, note=say)
        else:
            count = store.write(self.path, batches)
            if self.announce:
                say(f"wrote {plural(count, 'ear')} to {self.path}")


class TableSink:
    """A table's output: aligned for people, CSV for programs, JSON on request, or a file by its suffix."""

    def __init__(self, path: Path | None, json: bool, force: bool, inputs: Paths = None) -> None:
        self.path = None if path is None or str(path) == "-" else claim(path, force, inputs)
        suffix = format_of(self.path) if self.path else ""
        if suffix in OTHER_FORMATS:
            raise PinnaError(f"this writes a table, which {path} does not name; end the name in .csv, .jsonl or .h5")
        if json and suffix in HDF5_FORMATS:
            raise PinnaError(f"--json does not fit {path}; leave it out, or end the name in .jsonl")
        self.format = None
        if json:
            self.format = "jsonl"
        elif self.path is None and stdout.watched():
            self.format = "aligned"

    def write(self, *tables: Table) -> None:
        if self.path:
            write_table(self.path, *stamped(tables), format=self.format)
        else:
            with stdout.writing():
                write_table(sys.stdout, *tables, format=self.format)
