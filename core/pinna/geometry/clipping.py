"""Cuts a mesh along a level of a function on its vertices."""

import numpy as np

from pinna.geometry.mesh import Mesh
from pinna.geometry.topology import compact

LEAST_FRACTION = 0.01  # of an edge between a cut and either end, so that every new face has an area


def clipped(mesh: Mesh, level: np.ndarray) -> Mesh:
    """The part of a mesh on which `level` (v,) is positive. There must be such a part.

    This is the method of marching triangles. The level is taken as linear along each edge, so an edge from p to q whose
    ends differ in sign is cut at p + t (q − p), with t = level(p) / (level(p) − level(q)).

    A face that is cut has one corner a alone on its side, and the corners b and c on the other. If a is kept, the face
    leaves the triangle (a, ab, ac). Otherwise it leaves the quadrilateral (ab, b, c, ac), as two triangles.
    """
    corner_kept = level[mesh.faces] > 0
    whole = corner_kept.all(1)
    cut = corner_kept.any(1) & ~whole

    lone_kept = corner_kept[cut].sum(1) == 1
    lone_corner = np.argmax(corner_kept[cut] == lone_kept[:, None], 1)
    lone_first = (lone_corner[:, None] + np.arange(3)) % 3
    a, b, c = np.take_along_axis(mesh.faces[cut], lone_first, 1).T

    # The two faces on an edge share its new vertex.
    cut_sides = np.vstack([np.c_[a, b], np.c_[a, c]])
    edges, edge_of_side = np.unique(np.sort(cut_sides, 1), axis=0, return_inverse=True)
    p, q = edges.T
    t = np.clip(level[p] / (level[p] - level[q]), LEAST_FRACTION, 1 - LEAST_FRACTION)
    new_vertices = mesh.vertices[p] + t[:, None] * (mesh.vertices[q] - mesh.vertices[p])
    ab, ac = len(mesh.vertices) + edge_of_side.reshape(2, -1)

    faces = [
        mesh.faces[whole],
        np.c_[a, ab, ac][lone_kept],
        np.c_[ab, b, c][~lone_kept],
        np.c_[ab, c, ac][~lone_kept],
    ]
    return compact(np.vstack([mesh.vertices, new_vertices]), np.vstack(faces))
