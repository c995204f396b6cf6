"""Blender's side of a session: does tasks until the other side hangs up.

It runs as a script in Blender's Python, which has numpy and none of our other dependencies. So it takes pinna's modules
from their folder without running the package's `__init__`. pyproject.toml lists those that it imports.
"""

import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path
from types import ModuleType
from typing import Any

if __name__ == "__main__":
    sys.modules["pinna"] = ModuleType("pinna")
    sys.modules["pinna"].__path__ = [str(Path(__file__).parents[1])]

from pinna.blender.session import receive, send
from pinna.errors import PinnaError

MODULE_OF_TASK = {
    "build": "export",
    "open_rig": "posing",
    "evaluate": "posing",
    "save": "posing",
    "set_up": "scene",
    "set_mesh": "scene",
    "shoot": "scene",
}


def _do(task: str, **arguments: Any) -> dict[str, Any]:
    """The task's results, or a message under "error". Blender is imported here, so that its failure is one too."""
    try:
        module = import_module(f"pinna.blender.{MODULE_OF_TASK[task]}")
        work: Callable[..., dict[str, Any] | None] = getattr(module, task)
        return work(**arguments) or {}
    except PinnaError as error:
        return {"error": str(error)}
    except ImportError as error:
        return {"error": f"Blender cannot start: {error}; install that library, as docs/blender.md lists"}
    except RuntimeError as error:
        return {"error": f"Blender failed: {' '.join(str(error).split())}; check the file and the disk"}


if __name__ == "__main__":
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)  # it is out of Ctrl-C's reach, but may still print
    with suppress(EOFError, OSError), Connection(int(sys.argv[1])) as connection:
        while True:
            send(connection, _do(**receive(connection)))
    os._exit(0)  # nothing is left to save, so Blender's own shutdown is skipped
