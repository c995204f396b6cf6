"""Puts back to their defaults the groups of parameters that only the noise has moved."""

import numpy as np

from pinna.data.parameters import DEFAULT, GROUPS, HIGH, LOW, PARAMETERS

SIGNIFICANT_SDS = 4.5  # Gaussian noise alone takes some one of 90 parameters past this in under one ear in a thousand
_MEMBERS = [np.flatnonzero([parameter.group == group for parameter in PARAMETERS]) for group in GROUPS]


def _is_significant(offsets: np.ndarray, covariance: np.ndarray) -> bool:
    """Wald's test, of each parameter alone and of all together: dᵀ Σ⁻¹ d is χ², with mean n and SD √(2 n)."""
    together = offsets @ np.linalg.solve(covariance, offsets)
    alone = np.abs(offsets) / np.sqrt(covariance.diagonal())
    return bool(max(alone.max(), (together - len(offsets)) / np.sqrt(2 * len(offsets))) > SIGNIFICANT_SDS)


def parsimonious(parameters: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """From a solution for all parameters (144,) and its covariance.

    With the groups G at their defaults, the Gaussian's mean moves to θ − Σ[:, G] Σ[G, G]⁻¹ (θ − default)[G].
    """
    offsets = parameters - DEFAULT
    idle = [group for group in _MEMBERS if not _is_significant(offsets[group], covariance[np.ix_(group, group)])]
    if not idle:
        return parameters
    held = np.concatenate(idle)
    result = parameters - covariance[:, held] @ np.linalg.solve(covariance[np.ix_(held, held)], offsets[held])
    result[held] = DEFAULT[held]
    return np.clip(result, LOW, HIGH)
