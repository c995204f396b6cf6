"""Thins a fine mesh by collapsing edges, where the surface is flat enough to do without them.

Each vertex carries the sum of the area normals of all the skin that it stands for, so a scan's noise averages out of
its normal n. An edge d that leaves it cuts through an arc by the sagitta |n · d| / 4. The ends a and b of an edge merge
in the middle of their arc, (a + b) / 2 + n (n_a − n_b) · (a − b) / 8, so the surface does not shrink.

A collapse never changes how the surface is connected. Borders, forks and faces that are wound the other way stay as
they are. Nothing keeps two sheets that nearly touch from cutting each other. `coarsening` follows a shape with fewer
faces, but takes several times as long and needs a closed surface.
"""

import numpy as np

from pinna.aliases import Vector
from pinna.geometry.fans import fans_of, summed_normals
from pinna.geometry.mesh import Mesh
from pinna.geometry.topology import renumbered
from pinna.geometry.vectors import cross, dot, inlined, minus, plus, times
from pinna.kernels import kernel

LEAST_GAIN = 0.03  # the passes end with one that removes a smaller share of the faces
# A face's quality is twice its area, as seen along n, over the sum of its squared sides: 0.29 if it is equilateral.
LEAST_QUALITY = 0.08  # that a collapse must leave, unless it was worse before
_MOST_NEIGHBOURS = 24  # a vertex with more stays
_GONE = -1  # in place of the first corner of a face
_TINY = 1e-30

Limits = tuple[float, float]  # of a new edge: its sagitta and its length


@inlined
def _row(vectors: np.ndarray, index: int) -> Vector:
    return vectors[index, 0], vectors[index, 1], vectors[index, 2]


@inlined
def _unit(a: Vector) -> Vector:
    return times(1 / np.sqrt(dot(a, a) + _TINY), a)


@inlined
def _quality(a: Vector, b: Vector, c: Vector, normal: Vector) -> float:
    ab, ac, bc = minus(b, a), minus(c, a), minus(c, b)
    return dot(cross(ab, ac), normal) / (dot(ab, ab) + dot(ac, ac) + dot(bc, bc) + _TINY)


@inlined
def _ring(faces: np.ndarray, fan: np.ndarray, vertex: int, ring: np.ndarray) -> int:
    """Fill `ring` (most, 2) with the far side of each face around a vertex, and give their number.

    That is 0 unless the sides close up, with each neighbour starting one and ending one.
    """
    count = 0
    for face in fan:
        if faces[face, 0] == _GONE:
            continue
        if count == len(ring):
            return 0
        corner = (faces[face, 1] == vertex) + 2 * (faces[face, 2] == vertex and faces[face, 1] != vertex)
        ring[count, 0], ring[count, 1] = faces[face, (corner + 1) % 3], faces[face, (corner + 2) % 3]
        count += 1
    for side in range(count):
        starts = ends = 0
        for other in range(count):
            starts += ring[other, 0] == ring[side, 0]
            ends += ring[other, 1] == ring[side, 0]
        if starts != 1 or ends != 1 or ring[side, 0] == vertex:
            return 0
    return count


@inlined
def _keeps_topology(ring_a: np.ndarray, ring_b: np.ndarray) -> bool:
    """The link condition: the ends of an edge share only the far corners of its two faces, and are no tetrahedron's."""
    shared = 0
    for side_a in range(len(ring_a)):
        for side_b in range(len(ring_b)):
            shared += ring_a[side_a, 0] == ring_b[side_b, 0]
    return shared == 2 and min(len(ring_a), len(ring_b)) >= 3 and len(ring_a) + len(ring_b) > 6


@inlined
def _keeps_shape(
    vertices: np.ndarray, ring: np.ndarray, end: int, other_end: int, place: Vector, normal: Vector, limits: Limits
) -> bool:
    """Whether the faces around one end of an edge stay flat, small and well shaped when that end moves to a place."""
    sagitta, longest = limits
    worst_before = worst_after = LEAST_QUALITY
    for side in range(len(ring)):
        if ring[side, 0] == other_end:
            continue
        b, c = _row(vertices, ring[side, 0]), _row(vertices, ring[side, 1])
        edge = minus(b, place)
        if abs(dot(normal, edge)) / 4 > sagitta or dot(edge, edge) > longest**2:
            return False
        if ring[side, 1] != other_end:
            worst_before = min(worst_before, _quality(_row(vertices, end), b, c, normal))
            worst_after = min(worst_after, _quality(place, b, c, normal))
    return worst_after >= worst_before


@kernel(fastmath=True, error_model="numpy")
def _collapse(vertices: np.ndarray, normals: np.ndarray, faces: np.ndarray, limits: Limits) -> None:
    """One pass, in place: each vertex that has not yet merged may do so with the nearest such neighbour."""
    starts, fans = fans_of(faces, len(vertices))
    merged = np.zeros(len(vertices), np.bool_)
    room_a, room_b = np.empty((_MOST_NEIGHBOURS, 2), np.int64), np.empty((_MOST_NEIGHBOURS, 2), np.int64)
    for a in range(len(vertices)):
        if merged[a]:
            continue
        ring_a = room_a[: _ring(faces, fans[starts[a] : starts[a + 1]], a, room_a)]
        b, least = a, limits[1] ** 2
        for side in range(len(ring_a)):
            edge = minus(_row(vertices, ring_a[side, 0]), _row(vertices, a))
            if dot(edge, edge) < least and not merged[ring_a[side, 0]]:
                b, least = ring_a[side, 0], dot(edge, edge)
        if b == a:
            continue
        fan_b = fans[starts[b] : starts[b + 1]]
        ring_b = room_b[: _ring(faces, fan_b, b, room_b)]

        summed = plus(_row(normals, a), _row(normals, b))
        normal = _unit(summed)
        edge = minus(_row(vertices, a), _row(vertices, b))
        bulge = dot(minus(_unit(_row(normals, a)), _unit(_row(normals, b))), edge) / 8
        place = plus(plus(_row(vertices, b), times(0.5, edge)), times(bulge, normal))
        if not (
            _keeps_topology(ring_a, ring_b)
            and _keeps_shape(vertices, ring_a, a, b, place, normal, limits)
            and _keeps_shape(vertices, ring_b, b, a, place, normal, limits)
        ):
            continue

        merged[a] = merged[b] = True
        for axis in range(3):
            vertices[a, axis], normals[a, axis] = place[axis], summed[axis]
        for face in fan_b:
            on_edge = faces[face, 0] == a or faces[face, 1] == a or faces[face, 2] == a
            for corner in range(3):
                if faces[face, corner] == b:
                    faces[face, corner] = a
            if on_edge:
                faces[face, 0] = _GONE


def decimated(mesh: Mesh, sagitta: float, longest: float) -> Mesh:
    """With fewer faces. No new edge is over `longest`, or cuts further than about `sagitta` through the surface."""
    vertices, faces = np.array(mesh.vertices, float, order="C"), np.array(mesh.faces, np.int64, order="C")
    normals = summed_normals(vertices, faces)
    while True:
        _collapse(vertices, normals, faces, (float(sagitta), float(longest)))
        kept = faces[:, 0] != _GONE
        used, faces = renumbered(faces.compress(kept, 0))
        vertices, normals = vertices.take(used, 0), normals.take(used, 0)
        if kept.mean() > 1 - LEAST_GAIN:
            return Mesh(vertices, faces)
