"""What real captures suffer from. The stored cameras stay the nominal ones, as a real capture's would."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field, fields

import numpy as np
from numba import njit

from pinna.data.cameras import DEPTH_STEP, Cameras
from pinna.errors import PinnaError
from pinna.kernels import kernel
from pinna.views.formulas import MAX_STORED_DEPTH
from pinna.views.rasteriser import Pictures, rasterise

_HOLE_SPACING_MM = 4.0  # between the nodes of the random relief whose valleys become holes, which sets their size
_QUANTILE_PIXELS = 500  # at most so many set the level below which the relief is a hole; more are exacter, and slower
_BRIGHTNESS_PER_DEGREE = 1 / 90  # a lamp's brightness is off by up to this share for each degree of `lamp_jitter`

_inline = njit(inline="always")


@_inline
def _bilinear(grid: np.ndarray, row: float, column: float) -> float:
    i, j = int(row), int(column)
    left = grid[i, j] + (row - i) * (grid[i + 1, j] - grid[i, j])
    right = grid[i, j + 1] + (row - i) * (grid[i + 1, j + 1] - grid[i, j + 1])
    return left + (column - j) * (right - left)


@kernel(fastmath=True)
def _spoil_depth(
    depth: np.ndarray, relief: np.ndarray, holes: float, noise_steps: float, random: np.random.Generator
) -> None:
    """Add Gaussian noise and holes to one view's stored depth (size, size), in place.

    The holes are thresholded value noise: `relief` is a coarse square grid of random heights that is interpolated
    bilinearly over the picture, and the share `holes` of the ear's pixels at which it is lowest become background.
    """
    size = len(depth)
    flat = depth.reshape(-1)
    pixels = np.flatnonzero(flat)
    if noise_steps:
        for pixel in pixels:
            noisy = round(flat[pixel] + noise_steps * random.standard_normal())
            flat[pixel] = min(max(noisy, 1), MAX_STORED_DEPTH)
    if holes and len(pixels):
        cells_per_pixel = (len(relief) - 1) / size
        heights = np.empty(len(pixels))
        for index, pixel in enumerate(pixels):
            heights[index] = _bilinear(relief, pixel // size * cells_per_pixel, pixel % size * cells_per_pixel)
        level = np.quantile(heights[:: len(pixels) // _QUANTILE_PIXELS + 1], holes)
        flat[pixels[heights < level]] = 0


@dataclass(frozen=True)
class Flaws:
    """The flaws of a real capture. Each is drawn anew for every view, and is absent by default.

    `jitter` is the standard deviation of a camera's azimuth and elevation, in degrees.
    `distance_error` is the share by which its distance is off at most.
    `lamp_jitter` is the angle by which its lamp is off at most, in degrees. The lamp's brightness then varies too.
    `depth_noise` is the standard deviation of depth, in mm.
    `holes` is the share of the ear's pixels that have no depth, in patches a few mm across.
    """

    jitter: float = field(default=0.0, metadata={"limit": 10.0})
    distance_error: float = field(default=0.0, metadata={"limit": 0.2})
    lamp_jitter: float = field(default=0.0, metadata={"limit": 60.0})
    depth_noise: float = field(default=0.0, metadata={"limit": 5.0})
    holes: float = field(default=0.0, metadata={"limit": 0.9})

    def __post_init__(self) -> None:
        for flaw in fields(self):
            amount = getattr(self, flaw.name)
            limit = flaw.metadata["limit"]
            if not 0 <= amount <= limit:
                raise PinnaError(f"`{flaw.name}` is {amount:g}; give 0 to {limit:g}")

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def some(self, random: np.random.Generator) -> Flaws:
        """About half of these flaws, each in a random part of its amount."""
        return Flaws(**{name: amount * max(random.uniform(-1, 1), 0) for name, amount in vars(self).items()})

    def _actual_cameras(self, nominal: Cameras, random: np.random.Generator) -> Cameras:
        azimuth, elevation, distance, field_of_view = nominal.positions.T
        azimuth_error, elevation_error = self.jitter * random.standard_normal((len(nominal), 2)).T
        distance_factor = 1 + self.distance_error * random.uniform(-1, 1, len(nominal))
        positions = azimuth + azimuth_error, elevation + elevation_error, distance * distance_factor, field_of_view
        return Cameras(np.column_stack(positions), nominal.size)

    def _actual_lamps(self, views: int, random: np.random.Generator) -> np.ndarray:
        """(views, 3) as `rasterise` takes them, spread evenly over a disc of angles around each camera."""
        disc_share, turns, brightness_share = random.random((3, views))
        angle = np.radians(self.lamp_jitter) * np.sqrt(disc_share)
        offset = np.tan(angle) * np.exp(2j * np.pi * turns)  # right + i down
        brightness = 1 + _BRIGHTNESS_PER_DEGREE * self.lamp_jitter * (2 * brightness_share - 1)
        return np.column_stack([offset.real, offset.imag, brightness])

    def _spoil(self, depth: np.ndarray, nominal: Cameras, random: np.random.Generator) -> None:
        _, _, distance, _ = nominal.positions[0]
        width_mm = nominal.size * distance / nominal.focal[0]  # of a picture, at the origin
        nodes = int(width_mm / _HOLE_SPACING_MM) + 2
        reliefs = random.standard_normal((len(depth), nodes, nodes))
        for view, relief in zip(depth, reliefs):
            _spoil_depth(view, relief, float(self.holes), self.depth_noise / DEPTH_STEP, random)

    def apply(
        self, draw: Callable[[Cameras, np.ndarray], Pictures], nominal: Cameras, random: np.random.Generator
    ) -> Pictures:
        """One ear's images and depth with these flaws, where `draw` makes them from cameras and lamps."""
        cameras = self._actual_cameras(nominal, random)
        lamps = self._actual_lamps(len(nominal), random)
        image, depth = draw(cameras, lamps)
        if self.depth_noise or self.holes:
            self._spoil(depth, nominal, random)
        return image, depth

    def capture(
        self,
        vertices: np.ndarray,
        faces: np.ndarray,
        nominal: Cameras,
        random: np.random.Generator,
        draw: Callable[..., Pictures] = rasterise,
    ) -> Pictures:
        """What `rasterise`, or a `draw` that takes the same arguments, shows of a mesh with these flaws."""
        if not self:
            return draw(vertices, faces, nominal)
        return self.apply(lambda cameras, lamps: draw(vertices, faces, cameras, lamps), nominal, random)


def random_for(seed: int, ear: str) -> np.random.Generator:
    """The source of an ear's flaws, which follow from the seed and its id alone."""
    id_words = np.frombuffer(hashlib.sha256(ear.encode()).digest(), "<u4", count=2)
    return np.random.default_rng([seed, *id_words])
