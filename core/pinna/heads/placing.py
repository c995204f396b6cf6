"""Where a head's ears lie in the head frame: where a scan has them, or at the usual place on a smooth head.

The head frame is in mm. Its origin lies halfway between the canals, with +x front, +y left and +z up.
"""

from dataclasses import dataclass

import numpy as np

from pinna.data.ears import Ears
from pinna.data.fits import Fits, ScannedHead
from pinna.data.parameters import POSE_LOCATION
from pinna.geometry.mesh import MIRROR, Mesh
from pinna.heads import skulls

CANAL_DEPTH_MM = 7.0  # of the template's canal under the skin in front of the tragus

# A band of the skull above the ears and clear of them, from a canal, in which the head's middle is measured.
_BAND_X_MM = -40, 40
_BAND_Z_MM = 44, 72
_BAND_PERCENTILES = 1, 99  # of y, which stand for both sides of the skull and ignore stray points


@dataclass(frozen=True)
class Ear:
    """One `row` of ears. Its `vertices` (v, 3) and `canal` (3,) are a left ear's in the ear frame, on either `side`."""

    row: Ears
    side: str
    vertices: np.ndarray
    canal: np.ndarray

    def on_its_side(self, points: np.ndarray) -> np.ndarray:
        return points * MIRROR if self.side == "right" else points

    @property
    def scan(self) -> ScannedHead | None:
        """The whole head on which it was found, if it is a fit to one."""
        return self.row.head[0] if isinstance(self.row, Fits) else None

    @property
    def axes_in_scan(self) -> np.ndarray:
        """The columns front, left and up, each 1 mm long in the scan's unit.

        An ear with given angles has its own in `transform`. Those of its head then turn it to these angles.
        """
        own = self.row.require(Fits).transform[0, :3, :3]
        if self.scan is None or self.scan.axes is None:
            return own
        return self.scan.axes * np.linalg.norm(own[:, 0])

    def in_scan(self, points: np.ndarray) -> np.ndarray:
        """Points of the left ear in the ear frame, on their side in the scan's frame and unit."""
        translation = self.row.require(Fits).transform[0, :3, 3]
        return self.on_its_side(points) @ self.axes_in_scan.T + translation


@dataclass(frozen=True)
class PlacedEar:
    """An ear's `vertices` (v, 3) and its `canal` (3,) in the head frame."""

    vertices: np.ndarray
    canal: np.ndarray

    def mirrored(self) -> PlacedEar:
        return PlacedEar(self.vertices * MIRROR, self.canal * MIRROR)


@dataclass(frozen=True)
class Placement:
    """A `skull` and one or two `ears` by their sides, in the head frame and not yet stitched."""

    skull: Mesh
    ears: dict[str, PlacedEar]

    @property
    def width(self) -> float:
        """From tragus to tragus in mm, going by the first ear."""
        canal = next(iter(self.ears.values())).canal
        return 2 * (abs(canal[1]) + CANAL_DEPTH_MM)


def _scan_to_head(ears: list[Ear]) -> np.ndarray:
    """The matrix (3, 3) that turns a scan to the head frame and scales it to mm.

    y runs through both canals if there are two. x is the first ear's front, made perpendicular to that.
    """
    front, left, _ = ears[0].axes_in_scan.T
    units_per_mm = np.linalg.norm(front)
    if len(ears) == 2:
        left_canal, right_canal = (ear.in_scan(ear.canal) for ear in ears)
        left = left_canal - right_canal
    up = np.cross(front, left)
    axes = np.array([np.cross(left, up), left, up])
    return axes / np.linalg.norm(axes, axis=1, keepdims=True) / units_per_mm


def _median_plane(points: np.ndarray) -> float:
    """Its y, for a head's points (n, 3) about one canal. The skull above the ears is as wide to either side of it."""
    x, y, z = points.T
    in_band = (_BAND_X_MM[0] < x) & (x < _BAND_X_MM[1]) & (_BAND_Z_MM[0] < z) & (z < _BAND_Z_MM[1])
    return float(np.mean(np.percentile(y[in_band], _BAND_PERCENTILES))) if in_band.any() else 0.0


def on_scan(ears: list[Ear]) -> Placement | None:
    """One ear, or the left and the right, on the scan that they were fitted to. None unless they share a whole one."""
    scan = ears[0].scan
    other_scan = ears[-1].scan
    if scan is None or other_scan is None or not np.array_equal(scan.vertices, other_scan.vertices):
        return None
    to_head = _scan_to_head(ears).T
    points = scan.vertices @ to_head
    canals = [ear.in_scan(ear.canal) @ to_head for ear in ears]
    origin = np.mean(canals, 0)
    if len(ears) == 1:  # the other canal is unknown
        origin[1] += _median_plane(points - origin)
    placed = {
        ear.side: PlacedEar(ear.in_scan(ear.vertices) @ to_head - origin, canal - origin)
        for ear, canal in zip(ears, canals)
    }
    return Placement(Mesh(points - origin, scan.faces), placed)


def on_smooth_head(ears: list[Ear], size: skulls.Size) -> Placement:
    """One ear, or the left and the right, on an ellipsoid. The location of an ear's pose moves it on the head."""
    usual_canal = np.array([0, size.width / 2 - CANAL_DEPTH_MM, 0])
    canals = [usual_canal + ear.row.parameters[0, POSE_LOCATION] for ear in ears]  # as if all were left ones
    origin = (canals[0] + canals[-1] * MIRROR) / 2
    placed = {
        ear.side: PlacedEar(ear.on_its_side(ear.vertices - ear.canal + canal) - origin, ear.on_its_side(canal) - origin)
        for ear, canal in zip(ears, canals)
    }
    skull = skulls.ellipsoid(size)
    return Placement(Mesh(skull.vertices - origin, skull.faces), placed)
