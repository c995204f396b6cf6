"""A z-buffer for meshes whose triangles are about a pixel in size.

A mispredicted branch costs more than a small triangle does, so triangles within 2 × 2 pixel centres are queued and
tested many at a time in SIMD; only larger ones get a loop of their own. Both sides of a face are drawn.
"""

import numpy as np
from numba import float32, int32, njit, uint32, uint64

from pinna.data.cameras import MAX_SIZE, MIN_SIZE, Cameras
from pinna.data.meshes import check_mesh
from pinna.errors import PinnaError
from pinna.kernels import kernel
from pinna.views.formulas import across, developed, fragment, projected, view_of

_QUEUE = 240
_BLOCK = 8

_kernel = kernel(error_model="numpy")
_inline = njit(inline="always", error_model="numpy")
_across, _fragment = _inline(across), _inline(fragment)  # these are twice as fast if numba itself inlines them


@_kernel
def _normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Area-weighted unit normals (3, v)."""
    normals = np.zeros((3, len(vertices)), np.float32)
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        for axis in range(3):
            part = _across(vertices, a, b, c, axis)
            normals[axis, a] += part
            normals[axis, b] += part
            normals[axis, c] += part
    return normals / (np.sqrt(normals[0] ** 2 + normals[1] ** 2 + normals[2] ** 2) + float32(1e-30))


@kernel(error_model="numpy", fastmath=True)
def _project(
    points: np.ndarray, normals: np.ndarray, m: np.ndarray, focal: float, lamp: np.ndarray, size: int, out: np.ndarray
) -> None:
    """Column, row, nearness and shade of each vertex, four numbers in a row."""
    view = view_of(m, focal, lamp, size)
    for v in range(points.shape[1]):
        point, normal = (points[0, v], points[1, v], points[2, v]), (normals[0, v], normals[1, v], normals[2, v])
        out[4 * v], out[4 * v + 1], out[4 * v + 2], out[4 * v + 3] = projected(point, normal, view)


@_inline
def _corner(values: np.ndarray, start: int, stride: int) -> tuple:
    at, step = uint64(start), uint64(stride)
    return values[at], values[at + step], values[at + step + step], values[at + step + step + step]


@_inline
def _fill(a: tuple, b: tuple, c: tuple, left: float, top: float, size: int, buffer: np.ndarray) -> None:
    """Draw one triangle of any size from its first column and row, in SIMD blocks that may overlap."""
    right, bottom = min(max(a[0], b[0], c[0]), float32(size - 1)), min(max(a[1], b[1], c[1]), float32(size - 1))
    y = top
    while y <= bottom:
        x = left
        while x <= right:
            column = min(x, float32(size - _BLOCK))
            start = uint64(uint32(y * float32(size) + column))
            for k in range(_BLOCK):
                pixel = start + uint64(k)
                buffer[pixel] = max(buffer[pixel], _fragment(column + float32(k), y, a, b, c))
            x += float32(_BLOCK)
        y += float32(1)


@_kernel
def _scan(screen: np.ndarray, faces: np.ndarray, size: int, buffer: np.ndarray) -> None:
    """Draw all faces into the buffer."""
    queue = np.empty(12 * _QUEUE, np.float32)
    found = np.empty(6 * _QUEUE, np.int32)
    small_ones, large_ones = np.empty(_QUEUE, np.uint32), np.empty(_QUEUE, np.uint32)
    last = float32(size - 2)
    for first in range(0, len(faces), _QUEUE):
        count = min(_QUEUE, len(faces) - first)
        for n in range(count):
            for corner in range(3):
                values = _corner(screen, 4 * faces[uint64(first + n), corner], 1)
                for k in range(4):
                    queue[uint64((4 * corner + k) * _QUEUE + n)] = values[k]
        for n in range(_QUEUE):
            a, b = _corner(queue, n, _QUEUE), _corner(queue, n + 4 * _QUEUE, _QUEUE)
            c = _corner(queue, n + 8 * _QUEUE, _QUEUE)
            x = min(max(np.ceil(min(a[0], b[0], c[0])), float32(0)), last)
            y = min(max(np.ceil(min(a[1], b[1], c[1])), float32(0)), last)
            one, two = float32(1), float32(2)
            p, q = _fragment(x, y, a, b, c), _fragment(x + one, y, a, b, c)
            r, s = _fragment(x, y + one, a, b, c), _fragment(x + one, y + one, a, b, c)
            large = (max(a[0], b[0], c[0]) >= x + two) | (max(a[1], b[1], c[1]) >= y + two)
            found[uint64(n)], found[uint64(n + _QUEUE)] = p, q
            found[uint64(n + 2 * _QUEUE)], found[uint64(n + 3 * _QUEUE)] = r, s
            found[uint64(n + 4 * _QUEUE)] = int32(y * float32(size) + x)
            found[uint64(n + 5 * _QUEUE)] = 2 if large else (p | q | r | s) != 0
        smalls = larges = uint64(0)
        for n in range(count):  # lists the small triangles that hit a pixel, and the large ones, without a branch
            kind = uint64(uint32(found[uint64(n + 5 * _QUEUE)]))
            small_ones[smalls], large_ones[larges] = n, n
            smalls, larges = smalls + (kind & uint64(1)), larges + (kind >> uint64(1))
        for n in small_ones[:smalls]:
            for k in range(4):
                pixel = uint64(uint32(found[uint64(n + 4 * _QUEUE)]) + k % 2 + k // 2 * size)
                buffer[pixel] = max(buffer[pixel], found[uint64(n + k * _QUEUE)])
        for n in large_ones[:larges]:
            a, b = _corner(queue, n, _QUEUE), _corner(queue, n + 4 * _QUEUE, _QUEUE)
            c = _corner(queue, n + 8 * _QUEUE, _QUEUE)
            left, top = np.ceil(min(a[0], b[0], c[0])), np.ceil(min(a[1], b[1], c[1]))
            _fill(a, b, c, max(left, float32(0)), max(top, float32(0)), size, buffer)


@kernel(error_model="numpy", fastmath=True)
def _develop(buffer: np.ndarray, image: np.ndarray, depth: np.ndarray) -> None:
    """Split the buffer into image and depth, and clear it."""
    for pixel in range(len(buffer)):
        image[pixel], depth[pixel] = developed(buffer[pixel])
        buffer[pixel] = 0


@_kernel
def _draw(
    vertices: np.ndarray,
    faces: np.ndarray,
    matrices: np.ndarray,
    focal: np.ndarray,
    lamps: np.ndarray,
    image: np.ndarray,
    depth: np.ndarray,
) -> None:
    size = image.shape[1]
    points, normals = vertices.T.copy(), _normals(vertices, faces)
    screen, buffer = np.empty(4 * len(vertices), np.float32), np.zeros(size * size, np.int32)
    for view in range(len(matrices)):
        _project(points, normals, matrices[view], focal[view], lamps[view], size, screen)
        _scan(screen, faces, size, buffer)
        _develop(buffer, image[view].reshape(-1), depth[view].reshape(-1))


def rasterise(
    vertices: np.ndarray, faces: np.ndarray, cameras: Cameras, lamps: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Grey images (uint8) and stored depth (uint16), each (views, size, size), of a mesh in mm in the ear frame.

    The mesh must lie in front of every camera. This releases the GIL, so threads may draw ears side by side.
    `lamps` (views, 3) moves each lamp right and down, in units of its camera's distance, and gives its brightness.
    A lamp casts no shadows.
    """
    check_mesh(np.asarray(vertices)[None], np.asarray(faces))
    if not MIN_SIZE <= cameras.size <= MAX_SIZE or not np.isfinite(cameras.positions).all():
        raise PinnaError(f"cameras need finite positions, and views of {MIN_SIZE} to {MAX_SIZE} px")
    lamps = cameras.lamps if lamps is None else lamps
    if lamps.shape != (len(cameras), 3):
        raise PinnaError(f"lamps of shape {lamps.shape} do not fit {len(cameras)} cameras; give three numbers for each")
    shape = len(cameras), cameras.size, cameras.size
    image, depth = np.empty(shape, np.uint8), np.empty(shape, np.uint16)
    mesh = np.ascontiguousarray(vertices, np.float32), np.ascontiguousarray(faces, np.uint32)
    _draw(*mesh, cameras.matrices.astype(np.float32), cameras.focal, lamps.astype(np.float32), image, depth)
    return image, depth
