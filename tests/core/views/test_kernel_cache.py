import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import pinna

SCRIPT = """
import numpy as np
import pinna
from pinna.views.rasteriser import _draw_views

triangle = np.array([[-2, 0, -2], [2, 0, -2], [0, 0, 2.0]])
image, _ = pinna.rasterise(triangle, np.array([[0, 1, 2]]), pinna.Cameras.standard(1, 65))
print(pinna.__file__, image[0, 32, 32], len(_draw_views.stats.cache_hits), sep="\\n")
"""


def grey_and_cache_hits(package):
    environment = {**os.environ, "PYTHONPATH": str(package.parent), "PYTHONDONTWRITEBYTECODE": "1"}
    environment["NUMBA_CACHE_DIR"] = str(package.parent / "cache")
    output = subprocess.check_output([sys.executable, "-c", SCRIPT], env=environment, text=True)
    imported, grey, hits = output.splitlines()
    assert Path(imported).parent == package
    return int(grey), int(hits)


@pytest.mark.slow
def test_an_edit_in_another_file_reaches_a_cached_kernel(tmp_path):
    package = tmp_path / "pinna"
    shutil.copytree(Path(pinna.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    assert grey_and_cache_hits(package) == (158, 0)
    assert grey_and_cache_hits(package) == (158, 1)

    formulas = package / "views/formulas.py"
    formulas.write_text(formulas.read_text("utf-8").replace("EXPOSURE = 0.62", "EXPOSURE = 0.31"), "utf-8")
    assert grey_and_cache_hits(package) == (79, 0)
