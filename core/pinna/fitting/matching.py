"""The correspondences of ICP: which vertices of the rig and which points of a cloud belong together.

A vertex x with the normal n and a point p with the normal m are compared in six dimensions, as (x, λ n) and (p, λ m).
That keeps the two sides of a thin ridge apart. Nearest neighbours are sought both ways, so that the model neither
leaves the scan nor leaves parts of it unexplained.

A pair's error is the symmetric point-to-plane distance: (p − x) along the bisector of n and m, which vanishes for any
two points of one circular arc. Its weight is the area that it stands for, times Geman and McClure's robust weight
1 / (1 + |p − x|² / σ²)², times a ramp that falls to 0 where the normals disagree.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from pinna.fitting.cloud import Cloud
from pinna.fitting.elastic import ElasticSurface
from pinna.fitting.gauss_newton import Matches
from pinna.geometry.normals import dots, lengths
from pinna.geometry.oriented_points import nearest_within, oriented
from pinna.kernels import kernel

SEARCH_SIGMAS = 2.5  # no partner is sought beyond so many σ, where the robust weight is under 2 %
# The cloud is thinned with the vertices: for each unit of their stride, a point stands for so many mm².
AREA_PER_STRIDE = 1.5 * 0.6**2
NORMAL_RAMP = -0.1, 0.4  # the cosines between a pair's normals at which its weight is 0, and whole
# Point-to-plane errors alone let the skin slide. So a point-to-point term is added, with this weight for each mm of λ.
POINT_TO_POINT_WEIGHT = 0.015

# The scan covers a vertex if, of so many nearest points, the first that faces alike lies near its tangent plane.
COVERING_NEIGHBOURS = 6
COVERING_COSINE = 0.3
COVERING_MM = 3.0  # along the point's normal
COVERING_SPACINGS = 1.3  # sideways; further means that the vertex hangs over a hole
AGREEING_COSINE = 0.6  # stricter, to tell an ear from other bumps

_rows = partial(np.take, axis=0)  # array[indices], in a quarter of the time


@dataclass(frozen=True)
class Pairing:
    """How one step of ICP finds and weighs its pairs."""

    outlier_mm: float  # σ: pairs that are much longer count for little
    normal_mm: float  # λ: what a unit of difference between normals counts for
    stride: int  # every so many vertices take part


def pairings(steps: int, outlier_mm: tuple[float, float], normal_mm: tuple[float, float], stride: int) -> list[Pairing]:
    """One for each step, in geometric progression from the first values to the last."""
    sigmas = np.geomspace(*outlier_mm, steps)
    lambdas = np.geomspace(*normal_mm, steps)
    return [Pairing(outlier, normal, stride) for outlier, normal in zip(sigmas, lambdas)]


@dataclass(frozen=True)
class Pairs:
    """m pairs, each of a vertex and a point of the cloud."""

    vertices: np.ndarray  # (m,) indices
    offsets: np.ndarray  # (m, 3) mm, from the vertex to the point
    normals: np.ndarray  # (m, 3) unit vectors halfway between the two normals
    weights: np.ndarray  # (m,) mm²

    @property
    def normal_component(self) -> np.ndarray:
        """(m,) mm: the point-to-plane distances."""
        return dots(self.offsets, self.normals)

    def per_vertex(self, values: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """For each of `count` vertices, its pairs' total weight, and their weighted mean of the values (m, 3)."""
        totals = np.bincount(self.vertices, self.weights, count)
        sums = np.column_stack([np.bincount(self.vertices, self.weights * column, count) for column in values.T])
        return totals, sums / np.maximum(totals, 1e-12)[:, None]


class Coverage(NamedTuple):
    """Each vertex's point-to-plane distance (v,) in mm, and whether the scan has skin there that faces alike."""

    distances: np.ndarray
    covered: np.ndarray


@kernel(fastmath=True, error_model="numpy")
def _condensed(
    paired: np.ndarray, offsets: np.ndarray, normals: np.ndarray, weights: np.ndarray, holding: float, count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Three matches for each of `count` vertices that cost what all its pairs do, however many those are.

    A move u of a vertex leaves its pairs the cost Σ (o − u)ᵀ Q (o − u), with Q = w (n nᵀ + holding I) for a pair's
    offset o, weight w and normal n. That is uᵀ A u − 2 bᵀ u plus a constant, where A = Σ Q and b = Σ Q o. Gaussian
    elimination, A = L D Lᵀ, makes three terms weight × (direction · u − gap)² of it.

    Gives the directions (count, 3, 3), the gaps (count, 3) and the weights (count, 3), which are 0 with no pair.
    """
    matrices = np.zeros((count, 3, 3))
    sides = np.zeros((count, 3))
    for pair, vertex in enumerate(paired):
        for i in range(3):
            for j in range(3):
                entry = weights[pair] * (normals[pair, i] * normals[pair, j] + holding * (i == j))
                matrices[vertex, i, j] += entry
                sides[vertex, i] += entry * offsets[pair, j]

    pivots = np.zeros((count, 3))
    for vertex in range(count):
        if matrices[vertex, 0, 0] == 0:
            continue
        for i in range(3):
            pivots[vertex, i] = matrices[vertex, i, i]
            sides[vertex, i] /= pivots[vertex, i]
            for j in range(3):
                matrices[vertex, i, j] /= pivots[vertex, i]
            for later in range(i + 1, 3):
                factor = matrices[vertex, later, i]
                sides[vertex, later] -= factor * sides[vertex, i]
                for j in range(3):
                    matrices[vertex, later, j] -= factor * matrices[vertex, i, j]
    return matrices, sides, pivots


class Matcher:
    """Compares shapes (v, 3) of a rig's `surface` with a `cloud`. Both are in mm in the cloud's frame."""

    def __init__(self, surface: ElasticSurface, cloud: Cloud) -> None:
        self.surface = surface
        self.cloud = cloud
        self._tree = cKDTree(cloud.points, balanced_tree=False)
        self._turns = np.random.default_rng(0).permutation(len(cloud.points)).argsort()  # each one's, in a random order

    def _correspondences(
        self, vertices: np.ndarray, normals: np.ndarray, pairing: Pairing
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each pair, the index of its vertex, that of its point, and the area in mm² that it stands for."""
        surface = self.surface
        cloud = self.cloud
        used_vertices = np.flatnonzero((np.arange(len(vertices)) % pairing.stride == 0) | surface.on_border)
        # Where the cloud is thinned, twice as many of its points can be found as look for a vertex.
        point_stride = max(round(pairing.stride * AREA_PER_STRIDE / cloud.spacing**2), 1)
        used_points = np.flatnonzero(self._turns % max(point_stride // 2, 1) == 0)
        seeking = slice(None, None, min(point_stride, 2))

        vertices_6d = oriented(_rows(vertices, used_vertices), pairing.normal_mm * _rows(normals, used_vertices))
        points_6d = oriented(_rows(cloud.points, used_points), pairing.normal_mm * _rows(cloud.normals, used_points))
        limit = SEARCH_SIGMAS * pairing.outlier_mm + cloud.spacing

        # Whatever lies beyond the end of one surface is nearest to that end, so pairs that arrive there count for 0.
        found, nearest = nearest_within(limit, vertices_6d, points_6d)
        from_vertices = used_vertices[found]
        to_points = used_points[nearest]
        forward_areas = pairing.stride * surface.area[from_vertices] * cloud.interior[to_points]

        found, nearest = nearest_within(limit, points_6d[seeking], vertices_6d)
        from_points = used_points[seeking][found]
        to_vertices = used_vertices[nearest]
        area_per_point = cloud.spacing**2 * len(cloud.points) / len(used_points[seeking])
        backward_areas = area_per_point * ~surface.on_border[to_vertices]
        return np.r_[from_vertices, to_vertices], np.r_[to_points, from_points], np.r_[forward_areas, backward_areas]

    def pairs(self, vertices: np.ndarray, pairing: Pairing) -> Pairs:
        """Those of both directions, with their robust weights."""
        normals = self.surface.normals(vertices)
        vertex, point, areas = self._correspondences(vertices, normals, pairing)
        offsets = _rows(self.cloud.points, point) - _rows(vertices, vertex)
        vertex_normals = _rows(normals, vertex)
        point_normals = _rows(self.cloud.normals, point)
        bisectors = vertex_normals + point_normals
        bisectors /= lengths(bisectors)[:, None] + 1e-12
        facing_alike = np.interp(dots(vertex_normals, point_normals), NORMAL_RAMP, [0, 1])
        robust_weights = 1 / (1 + dots(offsets, offsets) / pairing.outlier_mm**2) ** 2
        return Pairs(vertex, offsets, bisectors, areas * facing_alike * robust_weights)

    def matches(self, vertices: np.ndarray, pairing: Pairing) -> Matches:
        """What the pairs ask of their vertices: to reach their planes and, weakly, their points."""
        pairs = self.pairs(vertices, pairing)
        directions, gaps, weights = _condensed(
            pairs.vertices,
            pairs.offsets,
            pairs.normals,
            pairs.weights * self.surface.importance[pairs.vertices],
            POINT_TO_POINT_WEIGHT * pairing.normal_mm,
            len(vertices),
        )
        paired = np.flatnonzero(weights[:, 0])
        return Matches(
            corners=paired.repeat(3)[:, None],
            coefficients=np.ones((3 * len(paired), 1)),
            directions=_rows(directions, paired).reshape(-1, 3),
            gaps=_rows(gaps, paired).ravel(),
            weights=_rows(weights, paired).ravel(),
        )

    def _coverage(self, vertices: np.ndarray, normals: np.ndarray, least_cosine: float) -> Coverage:
        """Of some vertices (n, 3) with their normals."""
        cloud = self.cloud
        sideways_mm = COVERING_SPACINGS * cloud.spacing
        furthest = np.hypot(COVERING_MM, sideways_mm + COVERING_MM / 2)  # that a point can be and still cover
        distances, neighbours = self._tree.query(vertices, COVERING_NEIGHBOURS, distance_upper_bound=furthest)
        neighbours[np.isinf(distances)] = 0
        facing_alike = np.einsum("vj,vkj->vk", normals, _rows(cloud.normals, neighbours)) > least_cosine
        first_alike = np.arange(len(vertices)), facing_alike.argmax(1)
        point = neighbours[first_alike]
        normal_component = np.abs(dots(cloud.points[point] - vertices, cloud.normals[point]))
        tangential_component = np.sqrt(np.maximum(distances[first_alike] ** 2 - normal_component**2, 0))
        over_scan = tangential_component < sideways_mm + normal_component / 2
        return Coverage(normal_component, facing_alike.any(1) & (normal_component < COVERING_MM) & over_scan)

    def coverage(self, vertices: np.ndarray) -> Coverage:
        """Whether the scan covers each vertex and, if it does, how far that lies from the scan."""
        return self._coverage(vertices, self.surface.normals(vertices), COVERING_COSINE)

    def agreement(self, vertices: np.ndarray, tolerance_mm: float) -> float:
        """The mean of exp(−d² / 2 tolerance²) over the outer side of the pinna, with 0 where that is not covered."""
        outer = self.surface.on_outer_side
        distances, covered = self._coverage(vertices[outer], self.surface.normals(vertices)[outer], AGREEING_COSINE)
        closeness = covered * np.exp(-0.5 * (distances / tolerance_mm) ** 2)
        return float(np.average(closeness, weights=self.surface.area[outer]))
