"""Distances between two shapes."""

import numpy as np

from pinna.errors import PinnaError
from pinna.geometry.mesh import Mesh
from pinna.geometry.nearest import distances_to

STUDY = ("hausdorff", "mean", "median")
_SCAN_POINTS, _SPECK_MM = 100, 1.0  # so many points within so little are a scan in metres


def both_ways(a: Mesh, b: Mesh, surface: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Distances from each vertex of a to b, and from each vertex of b to a."""
    if surface and not len(a.faces) and not len(b.faces):
        raise PinnaError("two point clouds have no surface; leave out `surface`")
    return distances_to(b, a.vertices, surface), distances_to(a, b.vertices, surface)


def summarise(a_to_b: np.ndarray, b_to_a: np.ndarray) -> dict[str, float]:
    """The study's three figures, taken in the direction with the larger maximum, and those that others report."""
    worse = max(a_to_b, b_to_a, key=np.max)
    figures = {
        "hausdorff": worse.max(),
        "mean": worse.mean(),
        "median": np.median(worse),
        "a_to_b": a_to_b.max(),
        "b_to_a": b_to_a.max(),
        "rms": np.sqrt(max(np.mean(a_to_b**2), np.mean(b_to_a**2))),
        "chamfer": (a_to_b.mean() + b_to_a.mean()) / 2,
        "completeness_1mm": np.mean(b_to_a < 1),
        "completeness_2mm": np.mean(b_to_a < 2),
    }
    return {name: float(value) for name, value in figures.items()}


def distance(a: Mesh, b: Mesh, surface: bool = False) -> dict[str, float]:
    """Distances in mm between a prediction a and its target b, and the share of b within 1 and 2 mm of a."""
    for shape in (a, b):
        if not np.isfinite(extent := shape.extent):
            raise PinnaError("a vertex is NaN or infinite; leave it out, as `read_mesh` does")
        if len(shape.vertices) >= _SCAN_POINTS and 0 < extent < _SPECK_MM:
            raise PinnaError(f"a shape is {extent:.3g} mm across, which no ear is; read it with its true units")
    return summarise(*both_ways(a, b, surface))
