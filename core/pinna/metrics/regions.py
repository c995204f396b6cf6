"""Which anatomical region each vertex of two compared shapes lies in."""

import numpy as np
from scipy.spatial import cKDTree

from pinna.errors import PinnaError
from pinna.geometry.mesh import Mesh
from pinna.rig.interface import Rig


def _own_regions(mesh: Mesh, rig: Rig) -> np.ndarray | None:
    """The regions of a mesh that the rig made, even if it was mirrored or an STL file renumbered its vertices."""
    if mesh.faces.shape != rig.faces.shape or len(mesh.vertices) != len(rig.regions):
        return None
    for faces in (mesh.faces, mesh.inverted().faces):
        index_in_rig = np.zeros(len(mesh.vertices), int)
        index_in_rig[faces] = rig.faces
        if np.array_equal(index_in_rig[faces], rig.faces):
            return rig.regions[index_in_rig]
    return None


def _borrowed(mesh: Mesh, lender: Mesh, regions_of_lender: np.ndarray) -> np.ndarray:
    return regions_of_lender[cKDTree(lender.vertices).query(mesh.vertices)[1]]


def regions(a: Mesh, b: Mesh, rig: Rig) -> tuple[np.ndarray, np.ndarray]:
    """Region indices for the vertices of both. A foreign shape takes those of the other's nearest vertices."""
    in_a = _own_regions(a, rig)
    in_b = _own_regions(b, rig)
    if in_a is not None:
        return in_a, _borrowed(b, a, in_a) if in_b is None else in_b
    if in_b is not None:
        return _borrowed(a, b, in_b), in_b
    raise PinnaError("neither shape was made by the rig, so regions are unknown; leave out `regions`")
