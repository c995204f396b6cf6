"""The faces around each vertex."""

import numpy as np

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
