"""One Gauss-Newton step on the parameters θ, under a Gaussian prior. Scans and depth views differ in their matches.

A match asks that a point of the ear move by a gap g along a direction. If J holds the derivatives of those moves by θ
and W the matches' weights, the step δ minimises

    (g − J δ)ᵀ W (g − J δ) + (θ + δ − μ)ᵀ P (θ + δ − μ)

within the parameters' limits, for a prior with the mean μ and the precision P. Its normal equations are

    (Jᵀ W J + P) δ = Jᵀ W g + P (μ − θ).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pinna.data.parameters import HIGH, LOW, NAMES, POSE, POSE_LOCATION, POSE_ROTATION
from pinna.fitting.least_squares import solve_within_bounds
from pinna.kernels import kernel

# Masks (144,) of the parameters that a step may change.
_NUMBERS = np.arange(len(NAMES))
RIGID_MASK = np.isin(_NUMBERS, np.r_[POSE_LOCATION, POSE_ROTATION])
POSE_MASK = np.isin(_NUMBERS, np.r_[POSE])  # the scales too

CLEARING_ROUNDS = 10  # each costs one more solution of the equations
CLEARING_SLACK_MM = 0.05  # by which a step may fall short of a clearance
WORST_SHARE = 0.6  # of the greatest shortfall; a round enforces only those beyond, as the rest may then clear too
# Jᵀ W J is summed in single precision. Its diagonal is raised above that rounding, to keep it positive definite.
_RELATIVE_DAMPING = 1e-6
_ABSOLUTE_DAMPING = 1e-9
_MATCHES_AT_ONCE = 1024  # their rows of J stay in the processor's cache


@dataclass(frozen=True)
class Matches:
    """Each of m matches asks that the combination Σₖ coefficientₖ vertexₖ move by its gap along its direction.

    For a point on a face, the coefficients are barycentric. For a distance between two points, they sum to 0.
    """

    corners: np.ndarray  # (m, k) vertex indices
    coefficients: np.ndarray  # (m, k)
    directions: np.ndarray  # (m, 3); a move counts by its scalar product with them
    gaps: np.ndarray  # (m,) mm
    weights: np.ndarray  # (m,)

    @classmethod
    def joined(cls, *parts: Matches) -> Matches:
        """The matches of all parts, which have the same k."""
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts))))

    def __getitem__(self, rows: np.ndarray | slice) -> Matches:
        return Matches(*(values[rows] for values in vars(self).values()))

    def shortfalls(self, moves: np.ndarray) -> np.ndarray:
        """(m,) mm: what remains of the gaps once the vertices have made these moves (v, 3)."""
        return self.gaps - _projected_moves(moves, self.corners, self.coefficients, self.directions)


@dataclass(frozen=True)
class Prior:
    """A Gaussian on n unknowns: its `mean` (n,), and its `precision` (n, n), the inverse of the covariance."""

    mean: np.ndarray
    precision: np.ndarray


@dataclass(frozen=True)
class Nuisance:
    """Further unknowns, which have no limits: the matches' `derivatives` (m, e) by them, and a prior on their step."""

    derivatives: np.ndarray
    prior: Prior


class Step(NamedTuple):
    """The new `parameters`, the step (e,) of the nuisance unknowns, and the posterior precision of both."""

    parameters: np.ndarray
    nuisance_change: np.ndarray
    precision: np.ndarray


@kernel(fastmath=True)
def _projected_moves(
    moves: np.ndarray, corners: np.ndarray, coefficients: np.ndarray, directions: np.ndarray
) -> np.ndarray:
    """For each match, direction · Σₖ coefficientₖ move[cornerₖ]."""
    projected = np.zeros(len(corners))
    for row in range(len(corners)):
        for k in range(corners.shape[1]):
            for axis in range(3):
                projected[row] += coefficients[row, k] * directions[row, axis] * moves[corners[row, k], axis]
    return projected


@kernel(fastmath=True)
def _projected_jacobian(
    jacobian: np.ndarray, corners: np.ndarray, coefficients: np.ndarray, directions: np.ndarray
) -> np.ndarray:
    """For each match, direction · Σₖ coefficientₖ ∂vertex[cornerₖ]/∂θ."""
    rows = np.zeros((len(corners), jacobian.shape[2]), np.float32)
    for row in range(len(corners)):
        for k in range(corners.shape[1]):
            for axis in range(3):
                factor = np.float32(coefficients[row, k] * directions[row, axis])
                by_parameter = jacobian[corners[row, k], axis]
                for column in range(len(by_parameter)):
                    rows[row, column] += factor * by_parameter[column]
    return rows


def derivatives(jacobian: np.ndarray, matches: Matches) -> np.ndarray:
    """J (m, 144) as float32, from the derivatives (v, 3, 144) of the vertices."""
    return _projected_jacobian(jacobian, matches.corners, matches.coefficients, matches.directions)


def _normal_equations(
    jacobian: np.ndarray, matches: Matches, further: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Jᵀ W J and Jᵀ W g. J has the matches' derivatives by the parameters, and then any `further` ones (m, e)."""
    unknowns = jacobian.shape[2] + (0 if further is None else further.shape[1])
    matrix = np.zeros((unknowns, unknowns))
    right_hand_side = np.zeros(unknowns)
    for first in range(0, len(matches.gaps), _MATCHES_AT_ONCE):
        some = slice(first, first + _MATCHES_AT_ONCE)
        part = matches[some]
        root_weights = np.sqrt(part.weights)[:, None]
        rows = _projected_jacobian(jacobian, part.corners, root_weights * part.coefficients, part.directions)
        if further is not None:
            rows = np.hstack([rows, root_weights * further[some]], dtype=np.float32)
        matrix += rows.T @ rows
        right_hand_side += (root_weights[:, 0] * part.gaps).astype(np.float32) @ rows
    np.fill_diagonal(matrix, matrix.diagonal() * (1 + _RELATIVE_DAMPING) + _ABSOLUTE_DAMPING)
    return matrix, right_hand_side


def _worst_violated(clearances: Matches, jacobian: np.ndarray, change: np.ndarray) -> Matches | None:
    """The clearances that a change (144,) of the parameters would miss most, to first order. None if it keeps all."""
    moves = jacobian.reshape(-1, len(change)) @ change.astype(np.float32)
    shortfalls = clearances.shortfalls(moves.reshape(-1, 3))
    if shortfalls.max() < CLEARING_SLACK_MM:
        return None
    threshold = max(WORST_SHARE * shortfalls.max(), CLEARING_SLACK_MM / 2)
    return clearances[np.flatnonzero(shortfalls > threshold)]


def step(
    parameters: np.ndarray,
    jacobian: np.ndarray,
    matches: Matches,
    prior: Prior,
    free: np.ndarray,
    clearances: Matches | None = None,
    nuisance: Nuisance | None = None,
) -> Step:
    """From `parameters` (n,) with their `jacobian` (v, 3, n). Only those in the mask `free` change.

    They are all 144, or the first few, as those of the pose are.

    `clearances` are inequalities: each asks for a move of at least its gap. They are enforced by a penalty method, in
    which those that the step would violate join the matches, and the equations are solved again.
    """
    own = slice(len(parameters))
    further = slice(len(parameters), None)
    matrix, right_hand_side = _normal_equations(jacobian, matches, nuisance.derivatives if nuisance else None)
    matrix[own, own] += prior.precision
    right_hand_side[own] += prior.precision @ (prior.mean - parameters)
    if nuisance:
        matrix[further, further] += nuisance.prior.precision
        right_hand_side[further] += nuisance.prior.precision @ nuisance.prior.mean

    low = np.full(len(matrix), -np.inf)
    high = np.full(len(matrix), np.inf)
    low[own] = np.where(free, LOW[own] - parameters, 0)
    high[own] = np.where(free, HIGH[own] - parameters, 0)
    change = solve_within_bounds(matrix, right_hand_side, low, high)

    if clearances is not None:
        for _ in range(CLEARING_ROUNDS):
            violated = _worst_violated(clearances, jacobian, change[own])
            if violated is None:
                break
            penalty_matrix, penalty_right_hand_side = _normal_equations(jacobian, violated)
            matrix[own, own] += penalty_matrix
            right_hand_side[own] += penalty_right_hand_side
            change = solve_within_bounds(matrix, right_hand_side, low, high)
    return Step(np.clip(parameters + change[own], LOW[own], HIGH[own]), change[further], matrix)
