"""What stdout is, and writing to it safely."""

import fcntl
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from signal import SIGPIPE

from pinna.data.record import Record
from pinna.files import store, stream
from pinna.files.atomic import cannot_write
from pinna_cli.exit_status import signalled

STDOUT = 1
STDERR = 2


def _is_file() -> bool:
    return stat.S_ISREG(os.fstat(STDOUT).st_mode)


def watched() -> bool:
    """Whether stdout is a terminal or a log: appended to, already written to, or shared with stderr."""
    out = os.fstat(STDOUT)
    if os.path.samestat(out, os.stat(os.devnull)):
        return False
    is_log = _is_file() and (out.st_size > 0 or fcntl.fcntl(STDOUT, fcntl.F_GETFL) & os.O_APPEND)
    return bool(os.isatty(STDOUT) or is_log or os.path.samestat(out, os.fstat(STDERR)))


def destination(path: Path | None, default: str) -> tuple[Path | None, bool]:
    """The file to write, or None for stdout, and whether that is a default name, which must be announced."""
    if path is not None and str(path) != "-":
        return path, False
    return (Path(default), True) if watched() else (None, False)


@contextmanager
def writing() -> Iterator[None]:
    """Puts a failed write into words, and empties a redirected file that would otherwise pass for complete."""
    is_own_file = _is_file() and not watched()
    try:
        yield
        sys.stdout.flush()
    except BaseException as error:
        if is_own_file:
            os.ftruncate(STDOUT, 0)
        os.dup2(os.open(os.devnull, os.O_WRONLY), STDOUT)  # what is still buffered must not fail again at exit
        if isinstance(error, BrokenPipeError):
            sys.exit(signalled(SIGPIPE))  # the next stage has stopped, and says why
        if isinstance(error, OSError):
            raise cannot_write("stdout", error) from None
        raise


def _fill_file(batches: Iterable[Record]) -> None:
    """HDF5 reads back what it writes, but the shell opened the file for writing only."""
    with suppress(FileNotFoundError, PermissionError), open(f"/dev/fd/{STDOUT}", "r+b", buffering=0) as file:
        store.write_into(file.fileno(), batches)
        os.lseek(STDOUT, 0, os.SEEK_END)
        return
    with tempfile.TemporaryFile() as spool:  # where it cannot be opened anew, as on macOS
        store.write_into(spool.fileno(), batches)
        spool.seek(0)
        shutil.copyfileobj(spool, sys.stdout.buffer)


def print_records(batches: Iterable[Record]) -> None:
    """Plain HDF5 into a redirected file, and else a stream."""
    with writing():
        if _is_file():
            _fill_file(batches)
        else:
            stream.write(sys.stdout.buffer, batches)


def print_text(text: str) -> None:
    with writing():
        sys.stdout.write(text)


def print_bytes(data: bytes) -> None:
    with writing():
        sys.stdout.buffer.write(data)
