"""Errors as colours on a shape."""

from pathlib import Path

import numpy as np
from matplotlib import colormaps

from pinna.files.mesh_writing import write_mesh
from pinna.geometry.nearest import distances_to
from pinna.metrics.pairs import Pair


def error_colours(distances: np.ndarray, top: float) -> np.ndarray:
    """Colours (v, 3) from dark violet at 0 to yellow at `top`."""
    return colormaps["viridis"](distances / (top or 1), bytes=True)[:, :3]


def write_error_mesh(path: str | Path, pair: Pair, surface: bool) -> float:
    """Write a shape coloured by its distance to its target, and return the mm that yellow stands for."""
    errors = distances_to(pair.b, pair.a.vertices, surface)
    write_mesh(path, pair.a, error_colours(errors, errors.max()))
    return float(errors.max())
