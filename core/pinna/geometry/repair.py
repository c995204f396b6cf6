"""Removes self-intersections by smoothing the skin around them."""

import igl
import numpy as np
from scipy import sparse

from pinna.geometry.mesh import Mesh
from pinna.geometry.nearest import nearest_on
from pinna.geometry.validity import self_intersections

MENDING_MM = 2.0  # by which the skin may move at most
ROUNDS = 40
ROUNDS_PER_RING = 4  # after so many, the smoothed patch takes in its neighbours


def _crossing_vertices(mesh: Mesh, near: np.ndarray) -> np.ndarray:
    """Those of the faces that cut others, among the faces that touch the vertices marked in `near`."""
    faces = mesh.faces[near[mesh.faces].any(1)]
    return np.unique(faces[self_intersections(Mesh(mesh.vertices, faces))])


def mended(mesh: Mesh) -> tuple[Mesh, float] | None:
    """A closed mesh with no self-intersection, and how many mm its moved vertices lie from the given surface at most.

    Each vertex of a face that cuts another moves halfway to the mean of its neighbours, x ← (x + x̄) / 2, which is
    Laplacian smoothing. That unfolds creases and opens gaps that have just closed. None if it takes over MENDING_MM,
    as it does where whole parts pass through each other.
    """
    adjacent = igl.adjacency_matrix(mesh.faces).astype(float)
    mean_of_neighbours = sparse.diags(1 / (adjacent @ np.ones(len(mesh.vertices)))) @ adjacent
    vertices = mesh.vertices.copy()
    moved = np.zeros(len(vertices), bool)
    everywhere = np.ones(len(vertices), bool)
    for number in range(ROUNDS):
        # A look at the patches alone is quick. The whole mesh has the last word.
        faulty = _crossing_vertices(Mesh(vertices, mesh.faces), moved) if moved.any() else np.empty(0, int)
        if not len(faulty):
            faulty = _crossing_vertices(Mesh(vertices, mesh.faces), everywhere)
        if not len(faulty):
            if not moved.any():
                return mesh, 0.0
            result = Mesh(vertices, mesh.faces)
            change = max(nearest_on(mesh, vertices[moved])[0].max(), nearest_on(result, mesh.vertices[moved])[0].max())
            return (result, float(change)) if change <= MENDING_MM else None
        patch = np.zeros(len(vertices), bool)
        patch[faulty] = True
        for _ in range(number // ROUNDS_PER_RING):
            patch |= adjacent @ patch > 0
        vertices[patch] = (vertices[patch] + mean_of_neighbours[patch] @ vertices) / 2
        moved |= patch
    return None
