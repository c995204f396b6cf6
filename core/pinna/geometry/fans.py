"""The faces around each vertex, its fan, and their normal."""

import numpy as np
from numba import uint32

from pinna.kernels import kernel


@kernel()
def fans_of(faces: np.ndarray, vertex_count: int) -> tuple[np.ndarray, np.ndarray]:
    """The `starts` and `fans` in which vertex i has the faces fans[starts[i] : starts[i + 1]], by a counting sort."""
    starts = np.zeros(vertex_count + 1, np.int64)
    for face in range(len(faces)):
        for corner in range(3):
            starts[faces[face, corner]] += 1
    for vertex in range(vertex_count):
        starts[vertex + 1] += starts[vertex]
    fans = np.empty(faces.size, np.int64)
    for face in range(len(faces) - 1, -1, -1):
        for corner in range(3):
            starts[faces[face, corner]] -= 1
            fans[starts[faces[face, corner]]] = face
    return starts, fans


@kernel(fastmath=True)
def summed_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(v, 3): Σ (b − a) × (c − a) over the faces around each vertex."""
    sums = np.zeros(vertices.shape)
    for face in range(len(faces)):
        a, b, c = uint32(faces[face, 0]), uint32(faces[face, 1]), uint32(faces[face, 2])
        for i in range(3):
            j, k = (i + 1) % 3, (i + 2) % 3
            component = (vertices[b, j] - vertices[a, j]) * (vertices[c, k] - vertices[a, k])
            component -= (vertices[b, k] - vertices[a, k]) * (vertices[c, j] - vertices[a, j])
            sums[a, i] += component
            sums[b, i] += component
            sums[c, i] += component
    return sums
