"""Where results go: a named file, a pipe, a redirected file, or a default name when people are watching stdout."""

import fcntl
import os
import shlex
import shutil
import stat
import sys
import tempfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from pinna.data.ears import Ears
from pinna.data.fits import Fits
from pinna.data.history import step
from pinna.data.record import Record, Wanted
from pinna.data.table import Table
from pinna.errors import PinnaError
from pinna.files import store, stream, tables
from pinna.files.atomic import cannot_write, new_file, refuse_input, reserve
from pinna.files.meshes import READABLE, format_of
from pinna.files.schema import CAMERA_FILE, PARAMETER_FILE
from pinna_cli.messages import counted, say

Paths = Sequence[Path | None] | None
OTHER_FORMATS = (*READABLE, "blend", "png", "exr", "sofa", "wav", "flac")  # never those of HDF5 or a table


def this_step(seed: int | None = None, private: Collection[Path] = ()) -> str:
    """This command's entry in the history, without the `private` files, which belong to other outputs."""
    return step(shlex.join(["pinna", *(word for word in sys.argv[1:] if Path(word) not in private)]), seed)


def stamped(batches: Iterable[Wanted], seed: int | None = None, private: Collection[Path] = ()) -> Iterator[Wanted]:
    """The batches with this command at the end of their history."""
    entry = this_step(seed, private)
    return (b if b.history[-1:] == (entry,) else replace(b, history=(*b.history, entry)) for b in batches)


def parameters_alone(batches: Iterable[Record]) -> Iterator[Ears]:
    """Ears for a CSV table or a Blender file. Says at the end what else they held."""
    others: set[str] = set()
    for batch in batches:
        ears = batch.require(Ears)
        others |= ears.rows.keys() - {"id", "parameters"}
        if isinstance(ears, Fits) and any(ears.head):
            others.add("the head")
        yield ears
    if others:
        say(f"this format holds the parameters alone, and leaves out {', '.join(sorted(others))}")


def _named(inputs: Paths) -> list[Path]:
    """The inputs that have names, the tables that are read with a folder of views, and stdin."""
    named = list(filter(None, inputs or ()))
    inside = [path / name for path in named if path.is_dir() for name in (CAMERA_FILE, PARAMETER_FILE)]
    return [*named, *inside, Path("/dev/stdin")]


def claim(path: Path, force: bool, inputs: Paths = None) -> Path:
    """Refuse, before any work, an output that would replace something or that cannot be written."""
    refuse_input(path, _named(inputs))
    if path.exists() and not force:
        raise PinnaError(f"{path} exists; choose another name, or replace it with --force")
    folder = path.resolve().parent
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise PinnaError(f"cannot write {path}: its folder is missing or read-only; create it, or choose another")
    reserve(path, _named(inputs))
    return path


def claim_plot(path: Path, force: bool, inputs: Paths = None) -> None:
    from pinna.report import plots

    plots.checked_format(claim(path, force, inputs))


def claim_folder(path: Path, force: bool, inputs: Paths = None) -> Path:
    if path.exists() and not path.is_dir():
        raise PinnaError(f"{path} is a file, not a folder; choose another name")
    if path.is_dir() and not force and any(path.iterdir()):
        raise PinnaError(f"{path} exists and is not empty; choose another name, or write into it with --force")
    if not path.is_dir():
        return claim(path, force, inputs)
    reserve(path, _named(inputs))
    return path


def _discarded() -> bool:
    return os.path.samestat(os.fstat(1), os.stat(os.devnull))


def watched() -> bool:
    """Whether stdout is a terminal or a log: appended to, already written to, or shared with stderr."""
    out = os.fstat(1)
    log = stat.S_ISREG(out.st_mode) and (out.st_size > 0 or fcntl.fcntl(1, fcntl.F_GETFL) & os.O_APPEND)
    return not _discarded() and bool(os.isatty(1) or log or os.path.samestat(out, os.fstat(2)))


@contextmanager
def _stdout() -> Iterator[None]:
    """Puts a failed write into words, and empties a redirected file that would otherwise pass for complete."""
    own_file = stat.S_ISREG(os.fstat(1).st_mode) and not watched()
    try:
        yield
        sys.stdout.flush()
    except BaseException as error:
        if own_file:
            os.ftruncate(1, 0)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # what is still buffered must not fail again at exit
        if isinstance(error, BrokenPipeError):
            sys.exit(141)  # as if by SIGPIPE: the next stage has stopped, and says why
        if isinstance(error, OSError):
            raise cannot_write("stdout", error) from None
        raise


def _fill_stdout(batches: Iterable[Record]) -> None:
    """HDF5 reads back what it writes, but the shell opened the file for writing only."""
    with suppress(FileNotFoundError, PermissionError), open("/dev/fd/1", "r+b", buffering=0) as file:
        store.write_into(file.fileno(), batches)
        os.lseek(1, 0, os.SEEK_END)
        return
    with tempfile.TemporaryFile() as spool:  # where it cannot be opened anew, as on macOS
        store.write_into(spool.fileno(), batches)
        spool.seek(0)
        shutil.copyfileobj(spool, sys.stdout.buffer)


def destination(path: Path | None, default: str) -> tuple[Path | None, bool]:
    """The file to write, or None for stdout, and whether that is a default name, which must be announced."""
    path = None if str(path) == "-" else path
    return (Path(default), True) if path is None and watched() else (path, False)


class Sink:
    """A stage's HDF5 output. Make it before the work starts, so that it can refuse in time."""

    def __init__(self, path: Path | None, default: str, force: bool, inputs: Paths = None) -> None:
        path, self.announce = destination(path, default)
        if path and format_of(path) in OTHER_FORMATS:
            raise PinnaError(f"this stage writes HDF5, which {path} does not name; end the name in .h5")
        self.path = path and claim(path, force, inputs)

    def write(self, batches: Iterable[Record], seed: int | None = None, private: Collection[Path] = ()) -> None:
        batches = stamped(counted(batches), seed, private)
        if self.path and self.path.suffix.lower() == ".csv":
            from pinna.exchange.parameter_tables import write_plain

            write_plain(self.path, parameters_alone(batches))
            return
        if self.path:
            count = store.write(self.path, batches)
            if self.announce:
                say(f"wrote {count:,} ear{'s' * (count != 1)} to {self.path}")
            return
        with _stdout():
            if stat.S_ISREG(os.fstat(1).st_mode):
                _fill_stdout(batches)
            else:
                stream.write(sys.stdout.buffer, batches)


def print_text(text: str) -> None:
    with _stdout():
        sys.stdout.write(text)


def print_bytes(data: bytes) -> None:
    with _stdout():
        sys.stdout.buffer.write(data)


class TableSink:
    """A table's output: aligned for people, CSV for programs, JSON on request, or a file by its suffix."""

    def __init__(self, path: Path | None, json: bool, force: bool, inputs: Paths = None) -> None:
        self.path = None if path is None or str(path) == "-" else claim(path, force, inputs)
        if self.path and format_of(self.path) in OTHER_FORMATS:
            raise PinnaError(f"this writes a table, which {path} does not name; end the name in .csv, .jsonl or .h5")
        suffix = self.path.suffix.lower() if self.path else ""
        self.json, self.hdf5 = json or suffix in (".json", ".jsonl"), suffix in (".h5", ".hdf5")
        self.aligned = not self.path and watched()
        if self.json and self.hdf5:
            raise PinnaError(f"--json does not fit {path}; leave it out, or end the name in .jsonl")

    def _print(self, file: IO[str], sections: Sequence[Table | list[dict[str, Any]]]) -> None:
        def rows(section: Table | list[dict[str, Any]]) -> Iterable[dict[str, Any]]:
            return section.each_row() if isinstance(section, Table) else section

        everything = (row for section in sections for row in rows(section))
        if self.json:
            tables.write_json(file, everything)
        elif self.aligned:
            for index, section in enumerate(sections):
                file.write("\n" * bool(index))
                tables.write_aligned(file, rows(section))
        else:
            tables.write_csv(
                file, {name: None for section in sections for name in next(iter(rows(section)))}, everything
            )

    def write(self, *sections: Table | list[dict[str, Any]]) -> None:
        """Sections stand apart when aligned, and otherwise share one header."""
        sections = tuple(filter(len, sections))
        if not self.path:
            with _stdout():
                self._print(sys.stdout, sections)
        elif self.hdf5:
            first = sections[0]
            table = (
                first
                if isinstance(first, Table)
                else Table.of(row for s in sections if isinstance(s, list) for row in s)
            )
            store.write(self.path, replace(table, history=(*table.history, this_step())))
        else:
            with new_file(self.path) as part, part.open("w", encoding="utf-8", newline="") as file:
                self._print(file, sections)
