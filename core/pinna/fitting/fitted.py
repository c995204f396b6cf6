"""A finished fit: a located ear on the user's rig, with its detail, in the ear frame."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from pinna.data.ears import Ears
from pinna.data.parameters import POSE_LOCATION, POSE_ROTATION, POSE_SCALE
from pinna.errors import PinnaError
from pinna.fitting.detail import fit_detail
from pinna.fitting.elastic import ElasticSurface, surface_of
from pinna.fitting.locating import Located
from pinna.fitting.matching import Matcher
from pinna.fitting.registration import fit_from_pose
from pinna.fitting.seating import Angles, seat
from pinna.rig.bones import rotation_matrix
from pinna.rig.interface import Rig
from pinna.rig.meshing import left_meshes

COVERED_SHARE = 0.5  # a region with less of its area under the scan counts as not covered


@dataclass(frozen=True)
class Fit:
    """One ear that `fit` found in a scan. Its shape is always that of a left ear, in mm in the ear frame.

    - `side`: "left" or "right".
    - `parameters` (144,): those of the rig whose digest is `rig`.
    - `detail` (v, 3): mm that are added to the rig's vertices, or None.
    - `transform` (4, 4): takes the ear, mirrored in y if it is a right one, to the scan's frame and unit.
    - `seating`: where its angles on the head come from: "head", "frame", "given" or "assumed".
    - `on_head`: whether it was found on a whole head.
    - `distances` (v,): mm from each vertex to the scan, or NaN where the scan has nothing.
    - `residual`: the RMS of those over the covered pinna, in mm.
    - `coverage`: the share of the pinna's area that the scan covers.
    - `uncovered`: the regions of which it covers less than half.
    - `seen` (n, 3): the scan's points around the ear, in the same frame as its vertices.
    - `head_axes` (3, 3): the columns front, left and up in the scan, if given angles have turned the ear from those.
    - `restoration` (v, 3): mm that add to the detail what the scanner is judged to have missed, or None.
    """

    side: str
    parameters: np.ndarray
    detail: np.ndarray | None
    transform: np.ndarray
    seating: str
    on_head: bool
    distances: np.ndarray
    residual: float
    coverage: float
    uncovered: tuple[str, ...]
    seen: np.ndarray
    head_axes: np.ndarray | None
    rig: str
    restoration: np.ndarray | None = None

    def vertices(self, rig: Rig | None = None) -> np.ndarray:
        """(v, 3) mm with the detail, as a left ear in the ear frame. Only a user's own `rig` need be given."""
        detail = None if self.detail is None else self.detail[None]
        ear = Ears(id=np.array([""]), parameters=self.parameters[None], detail=detail, rig=self.rig, source="the fit")
        return left_meshes(ear, rig).vertices[0]


def rescaled(ear: Fit, factor: float) -> Fit:
    """An ear, not yet restored, that is larger by this factor, and still lies on its scan."""
    parameters = ear.parameters.copy()
    parameters[POSE_SCALE] *= factor
    return replace(
        ear,
        parameters=parameters,
        detail=None if ear.detail is None else factor * ear.detail,
        transform=ear.transform / [factor, factor, factor, 1],
        distances=factor * ear.distances,
        residual=factor * ear.residual,
        seen=factor * ear.seen,
    )


def _uncovered_regions(surface: ElasticSurface, covered: np.ndarray) -> tuple[str, ...]:
    names = []
    for name in np.unique(surface.region):
        inside = surface.region == name
        if np.average(covered[inside], weights=surface.area[inside]) < COVERED_SHARE:
            names.append(str(name))
    return tuple(names)


def _seated(parameters: np.ndarray, turn: np.ndarray) -> np.ndarray:
    """The parameters of the same ear, moved to the origin and then given this turn (3, 3)."""
    rotation = Rotation.from_matrix(turn @ rotation_matrix(parameters[POSE_ROTATION]))
    seated = parameters.copy()
    seated[POSE_LOCATION] = 0
    seated[POSE_ROTATION] = rotation.as_rotvec(degrees=True)
    return seated


def finish(ear: Located, head: np.ndarray | None, detail: bool, angles: Angles, true_scale: bool, rig: Rig) -> Fit:
    """Fit the `detail` if it is wanted, measure how the ear lies on the scan, and `seat` it."""
    matcher = ear.matcher
    parameters = ear.parameters
    if rig is not matcher.surface.rig:  # a built-in rig has found the ear for a user's own
        matcher = Matcher(surface_of(rig), matcher.cloud)
        parameters = fit_from_pose(matcher, parameters)
    surface = matcher.surface
    base = rig.vertices(parameters)
    displacement = fit_detail(matcher, base) if detail else np.zeros_like(base)
    vertices = base + displacement

    distances, covered = matcher.coverage(vertices)
    if not covered[surface.on_pinna].any():
        raise PinnaError("the rig does not come near the scan; use one that lies in the ear frame, in mm")
    pinna_area = surface.area * surface.on_pinna

    seating, turn = seat(ear, vertices, head, angles, true_scale, rig)
    canal = parameters[POSE_LOCATION]
    to_cloud = np.eye(4)
    to_cloud[:3, :3] = turn.T @ ear.mirror
    to_cloud[:3, 3] = canal
    return Fit(
        side=ear.side,
        parameters=_seated(parameters, turn),
        detail=displacement @ turn.T if detail else None,
        transform=np.linalg.inv(ear.to_ear) @ to_cloud,
        seating=seating,
        on_head=head is not None,
        distances=np.where(covered, distances, np.nan),
        residual=float(np.sqrt(np.average(distances**2, weights=pinna_area * covered))),
        coverage=float(np.average(covered, weights=pinna_area)),
        uncovered=_uncovered_regions(surface, covered),
        seen=(matcher.cloud.points - canal) @ turn.T,
        head_axes=head.T if head is not None and angles.given else None,
        rig=rig.digest,
    )
