"""What the cascade's stages are told of how the views differ from the ears so far.

The offsets and gains in these formulas bring each input to about 1 in size, and asinh keeps outliers from dominating.
They are part of the architecture: stored weights depend on every one.
"""

from dataclasses import dataclass

import numpy as np

from pinna.data.cameras import Cameras
from pinna.data.parameters import DEFAULT, LOCATIONS
from pinna.views.probes import Probes

GENERAL_CONDITIONS = 5
OFFSET_CONDITIONS = 5  # those that need depth
CONDITIONS = GENERAL_CONDITIONS + OFFSET_CONDITIONS
SUMMARIES = 9  # what the gate takes beside the conditions
_SHIFT_RIDGE = 0.05  # keeps the shift finite along directions in which no camera looks, and shrinks it a little
_GAP_QUANTILES = 0.5, 0.75, 0.9, 0.97
_LOG_FLOOR = 0.05  # keeps the logarithm of an exact answer's gaps finite


@dataclass
class Estimate:
    """Some ears as the cascade has them so far, with their pictures."""

    cameras: Cameras
    pictures: list[np.ndarray]  # (views, size, size) for each ear: depth, or else the images
    parameters: np.ndarray  # (n, 144)
    distance_offsets: np.ndarray | None  # (n, views) mm further back than each camera's file says; None for images


@dataclass(frozen=True)
class Observation:
    """How the views differ from an estimate."""

    conditions: np.ndarray  # (n, CONDITIONS)
    features: np.ndarray  # (n, 3, probes)
    scale: np.ndarray  # (n, 1) mm: σ, the typical difference, which is the unit of the features and of a stage's move


def _general_conditions(cameras: Cameras, scale: np.ndarray) -> np.ndarray:
    """(n, 5): the constant 2, ln(views) − 2, ln p, ln σ + 1 and ln(1 + p² / σ), for pixels of p mm at the ear."""
    distances = cameras.positions[:, 2]
    pixel_mm = np.mean(distances / cameras.focal)
    of_cameras = np.tile([2, np.log(len(cameras)) - 2, np.log(pixel_mm)], (len(scale), 1))
    return np.hstack([of_cameras, np.log(scale) + 1, np.log1p(pixel_mm**2 / scale)])


def _offset_conditions(cameras: Cameras, offsets: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """(n, 5): where the cameras' distance offsets d say that the ear is, and whether they can be trusted.

    With the cameras' viewing directions as the rows of A, ridge regression gives the shift t = (AᵀA + λI)⁻¹ Aᵀd of the
    ear that explains d, and ρ is the RMS of the rest, d − At. The conditions are the three of 4 asinh(t / (σ + 4ρ)),
    then ln(1 + ρ / σ) and ln(1 + ρ).
    """
    directions = cameras.matrices[:, 2, :3]
    shift = offsets @ directions @ np.linalg.inv(directions.T @ directions + _SHIFT_RIDGE * np.eye(3))
    unexplained = np.sqrt(np.mean((offsets - shift @ directions.T) ** 2, axis=1, keepdims=True))
    trusted_shift = 4 * np.arcsinh(shift / (scale + 4 * unexplained))
    return np.hstack([trusted_shift, np.log1p(unexplained / scale), np.log1p(unexplained)])


def _depth_features(values: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """(n, 3, probes), from each probe's gap g in mm and the shares of its views that agree, a, and that see air, b.

    They are 2 asinh(g / σ) min(4a, 1), then 2 (a − 0.7) or 0 for a probe that no view sees, and 2b − 0.2.
    """
    gaps, agreeing, in_air = values.transpose(1, 0, 2)
    trusted_gaps = 2 * np.arcsinh(gaps / scale) * np.minimum(4 * agreeing, 1)
    is_seen = agreeing + in_air > 0
    return np.stack([trusted_gaps, 2 * (agreeing - 0.7) * is_seen, 2 * in_air - 0.2], axis=1)


def observe(probes: Probes, estimate: Estimate) -> Observation:
    """Compare an estimate with its pictures at the probes. This also updates its distance offsets."""
    cameras = estimate.cameras
    reading = probes.read(estimate.parameters, estimate.pictures, cameras, estimate.distance_offsets)
    scale = reading.scales[:, None]
    if estimate.distance_offsets is None:
        of_offsets = np.zeros((len(scale), OFFSET_CONDITIONS))
        features = 2 * np.arcsinh(reading.values / scale[..., None])
    else:
        of_offsets = _offset_conditions(cameras, estimate.distance_offsets, scale)
        features = _depth_features(reading.values, scale)
    return Observation(np.hstack([_general_conditions(cameras, scale), of_offsets]), features, scale)


def summary(observation: Observation, parameters: np.ndarray) -> np.ndarray:
    """(n, SUMMARIES): quantiles of the gaps' sizes, each feature's mean, and the locations' mean and largest move."""
    gap_sizes = np.quantile(np.abs(observation.features[:, 0]), _GAP_QUANTILES, axis=1).T
    moves_mm = np.abs(parameters - DEFAULT)[:, LOCATIONS]
    return np.column_stack(
        [
            np.log(gap_sizes + _LOG_FLOOR),
            observation.features.mean(axis=2),
            np.log(moves_mm.mean(axis=1) + _LOG_FLOOR),
            np.log(moves_mm.max(axis=1) + _LOG_FLOOR),
        ]
    )
