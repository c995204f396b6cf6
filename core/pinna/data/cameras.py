"""The study's cameras: pinholes on a sphere around the canal entrance, aimed at it, with +z up."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pinna.data.fields import Layout
from pinna.errors import PinnaError, plural

DISTANCE_MM = 200.0
FIELD_OF_VIEW = 39.6
AZIMUTHS = (45, 67.5, 90, 112.5, 135)
ELEVATIONS = (50, 25, 0, -25, -50)
SUBSETS = {1: [12], 3: [2, 12, 23], 9: [0, 2, 4, 10, 12, 14, 20, 22, 24], 25: list(range(25))}  # as in Mesh2PPM
MIN_SIZE = 8
MAX_SIZE = 1024
WHITE = 255  # the grey level of an image's brightest pixel

# Stored depth is DEPTH_OFFSET + DEPTH_STEP × value mm, which spans 128 mm to either side of the origin.
DEPTH_STEP = 1 / 256
DEPTH_OFFSET = DISTANCE_MM - 128

POSITIONS = Layout("views, 4", "azimuth degree, elevation degree, distance mm, field of view degree", dataset="cameras")
_LOWEST_POSITION = -720, -90, DEPTH_OFFSET, 1
_HIGHEST_POSITION = 720, 90, 1000, 150


@dataclass(frozen=True, eq=False)
class Cameras:
    """Pinhole cameras that aim at the origin, with +z up, and take pictures of `size` pixels a side.

    `positions` (views, 4) holds each one's azimuth, elevation, distance and field of view, in degrees and mm.
    """

    positions: np.ndarray
    size: int

    @classmethod
    def standard(cls, views: int = 25, size: int = 256) -> Cameras:
        """The study's 25 cameras, numbered 5 × azimuth index + elevation index, or 1, 3 or 9 of them."""
        if views not in SUBSETS:
            raise PinnaError(f"there is no set of {views} cameras; choose 1, 3, 9 or 25")
        if not MIN_SIZE <= size <= MAX_SIZE:
            raise PinnaError(f"cannot draw views of {size} px; choose {MIN_SIZE} to {MAX_SIZE}")
        grid = [(azimuth, elevation, DISTANCE_MM, FIELD_OF_VIEW) for azimuth in AZIMUTHS for elevation in ELEVATIONS]
        return cls(np.array(grid, float)[SUBSETS[views]], size)

    def __len__(self) -> int:
        return len(self.positions)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Cameras) and self.size == other.size and np.array_equal(self.positions, other.positions)
        )

    def __str__(self) -> str:
        return f"{plural(len(self), 'view')} of {self.size} px"

    @cached_property
    def matrices(self) -> np.ndarray:
        """(views, 3, 4) from the ear frame to each camera's: x to the right, y down, z along the axis, in mm."""
        azimuth, elevation = np.radians(self.positions[:, :2].T)
        ahead = -np.column_stack(
            [np.cos(elevation) * np.cos(azimuth), np.cos(elevation) * np.sin(azimuth), np.sin(elevation)]
        )
        right = np.column_stack([-np.sin(azimuth), np.cos(azimuth), 0 * azimuth])
        matrices = np.zeros((len(self), 3, 4))
        matrices[..., :3] = np.stack([right, np.cross(ahead, right), ahead], 1)
        matrices[:, 2, 3] = self.positions[:, 2]
        return matrices

    @cached_property
    def focal(self) -> np.ndarray:
        """(views,) focal lengths in pixels. The axis meets the picture at (size − 1) / 2 in pixel indices."""
        return self.size / 2 / np.tan(np.radians(self.positions[:, 3]) / 2)

    @property
    def lamps(self) -> np.ndarray:
        """(views, 3): each at its camera, and of brightness 1."""
        return np.tile([0.0, 0, 1], (len(self), 1))

    def rays(self) -> tuple[np.ndarray, np.ndarray]:
        """Origins (views, 3), and directions (views, size, size, 3) through pixel centres, 1 mm deep."""
        offsets = (np.arange(self.size) - (self.size - 1) / 2) / self.focal[:, None]
        right, down, ahead = self.matrices[:, None, None, :, :3].transpose(3, 0, 1, 2, 4)
        directions = ahead + offsets[:, None, :, None] * right + offsets[:, :, None, None] * down
        origins = -self.positions[:, 2:3] * ahead[:, 0, 0]
        return origins, directions


def check_positions(positions: np.ndarray) -> None:
    if not ((positions >= _LOWEST_POSITION) & (positions <= _HIGHEST_POSITION)).all():
        raise PinnaError("a camera's angles, distance or field of view are out of range; render the views again")


def millimetres(depth: np.ndarray) -> np.ndarray:
    """Stored `depth` as float32 mm along the camera's axis, NaN in the background."""
    depth = np.asarray(depth)
    return np.where(depth > 0, np.float32(DEPTH_OFFSET) + np.float32(DEPTH_STEP) * depth, np.float32("nan"))


def stored_depth(depth: np.ndarray) -> np.ndarray:
    """The reverse of `millimetres`. Whatever is NaN or out of range becomes background."""
    levels = np.rint((depth - DEPTH_OFFSET) / DEPTH_STEP)
    return np.where((levels >= 1) & (levels <= np.iinfo(np.uint16).max), levels, 0).astype(np.uint16)
