"""Point-to-plane ICP of the rig to depth points, which solves for the cameras' offsets too, as bundle adjustment does.

Each point is matched with the nearest point of the ear, at the distance d, and its gap is measured along that face's
normal. The steps are iteratively reweighted least squares with Cauchy's weights,

    w = 1 / σ² / (1 + (d / CAUCHY_SDS σ)²),

where σ comes from the median of d. So the weights are inverse variances, and the last step's precision tells how well
the views fix each parameter.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from pinna.data.cameras import DEPTH_STEP
from pinna.data.parameters import NAMES, REACH
from pinna.fitting.depth_points import AZIMUTH, DISTANCE, DepthPoints, Unprojected
from pinna.fitting.gauss_newton import Matches, Nuisance, Prior, step
from pinna.fitting.parsimony import parsimonious
from pinna.geometry.normals import face_normals
from pinna.geometry.surface_walk import SurfaceWalk
from pinna.rig.interface import Rig

SDS_PER_MEDIAN = 1.48  # Gaussian noise has this SD for each unit of its median absolute value
CAUCHY_SDS = 3  # a point this far off has half the weight
LEAST_SD_MM = DEPTH_STEP / 5  # rounding the depth leaves this much
LEAST_ROBUST_SD_MM = DEPTH_STEP / 2  # within Cauchy's weight, so that rounding alone makes no outliers
BACK_FACING_COSINE = 0.2  # skin that faces further along the line of sight is not what the camera saw

# Where most of an ear fits closely, the robust weights let the rest follow only in small steps, so it gets more.
USUAL_STEPS = 12
MOST_STEPS = 80
CLOSE_SD_MM = 0.02
# The steps end once nothing moves by more than this, or than this share of σ.
SETTLED_MM = 0.002
SETTLED_SDS = 0.1
RESTART_WALKS_MM = 0.3  # after a longer step, a walk from a point's last face may end in the wrong fold

PARAMETER_PRECISION = np.diag(3 / REACH**2)  # as in the default ranges: a uniform ± r has the variance r² / 3
CAMERA_PRECISION = np.array([1.0, 1.0, 1e-4])  # the angles have an SD of 1°, and the distance one of 100 mm
_TURN_ABOUT_Z = NAMES.index("pose.rotation.z")


@dataclass(frozen=True)
class Estimate:
    """An ear and its cameras."""

    parameters: np.ndarray  # (144,)
    camera_offsets: np.ndarray  # (views, 3)
    distances: np.ndarray  # (n,) mm from each point to the ear, before the last step


@cache
def _walk_on(rig: Rig) -> SurfaceWalk:
    return SurfaceWalk(rig.faces, len(rig.regions))


def _point_to_plane(
    seen: Unprojected, vertices: np.ndarray, corners: np.ndarray, barycentric: np.ndarray
) -> tuple[Matches, np.ndarray, float]:
    """The matches of the points with their nearest points on the ear, their distances (n,), and the robust σ in mm."""
    normals = face_normals(vertices, corners)
    offsets = seen.points - np.einsum("nk,nkj->nj", barycentric, vertices[corners])
    distances = np.linalg.norm(offsets, axis=1)
    sd = max(SDS_PER_MEDIAN * float(np.median(distances)), LEAST_SD_MM)
    robust_sd = max(sd, LEAST_ROBUST_SD_MM)
    front_facing = np.sum(normals * seen.camera_axes, 1) < BACK_FACING_COSINE
    weights = front_facing / sd**2 / (1 + (distances / (CAUCHY_SDS * robust_sd)) ** 2)
    return Matches(corners, barycentric, normals, np.sum(offsets * normals, 1), weights), distances, robust_sd


def _camera_unknowns(
    seen: Unprojected, views: np.ndarray, normals: np.ndarray, camera_offsets: np.ndarray, solved: slice
) -> Nuisance:
    """The `solved` columns of the cameras' offsets, view by view, with a prior that pulls them to 0."""
    offsets = camera_offsets[:, solved]
    # To move a point along the normal is to move the ear the other way. Only a point's own camera moves it.
    derivatives = np.zeros((len(views), *offsets.shape), np.float32)
    derivatives[np.arange(len(views)), views] = -np.einsum("enk,nk->ne", seen.derivatives[solved], normals)
    precision = np.diag(np.tile(CAMERA_PRECISION[solved], len(offsets)))
    return Nuisance(derivatives.reshape(len(views), -1), Prior(-offsets.ravel(), precision))


def _covariance(precision: np.ndarray, view_count: int, with_angles: bool) -> np.ndarray:
    """Of the parameters. The ear's turn about z looks like one of all cameras, so it is known as their mean is."""
    covariance = np.linalg.inv(precision)[: len(NAMES), : len(NAMES)]
    if with_angles:
        covariance[_TURN_ABOUT_Z, _TURN_ABOUT_Z] += 1 / (view_count * CAMERA_PRECISION[AZIMUTH])
    return covariance


def register_to_depth(
    start: np.ndarray, camera_offsets: np.ndarray, pixels: DepthPoints, rig: Rig, with_angles: bool = False
) -> Estimate:
    """Gauss-Newton steps from the parameters `start` (144,), which are also the prior's mean, and these offsets.

    The cameras' distances are always solved for, and their angles only `with_angles`.
    """
    walk = _walk_on(rig)
    prior = Prior(start, PARAMETER_PRECISION)
    solved = slice(AZIMUTH if with_angles else DISTANCE, None)
    camera_offsets = camera_offsets.copy()
    parameters = start
    vertices = rig.vertices(parameters)
    longest_move = np.inf
    for number in range(1, MOST_STEPS + 1):
        seen = pixels.unprojected(camera_offsets)
        if longest_move > RESTART_WALKS_MM:
            nearest_faces = walk.start_faces(vertices, seen.points)
        nearest_faces, barycentric = walk.nearest(vertices, seen.points, nearest_faces)
        matches, distances, sd = _point_to_plane(seen, vertices, walk.faces[nearest_faces], barycentric)
        cameras = _camera_unknowns(seen, pixels.views, matches.directions, camera_offsets, solved)

        jacobian = rig.jacobian(parameters)
        parameters, camera_change, precision = step(parameters, jacobian, matches, prior, ~rig.lacks, nuisance=cameras)
        camera_offsets[:, solved] += camera_change.reshape(len(camera_offsets), -1)
        previous = vertices
        vertices = rig.vertices(parameters)

        longest_move = max(np.abs(vertices - previous).max(), np.abs(camera_change).max())
        if longest_move < max(SETTLED_MM, SETTLED_SDS * sd):
            break
        if number >= USUAL_STEPS and sd > CLOSE_SD_MM:
            break
    simplest = parsimonious(parameters, _covariance(precision, len(camera_offsets), with_angles))
    return Estimate(np.where(rig.lacks, parameters, simplest), camera_offsets, distances)
