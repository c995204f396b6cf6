"""Normals and areas. Each function takes vertices (v, 3) and faces (f, 3), anticlockwise from outside."""

import numpy as np


def area_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(f, 3): each face's outward normal, as long as the face has area: (b − a) × (c − a) / 2."""
    a, b, c = vertices[faces].swapaxes(0, 1)
    return np.cross(b - a, c - a) / 2


def face_areas(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(f,)."""
    return np.linalg.norm(area_normals(vertices, faces), axis=1)


def face_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(f, 3) unit vectors, or zeros for a face with no area."""
    import igl

    return igl.per_face_normals(vertices, faces, np.zeros(3))


def vertex_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(v, 3) unit vectors along the sum of the area normals around each vertex, or zeros where that vanishes."""
    import igl

    return np.nan_to_num(igl.per_vertex_normals(vertices, faces, igl.PER_VERTEX_NORMALS_WEIGHTING_TYPE_AREA))
