"""Grades a head's mesh for Mesh2HRTF, whose collocation needs even faces, and more of them than pinna's solver."""

import numpy as np

from pinna.errors import PinnaError
from pinna.geometry.mesh import Mesh
from pinna.geometry.remeshing import RemeshingError, centred_on, remeshed, with_short_edges
from pinna.geometry.repair import mended
from pinna.geometry.validity import self_intersections, topology_fault

# The edge lengths at distances from the microphone, and linear between; Mmg ends up about a fifth under them.
DISTANCES_MM = 0, 18, 42, 100
EDGES_MM = 1.3, 1.7, 2.6, 11.0
EDGES_PER_WAVE = 3.0  # at least; the faces grow as its square
DEVIATION_MM = 0.5  # from the given surface, which keeps the far ear and the nose in shape
TIGHTENINGS = 1, 2, 4  # of the deviation, tried in turn: thin parts can cut through themselves when they are coarse
LONGEST_GIVEN_MM = 15.0  # Mmg takes each given face for a curved patch, which beside a crease bulges with its length


def _edge_lengths(mesh: Mesh, microphones: np.ndarray, wavelength: float) -> np.ndarray:
    """(v,): the wanted length in mm at each vertex."""
    distances = np.linalg.norm(mesh.vertices[:, None] - microphones, axis=2).min(1)
    return np.minimum(np.interp(distances, DISTANCES_MM, EDGES_MM), wavelength / EDGES_PER_WAVE)


def evenly_graded(mesh: Mesh, microphones: np.ndarray, wavelength: float, fineness: float = 1.0) -> Mesh:
    """A valid solid for `microphones` (n, 3) and the shortest `wavelength`, in mm. `fineness` divides every edge.

    Its faces are centred on the skin, unless they would then cut each other. With its corners on the skin, a face cuts
    across every ridge and hollow, which detunes the pinna's resonances.
    """
    mesh = with_short_edges(mesh, LONGEST_GIVEN_MM)
    edge_lengths = _edge_lengths(mesh, microphones, wavelength) / fineness
    deviation = DEVIATION_MM / fineness**2  # a chord's distance from its arc goes as the square of its length
    self_intersecting = []
    failures = []
    for tightening in TIGHTENINGS:
        try:
            attempt = remeshed(mesh, edge_lengths, deviation / tightening)
        except RemeshingError as failure:
            failures.append(failure)
            continue
        if topology_fault(attempt):
            continue
        for candidate in (centred_on(attempt, mesh, DEVIATION_MM), attempt):
            if not len(self_intersections(candidate)):
                return candidate
        self_intersecting.append(attempt)

    for attempt in self_intersecting:
        if repair := mended(attempt):
            return repair[0]
    cause = "every remeshing of this head was torn or cut through itself"
    if failures:
        cause += f", or failed: {failures[-1]}"
    raise PinnaError(f"{cause}; smooth its creases and thin parts, or grade it yourself and use `keep_mesh`")
