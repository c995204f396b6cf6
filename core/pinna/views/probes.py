"""Compares a guessed ear with its views at a few hundred points of the skin, whatever the cameras.

Each probe is a face of the rig. It is projected into every view that sees it on the rig's default ear, and what those
views show there is pooled, so the result has one size for any number of views and pixels. `probe_placement` chooses the
faces, and `probe_kernels` has the formulas.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

from pinna.data.cameras import Cameras
from pinna.data.parameters import DEFAULT
from pinna.geometry.normals import centres_and_normals
from pinna.rig.interface import Rig
from pinna.views.probe_kernels import Sight, depth_gaps, pool_depth, pool_grey
from pinna.views.probe_placement import choose_faces, visibility

COUNT = 512  # probes on a rig; with FEATURES, this sets the size of a stored cascade's input
FEATURES = 3  # of each probe

_MM_PER_GREY = 0.03  # roughly how far an ear is off when its shading is off by one level
_CAMERA_SETS = 16  # for so many, what they see is kept

# A camera whose distance was far off has made the probes look in the wrong pixels. So they look again, up to so many
# times in all, until no camera's distance changes by this much.
_MOST_LOOKS = 3
_SETTLED_MM = 1.5

# A residual leaves out the worst probes. It needs more than this many that agree with a view, and more than this share
# of those that any view says something about.
_KEPT_PERCENT = 95
_FEWEST_PROBES = 20
_LEAST_AGREEING_SHARE = 0.25


@dataclass(frozen=True)
class Reading:
    """What the probes of n ears found.

    `values` (n, FEATURES, probes) are the features of `pool_depth`, or those of `pool_grey` converted to mm. `scales`
    (n,) are each ear's typical difference from its views, in mm.
    """

    values: np.ndarray
    scales: np.ndarray


def _settled_gaps(
    points: np.ndarray, normals: np.ndarray, sight: Sight, depth: np.ndarray, distance_offsets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """`depth_gaps`, repeated until the `distance_offsets` that it updates have settled."""
    for _ in range(_MOST_LOOKS):
        earlier_offsets = distance_offsets.copy()
        gaps, weights = depth_gaps(points, normals, sight, depth, distance_offsets)
        if np.abs(distance_offsets - earlier_offsets).max() < _SETTLED_MM:
            break
    return gaps, weights


def _trimmed_rms(features: np.ndarray) -> float:
    """Of one ear's gaps in mm, from the `features` of `pool_depth`, or NaN if too few probes agree with the views."""
    gaps, agreeing, floating = features
    needed = max(_LEAST_AGREEING_SHARE * np.count_nonzero(agreeing + floating), _FEWEST_PROBES)
    if np.count_nonzero(agreeing) <= needed:
        return np.nan
    squares = np.sort(gaps[agreeing > 0] ** 2)
    kept = len(squares) * _KEPT_PERCENT // 100
    return np.sqrt(squares[:kept].mean())


class Probes:
    """Some `faces` (indices) of a rig. Methods take parameters (n, 144), and pictures (views, size, size) of each."""

    def __init__(self, rig: Rig, faces: np.ndarray) -> None:
        self.rig = rig
        self.faces = faces
        self._corners = rig.faces[faces].ravel()
        self._cached_sight = lru_cache(_CAMERA_SETS)(self._sight)

    def _placed(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The probes' points and unit normals, each (..., probes, 3), on ears with parameters (..., 144)."""
        corners = self.rig.vertices(parameters, self._corners)
        return centres_and_normals(corners.reshape(*parameters.shape[:-1], -1, 3, 3))

    def _sight(self, positions: bytes, size: int) -> Sight:
        """The cameras' positions come as bytes, which can be a cache's key."""
        cameras = Cameras(np.frombuffer(positions).reshape(-1, 4), size)
        points, normals = self._placed(DEFAULT)
        return Sight(cameras.matrices, cameras.focal, visibility(points, normals, self.rig, cameras.positions))

    def read(
        self,
        parameters: np.ndarray,
        pictures: Iterable[np.ndarray],
        cameras: Cameras,
        distance_offsets: np.ndarray | None,
    ) -> Reading:
        """Compare ears with their stored depth or, without `distance_offsets`, with their images.

        `distance_offsets` (n, views) are how many mm too far back each camera stood. They are updated.
        """
        sight = self._cached_sight(cameras.positions.astype(float).tobytes(), cameras.size)
        values = np.empty((len(parameters), FEATURES, len(self.faces)))
        scales = np.empty(len(parameters))
        for ear, (points, normals, views) in enumerate(zip(*self._placed(parameters), pictures)):
            if distance_offsets is None:
                scales[ear] = _MM_PER_GREY * pool_grey(points, normals, sight, views, values[ear])
                values[ear] *= _MM_PER_GREY
            else:
                gaps, weights = _settled_gaps(points, normals, sight, views, distance_offsets[ear])
                scales[ear] = pool_depth(gaps, weights, values[ear])
        return Reading(values, scales)

    def residuals(
        self, parameters: np.ndarray, depth: Iterable[np.ndarray], cameras: Cameras
    ) -> tuple[np.ndarray, np.ndarray]:
        """How far ears lie from their stored depth (n,), and the cameras' distance offsets (n, views), both in mm.

        A residual is the RMS gap of the best 95 % of the probes, and is NaN where the views show hardly any of the ear.
        """
        distance_offsets = np.zeros((len(parameters), len(cameras)))
        reading = self.read(parameters, depth, cameras, distance_offsets)
        return np.array([_trimmed_rms(features) for features in reading.values]), distance_offsets

    def grey_residuals(self, parameters: np.ndarray, images: Iterable[np.ndarray], cameras: Cameras) -> np.ndarray:
        """(n,): how far ears' shading lies from their images, as the RMS in grey levels."""
        return self.read(parameters, images, cameras, None).scales / _MM_PER_GREY


@cache
def probes_of(rig: Rig) -> Probes:
    """A rig's COUNT probes, spread over what the study's cameras see of the pinna."""
    return Probes(rig, choose_faces(rig, COUNT))
