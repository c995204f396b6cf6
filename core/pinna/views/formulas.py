"""What the rasteriser computes for one face, vertex or pixel. numba compiles these for the CPU and for CUDA alike.

The method is a z-buffer with edge functions and Gouraud shading. `project` places and lights each vertex, `fragment`
interpolates the three corners of a triangle at a pixel's centre, and `unpack` turns the winning fragment into grey and
depth. A fragment is one integer, with nearness in its high bits and shade in the low eight, so that the depth test is
a `max`. 0 is the background.

All arithmetic is in single precision, and that is why every constant is cast to `float32`.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import float32, int32
from numba.extending import register_jitable

from pinna.aliases import Vector
from pinna.data.cameras import DEPTH_OFFSET, DEPTH_STEP, WHITE

# The share of white at which skin at the origin appears if it faces the camera. Before the study's cameras, such skin
# is just white 42 mm in front of the origin.
EXPOSURE = 0.62
_SHADE_BITS = 8

# Depth z is not linear across a triangle in the picture, but 1 / z is. So perspective-correct depth is interpolated as
#     nearness = (1 / z − 1 / _FAR_MM) × _NEARNESS_GAIN,
# which runs from 0 to _MAX_NEARNESS over the range that stored depth can hold.
MAX_STORED_DEPTH = 65535
_NEAR_MM = DEPTH_OFFSET + DEPTH_STEP
_FAR_MM = DEPTH_OFFSET + MAX_STORED_DEPTH * DEPTH_STEP
_MAX_NEARNESS = 2**23 - 4  # just under what a positive int32 holds above the shade
_NEARNESS_GAIN = _MAX_NEARNESS / (1 / _NEAR_MM - 1 / _FAR_MM)

_formula = register_jitable(forceinline=True, error_model="numpy")


class View(NamedTuple):
    """One camera and its lamp. Vectors are in the ear frame."""

    right: Vector  # the camera's unit axes
    down: Vector
    ahead: Vector
    distance: float  # mm from the origin, at which it aims
    focal: float  # the focal length in pixels
    centre: float  # the column, and the row, at which its axis meets the picture
    lamp: Vector  # mm from the camera to the lamp
    intensity: float  # grey levels × mm²


class ScreenVertex(NamedTuple):
    """A vertex in one picture. Pixel centres have whole columns and rows, and `shade` is in grey levels."""

    column: float
    row: float
    nearness: float
    shade: float


@_formula
def _dot(p: Vector, q: Vector) -> float:
    return p[0] * q[0] + p[1] * q[1] + p[2] * q[2]


@_formula
def normal_component(vertices: np.ndarray, a: int, b: int, c: int, axis: int) -> float:
    """One component of (b − a) × (c − a), the normal of the face with these corners, as long as twice its area."""
    i = (axis + 1) % 3
    j = (axis + 2) % 3
    forward = (vertices[b, i] - vertices[a, i]) * (vertices[c, j] - vertices[a, j])
    backward = (vertices[b, j] - vertices[a, j]) * (vertices[c, i] - vertices[a, i])
    return forward - backward


@_formula
def view_of(matrix: np.ndarray, focal: float, lamp: np.ndarray, size: int) -> View:
    """From a camera's matrix (3, 4), its focal length in pixels, and its lamp (3,) as `rasterise` takes it.

    The lamp's intensity makes up for its distance from the origin:

        intensity = WHITE × EXPOSURE × brightness × |lamp − origin|²
    """
    distance = matrix[2, 3]
    lamp_right = lamp[0] * distance
    lamp_down = lamp[1] * distance
    to_lamp = (
        lamp_right * matrix[0, 0] + lamp_down * matrix[1, 0],
        lamp_right * matrix[0, 1] + lamp_down * matrix[1, 1],
        lamp_right * matrix[0, 2] + lamp_down * matrix[1, 2],
    )
    brightness = lamp[2]
    squared_range = distance * distance + lamp_right * lamp_right + lamp_down * lamp_down
    intensity = float32(WHITE * EXPOSURE) * brightness * squared_range

    right = matrix[0, 0], matrix[0, 1], matrix[0, 2]
    down = matrix[1, 0], matrix[1, 1], matrix[1, 2]
    ahead = matrix[2, 0], matrix[2, 1], matrix[2, 2]
    return View(right, down, ahead, distance, float32(focal), float32((size - 1) / 2), to_lamp, intensity)


@_formula
def _lambert(sight: Vector, normal: Vector, view: View) -> float:
    """Lambert's cosine law, for a point lamp that casts no shadows.

    With s from the camera to the point, l from the lamp to the point, and the unit normal n turned along s,

        shade = intensity × (n · l) / |l|³ = intensity × cos(incidence) / |l|².

    It is at least 1, since 0 is the background.
    """
    light = sight[0] - view.lamp[0], sight[1] - view.lamp[1], sight[2] - view.lamp[2]
    squared_range = _dot(light, light)
    along_sight = _dot(normal, sight)
    along_lamp = _dot(normal, view.lamp)
    along_light = along_sight - along_lamp if along_sight > 0 else along_lamp - along_sight
    shade = view.intensity * along_light / (squared_range * math.sqrt(squared_range))
    return min(max(shade, float32(1)), float32(WHITE))


@_formula
def project(point: Vector, normal: Vector, view: View) -> ScreenVertex:
    """The pinhole projection of a vertex, in mm in the ear frame, with its unit normal.

    With s from the camera to the point, and its depth z = ahead · s,

        column = centre + focal × (right · s) / z,    row = centre + focal × (down · s) / z.
    """
    sight = (
        point[0] + view.ahead[0] * view.distance,
        point[1] + view.ahead[1] * view.distance,
        point[2] + view.ahead[2] * view.distance,
    )
    inverse_depth = float32(1) / _dot(view.ahead, sight)
    shade = _lambert(sight, normal, view)
    column = view.centre + view.focal * _dot(view.right, sight) * inverse_depth
    row = view.centre + view.focal * _dot(view.down, sight) * inverse_depth
    nearness = (inverse_depth - float32(1 / _FAR_MM)) * float32(_NEARNESS_GAIN)
    return ScreenVertex(column, row, nearness, shade)


@_formula
def _edge_function(column: float, row: float, start: ScreenVertex, end: ScreenVertex) -> float:
    """Twice the signed area between a pixel's centre p and an edge: E(start, end) = (start − p) × (end − p).

    In this form, reversing the edge changes only the sign, so no pixel slips between two triangles that share it.
    """
    return (start.column - column) * (end.row - row) - (start.row - row) * (end.column - column)


@_formula
def fragment(column: float, row: float, a: ScreenVertex, b: ScreenVertex, c: ScreenVertex) -> int:
    """What a triangle shows at a pixel's centre, or 0 if it misses it or lies beyond the range of depth.

    The barycentric weights of a, b and c are the edge functions of the opposite edges, over their sum:

        (w_a, w_b, w_c) = (E(b, c), E(c, a), E(a, b)) / (E(b, c) + E(c, a) + E(a, b)).

    The pixel is inside if none is negative, whichever way the triangle winds. They weight both nearness and shade.
    """
    opposite_a = _edge_function(column, row, b, c)
    opposite_b = _edge_function(column, row, c, a)
    opposite_c = _edge_function(column, row, a, b)
    inverse_area = float32(1) / (opposite_a + opposite_b + opposite_c)
    weight_a = opposite_a * inverse_area
    weight_b = opposite_b * inverse_area
    weight_c = opposite_c * inverse_area

    nearness = weight_a * a.nearness + weight_b * b.nearness + weight_c * c.nearness
    shade = weight_a * a.shade + weight_b * b.shade + weight_c * c.shade
    inside = (weight_a >= 0) & (weight_b >= 0) & (weight_c >= 0)  # `and` would branch
    in_range = (nearness >= 1) & (nearness <= _MAX_NEARNESS)
    return int32(int32(nearness) << _SHADE_BITS | int32(shade + float32(0.5))) if inside & in_range else int32(0)


@_formula
def unpack(packed: int) -> tuple[int, int]:
    """A fragment's grey level and its stored depth, which is rounded to the nearest step.

    z = 1 / (nearness / _NEARNESS_GAIN + 1 / _FAR_MM),    stored depth = (z − DEPTH_OFFSET) / DEPTH_STEP.
    """
    nearness = float32(int32(packed >> _SHADE_BITS))
    depth_mm = float32(1) / (nearness * float32(1 / _NEARNESS_GAIN) + float32(1 / _FAR_MM))
    steps = int32((depth_mm - float32(DEPTH_OFFSET - DEPTH_STEP / 2)) * float32(1 / DEPTH_STEP))
    return packed & WHITE, steps if packed else 0
