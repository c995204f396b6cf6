"""Removes self-intersections by smoothing the surface around them."""

import numpy as np

from pinna.geometry.mesh import Mesh
from pinna.geometry.nearest import nearest_on
from pinna.geometry.topology import adjacency, neighbour_mean
from pinna.geometry.validity import self_intersections

MENDING_MM = 2.0  # by which the surface may move at most
ROUNDS = 40  # of smoothing, before it gives up
ROUNDS_PER_RING = 4  # after so many, the smoothed patch takes in its neighbours


def _faces_that_still_cut(mesh: Mesh, moved: np.ndarray) -> np.ndarray:
    """Their indices. A look at the faces around the `moved` vertices is quick, but the whole mesh has the last word."""
    around = np.flatnonzero(moved[mesh.faces].any(1))
    cutting = around[self_intersections(Mesh(mesh.vertices, mesh.faces[around]))]
    return cutting if len(cutting) else self_intersections(mesh)


def _deviation(given: Mesh, changed: Mesh, moved: np.ndarray) -> float:
    """The Hausdorff distance between two shapes of a mesh, taken from the vertices that differ."""
    from_changed = nearest_on(given, changed.vertices[moved]).distances
    from_given = nearest_on(changed, given.vertices[moved]).distances
    return float(np.max([from_changed, from_given], initial=0))


def mended(mesh: Mesh, cutting: np.ndarray | None = None) -> tuple[Mesh, float] | None:
    """A closed mesh with no self-intersection, and how many mm it lies from the given surface at most.

    Each vertex of a face that cuts another moves halfway to the mean of its neighbours, x ← (x + x̄) / 2, which is
    Laplacian smoothing. That unfolds creases and opens gaps that have just closed. None if it takes over MENDING_MM,
    as it does where whole parts pass through each other.

    A caller that has the mesh's `self_intersections` passes them as `cutting`, which saves finding them again.
    """
    if cutting is None:
        cutting = self_intersections(mesh)
    adjacent = adjacency(mesh.faces)
    mean_of_neighbours = neighbour_mean(mesh.faces)
    vertices = mesh.vertices.copy()
    moved = np.zeros(len(vertices), bool)
    for rounds_done in range(ROUNDS):
        if not len(cutting):
            result = Mesh(vertices, mesh.faces)
            deviation = _deviation(mesh, result, moved)
            return (result, deviation) if deviation <= MENDING_MM else None
        patch = np.zeros(len(vertices), bool)
        patch[mesh.faces[cutting]] = True
        for _ in range(rounds_done // ROUNDS_PER_RING):
            patch |= adjacent @ patch > 0
        vertices[patch] = (vertices[patch] + mean_of_neighbours[patch] @ vertices) / 2
        moved |= patch
        cutting = _faces_that_still_cut(Mesh(vertices, mesh.faces), moved)
    return None
