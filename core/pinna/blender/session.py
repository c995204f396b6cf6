"""One Blender process, called like a library.

Blender's module is built for one version of Python alone, older than ours, so it has an environment of its own.
That process also keeps Blender's printing off stdout, its libraries away from torch's, and its crashes from ours.
"""

import io
import os
import subprocess
import sys
import threading
import weakref
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any

import numpy as np

from pinna.errors import PinnaError

PYTHON_VARIABLE = "PINNA_BLENDER_PYTHON"
WORKER = Path(__file__).with_name("worker.py")


def blender_python() -> Path:
    """The interpreter that has Blender's module: by default that of the environment `blender` inside our own."""
    return Path(os.environ.get(PYTHON_VARIABLE) or Path(sys.prefix, "blender/bin/python"))


def send(connection: Connection, arrays: dict[str, Any]) -> None:
    """Send arrays, numbers and text by name. Nothing is pickled."""
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    connection.send_bytes(buffer.getvalue())


def receive(connection: Connection) -> dict[str, Any]:
    """Arrays by name, with single values as Python's own."""
    with np.load(io.BytesIO(connection.recv_bytes())) as arrays:
        return {name: value if value.ndim else value.item() for name, value in arrays.items()}


def _end(process: subprocess.Popen) -> None:
    process.kill()
    process.wait()


class Blender:
    """Runs until this object is dropped, or our own process ends."""

    def __init__(self) -> None:
        python = blender_python()
        if not python.is_file():
            raise PinnaError(
                f"this needs Blender's module, and there is no {python}; in pinna's folder run make blender,"
                f" or set {PYTHON_VARIABLE} to a Python that has bpy"
            )
        self._connection, theirs = Pipe()
        # -I keeps our packages and the current folder off its module path. Its stdout is our stderr, and Ctrl-C
        # reaches only us.
        command = [str(python), "-I", str(WORKER), str(theirs.fileno())]
        with theirs:
            process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=2, pass_fds=[theirs.fileno()], process_group=0
            )
        self._lock = threading.Lock()
        weakref.finalize(self, _end, process)

    def __call__(self, task: str, **arguments: Any) -> dict[str, Any]:
        """Run a function that `worker.MODULE_OF_TASK` names, and give its results by name."""
        with self._lock:
            try:
                send(self._connection, {"task": task, **arguments})
                answer = receive(self._connection)
            except (EOFError, OSError):
                raise PinnaError(
                    "Blender stopped; if it printed no cause, check that the file opens in Blender"
                ) from None
        if "error" in answer:
            raise PinnaError(answer["error"])
        return answer
