"""Non-rigid ICP: fits the parameters to a cloud that lies roughly on the template.

Each stage pairs the ear with the cloud anew (`matching`) and takes one Gauss-Newton step. The prior is centred on the
template, and its precision is

    P = stiffness × strain + PRIOR_WEIGHT × (1 + stiffness) / PRIOR_SD²,

where the second term is diagonal. The stages anneal: the stiffness and the distance at which a pair is an outlier fall
from one to the next, so that the whole ear finds its place before its folds do.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from pinna.data.parameters import DEFAULT, PARAMETERS, POSE
from pinna.fitting.gauss_newton import POSE_MASK, RIGID_MASK, Prior, step
from pinna.fitting.matching import Matcher, Pairing, pairings
from pinna.rig.bones import pose_with_derivatives


@dataclass(frozen=True)
class Stage:
    """One step of ICP. `stiffness` weighs the strain against squared distances, both integrated over the skin."""

    pairing: Pairing
    stiffness: float


def _schedule(steps: list[Pairing], stiffness: tuple[float, float]) -> list[Stage]:
    """With a stiffness that goes from the first value to the last in geometric progression."""
    return [Stage(pairing, value) for pairing, value in zip(steps, np.geomspace(*stiffness, len(steps)))]


# More steps anneal more gently, and a smaller stride follows finer shapes. Both take longer in proportion.
PLACING = _schedule(pairings(12, outlier_mm=(8, 3), normal_mm=(6, 4), stride=8), stiffness=(1, 1))
BENDING = _schedule(pairings(24, outlier_mm=(8, 4), normal_mm=(8, 2.5), stride=3), stiffness=(30, 1))
SETTLING = _schedule(pairings(16, outlier_mm=(3, 3), normal_mm=(2, 0.4), stride=1), stiffness=(1, 0.1))

# How far each parameter may stray when nothing else holds it, in its own unit. The pose's entry is for its scales.
_SD_OF_GROUP = {"location": 4.0, "rotation": 20.0, "scale": 0.2, "shape": 0.7, "pose": 0.12}
_UNBOUND_SD = 1e3  # where the ear lies and how it is turned are free
PRIOR_SD = np.where(RIGID_MASK, _UNBOUND_SD, [_SD_OF_GROUP[parameter.group] for parameter in PARAMETERS])
PRIOR_WEIGHT = 1.2  # mm⁴ of ∫ distance² that one SD costs; more fills holes more safely, and follows the scan less
POSE_STIFFNESS = 60  # added to the stiffness in the diagonal term of the pose, which no strain holds

# Where the fitted mesh has faults, the skin is stiffened, and the last stages run again.
MENDING_ROUNDS = 8
MENDING_STAGES = SETTLING[-2:]
MENDING_RADIUS_MM = 2.5
FIRST_MENDING_STIFFNESS = 2  # it doubles with each round
RETREAT_STEPS = 20  # if that fails, the shape goes back towards the template's in so many steps


def _prior_weights(stiffness: float) -> np.ndarray:
    """(144,): the diagonal term of P."""
    return PRIOR_WEIGHT * (1 + stiffness + POSE_STIFFNESS * POSE_MASK) / PRIOR_SD**2


def place(matcher: Matcher, start: np.ndarray, stages: Iterable[Stage], free: np.ndarray) -> np.ndarray:
    """The parameters (144,) of the rig at rest, posed by a step for each stage from the pose of `start` (144,).

    Only the part of the pose that is in the mask `free` changes. A pose is an affine map, so no step needs the rig.
    """
    surface = matcher.surface
    rest = np.c_[surface.rest, np.ones(len(surface.rest))]
    single_rest = rest.astype(np.float32)
    parameters = np.where(POSE_MASK, start, DEFAULT)
    for stage in stages:
        matrix, derivatives = pose_with_derivatives(parameters)
        matches = matcher.matches(rest @ matrix.T, stage.pairing)
        jacobian = (single_rest @ derivatives.reshape(-1, 4).T.astype(np.float32)).reshape(len(rest), 3, -1)
        prior = Prior(DEFAULT[POSE], np.diag(_prior_weights(stage.stiffness)[POSE]))
        parameters[POSE] = step(parameters[POSE], jacobian, matches, prior, free[POSE]).parameters
    return parameters


def bend(
    matcher: Matcher, parameters: np.ndarray, stages: Iterable[Stage], extra_strain: np.ndarray | float = 0.0
) -> np.ndarray:
    """All parameters (144,) after a step for each stage. `extra_strain` (144, 144) stiffens parts of the skin."""
    surface = matcher.surface
    rig = surface.rig
    for stage in stages:
        precision = stage.stiffness * surface.strain + np.diag(_prior_weights(stage.stiffness)) + extra_strain
        vertices = rig.vertices(parameters)
        matches = matcher.matches(vertices, stage.pairing)
        clearances = surface.clearances(vertices)
        jacobian = rig.jacobian(parameters)
        parameters = step(parameters, jacobian, matches, Prior(DEFAULT, precision), ~rig.lacks, clearances).parameters
    return parameters


def settle(matcher: Matcher, bent: np.ndarray) -> np.ndarray:
    """The last steps from parameters (144,) that nearly fit. They end in a mesh with no faults."""
    surface = matcher.surface
    parameters = bend(matcher, bent, SETTLING)
    stiffness = np.zeros(len(surface.rest))
    for attempt in range(MENDING_ROUNDS):
        faults = surface.faults(surface.rig.vertices(parameters))
        if not len(faults):
            return parameters
        near_faults = cKDTree(surface.rest[faults]).query(surface.rest)[0] < MENDING_RADIUS_MM
        stiffness[near_faults] += FIRST_MENDING_STIFFNESS * 2**attempt
        parameters = bend(matcher, parameters, MENDING_STAGES, surface.strain_of(stiffness))

    for kept in np.linspace(1, 0, RETREAT_STEPS + 1):  # the template itself has no faults
        retreated = np.where(POSE_MASK, parameters, DEFAULT + kept * (parameters - DEFAULT))
        if not len(surface.faults(surface.rig.vertices(retreated))):
            break
    return retreated


def fit_from_pose(matcher: Matcher, start: np.ndarray) -> np.ndarray:
    """All parameters (144,), through all stages. Of `start` (144,), only the pose counts."""
    placed = place(matcher, start, PLACING, POSE_MASK)
    bent = bend(matcher, placed, BENDING)
    return settle(matcher, bent)
