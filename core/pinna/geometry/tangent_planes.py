"""Normals of a point cloud, by weighted principal component analysis of each point's neighbours.

With Gaussian weights wₖ that sum to 1, the neighbours pₖ have the centroid c = Σ wₖ pₖ and the covariance
C = Σ wₖ (pₖ − c)(pₖ − c)ᵀ. The normal is the eigenvector of C with the least eigenvalue, and that eigenvalue is the
variance across the plane.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

NEIGHBOURS = 20  # more average the noise better, and round off more of a ridge
WIDTH_IN_SPACINGS = 0.8  # the Gaussian's standard deviation
NOISE_PERCENTILE = 25  # curvature also adds to the variance across a plane, so the flatter places tell the noise
SPREADING_ROUNDS = 25  # how many neighbourhoods far a known side can spread
SPREADING_GAIN = 3  # above 1, so that a faint vote grows to ±1 and does not die away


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
        return np.einsum("nk,nkj->nj", self.weights, vectors[self.neighbours])

    def oriented_normals(self, votes: np.ndarray) -> np.ndarray:
        """The normals (n, 3), all to one side. `votes` (n,) are positive to keep one, negative to flip it, or else 0.

        Points take their side from their neighbours, by iterating vᵢ ← tanh(gain Σₖ wₖ (nᵢ · nₖ)³ vₖ). The cube keeps
        the cosine's sign, and mutes neighbours whose planes are far from parallel.
        """
        coupling = self.weights * np.einsum("nj,nkj->nk", self.normals, self.normals[self.neighbours]) ** 3
        for _ in range(SPREADING_ROUNDS):
            votes = np.tanh(SPREADING_GAIN * np.sum(coupling * votes[self.neighbours], 1))
        return self.normals * np.where(votes < 0, -1, 1)[:, None]


def tangent_planes(points: np.ndarray, least_width: float) -> TangentPlanes:
    """Of evenly spread points (n, 3). The Gaussian's standard deviation is at least `least_width`."""
    tree = cKDTree(points, balanced_tree=False)
    distances, neighbours = tree.query(points, min(NEIGHBOURS, len(points)), workers=-1)
    # The disc out to the last neighbour holds them all: π radius² = NEIGHBOURS spacing².
    spacing = float(np.median(distances[:, -1]) * (np.pi / NEIGHBOURS) ** 0.5)
    width = max(WIDTH_IN_SPACINGS * spacing, least_width)
    weights = np.exp(-0.5 * (distances / width) ** 2)
    weights /= weights.sum(1, keepdims=True)

    offsets = points[neighbours] - points[:, None]
    centroid_offsets = np.einsum("nk,nkj->nj", weights, offsets)
    offsets -= centroid_offsets[:, None]
    covariances = (offsets * weights[..., None]).swapaxes(1, 2) @ offsets
    variances, axes = np.linalg.eigh(covariances)
    noise = float(np.percentile(variances[:, 0], NOISE_PERCENTILE).clip(0) ** 0.5)
    return TangentPlanes(axes[..., 0], centroid_offsets, neighbours, weights, spacing, noise)
