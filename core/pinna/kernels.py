"""Compiles numerical kernels with numba, and keeps their cache true to the source."""

import hashlib
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from numba import njit

_PACKAGE = Path(__file__).parent
_IMPORT = re.compile(r"^from pinna([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)  # at a module's top level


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


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """A decorator like `numba.njit(**options)`, for a cached kernel that releases the GIL.

    numba bakes in the constants and the functions that a kernel takes from other modules, but watches only the kernel's
    own file. It names the cache after the function, so that name gets the digest of all those modules.
    """

    def compiled(function: Callable[..., Any]) -> Any:
        function.__qualname__ += "_" + _digest(Path(function.__code__.co_filename))
        return njit(cache=True, nogil=True, **options)(function)

    return compiled
