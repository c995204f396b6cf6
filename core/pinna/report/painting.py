"""Coloured meshes in a plot."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from pinna.geometry.mesh import Mesh
from pinna.geometry.normals import face_normals

AMBIENT_LIGHT = 0.35  # keeps the colours of faces that are seen edge-on


def paint(axes: Axes, mesh: Mesh, colours: np.ndarray, azimuth: float) -> None:
    """Faces with their RGBA colours (f, 4), seen level from an azimuth, by the painter's algorithm."""
    cosine = np.cos(np.radians(azimuth))
    sine = np.sin(np.radians(azimuth))
    eye = np.array([cosine, sine, 0])
    right_and_up = np.array([[-sine, cosine, 0], [0, 0, 1]])
    light = AMBIENT_LIGHT + (1 - AMBIENT_LIGHT) * np.abs(face_normals(mesh.vertices, mesh.faces) @ eye)
    shaded = colours[:, :3] * light[:, None]
    back_to_front = np.argsort(mesh.centres @ eye)
    triangles = mesh.vertices[mesh.faces[back_to_front]] @ right_and_up.T
    axes.add_collection(PolyCollection(list(triangles), facecolors=shaded[back_to_front], antialiased=False))
