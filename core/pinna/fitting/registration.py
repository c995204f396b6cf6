"""Fits the parameters to a cloud that lies roughly on the template."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import cKDTree

from pinna.data.parameters import DEFAULT
from pinna.fitting.cloud import Cloud
from pinna.fitting.skin import Skin
from pinna.fitting.solver import EVERYTHING, FREEDOM, PLACED, Matches, Prior, step


@dataclass(frozen=True)
class Stage:
    """How one step matches and how far it may go."""

    reach: float  # mm; matches that are much longer count as outliers
    facing: float  # mm that a unit of difference between normals counts for
    stiffness: float  # strain against squared distance, both summed over the skin
    stride: int  # every so many points take part


def schedule(
    steps: int, reach: tuple[float, float], facing: tuple[float, float], stiffness: tuple[float, float], stride: int
) -> list[Stage]:
    first, last = np.transpose([reach, facing, stiffness])
    return [Stage(a, b, c, stride) for a, b, c in np.geomspace(first, last, steps)]


PLACING = schedule(12, (8, 3), (6, 4), (1, 1), 8)
BENDING = schedule(24, (8, 4), (8, 2.5), (30, 1.0), 3)
SETTLING = schedule(16, (3, 3), (2, 0.4), (1.0, 0.1), 1)
PULL = 1.2  # of the parameters towards their defaults, in mm⁴ for one FREEDOM
SLIDING = 0.015  # how much a match holds along the skin for each mm of `facing`, against 1 across it
COVERED_MM = 3.0
_MENDING_ROUNDS = 8


@dataclass(frozen=True)
class Pairs:
    """Vertices and cloud points that belong together, with the area in mm² that each pair stands for."""

    vertices: np.ndarray
    offsets: np.ndarray  # from the vertex to the point
    normals: np.ndarray
    weights: np.ndarray

    def per_vertex(self, values: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Each vertex's total weight, and its mean of the pairs' values (m, 3)."""
        total, *sums = (np.bincount(self.vertices, self.weights * column, count) for column in (1, *values.T))
        return total, np.transpose(sums) / np.maximum(total, 1e-12)[:, None]


class Matcher:
    """Pairs the skin and a cloud both ways, by position and by normal."""

    def __init__(self, skin: Skin, cloud: Cloud) -> None:
        self.skin, self.cloud = skin, cloud
        self._tree = cKDTree(cloud.points, balanced_tree=False)
        self._order = np.random.default_rng(0).permutation(len(cloud.points))

    def pairs(self, vertices: np.ndarray, stage: Stage) -> Pairs:
        skin, cloud, normals = self.skin, self.cloud, self.skin.normals(vertices)
        stride = max(round(stage.stride * 1.5 * (0.6 / cloud.spacing) ** 2), 1)
        ours, theirs = np.arange(0, len(vertices), stage.stride), np.sort(self._order[:: max(stride // 2, 1)])
        ours = np.union1d(ours, np.flatnonzero(skin.rim))
        a, b = (
            np.c_[vertices[ours], stage.facing * normals[ours]],
            np.c_[cloud.points[theirs], stage.facing * cloud.normals[theirs]],
        )
        limit, asking = 2.5 * stage.reach + cloud.spacing, slice(None, None, 1 + (stride > 1))
        to_cloud = cKDTree(b, balanced_tree=False, compact_nodes=False).query(a, eps=0.2, distance_upper_bound=limit)[1]
        to_skin = cKDTree(a, balanced_tree=False, compact_nodes=False).query(
            b[asking], eps=0.2, distance_upper_bound=limit
        )[1]
        found, reached = to_cloud < len(b), to_skin < len(a)
        v, p = np.r_[ours[found], ours[to_skin[reached]]], np.r_[theirs[to_cloud[found]], theirs[asking][reached]]
        area = np.r_[
            stage.stride * skin.area[ours[found]] * cloud.inner[theirs[to_cloud[found]]],
            np.full(reached.sum(), cloud.spacing**2 * len(cloud.points) / len(theirs[asking])),
        ]
        offsets, alike = cloud.points[p] - vertices[v], np.sum(normals[v] * cloud.normals[p], 1)
        between = normals[v] + cloud.normals[p]  # two points of one arc have no offset along this
        between /= np.linalg.norm(between, axis=1, keepdims=True) + 1e-12
        trust = np.clip(2 * alike + 0.2, 0, 1) / (1 + np.sum(offsets**2, 1) / stage.reach**2) ** 2
        area[found.sum() :] *= ~skin.rim[v[found.sum() :]]  # whatever lies beyond the skirt is nearest to its rim
        return Pairs(v, offsets, between, area * trust)

    def matches(self, vertices: np.ndarray, stage: Stage) -> Matches:
        """Each pair holds across the skin. Along it, each vertex is held once, towards the mean of its pairs."""
        pairs = self.pairs(vertices, stage)
        pairs = replace(pairs, weights=pairs.weights * self.skin.importance[pairs.vertices])
        total, means = pairs.per_vertex(pairs.offsets, len(vertices))
        held = np.flatnonzero(total)
        corners = np.r_[pairs.vertices, np.tile(held, 3)][:, None]
        return Matches(
            corners,
            np.ones(corners.shape),
            np.vstack([pairs.normals, np.repeat(np.eye(3), len(held), 0)]),
            np.concatenate([np.sum(pairs.offsets * pairs.normals, 1), *means[held].T]),
            np.r_[pairs.weights, np.tile(SLIDING * stage.facing * total[held], 3)],
        )

    def run(
        self, parameters: np.ndarray, stages: Iterable[Stage], free: np.ndarray, strain: np.ndarray | None = None
    ) -> np.ndarray:
        """The parameters after one step for each stage. `strain` stiffens parts of the skin further."""
        rig = self.skin.rig
        for stage in stages:
            precision = stage.stiffness * self.skin.strain + np.diag(
                PULL * (1 + stage.stiffness + 60 * PLACED) / FREEDOM**2
            )
            vertices = rig.vertices(parameters)
            matches, clearances = (
                self.matches(vertices, stage),
                self.skin.clearances(vertices) if (free & ~PLACED).any() else None,
            )
            prior = Prior(DEFAULT, precision if strain is None else precision + strain)
            parameters = step(parameters, rig.jacobian(parameters), matches, prior, free & ~rig.lacks, clearances)[0]
        return parameters

    def bend(self, placed: np.ndarray) -> np.ndarray:
        """All parameters from a placed template, under a prior that relaxes step by step."""
        return self.settle(self.run(placed, BENDING, EVERYTHING))

    def settle(self, bent: np.ndarray) -> np.ndarray:
        """The last steps, which end in a mesh with no faults: where there are any, the skin is stiffened."""
        skin, parameters = self.skin, self.run(bent, SETTLING, EVERYTHING)
        stiffness = np.zeros(len(skin.rest))
        for attempt in range(_MENDING_ROUNDS):
            if not len(faults := skin.faults(skin.rig.vertices(parameters))):
                return parameters
            stiffness[cKDTree(skin.rest[faults]).query(skin.rest)[0] < 2.5] += 2 * 2**attempt
            parameters = self.run(parameters, SETTLING[-2:], EVERYTHING, skin.strain_of(stiffness))
        for kept in np.linspace(1, 0, 21):  # the template itself has none
            eased = np.where(PLACED, parameters, DEFAULT + kept * (parameters - DEFAULT))
            if not len(skin.faults(skin.rig.vertices(eased))):
                break
        return eased

    def closeness(self, vertices: np.ndarray, cosine: float = 0.3) -> tuple[np.ndarray, np.ndarray]:
        """Each vertex's distance to the scan, and whether the scan has skin there that faces alike."""
        cloud, normals = self.cloud, self.skin.normals(vertices)
        gap, near = self._tree.query(vertices, 6)
        alike = np.einsum("vj,vkj->vk", normals, cloud.normals[near]) > cosine
        best = np.arange(len(near)), alike.argmax(1)
        across = np.abs(np.sum((cloud.points[near[best]] - vertices) * cloud.normals[near[best]], 1))
        beside = np.sqrt(np.maximum(gap[best] ** 2 - across**2, 0))
        return across, alike.any(1) & (across < COVERED_MM) & (beside < 1.3 * cloud.spacing + across / 2)

    def agreement(self, vertices: np.ndarray, tolerance: float) -> float:
        """The share of the pinna's outer side that has the scan within about this many mm."""
        across, covered = self.closeness(vertices, 0.6)
        return float(
            np.average(covered * np.exp(-0.5 * (across / tolerance) ** 2), weights=self.skin.area * self.skin.outer)
        )
