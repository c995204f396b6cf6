"""One Blender process, called like a library.

A process of its own keeps Blender's printing off stdout, its libraries away from torch's, and its crashes from ours.
"""

import io
import subprocess
import sys
import threading
import weakref
from importlib.util import find_spec
from multiprocessing.connection import Connection, Pipe
from typing import Any

import numpy as np

from pinna.errors import PinnaError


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
        if find_spec("bpy") is None:
            raise PinnaError(
                "this needs Blender's Python module; in pinna's folder run pip install '.[blender]',"
                " on Python 3.11 or 3.13"
            )
        self._connection, theirs = Pipe()
        # -P keeps the current folder off its module path. Its stdout is our stderr, and Ctrl-C reaches only us.
        command = [sys.executable, "-P", "-m", "pinna.blender.worker", str(theirs.fileno())]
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
