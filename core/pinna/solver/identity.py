"""Names the solver in stored solutions, so that the results of two are never mixed."""

import hashlib
from functools import cache
from pathlib import Path

from pinna.version import __version__

UNNAMED = "pinna 0.2.0"  # whose solutions name none


@cache
def solver_name() -> str:
    """The version, and a digest of this package's source, which nobody can forget to raise."""
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    return f"pinna {__version__} ({hashlib.sha256(sources).hexdigest()[:8]})"
