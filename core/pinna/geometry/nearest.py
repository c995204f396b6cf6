"""Where points lie with respect to a shape."""

from typing import NamedTuple

import numpy as np

from pinna.geometry.mesh import Mesh, for_libigl

_POINTS_FOR_THREADS = 100_000  # for fewer, starting threads costs more than it saves


class Feet(NamedTuple):
    """The nearest places on a surface: their `distances` (n,), their `faces` (n,) and the `points` (n, 3)."""

    distances: np.ndarray
    faces: np.ndarray
    points: np.ndarray


def nearest_on(mesh: Mesh, points: np.ndarray) -> Feet:
    """For points (n, 3), exactly."""
    import igl

    squared, faces, feet = igl.point_mesh_squared_distance(np.array(points, float, order="C"), *for_libigl(mesh))
    return Feet(np.sqrt(squared), faces, feet)


def distances_to(other: Mesh, points: np.ndarray, surface: bool = False) -> np.ndarray:
    """Exact distances (n,) from points to a shape's vertices or, with `surface`, to its triangles."""
    if surface and len(other.faces):
        return nearest_on(other, points).distances
    if len(points) == len(other.vertices):
        from pinna.geometry.counterparts import between_counterparts

        if (found := between_counterparts(points, other.vertices)) is not None:
            return found
    from scipy.spatial import cKDTree

    tree = cKDTree(other.vertices, balanced_tree=False, compact_nodes=False)
    return tree.query(points, workers=-1 if len(points) > _POINTS_FOR_THREADS else 1)[0]


def winding_numbers(mesh: Mesh, points: np.ndarray) -> np.ndarray:
    """(n,): the solid angle of the faces over 4π, which is 1 inside a closed mesh and 0 outside."""
    import igl

    return igl.fast_winding_number(*for_libigl(mesh), np.array(points, float, order="C"))


def encloses(mesh: Mesh, points: np.ndarray) -> np.ndarray:
    """(n,): whether each point lies inside."""
    return winding_numbers(mesh, points) > 0.5
