"""Whether a mesh bounds a solid, and small repairs that change no position."""

import igl
import numpy as np

from pinna.files.meshes import Mesh


def compact(vertices: np.ndarray, faces: np.ndarray) -> Mesh:
    """Without the vertices that no face uses, and in the types that libigl takes."""
    used, renumbered = np.unique(faces, return_inverse=True)
    return Mesh(np.ascontiguousarray(vertices[used], float), renumbered.reshape(-1, 3).astype(np.int64))


def largest_part(mesh: Mesh) -> Mesh:
    parts = igl.facet_components(mesh.faces)[1]
    areas = np.bincount(parts, igl.doublearea(mesh.vertices, mesh.faces))
    return compact(mesh.vertices, mesh.faces[parts == areas.argmax()])


def outward(mesh: Mesh) -> Mesh:
    """Each connected part wound one way, so that it encloses a positive volume as seen from the origin."""
    faces, parts = igl.bfs_orient(np.ascontiguousarray(mesh.faces, np.int64))
    inverted = np.bincount(parts, np.linalg.det(mesh.vertices[faces])) < 0
    return Mesh(mesh.vertices, np.where(inverted[parts, None], faces[:, ::-1], faces))


def flaw(mesh: Mesh) -> str | None:
    """What keeps a mesh from being closed and manifold, as a phrase that follows its name."""
    if not len(mesh.faces):
        return "is a point cloud"
    a, b = np.sort(mesh.faces[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2).astype(np.int64), 1).T
    uses = np.unique(a * len(mesh.vertices) + b, return_counts=True)[1]
    if rims := np.count_nonzero(uses == 1):
        return f"is not closed: {rims:,} edges have one face"
    if forks := np.count_nonzero(uses > 2):
        return f"is not manifold: {forks:,} edges have more than two faces"
    if pinches := np.count_nonzero(~igl.is_vertex_manifold(mesh.faces)):
        return f"is not manifold: it is pinched at {pinches:,} vertices"
    return None


def crossings(mesh: Mesh) -> np.ndarray:
    """The faces that cut others."""
    from igl.predicates import find_self_intersections

    arrays = np.ascontiguousarray(mesh.vertices, float), np.ascontiguousarray(mesh.faces, np.int64)
    return np.unique(find_self_intersections(*arrays)[1])


def is_sound(mesh: Mesh) -> bool:
    return flaw(mesh) is None and not len(crossings(mesh))


def nearest_on(mesh: Mesh, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For points (n, 3): their distances from the surface, and its nearest faces and points."""
    squared, faces, feet = igl.point_mesh_squared_distance(np.array(points, float), mesh.vertices, mesh.faces)
    return np.sqrt(squared), faces, feet


def encloses(mesh: Mesh, points: np.ndarray) -> np.ndarray:
    return igl.fast_winding_number(mesh.vertices, mesh.faces, np.array(points, float)) > 0.5
