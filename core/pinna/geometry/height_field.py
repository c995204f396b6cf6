"""Points as they look from far away: an orthographic depth buffer."""

import numpy as np

from pinna.kernels import kernel


@kernel(fastmath=True)
def height_field(points: np.ndarray, frame: np.ndarray, pixel: float, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The greatest y (size, size) in each square of x and z, or −∞, and the flat index (n,) of each point's square.

    x, y and z run along the columns of `frame` (3, 3). The squares have the side `pixel` and are centred on the origin
    as a whole. Points (n, 3) beyond them count for the nearest.
    """
    top = np.full(size * size, -np.inf)
    cells = np.empty(len(points), np.int64)
    for n in range(len(points)):
        p = points[n]
        x = p[0] * frame[0, 0] + p[1] * frame[1, 0] + p[2] * frame[2, 0]
        y = p[0] * frame[0, 1] + p[1] * frame[1, 1] + p[2] * frame[2, 1]
        z = p[0] * frame[0, 2] + p[1] * frame[1, 2] + p[2] * frame[2, 2]
        row = min(max(int(x / pixel + size / 2), 0), size - 1)
        column = min(max(int(z / pixel + size / 2), 0), size - 1)
        cells[n] = row * size + column
        top[cells[n]] = max(top[cells[n]], y)
    return top.reshape(size, size), cells
