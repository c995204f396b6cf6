"""Messages and progress, all on stderr."""

import os
import stat
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING

from pinna.errors import printable

if TYPE_CHECKING:
    from rich.progress import Progress

LOG_SECONDS = 20  # between reports of progress, where stderr is a log
QUIET_SECONDS = 1  # a stage that ends sooner shows no count
COMPILING = "compiling for this processor, which takes a while on a first run and is kept for later ones"

_hushed = False
_reworded: Callable[[str], str] = str
_shown: Progress | None = None
_showing = threading.RLock()  # any thread may be the one that says it is compiling


def reword_with(wording: Callable[[str], str]) -> None:
    """Pass all messages through this from now on."""
    global _reworded
    _reworded = wording


def hush(quiet: bool = True) -> None:
    """Say nothing from now on, in a process whose work another one reports."""
    global _hushed
    _hushed = quiet


def _line(text: str) -> str:
    return f"{' '.join(['pinna', *sys.argv[1:2]])}: {printable(_reworded(text))}"


@cache
def _display() -> Progress:
    """One line with a bar, which leaves nothing behind. stdout carries data, so rich must not take it over."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(20)
    options = {"transient": True, "redirect_stdout": False, "redirect_stderr": False}
    return Progress(*columns, console=Console(stderr=True), **options)  # type: ignore[arg-type]


def status(text: str = "", share: float | None = None) -> None:
    """A line that the next one replaces, with the `share` of the work that is done. Only a terminal shows it.

    No text clears it.
    """
    global _shown
    if _hushed or not sys.stderr.isatty():
        return
    with _showing, suppress(OSError):
        if _shown and not text:
            _shown.stop()
            _shown.remove_task(_shown.task_ids[0])
            _shown = None
        elif _shown:
            total = None if share is None else 1
            _shown.update(_shown.task_ids[0], description=_line(text), completed=share, total=total)
        elif text:
            _shown = _display()
            _shown.add_task(_line(text), total=None if share is None else 1, completed=share or 0)  # type: ignore
            _shown.start()
            _shown.console.show_cursor()  # a stage that is killed could not bring it back


def say(text: str) -> None:
    """One line that stays."""
    if _hushed:
        return
    status()
    with suppress(OSError):  # a log that has gone away must not end hours of work
        sys.stderr.write(_line(text) + "\n")
        sys.stderr.flush()


class Reporter:
    """Shows the progress of long work: on a terminal as a status, and in a log as a line now and then."""

    def __init__(self, log_seconds: float = LOG_SECONDS) -> None:
        self._log_seconds = log_seconds
        self._logged = time.monotonic()

    def __call__(self, text: str, share: float | None = None) -> None:
        if sys.stderr.isatty():
            status(text, share)
        elif time.monotonic() - self._logged > self._log_seconds:
            self.log(text)

    def log(self, text: str) -> None:
        """A line that stays in either case."""
        say(text)
        self._logged = time.monotonic()


def counted[Item: Sized](items: Iterable[Item]) -> Iterator[Item]:
    """Pass batches on and show the number of ears so far, in the last stage of a pipe only."""
    is_last_stage = not stat.S_ISFIFO(os.fstat(1).st_mode)
    count = 0
    start = time.monotonic()
    for item in items:
        yield item
        count += len(item)
        seconds = time.monotonic() - start
        if is_last_stage and seconds > QUIET_SECONDS:
            status(f"{count:,} ears, {count / seconds:,.1f} a second")
    status()


def duration(seconds: float) -> str:
    """In the largest unit of which it has two."""
    for unit, length in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            decimals = 1 if seconds < 10 * length else 0
            return f"{seconds / length:,.{decimals}f} {unit}"
    return f"{seconds:.0f} s"
