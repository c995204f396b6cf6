"""Which anatomical region each vertex of two compared shapes lies in."""

import numpy as np
from scipy.spatial import cKDTree

from pinna.errors import PinnaError
from pinna.geometry.mesh import Mesh
from pinna.rig.interface import Rig


def _own_regions(mesh: Mesh, rig: Rig) -> np.ndarray | None:
    """The regions of a mesh that the rig made, even if it was mirrored or an STL file renumbered its vertices."""
    if mesh.faces.shape == rig.faces.shape and len(mesh.vertices) == len(rig.regions):
        for faces in (mesh.faces, mesh.faces[:, ::-1]):
            original = np.zeros(len(mesh.vertices), int)
            original[faces] = rig.faces
            if np.array_equal(original[faces], rig.faces):
                return rig.regions[original]
    return None


def regions(a: Mesh, b: Mesh, rig: Rig) -> tuple[np.ndarray, np.ndarray]:
    """Region indices for the vertices of both. A foreign shape takes those of the other's nearest vertices."""
    in_a, in_b = _own_regions(a, rig), _own_regions(b, rig)
    if in_a is None:
        if in_b is None:
            raise PinnaError("neither shape was made by the rig, so regions are unknown; leave out `regions`")
        in_a = in_b[cKDTree(b.vertices).query(a.vertices)[1]]
    return in_a, in_a[cKDTree(a.vertices).query(b.vertices)[1]] if in_b is None else in_b
