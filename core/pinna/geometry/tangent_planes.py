"""Normals of a point cloud, by weighted principal component analysis of each point's neighbours.

With Gaussian weights wₖ that sum to 1, the neighbours pₖ have the centroid c = Σ wₖ pₖ and the covariance
C = Σ wₖ (pₖ − c)(pₖ − c)ᵀ. The normal is the eigenvector of C with the least eigenvalue, and that eigenvalue is the
variance across the plane.
"""

from dataclasses import dataclass

import numpy as np
from numba import uint32
from scipy.spatial import cKDTree

from pinna.geometry.normals import lengths
from pinna.kernels import kernel

NEIGHBOURS = 20  # more average the noise better, and round off more of a ridge
WIDTH_IN_SPACINGS = 0.8  # the Gaussian's standard deviation
NOISE_PERCENTILE = 25  # curvature also adds to the variance across a plane, so the flatter places tell the noise
SPREADING_ROUNDS = 25  # how many neighbourhoods far a known side can spread
SPREADING_GAIN = 3  # above 1, so that a faint vote grows to ±1 and does not die away
_TINY = 1e-300


@kernel(fastmath=True)
def _weighted_sums(weights: np.ndarray, neighbours: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Σₖ wₖ valueₖ (n, j) over each point's neighbours (n, k), for values (n, j)."""
    sums = np.empty(values.shape)
    for point in range(len(neighbours)):
        for column in range(values.shape[1]):
            total = 0.0
            for k in range(neighbours.shape[1]):
                total += weights[point, k] * values[uint32(neighbours[point, k]), column]
            sums[point, column] = total
    return sums


def _outer_products(vectors: np.ndarray) -> np.ndarray:
    """p pᵀ (n, 9) of vectors (n, 3)."""
    return np.einsum("ni,nj->nij", vectors, vectors, order="C").reshape(-1, 9)


def _least_axes(covariances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The least eigenvalues λ (n,) of symmetric matrices C (3, 3, n), and their eigenvectors (n, 3), in closed form.

    With m = trace C / 3, D = C − m I and s² = |D|² / 6, the characteristic cubic has the least root
    λ = m + 2 s cos(arccos(det D / 2 s³) / 3 + 120°). The eigenvector is perpendicular to each row of C − λ I, and so
    lies along the longest cross product of two of them. It is 0 if there is none, as for points in a line.
    """
    identity = np.eye(3)[..., None]
    mean = np.trace(covariances) / 3
    deviator = covariances - mean * identity
    spread = np.sqrt(np.sum(deviator**2, (0, 1)) / 6)
    determinant = np.sum(deviator[0] * np.cross(deviator[1], deviator[2], axis=0), 0)
    angle = np.arccos(np.clip(determinant / (2 * spread**3 + _TINY), -1, 1))
    least = mean + 2 * spread * np.cos((angle + 2 * np.pi) / 3)

    rows = covariances - least * identity
    products = np.cross(rows, rows[[1, 2, 0]], axis=1)
    longest = np.sum(products**2, 1).argmax(0)
    axes = products[longest, :, np.arange(len(least))]
    return least, axes / (lengths(axes)[:, None] + _TINY)


@dataclass(frozen=True)
class TangentPlanes:
    """A plane for each of n points. Lengths are in the points' unit."""

    normals: np.ndarray  # (n, 3) unit vectors, to either side of the surface
    centroid_offsets: np.ndarray  # (n, 3) from each point to c
    neighbours: np.ndarray  # (n, k) indices, the point itself included
    weights: np.ndarray  # (n, k)
    spacing: float  # the side of the square of surface that a typical point has to itself
    noise: float  # the points' standard deviation across the surface

    def smoothed(self, vectors: np.ndarray) -> np.ndarray:
        """The weighted mean of vectors (n, 3) over each point's neighbours."""
        return _weighted_sums(self.weights, self.neighbours, vectors)

    def oriented_normals(self, votes: np.ndarray) -> np.ndarray:
        """The normals (n, 3), all to one side. `votes` (n,) are positive to keep one, negative to flip it, or else 0.

        Points take their side from their neighbours, by iterating vᵢ ← tanh(gain Σₖ wₖ (nᵢ · nₖ)³ vₖ). The cube keeps
        the cosine's sign, and mutes neighbours whose planes are far from parallel.
        """
        cosines = np.einsum("nj,nkj->nk", self.normals, self.normals.take(self.neighbours, 0))
        coupling = self.weights * cosines**2 * cosines
        votes = votes.reshape(-1, 1)
        for _ in range(SPREADING_ROUNDS):
            votes = np.tanh(SPREADING_GAIN * _weighted_sums(coupling, self.neighbours, votes))
        return self.normals * np.where(votes < 0, -1, 1)


def tangent_planes(points: np.ndarray, least_width: float) -> TangentPlanes:
    """Of evenly spread points (n, 3). The Gaussian's standard deviation is at least `least_width`."""
    tree = cKDTree(points, balanced_tree=False)
    distances, neighbours = tree.query(points, min(NEIGHBOURS, len(points)), workers=-1)
    # The disc out to the last neighbour holds them all: π radius² = NEIGHBOURS spacing².
    spacing = float(np.median(distances[:, -1]) * (np.pi / NEIGHBOURS) ** 0.5)
    width = max(WIDTH_IN_SPACINGS * spacing, least_width)
    weights = np.exp(-0.5 * (distances / width) ** 2)
    weights /= weights.sum(1, keepdims=True)

    # C = Σ wₖ pₖ pₖᵀ − c cᵀ, which keeps its digits with the origin among the points.
    centred = points - points.mean(0)
    centroids = _weighted_sums(weights, neighbours, centred)
    moments = _weighted_sums(weights, neighbours, _outer_products(centred))
    variances, normals = _least_axes((moments - _outer_products(centroids)).T.reshape(3, 3, -1).copy())
    noise = float(np.percentile(variances, NOISE_PERCENTILE).clip(0) ** 0.5)
    return TangentPlanes(normals, centroids - centred, neighbours, weights, spacing, noise)
