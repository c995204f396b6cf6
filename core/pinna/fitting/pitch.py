"""A head's pitch, from the profile of its face.

HRTF databases level a head by its Frankfurt plane, through the canals and the lower rims of the eye sockets. Those rims
are bone, which a scan does not show. So the plane is placed by three landmarks of the skin, as seen from the interaural
axis: the root of the nose (nasion), its tip (pronasale) and its base (subnasale).
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

# The profile is the face's greatest distance from the interaural axis, for each degree of elevation.
PROFILE_DEGREES = 60  # to either side of the way that the ears face
PROFILE_HALF_WIDTH_MM = 8  # to either side of the median plane
PROFILE_RADIUS_MM = 170  # what lies further out is no face
UNBROKEN_DEGREES = 35  # a profile with a gap within so many degrees is not trusted
STEP_DEGREES = 0.1  # of the smoothed profile

# The landmarks are the peak and the troughs of a difference of Gaussians along the profile.
NOISE_SD_DEGREES = 1.5
FACE_SD_DEGREES = 10
LEAST_NOSE_MM = 4  # at the peak; a dummy head with less has no face
TIP_DEGREES = -30, 30  # where the tip is sought
ROOT_DEGREES = 10, 30  # and the others, from the tip
BASE_DEGREES = -16, -3

# The landmarks' mean elevation on a level head: the mean of FABIAN in HUTUBS's frame and two heads of SONICOM.
LEVEL_DEGREES = 1.0


def _profile(points: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Even elevations in degrees, and the face's distances there in mm. None if it has a gap."""
    x, y, z = points.T
    elevation = np.degrees(np.arctan2(z, x))
    radius = np.hypot(x, z)
    in_strip = (np.abs(y) < PROFILE_HALF_WIDTH_MM) & (np.abs(elevation) < PROFILE_DEGREES)
    on_face = in_strip & (radius < PROFILE_RADIUS_MM)
    middles = np.arange(-PROFILE_DEGREES, PROFILE_DEGREES) + 0.5
    radii = np.zeros(len(middles))
    np.maximum.at(radii, (elevation[on_face] + PROFILE_DEGREES).astype(int), radius[on_face])
    without_single_gaps = maximum_filter1d(radii, 2)
    if not without_single_gaps[np.abs(middles) < UNBROKEN_DEGREES].all():
        return None
    elevations = np.arange(-PROFILE_DEGREES, PROFILE_DEGREES, STEP_DEGREES)
    return elevations, np.interp(elevations, middles[radii > 0], radii[radii > 0])


def nose_landmarks(points: np.ndarray) -> np.ndarray | None:
    """The elevations (3,) in degrees of the nose's root, tip and base, or None for a head with no face.

    `points` (n, 3) are in mm, in a head frame of roughly the right pitch.
    """
    if (profile := _profile(points)) is None:
        return None
    elevations, radii = profile
    nose, face = (gaussian_filter1d(radii, sd / STEP_DEGREES) for sd in (NOISE_SD_DEGREES, FACE_SD_DEGREES))
    prominence = nose - face

    def peak(values: np.ndarray, within: np.ndarray) -> int:
        return int(np.where((within[0] < elevations) & (elevations < within[1]), values, -np.inf).argmax())

    tip = peak(prominence, np.array(TIP_DEGREES))
    if prominence[tip] <= LEAST_NOSE_MM:
        return None
    root = peak(-prominence, elevations[tip] + ROOT_DEGREES)
    base = peak(-prominence, elevations[tip] + BASE_DEGREES)
    return elevations[[root, tip, base]]


def frankfurt_elevation(points: np.ndarray) -> float | None:
    """In degrees: where the level head's front lies among such `points`, or None if it has no face."""
    landmarks = nose_landmarks(points)
    return None if landmarks is None else float(landmarks.mean()) - LEVEL_DEGREES
