"""Normals and areas. Vertices are (v, 3), and faces (f, 3) and anticlockwise from outside."""

import numpy as np

_EQUILATERAL_AREA = 0.433  # √3 / 4, for sides of 1


def dots(vectors: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(n,): the scalar products of two sets of vectors (n, 3), several times as fast as by a sum along their rows."""
    return np.einsum("nk,nk->n", vectors, others)


def lengths(vectors: np.ndarray) -> np.ndarray:
    """(n,), of vectors (n, 3)."""
    return np.sqrt(dots(vectors, vectors))


def area_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(f, 3): each face's outward normal, as long as the face has area: (b − a) × (c − a) / 2."""
    a, b, c = (vertices.take(corners, 0) for corners in faces.T.astype(np.intp, copy=False))
    return np.cross(b - a, c - a) / 2


def face_areas(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(f,)."""
    return np.linalg.norm(area_normals(vertices, faces), axis=1)


def equilateral_sides(areas: np.ndarray) -> np.ndarray:
    """The sides of equilateral triangles with these areas."""
    return np.sqrt(areas / _EQUILATERAL_AREA)


def face_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(f, 3) unit vectors, or zeros for a face with no area."""
    import igl

    return igl.per_face_normals(vertices, faces, np.zeros(3))


def vertex_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(v, 3) unit vectors along the sum of the area normals around each vertex, or zeros where that vanishes."""
    import igl

    return np.nan_to_num(igl.per_vertex_normals(vertices, faces, igl.PER_VERTEX_NORMALS_WEIGHTING_TYPE_AREA))


def centres_and_normals(corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Centroids and unit normals, each (..., 3), of triangles given by their corners (..., 3, 3)."""
    a, b, c = np.moveaxis(corners, -2, 0)
    vertices = corners.reshape(-1, 3)
    normals = area_normals(vertices, np.arange(len(vertices)).reshape(-1, 3)).reshape(a.shape)
    areas = np.sqrt(np.einsum("...k,...k", normals, normals) + 1e-24)
    return (a + b + c) / 3, normals / areas[..., None]
