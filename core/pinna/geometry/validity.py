"""Whether a mesh bounds a solid: closed, manifold and free of self-intersections."""

import igl
import numpy as np

from pinna.geometry.mesh import Mesh, for_libigl

_SHAKE = 1e-9  # of a mesh's size: far above rounding, and far below anything that a scan shows


def _faces_per_edge(mesh: Mesh) -> np.ndarray:
    edges = mesh.faces[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2).astype(np.int64)
    lower, higher = np.sort(edges, 1).T
    return np.unique(lower * len(mesh.vertices) + higher, return_counts=True)[1]


def topology_fault(mesh: Mesh) -> str | None:
    """What keeps a mesh from being closed and manifold, as a phrase that follows its name."""
    if not len(mesh.faces):
        return "is a point cloud"
    faces_per_edge = _faces_per_edge(mesh)
    if borders := np.count_nonzero(faces_per_edge == 1):
        return f"is not closed: {borders:,} edges have one face"
    if forks := np.count_nonzero(faces_per_edge > 2):
        return f"is not manifold: {forks:,} edges have more than two faces"
    if pinches := np.count_nonzero(~igl.is_vertex_manifold(mesh.faces)):
        return f"is not manifold: it is pinched at {pinches:,} vertices"
    return None


def self_intersections(mesh: Mesh) -> np.ndarray:
    """The indices of the faces that cut others.

    libigl can take neighbours that lie in one plane, but for rounding, to cut each other. So what it finds is tested
    again with the vertices shaken a little.
    """
    from igl.predicates import find_self_intersections

    vertices, faces = for_libigl(mesh)
    suspects = np.unique(find_self_intersections(vertices, faces)[1])
    if not len(suspects):
        return suspects
    shaken = vertices + np.random.default_rng(0).normal(0, _SHAKE * mesh.extent, vertices.shape)
    return suspects[np.unique(find_self_intersections(shaken, faces[suspects])[1])]


def is_valid_solid(mesh: Mesh) -> bool:
    """Whether a mesh is closed, manifold and free of self-intersections, as `hrtf` needs a head to be."""
    return topology_fault(mesh) is None and not len(self_intersections(mesh))
