"""Refines a network's answer against the depth views that it came from."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numba import njit
from scipy.spatial import cKDTree

from pinna.data.cameras import DEPTH_STEP, Cameras, millimetres
from pinna.data.parameters import DEFAULT, NAMES, REACH
from pinna.fitting.parsimony import parsimonious
from pinna.fitting.skin import skin_of
from pinna.fitting.solver import PLACED, Matches, Prior, step
from pinna.kernels import kernel
from pinna.rig.interface import Rig
from pinna.views.probes import probes_of

POINTS, NOISY_POINTS = 10_000, 30_000
# Where most of an ear fits closely, the robust weights let the rest follow only in small steps, so it gets more.
STEPS, MOST_STEPS, CLOSE_MM = 12, 80, 0.02
SETTLED_MM = 0.002  # or a tenth of the noise: no vertex moved further in the last step
STRAY, STRAY_MM = (
    np.array([0.5, 0.5, 0.5]),
    3.0,
)  # camera errors that a real ear cannot feign: their SD, and mean distance
FOREIGN_MM = 0.06  # an ear that misses by this much beyond the noise is none that the rig can make
NOISE_SDS = 3.3  # 99 % of Gaussian noise is under 2.6; the rest allows for a low estimate of the noise
STILL_DEGREES, STILL_MM = 0.1, 0.1  # a camera that is off by less stood where the file says
EXACT_MM = DEPTH_STEP  # one that misses by less is the very ear of the views
_PRECISION = np.diag(3 / REACH**2)  # that of the default ranges
_TURN_ABOUT_Z = NAMES.index("pose.rotation.z")
_CAMERA_PRECISION = np.array([1.0, 1.0, 1e-4])  # per degree² and mm²


@njit(inline="always", fastmath=True)
def _foot(p: np.ndarray, a: np.ndarray, b: np.ndarray, c: np.ndarray) -> tuple[float, float, float]:
    """The squared distance from a point to a triangle, and the shares of b and c in the nearest point."""
    uu = uv = vv = pu = pv = pp = 0.0
    for k in range(3):
        u, v, w = b[k] - a[k], c[k] - a[k], p[k] - a[k]
        uu, uv, vv, pu, pv, pp = uu + u * u, uv + u * v, vv + v * v, pu + w * u, pv + w * v, pp + w * w
    area = uu * vv - uv * uv + 1e-30
    s, t = (vv * pu - uv * pv) / area, (uu * pv - uv * pu) / area
    if s >= 0 and t >= 0 and s + t <= 1:
        return pp - s * pu - t * pv, s, t
    far = min(max((uu - uv + pv - pu) / (uu - 2 * uv + vv + 1e-30), 0.0), 1.0)
    best = np.inf, 0.0, 0.0
    for s, t in (
        (min(max(pu / (uu + 1e-30), 0.0), 1.0), 0.0),
        (0.0, min(max(pv / (vv + 1e-30), 0.0), 1.0)),
        (1 - far, far),
    ):
        squared = pp - 2 * (s * pu + t * pv) + s * s * uu + 2 * s * t * uv + t * t * vv
        if squared < best[0]:
            best = squared, s, t
    return best


@kernel(fastmath=True)
def _walk(points: np.ndarray, vertices: np.ndarray, faces: np.ndarray, fans: tuple, at: np.ndarray) -> np.ndarray:
    """Move each point's face `at` across the mesh while that brings it nearer. Returns its corners' shares."""
    starts, fan = fans
    shares = np.empty((len(points), 3))
    for n, p in enumerate(points):
        best, settled = (np.inf, 0.0, 0.0), -1
        while settled != at[n]:
            settled = at[n]
            for corner in faces[settled]:
                for face in fan[starts[corner] : starts[corner + 1]]:
                    found = _foot(p, vertices[faces[face, 0]], vertices[faces[face, 1]], vertices[faces[face, 2]])
                    if found[0] < best[0]:
                        best, at[n] = found, face
        shares[n, 0], shares[n, 1], shares[n, 2] = 1 - best[1] - best[2], best[1], best[2]
    return shares


@cache
def _fans(rig: Rig) -> tuple[np.ndarray, np.ndarray]:
    """The faces around each vertex."""
    corners = rig.faces.ravel()
    return np.r_[0, np.bincount(corners, minlength=len(rig.regions)).cumsum()], np.argsort(corners, kind="stable") // 3


@dataclass(frozen=True)
class Seen:
    """Depth pixels as points (n, 3) in their cameras' frames, with the number of each one's view."""

    points: np.ndarray
    views: np.ndarray
    cameras: Cameras

    @classmethod
    def of(cls, depth: np.ndarray, cameras: Cameras, most: int) -> "Seen":
        pixels = np.flatnonzero(depth)
        pixels = np.sort(np.random.default_rng(0).choice(pixels, min(most, len(pixels)), replace=False))
        views, row, column = np.unravel_index(pixels, depth.shape)
        z, centre, focal = millimetres(depth.ravel()[pixels]), (cameras.size - 1) / 2, cameras.focal[views]
        return cls(np.column_stack([(column - centre) * z / focal, (row - centre) * z / focal, z]), views, cameras)

    def placed(self, errors: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The points and their cameras' axes in the ear frame, and (3, n, 3) how the points move with each error.

        `errors` (views, 3) is what must be added to each camera's azimuth, elevation and distance.
        """
        positions = self.cameras.positions + np.pad(errors, ((0, 0), (0, 1)))
        matrices = Cameras(positions, self.cameras.size).matrices[self.views]
        points, axes = np.einsum("nji,nj->ni", matrices[..., :3], self.points - matrices[..., 3]), matrices[:, 2, :3]
        turns = np.radians([np.cross([0, 0, 1], points), np.cross(points, matrices[:, 0, :3])])
        return points, axes, np.array([*turns, -axes])


@dataclass(frozen=True)
class Solution:
    """Parameters, the cameras' errors (views, 3), and each seen point's distance from the ear."""

    parameters: np.ndarray
    errors: np.ndarray
    lengths: np.ndarray

    def fits(self, noise: float) -> bool:
        """Whether the points lie as near to the ear as their noise allows."""
        middle, far = np.percentile(self.lengths, [50, 90])
        return bool(far < 1.65 * min(noise, 1.48 * middle) + FOREIGN_MM)

    @property
    def miss(self) -> float:
        """In mm. So high a percentile shows even one small part that is out of place."""
        return float(np.percentile(self.lengths, 99))

    def is_final(self, noise: float) -> bool:
        """Whether noise alone explains what is left."""
        return self.miss < NOISE_SDS * min(noise, 2 * float(np.median(self.lengths))) + EXACT_MM


def _noise(depth: np.ndarray) -> float:
    """The scatter of depth in mm, from fourth differences along rows; on coarse views, curvature adds to it."""
    rows = millimetres(depth[:, ::4][depth[:, ::4].any(2)])
    ripples = np.abs(np.diff(rows, 4)).ravel()
    ripples = ripples[np.isfinite(ripples)]
    return float(np.percentile(ripples, 25)) / 0.3186 / 70**0.5 if len(ripples) else 0.0


def _covariance(precision: np.ndarray, views: int, turning: bool) -> np.ndarray:
    """Of the parameters. The ear's turn about z looks like one of all cameras, so it is known as their mean is."""
    covariance = np.linalg.inv(precision)[: len(NAMES), : len(NAMES)]
    if turning:
        covariance[_TURN_ABOUT_Z, _TURN_ABOUT_Z] += 1 / (views * _CAMERA_PRECISION[0])
    return covariance


def _solve(start: np.ndarray, errors: np.ndarray, seen: Seen, rig: Rig, turning: bool = False) -> Solution:
    """Steps from these parameters and camera errors. The cameras' angles are solved for only if `turning`."""
    fans, vertices, moved = _fans(rig), rig.vertices(start), np.inf
    parameters, errors, rows = start, errors.copy(), np.arange(len(seen.views))
    for number in range(1, MOST_STEPS + 1):
        points, axes, ways = seen.placed(errors)
        if moved > 0.3:
            nearest = cKDTree(vertices, balanced_tree=False, compact_nodes=False).query(points, eps=0.5)[1]
            at = fans[1][fans[0][nearest].clip(max=len(fans[1]) - 1)]
        shares = _walk(points, vertices, rig.faces, fans, at)
        corners = vertices[rig.faces[at]]
        normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-12
        offsets = points - np.einsum("nk,nkj->nj", shares, corners)
        gaps, lengths = np.sum(offsets * normals, 1), np.linalg.norm(offsets, axis=1)
        deviation = max(1.48 * float(np.median(lengths)), DEPTH_STEP / 5)  # rounding the depth leaves this much
        scatter = max(deviation, DEPTH_STEP / 2)
        # Skin that faces away from a camera was not what it saw.
        weights = (np.sum(normals * axes, 1) < 0.2) / deviation**2 / (1 + (lengths / (3 * scatter)) ** 2)
        unknown = errors[:, 0 if turning else 2 :]
        by_camera = np.zeros((len(rows), *unknown.shape), np.float32)
        by_camera[rows, seen.views] = -np.einsum("enk,nk->ne", ways[-unknown.shape[1] :], normals)
        matches = Matches(rig.faces[at], shares, normals, gaps, weights)
        held = Prior(-unknown.ravel(), np.diag(np.tile(_CAMERA_PRECISION[-unknown.shape[1] :], len(errors))))
        prior, cameras = Prior(start, _PRECISION), (by_camera.reshape(len(rows), -1), held)
        parameters, further, precision = step(
            parameters, rig.jacobian(parameters), matches, prior, ~rig.lacks, extra=cameras
        )
        unknown += further.reshape(unknown.shape)
        before, vertices = vertices, rig.vertices(parameters)
        if (moved := max(np.abs(vertices - before).max(), np.abs(further).max())) < max(SETTLED_MM, scatter / 10):
            break
        if number >= STEPS and scatter > CLOSE_MM:
            break
    simplest = parsimonious(parameters, _covariance(precision, len(errors), turning))
    return Solution(np.where(rig.lacks, parameters, simplest), errors, lengths)


def _foreign(depth: np.ndarray, cameras: Cameras, start: np.ndarray, errors: np.ndarray, rig: Rig) -> np.ndarray:
    """All parameters, fitted to the views as to a scan."""
    from pinna.fitting.cloud import cloud_of
    from pinna.fitting.registration import PLACING, Matcher

    points, axes, _ = Seen.of(depth, cameras, 2 * NOISY_POINTS).placed(errors)
    matcher = Matcher(skin_of(rig), cloud_of(points, eyes=-axes).without_canal(np.zeros(3), 4))
    return matcher.bend(matcher.run(np.where(PLACED, start, DEFAULT), PLACING, PLACED))


def refine(answer: np.ndarray, depth: np.ndarray, cameras: Cameras, rig: Rig) -> np.ndarray:
    """Parameters (144,) that explain one ear's stored depth (views, size, size) better than a network's answer.

    All are solved for, whichever the network moved. So are the cameras' distances, and their angles if need be.
    A group of parameters that the views do not tell from its defaults then goes back to them.
    """
    if np.count_nonzero(depth) < 50:
        return answer
    # A network that was misled, as by cameras that stood elsewhere, leaves the template as the better start.
    starts = np.array([answer, DEFAULT])
    residuals, setbacks = probes_of(rig).residuals(starts, [depth] * 2, cameras)
    better = int(not residuals[0] < 1.5 * residuals[1])
    start, errors = starts[better], np.c_[np.zeros((len(cameras), 2)), setbacks[better]]
    noise = _noise(depth)
    seen = Seen.of(depth, cameras, NOISY_POINTS if noise > 0.1 else POINTS)

    def is_valid(found: Solution) -> bool:
        """Whether it fits, and cuts or folds itself only if the ear in the views does."""
        if found.miss < EXACT_MM:
            return True
        return found.fits(noise) and not len(skin_of(rig).faults(rig.vertices(found.parameters)))

    def is_final(found: Solution) -> bool:
        return found.is_final(noise) and is_valid(found)

    first = _solve(start, errors, seen, rig)
    distances = np.abs(first.errors[:, 2])
    if np.median(distances) < STILL_MM and distances.max() > STRAY_MM:  # a few views have settled on the wrong skin
        first = min(first, _solve(first.parameters, 0 * errors, seen, rig), key=lambda found: found.miss)
    if is_final(first):
        return first.parameters
    if is_final(turned := _solve(start, first.errors, seen, rig, turning=True)):
        if np.std(turned.errors[:, :2], 0).max() > STILL_DEGREES:
            return turned.parameters
        # The cameras stood right after all, and turning them only helped the ear to find its place.
        still = _solve(turned.parameters, turned.errors * [0, 0, 1], seen, rig)
        return (still if is_final(still) else turned).parameters
    # An ear that the rig cannot make exactly shifts all estimates of the cameras a little. Only larger errors count.
    spread = np.std(turned.errors, 0) > STRAY
    errors = (turned if spread[:2].any() else first).errors * (
        spread | [0, 0, abs(first.errors[:, 2].mean()) > STRAY_MM]
    )
    fitted = _foreign(depth, cameras, start, errors, rig)
    afresh = _solve(fitted, errors, seen, rig, bool(spread[:2].any()))
    valid = [found for found in (first, turned, afresh) if is_valid(found)]
    return min(valid, key=lambda found: found.miss).parameters if valid else fitted
