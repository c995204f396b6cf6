"""Opens the canal of a scanned left ear whose canal is plugged."""

import numpy as np
import trimesh

import pinna

HALF_AXES_MM = 3.2, 4.2  # across and up
INWARD = np.array([0.2, -1, 0.1])


def entrance(scan):
    """The skin on the y axis, where the public ears have their canals."""
    on_axis = np.hypot(*scan.vertices[:, ::2].T) < 1.5
    return np.array([0, scan.vertices[on_axis, 1].min(), 0])


def opened(scan, depth, place=None):
    """With a tube that is so many mm deep, at the `place` or else at its entrance."""
    place = entrance(scan) if place is None else place
    vertices, faces = scan.vertices, scan.faces
    for _ in range(2):
        vertices, faces = trimesh.remesh.subdivide(vertices, faces)
    x, y, z = (vertices - place).T
    inside = np.clip((1.25 - np.hypot(x / HALF_AXES_MM[0], z / HALF_AXES_MM[1])) / 0.4, 0, 1) * (np.abs(y) < 3.5)
    return pinna.Mesh(vertices + depth * np.outer(inside**2 * (3 - 2 * inside), INWARD), faces)
