"""Grades a head's mesh: true to the listening ear's shape, and elsewhere as fine as the wavelength needs."""

import numpy as np

from pinna.errors import PinnaError
from pinna.geometry.coarsening import coarsened
from pinna.geometry.mesh import Mesh
from pinna.geometry.nearest import distances_to
from pinna.geometry.remeshing import refined
from pinna.geometry.repair import mended
from pinna.geometry.validity import self_intersections

# At these distances from the microphone, and linear between, the RMS length of the edges is at most this.
SIZE_DISTANCES_MM = 0, 6, 40, 150
SIZES_MM = 1.5, 3, 4, 14
NODES_PER_WAVE = 2.66  # at least; the nodes grow as its square
# Likewise the RMS distance from the given faces. At the ear this decides the mesh, and the tuning of its resonances.
DEVIATION_DISTANCES_MM = 25, 50, 100
DEVIATIONS_MM = 0.1, 0.2, 0.5
REFINED_SHARE = 0.8  # of the size: longer edges are halved first, so that the faces do not follow the given ones

# Thin parts and narrow gaps can cut through themselves when they are coarse. The mesh is then made finer around there.
ATTEMPTS = 5
TIGHTENING = 0.6  # of the sizes, and its square of the deviations
TIGHTENED_SIZES = 1.5  # how far around


def graded(mesh: Mesh, microphone: np.ndarray, wavelength: float, fineness: float = 1.0) -> Mesh:
    """A valid solid for a `microphone` (3,) and the shortest `wavelength`, in mm. `fineness` divides every edge."""

    def sizes_at(points: np.ndarray) -> np.ndarray:
        by_distance = np.interp(np.linalg.norm(points - microphone, axis=1), SIZE_DISTANCES_MM, SIZES_MM)
        return np.minimum(by_distance, wavelength / NODES_PER_WAVE) / fineness

    fine = refined(mesh, lambda middles: REFINED_SHARE * sizes_at(middles))
    sizes = sizes_at(fine.vertices)
    distances = np.linalg.norm(fine.vertices - microphone, axis=1)
    # A chord's distance from its arc goes as the square of its length.
    deviations = np.interp(distances, DEVIATION_DISTANCES_MM, DEVIATIONS_MM) / fineness**2

    tightening = np.ones(len(sizes))
    for _ in range(ATTEMPTS):
        attempt = coarsened(fine, sizes * tightening, deviations * tightening**2)
        cutting = self_intersections(attempt)
        if not len(cutting):
            return attempt
        trouble = Mesh(attempt.centres[cutting], np.empty((0, 3), int))
        tightening[distances_to(trouble, fine.vertices) < TIGHTENED_SIZES * sizes] *= TIGHTENING

    if repair := mended(attempt, cutting):
        return repair[0]
    raise PinnaError(
        "every grading of this head cut through itself; smooth its creases and thin parts,"
        " or grade it yourself and use `keep_mesh`"
    )
