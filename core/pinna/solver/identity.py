"""Names the solver in stored solutions, so that the results of two are never mixed."""

import hashlib
from functools import cache
from pathlib import Path

from pinna.version import __version__

UNNAMED = "pinna 0.2.0"  # whose solutions name none
# All that computes on the way from a head to its HRTF: its repair, its meshes, the solve, the directions and the fade.
SOURCES = "heads/*.py", "geometry/*.py", "solver/*.py", "data/directions.py", "data/hrtf.py"


def source_digest(package: Path) -> str:
    """Of the SOURCES in a copy of pinna's package."""
    digest = hashlib.sha256()
    for pattern in SOURCES:
        for path in sorted(package.glob(pattern)):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:8]


@cache
def solver_name() -> str:
    """The version, and a digest of the source, which nobody can forget to raise."""
    return f"pinna {__version__} ({source_digest(Path(__file__).parents[1])})"
