"""Messages and progress, all on stderr."""

import os
import shutil
import stat
import sys
import time
from collections.abc import Iterable, Iterator, Sized
from contextlib import suppress
from typing import TypeVar

from pinna.errors import printable

Item = TypeVar("Item", bound=Sized)
_CLEAR = "\r\x1b[K"
_hushed = False


def _line(text: str) -> str:
    return f"{' '.join(['pinna', *sys.argv[1:2]])}: {printable(text)}"


def hush(quiet: bool = True) -> None:
    """Say nothing from now on, in a process whose work another one reports."""
    global _hushed
    _hushed = quiet


def _send(text: str) -> None:
    if _hushed:
        return
    with suppress(OSError):  # a log that has gone away must not end hours of work
        sys.stderr.write(text)
        sys.stderr.flush()


def say(text: str) -> None:
    """One line that stays."""
    _send(_CLEAR * sys.stderr.isatty() + _line(text) + "\n")


def status(text: str = "") -> None:
    """A line that the next one replaces, shown only on a terminal. No text clears it."""
    if sys.stderr.isatty():
        _send(_CLEAR + (_line(text)[: shutil.get_terminal_size().columns - 1] if text else ""))


def counted(items: Iterable[Item]) -> Iterator[Item]:
    """Pass batches on and show the number of ears so far, in the last stage of a pipe only."""
    last = not stat.S_ISFIFO(os.fstat(1).st_mode)
    count, start = 0, time.monotonic()
    for item in items:
        yield item
        count += len(item)
        if last and (seconds := time.monotonic() - start) > 1:
            status(f"{count:,} ears, {count / seconds:,.1f} a second")
    if last:
        status()


def duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.{int(seconds < 10 * length)}f} {unit}"
    return f"{seconds:.0f} s"
