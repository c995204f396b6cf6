"""Distances between two shapes."""

import numpy as np

from pinna.errors import PinnaError
from pinna.geometry.mesh import Mesh
from pinna.geometry.nearest import distances_to

STUDY = "hausdorff", "mean", "median"  # the figures that the study reports
# So many points within so little are a scan in metres.
_SCAN_POINTS = 100
_SPECK_MM = 1.0


def both_ways(a: Mesh, b: Mesh, surface: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Distances from each vertex of a to b, and from each vertex of b to a."""
    if surface and not len(a.faces) and not len(b.faces):
        raise PinnaError("two point clouds have no surface; leave out `surface`")
    return distances_to(b, a.vertices, surface), distances_to(a, b.vertices, surface)


def summarise(a_to_b: np.ndarray, b_to_a: np.ndarray) -> dict[str, float]:
    """The figures of `distance`, from the distances of both shapes' vertices."""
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


def _check_is_in_millimetres(shape: Mesh) -> None:
    extent = shape.extent
    if not np.isfinite(extent):
        raise PinnaError("a vertex is NaN or infinite; leave it out, as reading a mesh file does")
    if len(shape.vertices) >= _SCAN_POINTS and 0 < extent < _SPECK_MM:
        raise PinnaError(f"a shape is {extent:.3g} mm across, which no ear is; read it with its true units")


def distance(a: Mesh, b: Mesh, surface: bool = False) -> dict[str, float]:
    """How far a shape `a` lies from its target `b`, in mm.

    Each vertex is measured to the other shape's vertices or, with `surface`, to its triangles. "a_to_b" and "b_to_a"
    are the largest distances in each direction. "hausdorff", "mean" and "median" are taken in the direction with the
    larger of those. "rms" is the larger root mean square, and "chamfer" the mean of both means. "completeness_1mm" and
    "completeness_2mm" are the shares of `b` that lie so near to `a`.
    """
    _check_is_in_millimetres(a)
    _check_is_in_millimetres(b)
    return summarise(*both_ways(a, b, surface))
