"""Shapes that share their faces, and the frames that they can be in."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np

from pinna.data.ears import check_shapes
from pinna.data.fields import TEXT, Layout
from pinna.data.record import DETAIL_ROWS, PARAMETER_ROWS, Record
from pinna.errors import PinnaError
from pinna.geometry.mesh import MIRROR, Mesh, check_faces

MAX_FACES = 20_000_000
MAX_COORDINATE = 1e12
SCAN_UNIT = "the scan's unit"
TRANSFORM_ROWS = Layout("n, 4, 4", "from mm to the scan's unit")


def check_mesh(vertices: np.ndarray, faces: np.ndarray) -> None:
    """Refuse the vertices (n, v, 3) of shapes that do not fit their faces, are not finite, or are too many."""
    check_faces(vertices[0], faces)
    if max(len(faces), vertices.shape[1]) > MAX_FACES:
        raise PinnaError(f"the mesh has more than {MAX_FACES:,} faces or points; decimate it")
    if not -MAX_COORDINATE < vertices.min() <= vertices.max() < MAX_COORDINATE:
        raise PinnaError("a vertex is NaN or beyond 10¹²; remove it in a mesh editor")


def check_transforms(transforms: np.ndarray) -> None:
    if not (np.linalg.det(transforms) > 0).all():
        raise PinnaError("a transform is no 4 × 4 rotation with a scale; run `fit()` again")


def transformed(vertices: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """x ← A x + t, for shapes (n, v, 3) and their matrices (n, 4, 4)."""
    return vertices @ matrices[:, :3, :3].swapaxes(1, 2) + matrices[:, None, :3, 3]


def mirrored_if_right(vertices: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """Takes the shapes (n, v, 3) of left ears to their sides, or back."""
    return vertices * np.where(sides[:, None, None] == "right", MIRROR, 1)


@dataclass(frozen=True, kw_only=True, eq=False)
class Meshes(Record):
    """Shapes with the same `faces`. Those that a rig made keep their `parameters` and `detail`.

    `side` alone tells a right ear. Since faces can wind outward for one side only, `inverted` marks the rows that need
    them reversed; `mesh` does that.
    """

    kind = "meshes"
    contents = "meshes"
    maker = "mesh"

    vertices: Annotated[np.ndarray, Layout("n, v, 3", "mm")]
    faces: Annotated[np.ndarray, Layout("f, 3", "1")]
    parameters: Annotated[np.ndarray | None, PARAMETER_ROWS] = None
    detail: Annotated[np.ndarray | None, DETAIL_ROWS] = None
    side: Annotated[np.ndarray | None, Layout("n", TEXT)] = None
    inverted: Annotated[np.ndarray | None, Layout("n", "1")] = None

    def check(self) -> None:
        check_mesh(self.vertices, self.faces)
        check_shapes(self.id, self.parameters, self.detail)

    def mesh(self, row: int = 0) -> Mesh:
        """One row's shape, with its faces wound outward."""
        shape = Mesh(self.vertices[row], self.faces)
        return shape.inverted() if self.inverted is not None and self.inverted[row] else shape

    def in_ear_frame(self) -> Meshes:
        """In mm, with fitted ears taken out of their scan's frame. Right ears stay right."""
        return self

    def in_millimetres(self) -> Meshes:
        """In mm, with fitted ears left in their scan's frame."""
        return self

    def as_left(self) -> Meshes:
        """Left ears in the ear frame, as the cameras and the rig expect them."""
        meshes = self.in_ear_frame()
        if self.side is None:
            return meshes
        first = self.mesh()
        faces = first.inverted().faces if self.side[0] == "right" else first.faces
        vertices = mirrored_if_right(meshes.vertices, self.side)
        return replace(meshes, vertices=vertices, faces=faces, side=None, inverted=None)

    def as_right(self) -> Self:
        """The mirror images of shapes that have no side."""
        return replace(
            self, vertices=self.vertices * MIRROR, faces=self.faces[:, ::-1], side=np.full(len(self), "right")
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class ScanMeshes(Meshes):
    """The meshes of fits, lying on their scans. `transform` took them there from the ear frame."""

    vertices: Annotated[np.ndarray, Layout("n, v, 3", SCAN_UNIT)]
    transform: Annotated[np.ndarray, TRANSFORM_ROWS]

    def check(self) -> None:
        super().check()
        check_transforms(self.transform)

    def in_ear_frame(self) -> Meshes:
        return self.as_type(Meshes, vertices=transformed(self.vertices, np.linalg.inv(self.transform)))

    def in_millimetres(self) -> Meshes:
        units_per_mm = np.linalg.norm(self.transform[:, 0, :3], axis=1)
        return self.as_type(Meshes, vertices=self.vertices / units_per_mm[:, None, None])


def each_mesh(batches: Iterable[Meshes]) -> Iterator[tuple[str, Mesh]]:
    """The id and the shape of each row."""
    for meshes in batches:
        for row, name in enumerate(meshes.id):
            yield str(name), meshes.mesh(row)
