"""A triangle mesh, and its mirror image."""

from dataclasses import dataclass

import numpy as np

from pinna.errors import PinnaError

MIRROR = np.array([1, -1, 1])  # points × MIRROR are their images in the plane y = 0


@dataclass(frozen=True)
class Mesh:
    """`vertices` (v, 3), and `faces` (f, 3) of indices, anticlockwise from outside. A point cloud has no faces."""

    vertices: np.ndarray
    faces: np.ndarray

    def __post_init__(self) -> None:
        check_faces(np.asarray(self.vertices), np.asarray(self.faces))

    @property
    def extent(self) -> float:
        """The longest side of its box."""
        coordinates = np.ascontiguousarray(np.transpose(self.vertices))  # numpy reduces rows much faster than columns
        return float(np.ptp(coordinates, axis=1).max())

    @property
    def centres(self) -> np.ndarray:
        """(f, 3): the centroid of each face."""
        return self.vertices[self.faces].mean(1)

    def scaled(self, factor: float) -> Mesh:
        """Scaled about the origin."""
        return Mesh(self.vertices * factor, self.faces)

    def inverted(self) -> Mesh:
        """With each face wound the other way."""
        return Mesh(self.vertices, self.faces[:, ::-1])

    def mirrored(self) -> Mesh:
        """Its image in the plane y = 0, whose faces still point outward."""
        return Mesh(self.vertices * MIRROR, self.faces).inverted()


def for_libigl(mesh: Mesh) -> tuple[np.ndarray, np.ndarray]:
    """Vertices and faces in the types and the memory order that libigl takes."""
    return np.ascontiguousarray(mesh.vertices, float), np.ascontiguousarray(mesh.faces, np.int64)


def check_faces(vertices: np.ndarray, faces: np.ndarray) -> None:
    """Refuse vertices (v, 3) and faces (f, 3) that do not fit each other. Compiled kernels trust the indices."""
    if vertices.ndim != 2 or vertices.shape[1] != 3 or not len(vertices) or vertices.dtype.kind not in "fiu":
        raise PinnaError("the mesh has no vertices of three coordinates; export it again")
    if not faces.size:
        return
    if faces.shape[1:] != (3,) or faces.dtype.kind not in "iu":
        raise PinnaError("the mesh's faces are not rows of three whole numbers; give triangles")
    if not 0 <= faces.min() <= faces.max() < len(vertices):
        raise PinnaError(f"a face names a vertex that is not among the mesh's {len(vertices):,}; export it again")
