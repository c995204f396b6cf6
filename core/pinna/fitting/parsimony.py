"""Puts back to their defaults the groups of parameters that only the noise has moved."""

import numpy as np

from pinna.data.parameters import DEFAULT, GROUPS, HIGH, LOW, PARAMETERS

SIGNIFICANT_SDS = 4.5  # Gaussian noise alone takes some one of 90 parameters past this in under one ear in a thousand
_MEMBERS = [np.flatnonzero([parameter.group == group for parameter in PARAMETERS]) for group in GROUPS]


def _is_significant(offsets: np.ndarray, covariance: np.ndarray) -> bool:
    """Wald's test of n offsets d with the covariance Σ: of each alone, and of all together.

    Under noise alone, each dᵢ / √Σᵢᵢ is a standard normal, and dᵀ Σ⁻¹ d is χ², with the mean n and the SD √(2 n).
    """
    count = len(offsets)
    sds_alone = np.abs(offsets) / np.sqrt(covariance.diagonal())
    chi_squared = offsets @ np.linalg.solve(covariance, offsets)
    sds_together = (chi_squared - count) / np.sqrt(2 * count)
    return bool(max(sds_alone.max(), sds_together) > SIGNIFICANT_SDS)


def parsimonious(parameters: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """The simplest parameters (144,) that the data allow, from a solution θ for all and its covariance Σ (144, 144).

    The Gaussian is conditioned on the insignificant groups G having their defaults. That moves its mean to
    θ − Σ[:, G] Σ[G, G]⁻¹ (θ − default)[G].
    """
    offsets = parameters - DEFAULT
    insignificant = [
        members for members in _MEMBERS if not _is_significant(offsets[members], covariance[np.ix_(members, members)])
    ]
    if not insignificant:
        return parameters
    held = np.concatenate(insignificant)
    conditioned = parameters - covariance[:, held] @ np.linalg.solve(covariance[np.ix_(held, held)], offsets[held])
    conditioned[held] = DEFAULT[held]
    return np.clip(conditioned, LOW, HIGH)
