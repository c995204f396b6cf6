"""Refines a network's answer against the depth views that it came from."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numba import njit
from scipy.spatial import cKDTree

from pinna.fitting.solver import EVERYTHING, PLACED, Matches, Prior, step
from pinna.rig.interface import Rig
from pinna.rig.parameters import DEFAULT, REACH
from pinna.views.cameras import DEPTH_STEP, Cameras, millimetres
from pinna.views.rasteriser import rasterise

POINTS, NOISY_POINTS = 5000, 30_000
STEPS = 12
SETTLED_MM = 0.002  # or a tenth of the noise: no vertex moved further in the last step
# Median depths differ from the template's by less than this, for ears of the study and for real ones.
STUDY_SHIFT_MM, REAL_SHIFT_MM = 3.0, 12.0
FOREIGN_MM = 0.06  # an ear that misses by this much beyond the noise needs more than the network's parameters
_PRECISION = np.diag(3 / REACH**2)  # that of the default ranges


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


@njit(cache=True, nogil=True, fastmath=True)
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
    """Depth pixels as points (n, 3) in the ear frame, with the number of each one's view and its camera's axis."""

    points: np.ndarray
    views: np.ndarray
    axes: np.ndarray

    @classmethod
    def of(cls, depth: np.ndarray, cameras: Cameras, most: int) -> "Seen":
        pixels = np.flatnonzero(depth)
        pixels = np.sort(np.random.default_rng(0).choice(pixels, min(most, len(pixels)), replace=False))
        views, row, column = np.unravel_index(pixels, depth.shape)
        z, matrices, centre = millimetres(depth.ravel()[pixels]), cameras.matrices[views], (cameras.size - 1) / 2
        local = np.column_stack(
            [(column - centre) * z / cameras.focal[views], (row - centre) * z / cameras.focal[views], z]
        )
        return cls(np.einsum("nji,nj->ni", matrices[..., :3], local - matrices[..., 3]), views, matrices[:, 2, :3])

    def moved(self, setbacks: np.ndarray) -> np.ndarray:
        """The points, if each camera really stood so many mm further back."""
        return self.points - setbacks[self.views, None] * self.axes


def _noise(depth: np.ndarray) -> float:
    """The scatter of depth in mm, from fourth differences along rows; on coarse views, curvature adds to it."""
    rows = millimetres(depth[:, ::4][depth[:, ::4].any(2)])
    ripples = np.abs(np.diff(rows, 4)).ravel()
    ripples = ripples[np.isfinite(ripples)]
    return float(np.percentile(ripples, 25)) / 0.3186 / 70**0.5 if len(ripples) else 0.0


def _setbacks(depth: np.ndarray, cameras: Cameras, rig: Rig) -> np.ndarray:
    """A first guess at how much further back each camera stood than its file says: from median depths."""
    expected = rasterise(rig.vertices(DEFAULT), rig.faces, Cameras(cameras.positions, 64))[1]
    shifts = np.array(
        [np.median(a[a > 0]) - np.median(b[b > 0]) if a.any() and b.any() else 0 for a, b in zip(depth, expected)]
    )
    return shifts * DEPTH_STEP


def _solve(
    parameters: np.ndarray, setbacks: np.ndarray, seen: Seen, prior: Prior, free: np.ndarray, rig: Rig
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The parameters, the cameras' setbacks, and each point's last distance from the ear."""
    fans, vertices, moved = _fans(rig), rig.vertices(parameters), np.inf
    for _ in range(STEPS):
        points = seen.moved(setbacks)
        if moved > 0.3:
            nearest = cKDTree(vertices, balanced_tree=False, compact_nodes=False).query(points, eps=0.5)[1]
            at = fans[1][fans[0][nearest].clip(max=len(fans[1]) - 1)]
        shares = _walk(points, vertices, rig.faces, fans, at)
        corners = vertices[rig.faces[at]]
        normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-12
        offsets, facing = points - np.einsum("nk,nkj->nj", shares, corners), np.sum(normals * seen.axes, 1)
        gaps, lengths = np.sum(offsets * normals, 1), np.linalg.norm(offsets, axis=1)
        scatter = max(1.48 * float(np.median(lengths)), DEPTH_STEP / 2)
        # Skin that faces away from a camera was not what it saw.
        weights = (facing < 0.2) / (scatter**2 + lengths**2 / 9)
        by_setback = np.eye(len(setbacks), dtype=np.float32)[seen.views] * facing[:, None]
        matches = Matches(rig.faces[at], shares, normals, gaps, weights)
        parameters, further = step(parameters, rig.jacobian(parameters), matches, prior, free, extra=by_setback)
        before, vertices, setbacks = vertices, rig.vertices(parameters), setbacks + further
        if (moved := max(np.abs(vertices - before).max(), np.abs(further).max())) < max(SETTLED_MM, scatter / 10):
            break
    return parameters, setbacks, lengths


def _fits(lengths: np.ndarray, noise: float) -> bool:
    """Whether points lie as near to an ear as their noise allows."""
    return bool(np.percentile(lengths, 90) < 1.65 * min(noise, 1.48 * float(np.median(lengths))) + FOREIGN_MM)


def _foreign(
    depth: np.ndarray, cameras: Cameras, setbacks: np.ndarray, seen: Seen, noise: float, rig: Rig
) -> tuple[np.ndarray, np.ndarray]:
    """All parameters, fitted to the views as to a scan, and the distances of the `seen` points from that ear."""
    from pinna.fitting.cloud import cloud_of
    from pinna.fitting.registration import PLACING, Matcher
    from pinna.fitting.skin import skin_of

    dense, skin = Seen.of(depth, cameras, 2 * NOISY_POINTS), skin_of(rig)
    matcher = Matcher(skin, cloud_of(dense.moved(setbacks), eyes=-dense.axes).without_canal(np.zeros(3), 4))
    fitted = matcher.bend(matcher.run(DEFAULT, PLACING, PLACED))
    prior = Prior(fitted, _PRECISION)
    exact, _, lengths = _solve(fitted, setbacks, seen, prior, ~rig.lacks, rig)
    if _fits(lengths, noise) and not len(skin.faults(rig.vertices(exact))):  # the rig can make this very ear
        return exact, lengths
    return fitted, _solve(fitted, setbacks, seen, prior, ~EVERYTHING, rig)[2]


def refine(
    answer: np.ndarray, depth: np.ndarray, cameras: Cameras, free: np.ndarray, rig: Rig
) -> tuple[np.ndarray, float]:
    """Parameters (144,) that explain one ear's stored depth (views, size, size), and the RMS in mm that is left.

    `free` marks the parameters that the network learnt. The others change only if the ear cannot do without them.
    The cameras' distances are solved for too.
    """
    if np.count_nonzero(depth) < 50:
        return answer, np.nan
    noise, shifts = _noise(depth), _setbacks(depth, cameras, rig)
    seen, shift = Seen.of(depth, cameras, NOISY_POINTS if noise > 0.1 else POINTS), np.abs(shifts).max()
    # Cameras that stood elsewhere have misled the network, and the template is then the better start.
    start = np.where(free, DEFAULT, answer) if shift > STUDY_SHIFT_MM else answer
    parameters, setbacks, lengths = _solve(
        start, shifts * (shift > STUDY_SHIFT_MM), seen, Prior(start, _PRECISION), free, rig
    )
    if not _fits(lengths, noise):
        wide, left = _foreign(depth, cameras, setbacks * (shift > REAL_SHIFT_MM), seen, noise, rig)
        if np.percentile(left, 90) < np.percentile(lengths, 90):
            parameters, lengths = wide, left
    return parameters, float(np.sqrt(np.mean(lengths[lengths <= np.percentile(lengths, 99)] ** 2)))
