"""Gives a closed surface as few faces as its shape and a wanted size allow, by collapsing edges.

Each vertex carries Garland and Heckbert's quadric: the mean squared distance Q(v) of a point v from the planes of the
given faces that the vertex stands for. An edge collapses to the point v that has the least

    cost = Q(v) / deviation² + mean |v − w|² / size²,    over the neighbours w of the edge,

among those that keep the enclosed volume, as in Lindstrom and Turk's method. So ridges do not shrink and hollows keep
their air, and faces grow long along a ridge while they stay narrow across it. Edges collapse until all cost over 1.
"""

from typing import NamedTuple

import numpy as np

from pinna.aliases import Vector
from pinna.geometry.fans import fans_of
from pinna.geometry.mesh import Mesh
from pinna.geometry.normals import area_normals
from pinna.geometry.topology import compact
from pinna.geometry.vectors import cross, dot, inlined, minus, norm, plus, times
from pinna.kernels import kernel

# The cheapest edges go first, in passes with a rising limit. Smaller steps give more even faces, and take longer.
FIRST_LIMIT = 0.02
LIMIT_RATIO = 1.3
FINISHED_SHARE = 0.002  # a pass at the last limit that removes less than this of the faces is the last
REPEATED_SHARE = 0.2  # a pass that removes more than this is repeated at the same limit
LEAST_TURN_COSINE = 0.5  # between a face's normals before and after a collapse
LEAST_QUALITY = 0.25  # 4√3 area / Σ sides², which is 1 if equilateral; a collapse makes no face worse than this
LONGEST_SIZES = 1.6  # a collapse makes no edge longer than this, in units of the size
_MOST_FACES = 64  # around an edge that may collapse
_GONE = -1

_kernel = kernel(fastmath=True, error_model="numpy")


class _Surface(NamedTuple):
    """A mesh that is changed in place. A face that is gone starts with _GONE.

    `quadrics` (v, 4, 4) are Σ area × plane planeᵀ, so the trace of their first three rows is the area.
    """

    vertices: np.ndarray
    faces: np.ndarray
    quadrics: np.ndarray
    sizes: np.ndarray
    deviations: np.ndarray


@_kernel
def _quadrics(vertices: np.ndarray, faces: np.ndarray, scaled_normals: np.ndarray) -> np.ndarray:
    quadrics = np.zeros((len(vertices), 4, 4))
    for face in range(len(faces)):
        area = norm(scaled_normals[face]) + 1e-30
        normal = times(1 / area, scaled_normals[face])
        plane = normal[0], normal[1], normal[2], -dot(normal, vertices[faces[face, 0]])
        for corner in faces[face]:
            for row in range(4):
                for column in range(4):
                    quadrics[corner, row, column] += area * plane[row] * plane[column]
    return quadrics


@inlined
def _far_side(faces: np.ndarray, face: int, vertex: int) -> tuple[int, int]:
    """The two corners that follow a vertex around one of its faces."""
    corner = (faces[face, 1] == vertex) + 2 * (faces[face, 2] == vertex)
    return faces[face, (corner + 1) % 3], faces[face, (corner + 2) % 3]


@inlined
def _rim(faces: np.ndarray, starts: np.ndarray, fans: np.ndarray, a: int, b: int, rim: np.ndarray) -> int:
    """Fill `rim` with the faces that touch one end of the edge ab, as that end and the far side. Returns how many."""
    count = 0
    for end, other in ((a, b), (b, a)):
        for at in range(starts[end], starts[end + 1]):
            face = fans[at]
            first, second = _far_side(faces, face, end)
            if faces[face, 0] != _GONE and first != other and second != other:
                rim[count, 0], rim[count, 1], rim[count, 2] = end, first, second
                count += 1
    return count


@inlined
def _best_point(surface: _Surface, a: int, b: int, rim: np.ndarray) -> tuple[Vector, float]:
    """Where the edge ab would collapse to, and the cost.

    From the point a, the cost is vᵀ H v + 2 g·v + constant, and the volume stays if n·v = volume. With a Lagrange
    multiplier, v = H⁻¹ (λ n − g).
    """
    vertices, quadrics = surface.vertices, surface.quadrics
    origin = vertices[a]
    by_size = 1 / min(surface.sizes[a], surface.sizes[b]) ** 2
    centre = normal = (0.0, 0.0, 0.0)
    spread = volume = 0.0
    for side in range(len(rim)):
        first = minus(vertices[rim[side, 1]], origin)
        swept = cross(first, minus(vertices[rim[side, 2]], origin))
        centre = plus(centre, times(1 / len(rim), first))
        spread += dot(first, first) / len(rim)
        normal = plus(normal, swept)
        volume += dot(swept, minus(vertices[rim[side, 0]], origin))

    area = 1e-30
    for axis in range(3):
        area += quadrics[a, axis, axis] + quadrics[b, axis, axis]
    by_deviation = 1 / (area * min(surface.deviations[a], surface.deviations[b]) ** 2)

    def row(axis: int) -> Vector:
        return times(by_deviation, plus(quadrics[a, axis], quadrics[b, axis]))

    offsets = row(3)
    slope = dot(row(0), origin) + offsets[0], dot(row(1), origin) + offsets[1], dot(row(2), origin) + offsets[2]
    at_origin = dot(plus(slope, offsets), origin) + by_deviation * (quadrics[a, 3, 3] + quadrics[b, 3, 3])
    g = minus(slope, times(by_size, centre))
    h_x, h_y, h_z = (
        plus(row(0), (by_size, 0.0, 0.0)),
        plus(row(1), (0.0, by_size, 0.0)),
        plus(row(2), (0.0, 0.0, by_size)),
    )
    adjugate = cross(h_y, h_z), cross(h_z, h_x), cross(h_x, h_y)

    def solved(right: Vector) -> Vector:
        return times(
            1 / dot(adjugate[0], h_x), (dot(adjugate[0], right), dot(adjugate[1], right), dot(adjugate[2], right))
        )

    along_normal, downhill = solved(normal), solved(g)
    multiplier = (volume + dot(normal, downhill)) / (dot(normal, along_normal) + 1e-30)
    v = minus(times(multiplier, along_normal), downhill)
    cost = dot(v, (dot(h_x, v), dot(h_y, v), dot(h_z, v))) + 2 * dot(g, v) + at_origin + by_size * spread
    return plus(origin, v), cost


@inlined
def _normal_and_quality(a: Vector, b: np.ndarray, c: np.ndarray) -> tuple[Vector, float]:
    ab, ac, bc = minus(b, a), minus(c, a), minus(c, b)
    normal = cross(ab, ac)
    twice_area = norm(normal) + 1e-30
    return times(1 / twice_area, normal), 2 * np.sqrt(3) * twice_area / (dot(ab, ab) + dot(ac, ac) + dot(bc, bc))


@inlined
def _stays_sound(vertices: np.ndarray, rim: np.ndarray, point: Vector, longest: float) -> bool:
    """Whether the faces from `point` to the rim form a disc, in which none has turned over or become a sliver."""
    worst_before = worst_after = 1.0
    for side in range(len(rim)):
        for other in range(side):
            if rim[other, 1] == rim[side, 1]:  # the rim passes a vertex twice, so the surface would be pinched
                return False
        first, second = vertices[rim[side, 1]], vertices[rim[side, 2]]
        end = vertices[rim[side, 0]]
        before, quality_before = _normal_and_quality((end[0], end[1], end[2]), first, second)
        after, quality_after = _normal_and_quality(point, first, second)
        has_turned = dot(before, after) < LEAST_TURN_COSINE and quality_before > 1e-3
        if has_turned or norm(minus(first, point)) > longest:
            return False
        worst_before = min(worst_before, quality_before)
        worst_after = min(worst_after, quality_after)
    return len(rim) >= 3 and worst_after >= min(LEAST_QUALITY, worst_before)


@_kernel
def _collapse(surface: _Surface, limit: float) -> None:
    """One pass, in which each vertex collapses its cheapest edge if that costs under `limit`, unless it has moved."""
    vertices, faces, quadrics, sizes, deviations = surface
    starts, fans = fans_of(faces, len(vertices))
    has_moved = np.zeros(len(vertices), np.bool_)
    rim = np.empty((_MOST_FACES, 3), np.int64)
    for a in range(len(vertices)):
        if has_moved[a]:
            continue
        best, least, best_point = -1, limit, (0.0, 0.0, 0.0)
        for at in range(starts[a], starts[a + 1]):
            face = fans[at]
            b, _ = _far_side(faces, face, a)
            if faces[face, 0] == _GONE or has_moved[b]:
                continue
            size = min(sizes[a], sizes[b])
            is_crowded = starts[a + 1] - starts[a] + starts[b + 1] - starts[b] > _MOST_FACES
            if is_crowded or norm(minus(vertices[a], vertices[b])) > size * np.sqrt(least):
                continue
            sides = rim[: _rim(faces, starts, fans, a, b, rim)]
            point, cost = _best_point(surface, a, b, sides)
            if cost < least and _stays_sound(vertices, sides, point, LONGEST_SIZES * size):
                best, least, best_point = b, cost, point
        if best < 0:
            continue

        for at in range(starts[best], starts[best + 1]):
            face = fans[at]
            is_on_edge = a in _far_side(faces, face, best)
            for corner in range(3):
                if faces[face, corner] == best:
                    faces[face, corner] = a
            if is_on_edge:
                faces[face, 0] = _GONE
        vertices[a, 0], vertices[a, 1], vertices[a, 2] = best_point
        for row, column in np.ndindex(4, 4):
            quadrics[a, row, column] += quadrics[best, row, column]
        sizes[a] = min(sizes[a], sizes[best])
        deviations[a] = min(deviations[a], deviations[best])
        has_moved[a] = has_moved[best] = True


def coarsened(mesh: Mesh, sizes: np.ndarray, deviations: np.ndarray) -> Mesh:
    """A closed manifold mesh with fewer faces around the same volume. They may cut each other where it is thin.

    `sizes` (v,) bound the RMS length of the edges near each vertex, and `deviations` (v,) the RMS distance from the
    given faces' planes. Edges that are longer already stay so.
    """
    vertices = np.array(mesh.vertices, float)
    faces = np.array(mesh.faces, np.int64)
    quadrics = _quadrics(vertices, faces, area_normals(vertices, faces))
    surface = _Surface(vertices, faces, quadrics, np.array(sizes, float), np.array(deviations, float))
    limit = FIRST_LIMIT
    while True:
        _collapse(surface, limit)
        remains = surface.faces[:, 0] != _GONE
        surface = surface._replace(faces=surface.faces[remains])
        removed_share = 1 - remains.mean()
        if limit == 1 and removed_share < FINISHED_SHARE:
            return compact(vertices, surface.faces)
        if removed_share < REPEATED_SHARE:
            limit = min(LIMIT_RATIO * limit, 1.0)
