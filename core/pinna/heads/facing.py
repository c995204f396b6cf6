"""Which way a head faces, about the axis through its ears. Angles run from +x towards +z, in degrees."""

import numpy as np

from pinna.geometry.mesh import Mesh
from pinna.geometry.normals import area_normals

# The skin that faces the skull is mostly the back of the pinna, which lies behind and above the canal. On 70 ears of
# HUTUBS its area is 290 to 860 mm², and its centre lies 8 to 20 mm from the canal, at 116° to 193°.
PINNA_DEGREES = 155
LEAST_AREA_MM2 = 150
LEAST_OFFSET_MM = 5
AROUND_MM = 50  # the pinna is looked for so far from the microphone in the side view,
UNDER_MM = 15  # and so far from it towards the middle of the head

NOSE_MM = 12  # a nose stands out further than this from the cheeks; a skull does by about 5
MIDLINE_MM = -5, 5  # slices in y
LEFT_CHEEK_MM = 20, 30
RIGHT_CHEEK_MM = -30, -20
SECTORS = 36  # of a slice's profile
HEAD_RADIUS_MM = 150  # a chest lies further out

# From +x. The pinnae of level heads are off by up to 40°.
DOUBT_DEGREES = 45
TURNED_DEGREES = 70


def _facing_by_pinnae(mesh: Mesh, microphones: np.ndarray) -> float | None:
    """From where the backs of the pinnae lie, or None if there are none."""
    centres = mesh.centres
    areas_towards_left = area_normals(mesh.vertices, mesh.faces)[:, 1]
    offsets = []  # from a microphone to the centre of its pinna's back, as x + i z
    for microphone in microphones:
        x, y, z = (centres - microphone).T
        outward = np.sign(microphone[1])
        at_ear = (np.hypot(x, z) < AROUND_MM) & (outward * y > -UNDER_MM)
        areas_towards_skull = np.maximum(-outward * areas_towards_left, 0) * at_ear
        if areas_towards_skull.sum() > LEAST_AREA_MM2:
            offsets.append(np.average(x + 1j * z, weights=areas_towards_skull))
    if not offsets:
        return None
    offset = np.mean(offsets)
    if abs(offset) < LEAST_OFFSET_MM:
        return None
    return float(np.angle(offset, deg=True)) - PINNA_DEGREES


def _profile(points: np.ndarray, slice_mm: tuple[int, int]) -> np.ndarray:
    """(SECTORS,): in a slice of y, the largest distance from the y axis in each sector, or NaN if it has no point."""
    low, high = slice_mm
    x, _, z = points[(low < points[:, 1]) & (points[:, 1] < high)].T
    sectors = np.rint(np.arctan2(z, x) / (2 * np.pi) * SECTORS).astype(int) % SECTORS
    profile = np.full(SECTORS, np.nan)
    np.fmax.at(profile, sectors, np.hypot(x, z))
    return profile


def _facing_by_nose(mesh: Mesh) -> float | None:
    """Where the midline stands out most from both cheeks, or None if nothing does as far as a nose."""
    points = np.vstack([mesh.vertices, mesh.centres])
    midline = _profile(points, MIDLINE_MM)
    cheeks = np.maximum(_profile(points, LEFT_CHEEK_MM), _profile(points, RIGHT_CHEEK_MM))
    prominence = np.nan_to_num(midline - cheeks) * (midline < HEAD_RADIUS_MM)
    if prominence.max() <= NOSE_MM:
        return None
    return float(prominence.argmax() * 360 / SECTORS)


def _off_front(angle: float) -> float:
    """From 0° to 180°."""
    return abs((angle + 180) % 360 - 180)


def is_turned(mesh: Mesh, microphones: np.ndarray) -> bool:
    """Whether a head with microphones (n, 3) clearly does not face +x. One with neither pinnae nor a nose never is.

    The pinnae decide, since a ponytail can pass for a nose. Where they leave a doubt, the nose does.
    """
    by_pinnae = _facing_by_pinnae(mesh, microphones)
    if by_pinnae is not None:
        if _off_front(by_pinnae) <= DOUBT_DEGREES:
            return False
        if _off_front(by_pinnae) >= TURNED_DEGREES:
            return True
    by_nose = _facing_by_nose(mesh)
    return by_nose is not None and _off_front(by_nose) > DOUBT_DEGREES
