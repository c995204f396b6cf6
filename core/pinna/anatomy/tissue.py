"""Weights and falloffs that spread through the flesh and never across a gap.

They are solved on voxels, not on the skin, so that both sides of thin cartilage move together.
"""

import igl
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra, laplacian
from scipy.sparse.linalg import splu
from scipy.spatial import cKDTree

from pinna.anatomy import outlines
from pinna.anatomy.solid import HIGH, LOW, Solid, at, outline_distance

VOXEL_MM = 0.7
HEAD_DEPTH_MM = 3.0  # flesh deeper under the skin of the head plays no part
GRIP_MM = 0.9  # flesh this near to a curve follows that curve alone
SLACK_MM = 10.0  # scalp further from the ear's root, the skirt's rim and the canal's floor never move
RIM_MM = -0.5
TENSION = 0.03  # a little harmonic energy keeps biharmonic weights from overshooting
CREASE_RADIUS_MM, CREASE_TENSION = 1.4, 3.0  # flesh around tighter hollows moves as one, or they would close
FAINT = 0.01  # weights fade to exactly 0 below about this, which keeps skinning sparse


def _fade(values: np.ndarray) -> np.ndarray:
    """0 up to FAINT, then rising with no kink to the values less 2 FAINT."""
    excess = np.maximum(values - FAINT, 0)
    return np.where(excess < 2 * FAINT, excess**2 / (4 * FAINT), excess - FAINT)


class Tissue:
    """The flesh as a graph of voxels, and a way back from it to the skin's vertices."""

    def __init__(self, solid: Solid, vertices: np.ndarray, faces: np.ndarray) -> None:
        points = np.stack(np.meshgrid(*(np.arange(a, b, VOXEL_MM) for a, b in zip(LOW, HIGH))), -1).reshape(-1, 3)
        depth = -at(solid.tissue, points)
        points = points[(depth > 0) & ((depth < HEAD_DEPTH_MM) | (at(solid.scalp, points) > -HEAD_DEPTH_MM))]
        points = points[outline_distance(outlines.SKIRT, points[:, ::2]) < 2]
        labels = connected_components(self._graph(points, 1.01))[1]
        self.points = points[labels == np.bincount(labels).argmax()]
        self.tree = cKDTree(self.points)
        self.steps = self._graph(self.points, 1.8)
        self.links = self._graph(self.points, 1.01).astype(bool).astype(float)
        self.laplacian = laplacian(self.links).tocsr()
        bare = (at(solid.scalp, self.points) < 0.5) & (outline_distance(outlines.ROOT, self.points[:, ::2]) > SLACK_MM)
        rim = outline_distance(outlines.SKIRT, self.points[:, ::2]) > RIM_MM
        self.still = bare | rim | (np.linalg.norm(self.points, axis=1) < 2.5)

        normals = igl.per_vertex_normals(vertices, faces)
        a, b = igl.edges(faces).T
        edges = vertices[a] - vertices[b]
        hollow = np.sum((normals[b] - normals[a]) * edges, 1) / np.sum(edges**2, 1) > 1 / CREASE_RADIUS_MM
        self.near_crease = np.exp(-0.5 * (cKDTree(vertices[a[hollow]]).query(self.points)[0] / 1.2) ** 2)

        gap, self.nearest = self.tree.query(vertices - 0.4 * normals, 32)
        share = np.exp(-0.5 * (gap / 0.55) ** 2)
        self.share = share / share.sum(1, keepdims=True)

    @staticmethod
    def _graph(points: np.ndarray, voxels: float) -> sparse.csr_matrix:
        tree = cKDTree(points)
        graph = tree.sparse_distance_matrix(tree, voxels * VOXEL_MM, output_type="coo_matrix").tocsr()
        graph.eliminate_zeros()
        return graph

    def _on_skin(self, values: np.ndarray) -> np.ndarray:
        for _ in range(10):
            values = values - self.laplacian @ values / 8
        return np.einsum("vk,vk...->v...", self.share, values[self.nearest])

    def weights(self, curves: np.ndarray) -> np.ndarray:
        """Weights (v, c) of curves sampled as (c, m, 3): the smoothest that are 1 on their own curve, 0 on others."""
        held = np.column_stack([*(cKDTree(curve).query(self.points)[0] < GRIP_MM for curve in curves), self.still])
        free, weights = ~held.any(1), held.astype(float)
        stiffness = sparse.diags(np.sqrt(TENSION + CREASE_TENSION * self.near_crease))
        tension = laplacian(stiffness @ self.links @ stiffness)
        energy = (self.laplacian @ self.laplacian + tension).tocsr()[free]
        solver = splu(energy[:, free].tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
        weights[free] = solver.solve(-(energy @ weights))
        weights = _fade(self._on_skin(np.clip(weights, 0, None)))
        return (weights / weights.sum(1, keepdims=True))[:, :-1]

    def falloff(self, stroke: np.ndarray, width: float) -> np.ndarray:
        """A bell (v,) of the distance through flesh from a stroke (m, 3), 1 at its top and 0 at the rim."""
        distance = dijkstra(self.steps, indices=np.unique(self.tree.query(stroke)[1]), min_only=True, limit=5 * width)
        inland = np.clip(-outline_distance(outlines.SKIRT, self.points[:, ::2]) / 4 - 0.4, 0, 1)
        bell = _fade(self._on_skin(inland * np.exp(-0.5 * (distance / width) ** 2)))
        return bell / bell.max()
