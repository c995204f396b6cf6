"""Operations on how a mesh is connected. None moves a vertex."""

from typing import TYPE_CHECKING

import numpy as np

from pinna.geometry.mesh import Mesh, for_libigl
from pinna.geometry.normals import face_areas

if TYPE_CHECKING:
    from scipy import sparse


def renumbered(faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the vertices that faces (f, 3) use, in order, and the faces with those numbered from 0."""
    is_used = np.zeros(faces.max(initial=0) + 1, bool)
    is_used[faces] = True
    return np.flatnonzero(is_used), (is_used.cumsum() - 1).take(faces)


def compact(vertices: np.ndarray, faces: np.ndarray) -> Mesh:
    """Without the vertices that no face uses, and in the types that libigl takes."""
    used, faces = renumbered(np.asarray(faces, np.int64).reshape(-1, 3))
    return Mesh(*for_libigl(Mesh(vertices[used], faces)))


def welded(mesh: Mesh) -> Mesh:
    """With each position once, in the order of its first vertex. STL files and texture seams repeat positions."""
    bits = (mesh.vertices + 0.0).view(np.uint64)  # adding 0 turns −0 into 0
    order = np.lexsort(bits.T)
    starts_run = np.r_[True, (np.diff(bits[order], axis=0) != 0).any(1)]
    first_twin = np.empty(len(order), np.int64)
    first_twin[order] = order[starts_run][starts_run.cumsum() - 1]
    kept = first_twin == np.arange(len(first_twin))
    new_index = kept.cumsum() - 1
    return Mesh(mesh.vertices[kept], new_index[first_twin][mesh.faces])


def largest_part(mesh: Mesh) -> Mesh:
    """The connected part with the most area."""
    import igl

    part_of_face = igl.facet_components(mesh.faces)[1]
    areas = np.bincount(part_of_face, face_areas(mesh.vertices, mesh.faces))
    return compact(mesh.vertices, mesh.faces[part_of_face == areas.argmax()])


def outward(mesh: Mesh) -> Mesh:
    """Each connected part wound one way, so that it encloses a positive volume V = Σ det(a, b, c) / 6."""
    import igl

    faces, part_of_face = igl.bfs_orient(np.ascontiguousarray(mesh.faces, np.int64))
    inside_out = np.bincount(part_of_face, np.linalg.det(mesh.vertices[faces])) < 0
    return Mesh(mesh.vertices, np.where(inside_out[part_of_face, None], faces[:, ::-1], faces))


def adjacency(faces: np.ndarray) -> sparse.spmatrix:
    """The matrix (v, v) that holds 1 where two vertices share an edge."""
    import igl

    return igl.adjacency_matrix(faces).astype(float)


def neighbour_mean(faces: np.ndarray) -> sparse.spmatrix:
    """The matrix (v, v) that gives each vertex the mean of its neighbours' values: the umbrella operator."""
    from scipy import sparse

    adjacent = adjacency(faces)
    degrees = adjacent @ np.ones(adjacent.shape[0])
    return sparse.diags(1 / degrees) @ adjacent
