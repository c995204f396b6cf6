"""How `--vary all` draws ears: as widely as real ones differ, but never so that the skin cuts itself.

Independent draws that wide would tear the ear, so parameters move together. The covariance starts from real ears'
spread and is narrowed only along the directions that use up a clearance.
"""

import numpy as np

from pinna.data.parameters import DEFAULT, LOW, PARAMETERS, REACH
from pinna.fitting.skin import Skin
from pinna.fitting.solver import PLACED, derivatives
from pinna.rig.interface import Rig

SPREAD = {"location": 3.5, "rotation": 12.0, "scale": 0.15, "shape": 0.45}  # standard deviations before narrowing
POSE_RANGE = [3, 3, 3, 12, 14, 12, 0.08, 0.12, 0.08]  # uniform
SIZE_RANGE = 0.11  # of all three scales together
MARGIN = 4.5  # standard deviations that fit into each clearance
LOOKOUT_MM = 5.0


def build_modes(rig: Rig) -> np.ndarray:
    """(145, 144): an ear is the defaults plus these rows, each times a uniform number from −1 to 1."""
    clearances = Skin(rig).clearances(rig.vertices(DEFAULT), LOOKOUT_MM)
    shaping = ~PLACED & (LOW < DEFAULT)
    rows = (derivatives(rig.jacobian(DEFAULT), clearances) / np.maximum(-clearances.gaps, 0.15)[:, None])[:, shaping]
    spread = np.array([SPREAD[p.group] for p, used in zip(PARAMETERS, shaping) if used])
    rows = (MARGIN * rows * spread).astype(np.float32)
    weights = np.full(len(rows), 1e-4, np.float32)
    for _ in range(80):  # the largest ellipsoid inside the clearances, by multiplicative updates
        values, vectors = np.linalg.eigh(np.eye(len(spread)) + rows.T * weights @ rows)
        root = vectors / np.sqrt(values) @ vectors.T
        used = np.sum((rows @ root.astype(np.float32)) ** 2, 1)
        weights = np.maximum(weights * used, 1e-12)

    modes = np.diag(np.r_[POSE_RANGE, REACH[len(POSE_RANGE) :]])
    modes[np.ix_(shaping, shaping)] = 3**0.5 * root * spread
    return np.vstack([modes, SIZE_RANGE * PLACED * DEFAULT]).astype(np.float32)
