"""How `sample` draws ears when "all" varies: as widely as real ones differ, but never so that the skin cuts itself.

Independent draws that wide would tear the ear, so parameters move together. The covariance starts from real ears'
spread and is narrowed only along the directions that use up a clearance.
"""

import numpy as np

from pinna.data.parameters import DEFAULT, LOW, PARAMETERS, POSE, POSE_LOCATION, POSE_ROTATION, POSE_SCALE, REACH
from pinna.fitting.elastic import ElasticSurface
from pinna.fitting.gauss_newton import derivatives
from pinna.rig.interface import Rig

WIDEST_SD = {"location": 3.5, "rotation": 12.0, "scale": 0.15, "shape": 0.45}  # of each group, before narrowing

# The pose is uniform within these, along x, y and z.
LOCATION_RANGE_MM = 3, 3, 3
ROTATION_RANGE_DEGREES = 12, 14, 12
SCALE_RANGE = 0.08, 0.12, 0.08
SIZE_RANGE = 0.11  # of all three scales together

MARGIN = 4.5  # standard deviations that fit into each clearance
LOOKOUT_MM = 5.0  # pieces of skin that lie further apart are taken never to meet
LEAST_ROOM_MM = 0.15  # a clearance that the template has all but used up would otherwise forbid any movement

_ROUNDS = 80
_FIRST_MULTIPLIER = 1e-4
_LEAST_MULTIPLIER = 1e-12  # one that reached 0 could never grow again


def _narrowed(constraints: np.ndarray) -> np.ndarray:
    """The square root (p, p) of the covariance C nearest to I that has aᵀ C a ≤ 1 for each row a of (m, p).

    Nearest means the least Kullback-Leibler divergence, (tr C − log det C − p) / 2. With a Lagrange multiplier λ for
    each row, that has C⁻¹ = I + Σ λ a aᵀ. The multiplicative update λ ← λ aᵀ C a raises those of the rows that are
    still violated, and lets the others die away.
    """
    multipliers = np.full(len(constraints), _FIRST_MULTIPLIER, np.float32)
    for _ in range(_ROUNDS):
        precision = np.eye(constraints.shape[1]) + constraints.T * multipliers @ constraints
        eigenvalues, eigenvectors = np.linalg.eigh(precision)
        root = eigenvectors / np.sqrt(eigenvalues) @ eigenvectors.T
        variances = np.sum((constraints @ root.astype(np.float32)) ** 2, 1)
        multipliers = np.maximum(multipliers * variances, _LEAST_MULTIPLIER)
    return root


def build_modes(rig: Rig) -> np.ndarray:
    """(145, 144): an ear is the defaults plus these rows, each times a uniform number from −1 to 1."""
    coupled = LOW < DEFAULT  # one-sided keys are drawn on their own, and so is the pose
    coupled[POSE] = False
    widest_sd = np.array([WIDEST_SD[parameter.group] for parameter, used in zip(PARAMETERS, coupled) if used])

    clearances = ElasticSurface(rig).clearances(rig.vertices(DEFAULT), LOOKOUT_MM)
    room = np.maximum(-clearances.gaps, LEAST_ROOM_MM)
    room_used = derivatives(rig.jacobian(DEFAULT), clearances) / room[:, None]  # as a fraction, by a unit of each
    root = _narrowed((MARGIN * room_used[:, coupled] * widest_sd).astype(np.float32))

    ranges = REACH.copy()
    ranges[POSE_LOCATION] = LOCATION_RANGE_MM
    ranges[POSE_ROTATION] = ROTATION_RANGE_DEGREES
    ranges[POSE_SCALE] = SCALE_RANGE
    modes = np.diag(ranges)
    modes[np.ix_(coupled, coupled)] = np.sqrt(3) * root * widest_sd  # those uniform numbers have an SD of 1 / √3
    size = np.zeros(len(PARAMETERS))
    size[POSE_SCALE] = SIZE_RANGE
    return np.vstack([modes, size]).astype(np.float32)
