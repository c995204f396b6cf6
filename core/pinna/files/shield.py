"""Keeps failed writes and signals away from HDF5, which could afterwards neither close its file nor exit cleanly."""

import io
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

_STOPS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP


class Shielded(io.FileIO):
    """A file whose writes never fail: `check` raises the error later.

    From the first failure on, what is written stays in memory, since HDF5 may read it back.
    """

    def __init__(self, file: Path | int) -> None:
        super().__init__(file, "r+", closefd=not isinstance(file, int))
        self._failure: OSError | None = None
        self._held: list[tuple[int, bytes]] = []  # offsets, and what should have gone there

    def check(self) -> None:
        if self._failure:
            raise self._failure

    def write(self, data: Any) -> int:
        view = memoryview(data).cast("B")
        unwritten = view
        try:
            while unwritten and not self._failure:
                written = super().write(unwritten)
                unwritten = unwritten[written:]
        except OSError as error:
            self._failure = error
        if unwritten:
            self._held.append((self.tell(), bytes(unwritten)))
        return len(view)

    def readinto(self, buffer: Any) -> int:
        """What the file would hold if all writes had succeeded, with zeros beyond its end."""
        view = memoryview(buffer).cast("B")
        start = self.tell()
        count = super().readinto(view) or 0
        view[count:] = bytes(len(view) - count)
        for offset, data in self._held:
            overlap_start = max(offset, start)
            overlap_end = min(offset + len(data), start + len(view))
            if overlap_start < overlap_end:
                view[overlap_start - start : overlap_end - start] = data[overlap_start - offset : overlap_end - offset]
        return len(view)

    def truncate(self, size: int | None = None) -> int:
        try:
            super().truncate(size)
        except OSError as error:
            self._failure = error
        return size or 0


def _python_handlers() -> dict[signal.Signals, Any]:
    """The handlers of stops that could interrupt this thread. Python runs them on the main thread alone."""
    if threading.current_thread() is not threading.main_thread():
        return {}
    handlers = {stop: signal.getsignal(stop) for stop in _STOPS}
    return {stop: handler for stop, handler in handlers.items() if callable(handler)}


@contextmanager
def uninterrupted() -> Iterator[None]:
    """The program's handlers of Ctrl-C and other stops run after the block, not inside a call from HDF5."""
    handlers = _python_handlers()
    caught: list[int] = []
    for stop in handlers:
        signal.signal(stop, lambda number, _: caught.append(number))
    try:
        yield
    finally:
        for stop, handler in handlers.items():
            signal.signal(stop, handler)
        if caught:
            signal.raise_signal(caught[0])
