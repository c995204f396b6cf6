"""Source positions as SOFA has them: azimuth towards the left and elevation in degrees, and the radius in metres."""

import numpy as np

from pinna.errors import PinnaError

GRIDS = "sphere", "horizontal", "median"
RADIUS_M = 1.5
MOST = 100_000
_RINGS = np.array([1, 8, 12, 24, 36, 60, 72])  # counts that keep a point straight ahead, behind and to each side


def named_grid(name: str, radius: float = RADIUS_M) -> np.ndarray:
    """(n, 3). The sphere has 2,034 directions in rings 5° apart, and each plane 180 directions."""
    turn = np.arange(0.0, 360, 2)
    if name == "horizontal":
        angles = np.c_[turn, 0 * turn]
    elif name == "median":
        angles = np.c_[180 * (turn > 180), 90 - np.abs(turn - 180)]
    else:
        elevations = np.arange(-90.0, 91, 5)
        counts = _RINGS[np.searchsorted(_RINGS[:-1], 90 * np.cos(np.radians(elevations)))]
        angles = np.vstack([np.c_[np.arange(n) * 360 / n, np.full(n, up)] for n, up in zip(counts, elevations)])
    return checked_grid(np.c_[angles, np.full(len(angles), radius)], f"the grid {name}")


def checked_grid(positions: np.ndarray, source: str) -> np.ndarray:
    if positions.shape[1:] != (3,):
        raise PinnaError(f"{source} has the shape {positions.shape}; give rows of azimuth, elevation and radius")
    if not 1 <= len(positions) <= MOST:
        raise PinnaError(f"{source} has {len(positions):,} directions; give 1 to {MOST:,}")
    azimuth, elevation, radius = positions.T
    if not (np.isfinite(azimuth) & (np.abs(elevation) <= 90 + 1e-6)).all():
        raise PinnaError(f"{source} has an angle out of range; give degrees, with elevations from -90 to 90")
    if not (valid := (radius > 0) & (radius <= 100)).all():
        raise PinnaError(f"{source} has a radius of {radius[~valid][0]:g}; give metres, above 0 and up to 100")
    return np.c_[azimuth % 360, elevation.clip(-90, 90), radius]


def unit_vectors(positions: np.ndarray) -> np.ndarray:
    azimuth, elevation = np.radians(positions[:, :2].T)
    return np.c_[np.cos(elevation) * np.cos(azimuth), np.cos(elevation) * np.sin(azimuth), np.sin(elevation)]


def cartesian(positions: np.ndarray) -> np.ndarray:
    """In metres."""
    return unit_vectors(positions) * positions[:, 2:]


def spherical(points: np.ndarray) -> np.ndarray:
    """The reverse of `cartesian`."""
    x, y, z = points.T
    return np.c_[
        np.degrees(np.arctan2(y, x)) % 360, np.degrees(np.arctan2(z, np.hypot(x, y))), np.hypot(np.hypot(x, y), z)
    ]


def interaural(positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Lateral angles, positive to the left, and polar angles: −90° below, 0° ahead, 90° above, up to 270°."""
    x, y, z = unit_vectors(positions).T
    return np.degrees(np.arcsin(y.clip(-1, 1))), (np.degrees(np.arctan2(z, x)).round(6) + 90) % 360 - 90


def plane(angles: np.ndarray, off: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The directions nearest to a plane, which they are `off` by so many degrees, with their ascending angles in it."""
    near = np.flatnonzero(np.abs(off) <= np.abs(off).min() + 2.6)
    near = near[np.argsort(np.abs(off[near]), kind="stable")]
    rows = near[np.unique(np.round(angles[near]), return_index=True)[1]]
    return rows, angles[rows]
