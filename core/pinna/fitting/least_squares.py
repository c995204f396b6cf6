"""Linear least squares within bounds, from the normal equations."""

import numpy as np
from scipy.linalg import lu_factor, lu_solve
from scipy.optimize import lsq_linear


def _nearest_within_bounds(mean: np.ndarray, covariance: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """The x within the bounds that minimises (x − mean)ᵀ Σ⁻¹ (x − mean), by bounded-variable least squares (BVLS)."""
    variances, axes = np.linalg.eigh(covariance)
    whitening = axes.T / np.sqrt(np.abs(variances))[:, None]  # rounding can leave a variance below 0
    return lsq_linear(whitening, whitening @ mean, (low, high), method="bvls").x


def _solve_free(matrix: np.ndarray, right_hand_side: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """With the unbounded solution x̂ = N⁻¹ b and Σ = N⁻¹, the cost is (x − x̂)ᵀ Σ⁻¹ (x − x̂) plus a constant.

    Few unknowns ever meet a bound, and BVLS is slow on many. So it gets only the set W of those that have passed one,
    with their marginal covariance Σ[W, W]. The others follow as x = x̂ + Σ[:, W] Σ[W, W]⁻¹ (x − x̂)[W]. W grows until
    they too stay within their bounds, and x is then the exact minimum.
    """
    factors = lu_factor(matrix, check_finite=False)
    unbounded = lu_solve(factors, right_hand_side, check_finite=False)
    solution = unbounded
    watched = np.zeros(len(solution), bool)
    while True:
        outside = ~watched & ((solution < low) | (solution > high))
        if not outside.any():
            return solution
        watched |= outside
        columns = lu_solve(factors, np.eye(len(solution))[:, watched], check_finite=False)
        marginal = columns[watched]
        bounded = _nearest_within_bounds(unbounded[watched], marginal, low[watched], high[watched])
        solution = unbounded + columns @ np.linalg.solve(marginal, bounded - unbounded[watched])
        solution[watched] = bounded


def solve_within_bounds(
    matrix: np.ndarray, right_hand_side: np.ndarray, low: np.ndarray, high: np.ndarray
) -> np.ndarray:
    """The x (n,) from `low` to `high` that minimises xᵀ N x − 2 bᵀ x, for a positive definite N (n, n) and b (n,).

    An unknown whose bounds are both 0 is held there.
    """
    free = low < high
    solution = np.zeros(len(free))
    solution[free] = _solve_free(matrix[np.ix_(free, free)], right_hand_side[free], low[free], high[free])
    return solution
