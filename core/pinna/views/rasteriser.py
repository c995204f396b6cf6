"""A z-buffer on the CPU, for meshes whose triangles are about a pixel in size. The mathematics is in `formulas`.

A mispredicted branch costs more than such a triangle does. So faces go through a queue, in which each is tested against
the 2 × 2 pixel centres at the top left of its bounding box, many at a time in SIMD. Only a triangle that reaches beyond
those gets a loop of its own. Both sides of a face are drawn.

Indices are cast to `uint64` wherever numba's test for a negative one would slow a loop.
"""

import numpy as np
from numba import float32, int32, njit, uint32, uint64

from pinna.data.cameras import MAX_SIZE, MIN_SIZE, Cameras
from pinna.data.meshes import check_mesh
from pinna.errors import PinnaError
from pinna.kernels import kernel
from pinna.views.formulas import ScreenVertex, fragment, normal_component, project, unpack, view_of

Pictures = tuple[np.ndarray, np.ndarray]  # grey images and stored depth, each (views, size, size)

_QUEUE_LENGTH = 240  # faces; a longer queue has fewer loops to start, and a shorter one takes less of the cache
_SPAN = 8  # pixels of a row that a large triangle is tested against at once; no picture is narrower
_SMALL_HIT, _LARGE = 1, 2  # bits that say how a queued triangle is drawn; with neither, it covers no pixel

_kernel = kernel(error_model="numpy")
_fast_kernel = kernel(error_model="numpy", fastmath=True)  # never for edge functions, which rely on their rounding
_inline = njit(inline="always", error_model="numpy")

# These are twice as fast if numba itself inlines them.
_normal_component = _inline(normal_component)
_fragment = _inline(fragment)


@_kernel
def _vertex_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(3, v): unit vectors along Σ (b − a) × (c − a) over the faces around each vertex, which weights them by area."""
    normals = np.zeros((3, len(vertices)), np.float32)
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        for axis in range(3):
            component = _normal_component(vertices, a, b, c, axis)
            normals[axis, a] += component
            normals[axis, b] += component
            normals[axis, c] += component
    return normals / (np.sqrt(normals[0] ** 2 + normals[1] ** 2 + normals[2] ** 2) + float32(1e-30))


@_fast_kernel
def _project_vertices(
    points: np.ndarray,
    normals: np.ndarray,
    matrix: np.ndarray,
    focal: float,
    lamp: np.ndarray,
    size: int,
    screen: np.ndarray,
) -> None:
    """Fill `screen` (4 v,) with one `ScreenVertex` after another, from points and normals (3, v)."""
    view = view_of(matrix, focal, lamp, size)
    for vertex in range(points.shape[1]):
        point = points[0, vertex], points[1, vertex], points[2, vertex]
        normal = normals[0, vertex], normals[1, vertex], normals[2, vertex]
        start = 4 * vertex
        screen[start], screen[start + 1], screen[start + 2], screen[start + 3] = project(point, normal, view)


@_inline
def _enqueue(screen: np.ndarray, faces: np.ndarray, first: int, count: int, queue: np.ndarray) -> None:
    """Copy the corners of some faces into `queue` (3 corners, 4 numbers, slots), where SIMD can load them."""
    for slot in range(count):
        for corner in range(3):
            start = uint64(4 * faces[uint64(first + slot), corner])
            for number in range(4):
                queue[corner, number, uint64(slot)] = screen[start + uint64(number)]


@_inline
def _queued(queue: np.ndarray, corner: int, slot: int) -> ScreenVertex:
    at = uint64(slot)
    return ScreenVertex(queue[corner, 0, at], queue[corner, 1, at], queue[corner, 2, at], queue[corner, 3, at])


@_inline
def _first_centre(a: float, b: float, c: float) -> float:
    """The first column or row of the picture that three corners with these columns or rows can cover."""
    return max(np.ceil(min(a, b, c)), float32(0))


@_inline
def _test_blocks(queue: np.ndarray, size: int, fragments: np.ndarray, blocks: np.ndarray, kinds: np.ndarray) -> None:
    """Test each queued triangle against a block of 2 × 2 pixels, without a branch.

    This fills in its `fragments` (4, slots), the top left pixel of its block, and its kind. Slots beyond the last face
    are tested too, and ignored later, so that the loop's length is constant.
    """
    last_block = float32(size - 2)
    for slot in range(_QUEUE_LENGTH):
        a, b, c = _queued(queue, 0, slot), _queued(queue, 1, slot), _queued(queue, 2, slot)
        left = min(_first_centre(a.column, b.column, c.column), last_block)
        top = min(_first_centre(a.row, b.row, c.row), last_block)
        right = left + float32(1)
        bottom = top + float32(1)

        top_left = _fragment(left, top, a, b, c)
        top_right = _fragment(right, top, a, b, c)
        bottom_left = _fragment(left, bottom, a, b, c)
        bottom_right = _fragment(right, bottom, a, b, c)
        is_hit = (top_left | top_right | bottom_left | bottom_right) != 0
        is_wide = max(a.column, b.column, c.column) >= left + float32(2)
        is_tall = max(a.row, b.row, c.row) >= top + float32(2)

        at = uint64(slot)
        fragments[0, at] = top_left
        fragments[1, at] = top_right
        fragments[2, at] = bottom_left
        fragments[3, at] = bottom_right
        blocks[at] = int32(top * float32(size) + left)
        kinds[at] = _LARGE if is_wide | is_tall else _SMALL_HIT * is_hit


@_inline
def _sort_by_kind(kinds: np.ndarray, count: int, small: np.ndarray, large: np.ndarray) -> tuple[int, int]:
    """List the slots of the small triangles that hit a pixel and of the large ones, and return the lists' lengths.

    To avoid a branch, each slot is written at the end of both lists, and only the right list grows.
    """
    small_count = large_count = uint64(0)
    for slot in range(count):
        kind = uint64(kinds[uint64(slot)])
        small[small_count] = slot
        large[large_count] = slot
        small_count += kind & uint64(_SMALL_HIT)
        large_count += kind // uint64(_LARGE)
    return small_count, large_count


@_inline
def _draw_large(a: ScreenVertex, b: ScreenVertex, c: ScreenVertex, size: int, buffer: np.ndarray) -> None:
    """Test a triangle against its whole bounding box, a span at a time. Spans overlap at the picture's right edge."""
    left = _first_centre(a.column, b.column, c.column)
    right = min(max(a.column, b.column, c.column), float32(size - 1))
    row = _first_centre(a.row, b.row, c.row)
    bottom = min(max(a.row, b.row, c.row), float32(size - 1))
    while row <= bottom:
        column = left
        while column <= right:
            first_column = min(column, float32(size - _SPAN))
            first_pixel = uint64(uint32(row * float32(size) + first_column))
            for step in range(_SPAN):
                pixel = first_pixel + uint64(step)
                buffer[pixel] = max(buffer[pixel], _fragment(first_column + float32(step), row, a, b, c))
            column += float32(_SPAN)
        row += float32(1)


@_kernel
def _draw_faces(screen: np.ndarray, faces: np.ndarray, size: int, buffer: np.ndarray) -> None:
    """The depth test: each pixel of `buffer` (size²,) keeps the greatest fragment of any face."""
    queue = np.empty((3, 4, _QUEUE_LENGTH), np.float32)
    fragments = np.empty((4, _QUEUE_LENGTH), np.int32)
    blocks = np.empty(_QUEUE_LENGTH, np.uint32)
    kinds = np.empty(_QUEUE_LENGTH, np.uint32)
    small = np.empty(_QUEUE_LENGTH, np.uint32)
    large = np.empty(_QUEUE_LENGTH, np.uint32)
    for first in range(0, len(faces), _QUEUE_LENGTH):
        count = min(_QUEUE_LENGTH, len(faces) - first)
        _enqueue(screen, faces, first, count, queue)
        _test_blocks(queue, size, fragments, blocks, kinds)
        small_count, large_count = _sort_by_kind(kinds, count, small, large)
        for slot in small[:small_count]:
            for place in range(4):
                pixel = uint64(blocks[slot] + place % 2 + place // 2 * size)
                buffer[pixel] = max(buffer[pixel], fragments[place, slot])
        for slot in large[:large_count]:
            _draw_large(_queued(queue, 0, slot), _queued(queue, 1, slot), _queued(queue, 2, slot), size, buffer)


@_fast_kernel
def _unpack_and_clear(buffer: np.ndarray, image: np.ndarray, depth: np.ndarray) -> None:
    for pixel in range(len(buffer)):
        image[pixel], depth[pixel] = unpack(buffer[pixel])
        buffer[pixel] = 0


@_kernel
def _draw_views(
    vertices: np.ndarray,
    faces: np.ndarray,
    matrices: np.ndarray,
    focal: np.ndarray,
    lamps: np.ndarray,
    image: np.ndarray,
    depth: np.ndarray,
) -> None:
    size = image.shape[1]
    points = vertices.T.copy()
    normals = _vertex_normals(vertices, faces)
    screen = np.empty(4 * len(vertices), np.float32)
    buffer = np.zeros(size * size, np.int32)
    for view in range(len(matrices)):
        _project_vertices(points, normals, matrices[view], focal[view], lamps[view], size, screen)
        _draw_faces(screen, faces, size, buffer)
        _unpack_and_clear(buffer, image[view].reshape(-1), depth[view].reshape(-1))


def check_cameras(cameras: Cameras, lamps: np.ndarray) -> None:
    """Refuse cameras and lamps with which a kernel would reach beyond its arrays."""
    if not MIN_SIZE <= cameras.size <= MAX_SIZE or not np.isfinite(cameras.positions).all():
        raise PinnaError(f"cameras need finite positions, and views of {MIN_SIZE} to {MAX_SIZE} px")
    if lamps.shape != (len(cameras), 3):
        raise PinnaError(f"lamps of shape {lamps.shape} do not fit {len(cameras)} cameras; give three numbers for each")


def rasterise(vertices: np.ndarray, faces: np.ndarray, cameras: Cameras, lamps: np.ndarray | None = None) -> Pictures:
    """Grey images (uint8) and stored depth (uint16) of one mesh, each (views, size, size) with 0 as the background.

    `vertices` (v, 3) are in mm in the ear frame, and must lie in front of all `cameras`. `faces` (f, 3) index them.
    `lamps` (views, 3) moves each lamp right and down, in units of its camera's distance, and gives its brightness. By
    default a lamp is at its camera, with brightness 1. It casts no shadows.

    `millimetres` decodes the depth. This releases the GIL, so threads may draw ears side by side.
    """
    lamps = cameras.lamps if lamps is None else lamps
    check_mesh(np.asarray(vertices)[None], np.asarray(faces))
    check_cameras(cameras, lamps)
    shape = len(cameras), cameras.size, cameras.size
    image = np.empty(shape, np.uint8)
    depth = np.empty(shape, np.uint16)
    _draw_views(
        np.ascontiguousarray(vertices, np.float32),
        np.ascontiguousarray(faces, np.uint32),
        cameras.matrices.astype(np.float32),
        cameras.focal,
        lamps.astype(np.float32),
        image,
        depth,
    )
    return image, depth
