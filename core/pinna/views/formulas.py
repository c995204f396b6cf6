"""What the rasteriser computes for one face, vertex or pixel. numba compiles these for the CPU and for CUDA alike.

Each pixel holds one integer, nearness above shade, so that the depth test is a `max`.
"""

import math

import numpy as np
from numba import float32, int32
from numba.extending import register_jitable

from pinna.data.cameras import DEPTH_OFFSET, DEPTH_STEP

# With the lamp at the camera, grey = 255 × EXPOSURE × cos(incidence) × (camera's distance / point's distance)².
# Skin that faces the camera from 42 mm in front of the origin is just white.
EXPOSURE = 0.62

# Nearness is linear in 1 / depth, and hence across a triangle in the picture: 0 at _FAR and 2²³ at _NEAR.
_NEAR, _FAR = DEPTH_OFFSET + DEPTH_STEP, DEPTH_OFFSET + 65535 * DEPTH_STEP
_LEVELS = 2**23 - 4
_GAIN = _LEVELS / (1 / _NEAR - 1 / _FAR)

_formula = register_jitable(forceinline=True, error_model="numpy")


@_formula
def across(vertices: np.ndarray, a: int, b: int, c: int, axis: int) -> float:
    """One component of a face's normal, which is as long as twice its area."""
    i, j = (axis + 1) % 3, (axis + 2) % 3
    return (vertices[b, i] - vertices[a, i]) * (vertices[c, j] - vertices[a, j]) - (vertices[b, j] - vertices[a, j]) * (
        vertices[c, i] - vertices[a, i]
    )


@_formula
def view_of(m: np.ndarray, focal: float, lamp: np.ndarray, size: int) -> tuple:
    """What `projected` needs of a camera's matrix (3, 4) and its lamp."""
    distance = m[2, 3]
    right, down = lamp[0] * distance, lamp[1] * distance
    aside = right * m[0, 0] + down * m[1, 0], right * m[0, 1] + down * m[1, 1], right * m[0, 2] + down * m[1, 2]
    power = float32(255 * EXPOSURE) * lamp[2] * (distance * distance + right * right + down * down)
    axes = (m[0, 0], m[0, 1], m[0, 2]), (m[1, 0], m[1, 1], m[1, 2]), (m[2, 0], m[2, 1], m[2, 2])
    return axes, aside, (distance, power, float32(focal), float32((size - 1) / 2))


@_formula
def projected(point: tuple, normal: tuple, view: tuple) -> tuple:
    """A vertex's column, row, nearness and shade."""
    ((a, b, c), (d, e, f), (g, h, i)), (dx, dy, dz), (distance, power, focal, centre) = view
    x, y, z = point[0] + g * distance, point[1] + h * distance, point[2] + i * distance
    inverse = float32(1) / (g * x + h * y + i * z)
    squared = (x - dx) * (x - dx) + (y - dy) * (y - dy) + (z - dz) * (z - dz)
    ahead, aside = normal[0] * x + normal[1] * y + normal[2] * z, normal[0] * dx + normal[1] * dy + normal[2] * dz
    facing = ahead - aside if ahead > 0 else aside - ahead
    return (
        centre + focal * (a * x + b * y + c * z) * inverse,
        centre + focal * (d * x + e * y + f * z) * inverse,
        (inverse - float32(1 / _FAR)) * float32(_GAIN),
        min(max(power * facing / (squared * math.sqrt(squared)), float32(1)), float32(255)),
    )


@_formula
def fragment(x: float, y: float, a: tuple, b: tuple, c: tuple) -> int:
    """The pixel value at (x, y) of the triangle with corners (column, row, nearness, shade); 0 outside it.

    Two triangles that share an edge get its area with opposite signs to the last bit, so no pixel slips between.
    """
    ax, ay, bx, by, cx, cy = a[0] - x, a[1] - y, b[0] - x, b[1] - y, c[0] - x, c[1] - y
    u, v, w = bx * cy - by * cx, cx * ay - cy * ax, ax * by - ay * bx
    whole = float32(1) / (u + v + w)
    u, v, w = u * whole, v * whole, w * whole
    nearness, shade = u * a[2] + v * b[2] + w * c[2], u * a[3] + v * b[3] + w * c[3]
    inside = (u >= 0) & (v >= 0) & (w >= 0) & (nearness >= 1) & (nearness <= _LEVELS)
    return int32(int32(nearness) << 8 | int32(shade + float32(0.5))) if inside else int32(0)


@_formula
def developed(value: int) -> tuple[int, int]:
    """A pixel's grey and its stored depth."""
    millimetres = float32(1) / (float32(int32(value >> 8)) * float32(1 / _GAIN) + float32(1 / _FAR))
    level = int32((millimetres - float32(DEPTH_OFFSET - DEPTH_STEP / 2)) * float32(1 / DEPTH_STEP))
    return value & 255, level if value else 0
