"""Which way a head faces, about the axis through its ears. Angles run from +x towards +z, in degrees."""

import numpy as np

from pinna.geometry.mesh import Mesh
from pinna.geometry.normals import area_normals

# The skin that faces the skull is mostly the back of the pinna, which lies behind and above the canal. On 70 ears of
# HUTUBS its area is 290 to 860 mm², and its centre lies 8 to 20 mm from the canal, at 116° to 193°.
PINNA_DEGREES, LEAST_AREA_MM2, LEAST_OFFSET_MM = 155, 150, 5
AROUND_MM, UNDER_MM = 50, 15  # how far from the microphone the pinna is looked for, beside it and under it
NOSE_MM, CHEEKS_MM = 12, (20, 30)  # a nose stands out this far from the skin so far to both sides; a skull about 5
SECTORS, HEAD_MM = 36, 150  # of the profile, and its largest radius; a chest lies further out
DOUBT_DEGREES, TURNED_DEGREES = 45, 70  # from +x; the pinnae of level heads are off by up to 40°


def _by_pinnae(centres: np.ndarray, areas: np.ndarray, microphones: np.ndarray) -> float | None:
    offsets = []
    for microphone in microphones:
        x, y, z = (centres - microphone).T
        outward = np.sign(microphone[1])
        weights = np.maximum(-outward * areas[:, 1], 0) * (np.hypot(x, z) < AROUND_MM) * (outward * y > -UNDER_MM)
        if weights.sum() > LEAST_AREA_MM2:
            offsets.append(np.average(x + 1j * z, weights=weights))
    if not offsets or abs(offset := np.mean(offsets)) < LEAST_OFFSET_MM:
        return None
    return float(np.angle(offset, deg=True)) - PINNA_DEGREES


def _by_nose(points: np.ndarray) -> float | None:
    x, y, z = points.T
    radii = np.hypot(x, z)
    sectors = np.rint(np.arctan2(z, x) / (2 * np.pi) * SECTORS).astype(int) % SECTORS
    profiles = np.full((3, SECTORS), np.nan)
    slices = np.abs(y) < 5, (y > CHEEKS_MM[0]) & (y < CHEEKS_MM[1]), (-y > CHEEKS_MM[0]) & (-y < CHEEKS_MM[1])
    for profile, inside in zip(profiles, slices):
        np.fmax.at(profile, sectors[inside], radii[inside])
    prominence = np.nan_to_num(profiles[0] - np.maximum(*profiles[1:])) * (profiles[0] < HEAD_MM)
    return float(prominence.argmax() * 360 / SECTORS) if prominence.max() > NOSE_MM else None


def is_turned(mesh: Mesh, microphones: np.ndarray) -> bool:
    """Whether a head clearly does not face +x. A shape with neither pinnae nor a nose, such as a ball, never is.

    The pinnae decide, since a ponytail can pass for a nose. Where they leave a doubt, the nose does.
    """
    centres = mesh.vertices[mesh.faces].mean(1)
    angles = (
        _by_pinnae(centres, area_normals(mesh.vertices, mesh.faces), microphones),
        _by_nose(np.vstack([mesh.vertices, centres])),
    )
    pinnae, nose = (None if angle is None else abs((angle + 180) % 360 - 180) for angle in angles)
    if pinnae is not None and not DOUBT_DEGREES < pinnae < TURNED_DEGREES:
        return pinnae >= TURNED_DEGREES
    return nose is not None and nose > DOUBT_DEGREES
