"""Gauss-Newton steps on the parameters, under a prior. Scans and depth views differ only in their matches."""

from dataclasses import dataclass

import numpy as np

from pinna.data.parameters import HIGH, LOW, PARAMETERS
from pinna.kernels import kernel

# How far each kind of parameter may stray when nothing else holds it, as a standard deviation.
_FREEDOM = {"mm": 4.0, "degree": 20.0, "scale": 0.2, "shape": 0.7, "pose": 0.12}
FREEDOM = np.array([_FREEDOM.get(p.unit) or _FREEDOM[p.group] for p in PARAMETERS])
FREEDOM[:6] = 1e3  # where the ear lies and how it is turned are free
EVERYTHING, PLACED = np.ones(len(PARAMETERS), bool), np.array([p.group == "pose" for p in PARAMETERS])
RIGID = np.arange(len(PARAMETERS)) < 6
_CLEARING_ROUNDS, _CLEARING_SLACK_MM = 10, 0.05


@dataclass(frozen=True)
class Matches:
    """Each asks that a point of the ear, `shares` (m, k) of `corners` (m, k), move by `gaps` along `directions`."""

    corners: np.ndarray
    shares: np.ndarray
    directions: np.ndarray
    gaps: np.ndarray
    weights: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Matches":
        return Matches(*(values[rows] for values in vars(self).values()))

    def left(self, moves: np.ndarray) -> np.ndarray:
        """What remains of the gaps once the vertices have made these moves (v, 3)."""
        return self.gaps - _progress(moves, self.corners, self.shares, self.directions)


@kernel(fastmath=True)
def _progress(moves: np.ndarray, corners: np.ndarray, shares: np.ndarray, directions: np.ndarray) -> np.ndarray:
    made = np.zeros(len(corners))
    for row in range(len(corners)):
        for k in range(corners.shape[1]):
            for axis in range(3):
                made[row] += shares[row, k] * directions[row, axis] * moves[corners[row, k], axis]
    return made


@kernel(fastmath=True)
def _rows(jacobian: np.ndarray, corners: np.ndarray, shares: np.ndarray, directions: np.ndarray) -> np.ndarray:
    rows = np.zeros((len(corners), jacobian.shape[2]), np.float32)
    for row in range(len(corners)):
        for k in range(corners.shape[1]):
            for axis in range(3):
                factor, change = np.float32(shares[row, k] * directions[row, axis]), jacobian[corners[row, k], axis]
                for column in range(len(change)):
                    rows[row, column] += factor * change[column]
    return rows


@dataclass(frozen=True)
class Prior:
    """A Gaussian on the parameters (144,), or on other unknowns."""

    mean: np.ndarray
    precision: np.ndarray


def derivatives(jacobian: np.ndarray, matches: Matches) -> np.ndarray:
    """(m, 144): how far each match's point moves along its direction."""
    return _rows(jacobian, matches.corners, matches.shares, matches.directions)


def _equations(rows: np.ndarray, matches: Matches) -> tuple[np.ndarray, np.ndarray]:
    root = np.sqrt(matches.weights).astype(np.float32)
    rows *= root[:, None]
    normal = (rows.T @ rows).astype(float)
    normal[np.diag_indices_from(normal)] = normal.diagonal() * (1 + 1e-6) + 1e-9  # above float32's rounding
    return normal, (rows.T @ (root * matches.gaps).astype(np.float32)).astype(float)


def _bounded(normal: np.ndarray, slope: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Solve the normal equations. Whatever would pass a bound stays on it, and the rest is solved again."""
    change, free = np.zeros(len(slope)), low < high
    while True:
        change[free] = np.linalg.solve(
            normal[np.ix_(free, free)], slope[free] - normal[np.ix_(free, ~free)] @ change[~free]
        )
        if not (passed := free & ((change < low) | (change > high))).any():
            return change
        change, free = np.clip(change, low, high), free & ~passed


def step(
    parameters: np.ndarray,
    jacobian: np.ndarray,
    matches: Matches,
    prior: Prior,
    free: np.ndarray,
    clearances: Matches | None = None,
    extra: tuple[np.ndarray, Prior] | None = None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Minimise Σ weight (gap − change)² + (θ − mean)ᵀ precision (θ − mean) over the free parameters, within limits.

    `clearances` count only where the step would fall short of them. `extra` holds the matches' derivatives (m, e) by
    further unknowns, and their prior. Returns the parameters, those unknowns, and the precision of both together.
    """
    rows, count = derivatives(jacobian, matches), len(parameters)
    normal, slope = _equations(rows if extra is None else np.hstack([rows, extra[0]], dtype=np.float32), matches)
    normal[:count, :count] += prior.precision
    slope[:count] += prior.precision @ (prior.mean - parameters)
    if extra is not None:
        normal[count:, count:] += extra[1].precision
        slope[count:] += extra[1].precision @ extra[1].mean
    low, high = np.full(len(slope), -np.inf), np.full(len(slope), np.inf)
    low[:count], high[:count] = free * (LOW - parameters), free * (HIGH - parameters)

    change = _bounded(normal, slope, low, high)
    for _ in range(0 if clearances is None else _CLEARING_ROUNDS):
        assert clearances is not None
        short = clearances.left((jacobian.reshape(-1, count) @ change[:count].astype(np.float32)).reshape(-1, 3))
        if short.max() < _CLEARING_SLACK_MM:
            break
        # Holding only the worst at first lets the others clear by themselves.
        worst = clearances[np.flatnonzero(short > max(0.6 * short.max(), _CLEARING_SLACK_MM / 2))]
        more_normal, more_slope = _equations(derivatives(jacobian, worst), worst)
        normal[:count, :count] += more_normal
        slope[:count] += more_slope
        change = _bounded(normal, slope, low, high)
    return np.clip(parameters + change[:count], LOW, HIGH), change[count:], normal
