"""Source positions (n, 3) as SOFA has them: azimuth towards the left and elevation in degrees, and the radius in m.

As vectors, +x is ahead, +y left and +z up.
"""

import numpy as np

from pinna.errors import PinnaError

GRIDS = "sphere", "horizontal", "median"
RADIUS_M = 1.5
MOST_RADIUS_M = 100  # more is probably in millimetres
MOST_DIRECTIONS = 100_000
PLANE_STEP_DEGREES = 2
RING_STEP_DEGREES = 5
RING_SIZES = np.array([1, 8, 12, 24, 36, 60, 72])  # counts that keep a point straight ahead, behind and to each side
RING_ARC_DEGREES = 4  # a ring takes the first size that leaves no longer arcs between its points, or else the last
PLANE_MARGIN_DEGREES = 2.6  # just over half the step of a 5° grid, so that the next row of one stays out


def _ring(elevation: float) -> np.ndarray:
    """(n, 2): azimuths at equal steps, with this elevation."""
    wanted = 360 / RING_ARC_DEGREES * np.cos(np.radians(elevation))
    size = RING_SIZES[np.searchsorted(RING_SIZES[:-1], wanted)]
    return np.c_[np.arange(size) * 360 / size, np.full(size, elevation)]


def named_grid(name: str, radius: float = RADIUS_M) -> np.ndarray:
    """Positions. The sphere has 2,034 directions in rings 5° apart, and each plane 180 directions."""
    circle = np.arange(0.0, 360, PLANE_STEP_DEGREES)
    if name == "horizontal":
        angles = np.c_[circle, np.zeros(len(circle))]
    elif name == "median":  # up the front from below, and down the back
        angles = np.c_[np.where(circle > 180, 180, 0), 90 - np.abs(circle - 180)]
    else:
        angles = np.vstack([_ring(elevation) for elevation in np.arange(-90.0, 91, RING_STEP_DEGREES)])
    return checked_grid(np.c_[angles, np.full(len(angles), radius)], f"the grid {name}")


def checked_grid(positions: np.ndarray, source: str) -> np.ndarray:
    """The positions with azimuths from 0 to 360°, or an error that names their `source`."""
    if positions.shape[1:] != (3,):
        raise PinnaError(f"{source} has the shape {positions.shape}; give rows of azimuth, elevation and radius")
    if not 1 <= len(positions) <= MOST_DIRECTIONS:
        raise PinnaError(f"{source} has {len(positions):,} directions; give 1 to {MOST_DIRECTIONS:,}")
    azimuth, elevation, radius = positions.T
    if not (np.isfinite(azimuth) & (np.abs(elevation) <= 90 + 1e-6)).all():
        raise PinnaError(f"{source} has an angle out of range; give degrees, with elevations from -90 to 90")
    is_valid = (radius > 0) & (radius <= MOST_RADIUS_M)
    if not is_valid.all():
        raise PinnaError(
            f"{source} has a radius of {radius[~is_valid][0]:g}; give metres, above 0 and up to {MOST_RADIUS_M}"
        )
    return np.c_[azimuth % 360, elevation.clip(-90, 90), radius]


def unit_vectors(positions: np.ndarray) -> np.ndarray:
    """(n, 3) towards the sources. The radius may be left out."""
    azimuth, elevation = np.radians(positions[:, :2].T)
    return np.c_[np.cos(elevation) * np.cos(azimuth), np.cos(elevation) * np.sin(azimuth), np.sin(elevation)]


def cartesian(positions: np.ndarray) -> np.ndarray:
    """(n, 3) in metres."""
    radius = positions[:, 2:]
    return unit_vectors(positions) * radius


def spherical(points: np.ndarray) -> np.ndarray:
    """The reverse of `cartesian`."""
    x, y, z = points.T
    horizontal = np.hypot(x, y)
    azimuth = np.degrees(np.arctan2(y, x)) % 360
    elevation = np.degrees(np.arctan2(z, horizontal))
    return np.c_[azimuth, elevation, np.hypot(horizontal, z)]


def interaural(positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Interaural-polar coordinates in degrees, each (n,).

    Lateral angles are positive to the left. Polar angles are −90° below, 0° ahead and 90° above, and run up to 270°.
    """
    x, y, z = unit_vectors(positions).T
    lateral = np.degrees(np.arcsin(y.clip(-1, 1)))
    polar = np.degrees(np.arctan2(z, x)).round(6)  # or rounding would move a source straight below to 270°
    return lateral, (polar + 90) % 360 - 90


def chord_angles(chords: np.ndarray) -> np.ndarray:
    """The great-circle angles in degrees between unit vectors that lie these distances apart: 2 arcsin(chord / 2)."""
    return np.degrees(2 * np.arcsin(np.minimum(chords / 2, 1)))


def nearest_to_plane(angles_in: np.ndarray, angles_off: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the directions that best stand for a plane, and their ascending angles in it.

    Each direction has an angle in the plane and one off it, in degrees. Of those at the same whole degree in the
    plane, the least far off is taken.
    """
    offsets = np.abs(angles_off)
    near = np.flatnonzero(offsets <= offsets.min() + PLANE_MARGIN_DEGREES)
    near = near[np.argsort(offsets[near], kind="stable")]
    _, first_at_each_degree = np.unique(np.round(angles_in[near]), return_index=True)
    chosen = near[first_at_each_degree]
    return chosen, angles_in[chosen]
