"""Refines a network's answer against the depth views that it came from.

Three explanations of the views are tried, the cheapest first, until one leaves nothing but noise:

1. an ear of the rig, seen by cameras whose distances may be wrong;
2. the same, with their angles wrong too;
3. an ear that the rig cannot make exactly, such as a real one. It is fitted as a scan would be.
"""

from dataclasses import dataclass

import numpy as np

from pinna.data.cameras import DEPTH_STEP, Cameras
from pinna.data.parameters import DEFAULT
from pinna.fitting.cloud import PLACED_CANAL_MM, cloud_of
from pinna.fitting.depth_icp import SDS_PER_MEDIAN, Estimate, register_to_depth
from pinna.fitting.depth_points import ANGLES, DISTANCE, DepthPoints, depth_noise
from pinna.fitting.elastic import surface_of
from pinna.fitting.matching import Matcher
from pinna.fitting.registration import fit_from_pose
from pinna.rig.interface import Rig
from pinna.views.probes import probes_of

LEAST_PIXELS = 50  # with fewer, the answer is left as it is
# More points average the noise better, and each step takes longer in proportion.
POINTS = 10_000
NOISY_POINTS = 30_000
NOISY_MM = 0.1
SCAN_POINTS = 60_000  # for the third explanation
MISLED_RATIO = 1.5  # an answer that lies this many times as far from the views as the template does is the worse start

MISS_PERCENTILE = 99  # so high a one shows even one small part that is out of place
MISS_SDS = 3.3  # 99 % of Gaussian noise is under 2.6; the rest allows for a low estimate of the noise
MOST_SDS_PER_MEDIAN = 2  # curvature adds to the estimate of the noise, so the median distance caps that
EXACT_MM = DEPTH_STEP  # an ear that misses by less is the very ear of the views
BULK_PERCENTILE = 90
BULK_SDS = 1.65  # 90 % of Gaussian noise is under this
FOREIGN_MM = 0.06  # an ear whose bulk misses by this much beyond the noise is none that the rig can make

# A camera that is off by less stood where the file says.
STILL_DEGREES = 0.1
STILL_MM = 0.1
# Offsets that a real ear cannot feign: their SD over the views in degrees and mm, and their mean distance.
REAL_OFFSET_SD = np.array([0.5, 0.5, 0.5])
REAL_DISTANCE_MM = 3.0


def _miss(estimate: Estimate) -> float:
    """In mm: the distance within which nearly all points lie."""
    return float(np.percentile(estimate.distances, MISS_PERCENTILE))


@dataclass(frozen=True)
class _Judge:
    """Tells how well estimates on a `rig` explain views whose `noise` has this SD in mm."""

    rig: Rig
    noise: float

    def is_valid(self, estimate: Estimate) -> bool:
        """Whether most points lie as near as their noise allows, and the ear has faults only if the true one does."""
        if _miss(estimate) < EXACT_MM:
            return True
        median, bulk = np.percentile(estimate.distances, [50, BULK_PERCENTILE])
        sd = min(self.noise, SDS_PER_MEDIAN * median)
        if not bulk < BULK_SDS * sd + FOREIGN_MM:
            return False
        return not len(surface_of(self.rig).faults(self.rig.vertices(estimate.parameters)))

    def is_final(self, estimate: Estimate) -> bool:
        """Whether it is valid, and noise alone explains what is left."""
        sd = min(self.noise, MOST_SDS_PER_MEDIAN * float(np.median(estimate.distances)))
        return _miss(estimate) < MISS_SDS * sd + EXACT_MM and self.is_valid(estimate)


def _start(answer: np.ndarray, depth: np.ndarray, cameras: Cameras, rig: Rig) -> tuple[np.ndarray, np.ndarray]:
    """The parameters (144,) and the cameras' offsets (views, 3) to start from.

    A network that was misled, as by cameras that stood elsewhere, leaves the template as the better start.
    """
    starts = np.array([answer, DEFAULT])
    (of_answer, of_template), distance_offsets = probes_of(rig).residuals(starts, [depth, depth], cameras)
    better = 0 if of_answer < MISLED_RATIO * of_template else 1
    camera_offsets = np.zeros((len(cameras), 3))
    camera_offsets[:, DISTANCE] = distance_offsets[better]
    return starts[better], camera_offsets


def _with_free_distances(start: np.ndarray, camera_offsets: np.ndarray, pixels: DepthPoints, rig: Rig) -> Estimate:
    """The first explanation. If a few cameras alone seem far off, their views may have settled on the wrong skin."""
    estimate = register_to_depth(start, camera_offsets, pixels, rig)
    off_by = np.abs(estimate.camera_offsets[:, DISTANCE])
    if np.median(off_by) < STILL_MM and off_by.max() > REAL_DISTANCE_MM:
        again = register_to_depth(estimate.parameters, np.zeros_like(camera_offsets), pixels, rig)
        return min(estimate, again, key=_miss)
    return estimate


def _without_needless_angles(turned: Estimate, pixels: DepthPoints, judge: _Judge) -> Estimate:
    """If the cameras stood right after all, turning them only helped the ear to find its place."""
    if np.std(turned.camera_offsets[:, ANGLES], 0).max() > STILL_DEGREES:
        return turned
    camera_offsets = turned.camera_offsets.copy()
    camera_offsets[:, ANGLES] = 0
    still = register_to_depth(turned.parameters, camera_offsets, pixels, judge.rig)
    return still if judge.is_final(still) else turned


def _real_offsets(unturned: Estimate, turned: Estimate) -> tuple[np.ndarray, bool]:
    """The cameras' offsets (views, 3) that are too large to be feigned, and whether any angle is among them.

    An ear that the rig cannot make exactly shifts all estimates of the cameras a little.
    """
    is_real = np.std(turned.camera_offsets, 0) > REAL_OFFSET_SD
    is_real[DISTANCE] |= abs(unturned.camera_offsets[:, DISTANCE].mean()) > REAL_DISTANCE_MM
    with_angles = bool(is_real[ANGLES].any())
    estimate = turned if with_angles else unturned
    return estimate.camera_offsets * is_real, with_angles


def _fit_as_scan(
    start: np.ndarray, camera_offsets: np.ndarray, depth: np.ndarray, cameras: Cameras, rig: Rig
) -> np.ndarray:
    """All parameters (144,), from the pose of `start`."""
    seen = DepthPoints.of(depth, cameras, SCAN_POINTS).unprojected(camera_offsets)
    cloud = cloud_of(seen.points, to_cameras=-seen.camera_axes).without_canal(np.zeros(3), PLACED_CANAL_MM)
    return fit_from_pose(Matcher(surface_of(rig), cloud), start)


def refine(answer: np.ndarray, depth: np.ndarray, cameras: Cameras, rig: Rig) -> np.ndarray:
    """Parameters (144,) that explain one ear's stored depth (views, size, size) better than a network's `answer`.

    All are solved for, whichever the network moved. So are the cameras' distances, and their angles if need be.
    A group of parameters that the views do not tell from its defaults then goes back to them.
    """
    if np.count_nonzero(depth) < LEAST_PIXELS:
        return answer
    start, camera_offsets = _start(answer, depth, cameras, rig)
    judge = _Judge(rig, depth_noise(depth))
    pixels = DepthPoints.of(depth, cameras, NOISY_POINTS if judge.noise > NOISY_MM else POINTS)

    unturned = _with_free_distances(start, camera_offsets, pixels, rig)
    if judge.is_final(unturned):
        return unturned.parameters

    turned = register_to_depth(start, unturned.camera_offsets, pixels, rig, with_angles=True)
    if judge.is_final(turned):
        return _without_needless_angles(turned, pixels, judge).parameters

    camera_offsets, with_angles = _real_offsets(unturned, turned)
    as_scan = _fit_as_scan(start, camera_offsets, depth, cameras, rig)
    afresh = register_to_depth(as_scan, camera_offsets, pixels, rig, with_angles)
    valid = [estimate for estimate in (unturned, turned, afresh) if judge.is_valid(estimate)]
    return min(valid, key=_miss).parameters if valid else as_scan
