"""The correspondences of ICP: which vertices of the rig and which points of a cloud belong together.

A vertex x with the normal n and a point p with the normal m are compared in six dimensions, as (x, λ n) and (p, λ m).
That keeps the two sides of a thin ridge apart. Nearest neighbours are sought both ways, so that the model neither
leaves the scan nor leaves parts of it unexplained.

A pair's error is the symmetric point-to-plane distance: (p − x) along the bisector of n and m, which vanishes for any
two points of one circular arc. Its weight is the area that it stands for, times Geman and McClure's robust weight
1 / (1 + |p − x|² / σ²)², times a ramp that falls to 0 where the normals disagree.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from pinna.fitting.cloud import Cloud
from pinna.fitting.elastic import ElasticSurface
from pinna.fitting.gauss_newton import Matches

SEARCH_SIGMAS = 2.5  # no partner is sought beyond so many σ, where the robust weight is under 2 %
SEARCH_SLACK = 0.2  # a partner may be further than the nearest by this share, which is found sooner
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
        return np.sum(self.offsets * self.normals, 1)

    def per_vertex(self, values: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """For each of `count` vertices, its pairs' total weight, and their weighted mean of the values (m, 3)."""
        totals = np.bincount(self.vertices, self.weights, count)
        sums = np.column_stack([np.bincount(self.vertices, self.weights * column, count) for column in values.T])
        return totals, sums / np.maximum(totals, 1e-12)[:, None]


class Coverage(NamedTuple):
    """Each vertex's point-to-plane distance (v,) in mm, and whether the scan has skin there that faces alike."""

    distances: np.ndarray
    covered: np.ndarray


def _nearest_within(limit: float, queries: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the queries that have a target within the limit, and those of their nearest targets."""
    tree = cKDTree(targets, balanced_tree=False, compact_nodes=False)
    nearest = tree.query(queries, eps=SEARCH_SLACK, distance_upper_bound=limit)[1]
    found = np.flatnonzero(nearest < len(targets))
    return found, nearest[found]


class Matcher:
    """Compares shapes (v, 3) of a rig's `surface` with a `cloud`. Both are in mm in the cloud's frame."""

    def __init__(self, surface: ElasticSurface, cloud: Cloud) -> None:
        self.surface = surface
        self.cloud = cloud
        self._tree = cKDTree(cloud.points, balanced_tree=False)
        self._shuffled = np.random.default_rng(0).permutation(len(cloud.points))

    def _correspondences(
        self, vertices: np.ndarray, normals: np.ndarray, pairing: Pairing
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each pair, the index of its vertex, that of its point, and the area in mm² that it stands for."""
        surface = self.surface
        cloud = self.cloud
        used_vertices = np.union1d(np.arange(0, len(vertices), pairing.stride), np.flatnonzero(surface.on_border))
        # Where the cloud is thinned, twice as many of its points can be found as look for a vertex.
        point_stride = max(round(pairing.stride * AREA_PER_STRIDE / cloud.spacing**2), 1)
        used_points = np.sort(self._shuffled[:: max(point_stride // 2, 1)])
        seeking = slice(None, None, min(point_stride, 2))

        vertices_6d = np.c_[vertices[used_vertices], pairing.normal_mm * normals[used_vertices]]
        points_6d = np.c_[cloud.points[used_points], pairing.normal_mm * cloud.normals[used_points]]
        limit = SEARCH_SIGMAS * pairing.outlier_mm + cloud.spacing

        # Whatever lies beyond the end of one surface is nearest to that end, so pairs that arrive there count for 0.
        found, nearest = _nearest_within(limit, vertices_6d, points_6d)
        from_vertices = used_vertices[found]
        to_points = used_points[nearest]
        forward_areas = pairing.stride * surface.area[from_vertices] * cloud.interior[to_points]

        found, nearest = _nearest_within(limit, points_6d[seeking], vertices_6d)
        from_points = used_points[seeking][found]
        to_vertices = used_vertices[nearest]
        area_per_point = cloud.spacing**2 * len(cloud.points) / len(used_points[seeking])
        backward_areas = area_per_point * ~surface.on_border[to_vertices]
        return np.r_[from_vertices, to_vertices], np.r_[to_points, from_points], np.r_[forward_areas, backward_areas]

    def pairs(self, vertices: np.ndarray, pairing: Pairing) -> Pairs:
        """Those of both directions, with their robust weights."""
        normals = self.surface.normals(vertices)
        vertex, point, areas = self._correspondences(vertices, normals, pairing)
        offsets = self.cloud.points[point] - vertices[vertex]
        vertex_normals = normals[vertex]
        point_normals = self.cloud.normals[point]
        bisectors = vertex_normals + point_normals
        bisectors /= np.linalg.norm(bisectors, axis=1, keepdims=True) + 1e-12
        facing_alike = np.interp(np.sum(vertex_normals * point_normals, 1), NORMAL_RAMP, [0, 1])
        robust_weights = 1 / (1 + np.sum(offsets**2, 1) / pairing.outlier_mm**2) ** 2
        return Pairs(vertex, offsets, bisectors, areas * facing_alike * robust_weights)

    def matches(self, vertices: np.ndarray, pairing: Pairing) -> Matches:
        """A point-to-plane match for each pair. Each paired vertex is also held weakly to the mean of its points."""
        pairs = self.pairs(vertices, pairing)
        pairs = replace(pairs, weights=pairs.weights * self.surface.importance[pairs.vertices])
        point_to_plane = Matches(
            corners=pairs.vertices[:, None],
            coefficients=np.ones((len(pairs.vertices), 1)),
            directions=pairs.normals,
            gaps=pairs.normal_component,
            weights=pairs.weights,
        )
        total_weights, mean_offsets = pairs.per_vertex(pairs.offsets, len(vertices))
        paired = np.flatnonzero(total_weights)
        point_to_point = Matches(  # along x, then y, then z
            corners=np.tile(paired, 3)[:, None],
            coefficients=np.ones((3 * len(paired), 1)),
            directions=np.repeat(np.eye(3), len(paired), 0),
            gaps=mean_offsets[paired].T.ravel(),
            weights=np.tile(POINT_TO_POINT_WEIGHT * pairing.normal_mm * total_weights[paired], 3),
        )
        return Matches.joined(point_to_plane, point_to_point)

    def coverage(self, vertices: np.ndarray, least_cosine: float = COVERING_COSINE) -> Coverage:
        """How far each vertex lies from the scan, and whether the scan covers it."""
        cloud = self.cloud
        distances, neighbours = self._tree.query(vertices, COVERING_NEIGHBOURS)
        cosines = np.einsum("vj,vkj->vk", self.surface.normals(vertices), cloud.normals[neighbours])
        facing_alike = cosines > least_cosine
        first_alike = np.arange(len(vertices)), facing_alike.argmax(1)
        point = neighbours[first_alike]
        normal_component = np.abs(np.sum((cloud.points[point] - vertices) * cloud.normals[point], 1))
        tangential_component = np.sqrt(np.maximum(distances[first_alike] ** 2 - normal_component**2, 0))
        over_scan = tangential_component < COVERING_SPACINGS * cloud.spacing + normal_component / 2
        return Coverage(normal_component, facing_alike.any(1) & (normal_component < COVERING_MM) & over_scan)

    def agreement(self, vertices: np.ndarray, tolerance_mm: float) -> float:
        """The mean of exp(−d² / 2 tolerance²) over the outer side of the pinna, with 0 where that is not covered."""
        distances, covered = self.coverage(vertices, AGREEING_COSINE)
        closeness = covered * np.exp(-0.5 * (distances / tolerance_mm) ** 2)
        return float(np.average(closeness, weights=self.surface.area * self.surface.on_outer_side))
