"""What real captures suffer from. The stored cameras stay the nominal ones, as a real capture's would."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, fields

import numpy as np

from pinna.data.cameras import DEPTH_STEP, Cameras
from pinna.errors import PinnaError
from pinna.kernels import kernel
from pinna.views.rasteriser import rasterise

LIMITS = {"jitter": 10.0, "distance_error": 0.2, "lamp_jitter": 60.0, "depth_noise": 5.0, "holes": 0.9}
HOLE_MM = 4.0  # the spacing of the random field whose peaks become holes
DIMMING = 1 / 90  # a lamp's brightness is off by up to this share for each degree of `lamp_jitter`
Pictures = tuple[np.ndarray, np.ndarray]


@kernel(fastmath=True)
def _spoil(depth: np.ndarray, field: np.ndarray, holes: float, noise: float, random: np.random.Generator) -> None:
    """Add noise to one view, and blank the share of its pixels at which the interpolated field is lowest."""
    flat, size, cell = depth.reshape(-1), len(depth), (len(field) - 1) / len(depth)
    pixels = np.flatnonzero(flat)
    if noise:
        for pixel in pixels:
            flat[pixel] = min(max(round(flat[pixel] + noise * random.standard_normal()), 1), 65535)
    if holes and len(pixels):
        heights = np.empty(len(pixels))
        for n, pixel in enumerate(pixels):
            y, x = pixel // size * cell, pixel % size * cell
            i, j = int(y), int(x)
            upper, lower = field[i, j : j + 2], field[i + 1, j : j + 2]
            left, right = upper[0] + (y - i) * (lower[0] - upper[0]), upper[1] + (y - i) * (lower[1] - upper[1])
            heights[n] = left + (x - j) * (right - left)
        flat[pixels[heights < np.quantile(heights[:: len(pixels) // 500 + 1], holes)]] = 0


@dataclass(frozen=True)
class Flaws:
    """Each is drawn anew for every view.

    jitter: standard deviation of a camera's azimuth and elevation, in degrees.
    distance_error: the share by which its distance is off at most.
    lamp_jitter: the angle by which its lamp is off at most, in degrees. The lamp's brightness then varies too.
    depth_noise: standard deviation in mm.
    holes: the share of the ear's pixels that have no depth, in patches a few mm across.
    """

    jitter: float = 0.0
    distance_error: float = 0.0
    lamp_jitter: float = 0.0
    depth_noise: float = 0.0
    holes: float = 0.0

    def __post_init__(self) -> None:
        for name, limit in LIMITS.items():
            if not 0 <= getattr(self, name) <= limit:
                raise PinnaError(f"`{name}` is {getattr(self, name):g}; give 0 to {limit:g}")

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def some(self, random: np.random.Generator) -> "Flaws":
        """About half of these flaws, each in a random part of its amount."""
        return Flaws(*(getattr(self, field.name) * max(random.uniform(-1, 1), 0) for field in fields(self)))

    def _cameras(self, nominal: Cameras, random: np.random.Generator) -> Cameras:
        positions = nominal.positions.copy()
        positions[:, :2] += self.jitter * random.standard_normal((len(nominal), 2))
        positions[:, 2] *= 1 + self.distance_error * random.uniform(-1, 1, len(nominal))
        return Cameras(positions, nominal.size)

    def _lamps(self, views: int, random: np.random.Generator) -> np.ndarray:
        reach, turn, gain = random.random((3, views))
        offset = np.tan(np.radians(self.lamp_jitter) * np.sqrt(reach)) * np.exp(2j * np.pi * turn)
        return np.column_stack([offset.real, offset.imag, 1 + DIMMING * self.lamp_jitter * (2 * gain - 1)])

    def apply(
        self, draw: Callable[[Cameras, np.ndarray], Pictures], nominal: Cameras, random: np.random.Generator
    ) -> Pictures:
        """What a renderer, given cameras and lamps, shows of one ear with these flaws."""
        image, depth = draw(self._cameras(nominal, random), self._lamps(len(nominal), random))
        if self.depth_noise or self.holes:
            cells = int(nominal.size * nominal.positions[0, 2] / nominal.focal[0] / HOLE_MM) + 2
            for view, field in zip(depth, random.standard_normal((len(depth), cells, cells))):
                _spoil(view, field, float(self.holes), self.depth_noise / DEPTH_STEP, random)
        return image, depth

    def capture(
        self,
        vertices: np.ndarray,
        faces: np.ndarray,
        nominal: Cameras,
        random: np.random.Generator,
        draw: Callable[..., Pictures] = rasterise,
    ) -> Pictures:
        """What `rasterise` or its like gives, with these flaws."""
        if not self:
            return draw(vertices, faces, nominal)
        return self.apply(lambda cameras, lamps: draw(vertices, faces, cameras, lamps), nominal, random)


def random_for(seed: int, ear: str) -> np.random.Generator:
    """An ear's flaws follow from the seed and its id alone."""
    return np.random.default_rng([seed, *np.frombuffer(hashlib.sha256(ear.encode()).digest()[:8], "<u4")])
