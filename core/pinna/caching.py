"""A place for numba's compiled kernels, wherever pinna is installed."""

import atexit
import os


def _writable(folder: str) -> bool:
    return os.access(folder, os.W_OK) if os.path.exists(folder) else _writable(os.path.dirname(folder) or os.curdir)


def ensure_cache() -> None:
    """numba caches beside the package or in the home folder, and fails if both are read-only, as on some clusters."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    if "NUMBA_CACHE_DIR" not in os.environ and not _writable(os.path.dirname(__file__)) and not _writable(home):
        import shutil
        import tempfile

        os.environ["NUMBA_CACHE_DIR"] = tempfile.mkdtemp(prefix="pinna-")
        atexit.register(shutil.rmtree, os.environ["NUMBA_CACHE_DIR"], ignore_errors=True)
