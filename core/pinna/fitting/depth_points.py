"""Depth views as points in space, for cameras that may not have stood where their file says."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pinna.data.cameras import Cameras, millimetres

# Camera offsets (views, 3) are added to each camera's azimuth and elevation in degrees, and to its distance in mm.
AZIMUTH = 0
ANGLES = slice(0, 2)
DISTANCE = 2

_NOISE_ROW_STRIDE = 4  # so few rows of pixels are enough, and quicker
_FOURTH_DIFFERENCE_VARIANCE = 1 + 4**2 + 6**2 + 4**2 + 1  # of white noise with the variance 1
_LOWER_QUARTILE_SDS = 0.3186  # a quarter of Gaussian noise lies within so many SD


class Unprojected(NamedTuple):
    """n pixels in the ear frame."""

    points: np.ndarray  # (n, 3) mm
    camera_axes: np.ndarray  # (n, 3) unit vectors along which their cameras look
    derivatives: np.ndarray  # (3, n, 3) of the points by their camera's three offsets


@dataclass(frozen=True)
class DepthPoints:
    """Some pixels of one ear's depth views."""

    points: np.ndarray  # (n, 3) mm, each in its camera's frame
    views: np.ndarray  # (n,) the number of that camera
    cameras: Cameras

    @classmethod
    def of(cls, depth: np.ndarray, cameras: Cameras, most: int) -> DepthPoints:
        """At `most` so many pixels of stored depth (views, size, size), drawn at random but the same each time."""
        foreground = np.flatnonzero(depth)
        pixels = np.sort(np.random.default_rng(0).choice(foreground, min(most, len(foreground)), replace=False))
        views, row, column = np.unravel_index(pixels, depth.shape)
        centre = (cameras.size - 1) / 2
        focal = cameras.focal[views]
        z = millimetres(depth.ravel()[pixels])
        x = (column - centre) * z / focal
        y = (row - centre) * z / focal
        return cls(np.column_stack([x, y, z]), views, cameras)

    def unprojected(self, camera_offsets: np.ndarray) -> Unprojected:
        """p = Rᵀ (q − t), for a point q of the camera [R t] that has these offsets (views, 3).

        A camera takes its points with it. Its azimuth turns them about +z, its elevation about the axis to its left,
        and its distance pulls them back along its line of sight.
        """
        positions = self.cameras.positions.astype(float)
        positions[:, : camera_offsets.shape[1]] += camera_offsets
        matrices = Cameras(positions, self.cameras.size).matrices[self.views]
        rotations = matrices[..., :3]
        translations = matrices[..., 3]
        points = np.einsum("nji,nj->ni", rotations, self.points - translations)
        right, _, ahead = rotations.swapaxes(0, 1)
        by_azimuth = np.radians(np.cross([0, 0, 1], points))
        by_elevation = np.radians(np.cross(points, right))
        return Unprojected(points, ahead, np.array([by_azimuth, by_elevation, -ahead]))


def depth_noise(depth: np.ndarray) -> float:
    """The standard deviation in mm of the noise in stored depth (views, size, size).

    Fourth differences along a row cancel any cubic, and so leave the noise. Their lower quartile ignores the steps at
    edges. On coarse views, curvature adds to the estimate.
    """
    rows = depth[:, ::_NOISE_ROW_STRIDE]
    differences = np.abs(np.diff(millimetres(rows[rows.any(2)]), 4))
    differences = differences[np.isfinite(differences)]
    if not len(differences):
        return 0.0
    return float(np.percentile(differences, 25)) / _LOWER_QUARTILE_SDS / _FOURTH_DIFFERENCE_VARIANCE**0.5
