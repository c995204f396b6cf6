"""Compiles numerical kernels with numba, and keeps their cache true to the source."""

import hashlib
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

_PACKAGE = Path(__file__).parent
_IMPORT = re.compile(r"^from pinna([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)  # at a module's top level

_kernels: list[Any] = []
_waiting: list[Callable[[], None]] = []  # for the first compilation


def _imported_by(source: Path) -> list[Path]:
    """The modules of pinna that a module imports, or takes names from."""
    found = []
    for dotted, names in _IMPORT.findall(source.read_text("utf-8")):
        home = _PACKAGE.joinpath(*dotted.split("."))
        found += [home.with_suffix(".py"), *(home / f"{name}.py" for name in re.findall(r"\w+", names))]
    return [path for path in found if path.is_file()]


@cache
def _digest(source: Path) -> str:
    """Of a module and of all that it imports from pinna, directly or not."""
    sources = [source]
    for path in sources:
        sources += [other for other in dict.fromkeys(_imported_by(path)) if other not in sources]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]


def when_compiling(callback: Callable[[], None]) -> None:
    """Have `callback` called once, as this process starts to compile a kernel that is in no cache."""
    _waiting.append(callback)


@cache
def _listen() -> None:
    """numba has an event for each compilation. It holds its compiler's lock then, so threads cannot race here."""
    from numba.core import event

    class Listener(event.Listener):
        def on_start(self, started: event.Event) -> None:
            while _waiting and started.data["dispatcher"] in _kernels:
                _waiting.pop()()

        def on_end(self, ended: event.Event) -> None:
            pass

    event.register("numba:compile", Listener())


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """A decorator like `numba.njit(**options)`, for a cached kernel that releases the GIL.

    numba bakes in the constants and the functions that a kernel takes from other modules, but watches only the kernel's
    own file. It names the cache after the function, so that name gets the digest of all those modules.
    """
    from numba import njit  # not at the top: every command calls `when_compiling`, and many need no kernel

    _listen()

    def compiled(function: Callable[..., Any]) -> Any:
        function.__qualname__ += "_" + _digest(Path(function.__code__.co_filename))
        dispatcher = njit(cache=True, nogil=True, **options)(function)
        _kernels.append(dispatcher)
        return dispatcher

    return compiled
