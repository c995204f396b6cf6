"""Keeps failed writes and signals away from HDF5, which could afterwards neither close its file nor exit cleanly."""

import io
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


class Shielded(io.FileIO):
    """After a failure, writes go to memory until `check` is called, since HDF5 may read them back."""

    def __init__(self, file: Path | int) -> None:
        super().__init__(file, "r+", closefd=not isinstance(file, int))
        self._failure: OSError | None = None
        self._held: list[tuple[int, bytes]] = []

    def check(self) -> None:
        if self._failure:
            raise self._failure

    def write(self, data: Any) -> int:
        rest = view = memoryview(data).cast("B")
        try:
            while rest and not self._failure:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self._failure = error
        if rest:
            self._held.append((self.tell(), bytes(rest)))
        return len(view)

    def readinto(self, buffer: Any) -> int:
        view, start = memoryview(buffer).cast("B"), self.tell()
        count = super().readinto(view) or 0
        view[count:] = bytes(len(view) - count)
        for place, data in self._held:
            if (low := max(place, start)) < (high := min(place + len(data), start + len(view))):
                view[low - start : high - start] = data[low - place : high - place]
        return len(view)

    def truncate(self, size: int | None = None) -> int:
        try:
            super().truncate(size)
        except OSError as error:
            self._failure = error
        return size or 0


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Python's handlers of Ctrl-C and other stops run after the block, not inside a call from HDF5."""
    stops = (
        (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if threading.current_thread() is threading.main_thread() else ()
    )
    handlers = {stop: handler for stop in stops if callable(handler := signal.getsignal(stop))}
    caught: list[int] = []
    for stop in handlers:
        signal.signal(stop, lambda number, _: caught.append(number))
    try:
        yield
    finally:
        for stop, handler in handlers.items():
            signal.signal(stop, handler)
        for number in caught[:1]:
            signal.raise_signal(number)
