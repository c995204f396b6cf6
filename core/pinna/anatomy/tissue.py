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
from pinna.anatomy.solid import HIGH, LOW, Solid, interpolated
from pinna.anatomy.splines import outline_distance, side_view
from pinna.anatomy.surface import beyond_skirt
from pinna.geometry.mesh import Mesh
from pinna.geometry.normals import vertex_normals

# Which voxels are flesh.
VOXEL_MM = 0.7  # finer ones tell narrower gaps from flesh, and take more time and memory
HEAD_DEPTH_MM = 3.0  # flesh deeper under the skin of the head plays no part
SPARE_SKIRT_MM = 2  # of flesh beyond the rim, so that the rim's vertices have voxels on all sides
_FACE_NEIGHBOURS = 1.01  # a distance in voxels that takes in 6 others
_ALL_NEIGHBOURS = 1.8  # and one that takes in 26

# Which of them never move: the scalp far from the ear's root, the skirt's rim, and the canal's floor.
SLACK_MM = 10.0
SCALP_HEIGHT_MM = 0.5
RIM_MM = 0.5
CANAL_FLOOR_MM = 2.5

# The weights of the curves.
GRIP_MM = 0.9  # flesh this near to a curve follows that curve alone
TENSION = 0.03  # a little harmonic energy keeps biharmonic weights from overshooting
CREASE_RADIUS_MM = 1.4  # flesh around tighter hollows moves as one, or they would close
CREASE_TENSION = 3.0
CREASE_SD_MM = 1.2
FAINT = 0.01  # weights fade to exactly 0 below about this, which keeps skinning sparse

# The falloffs of the shape keys. They are 0 up to 1.6 mm from the rim, and whole from 5.6 mm.
_BELL_WIDTHS = 5  # beyond so many, a bell is far below FAINT
_RIM_RAMP_MM = 4
_RIM_RAMP_START = 0.4  # as a fraction of that

# From voxels to vertices. More smoothing hides the voxels' steps, and blurs the weights.
_DIFFUSION_STEPS = 10
_DIFFUSION_RATE = 1 / 8  # under 1 / 6, so no value overshoots its six neighbours
_SAMPLE_DEPTH_MM = 0.4  # a vertex takes its values from under the skin, and so not from beyond a gap
_SAMPLE_SD_MM = 0.55
_SAMPLE_VOXELS = 32


def _gaussian(distance: np.ndarray, sd: float) -> np.ndarray:
    return np.exp(-0.5 * (distance / sd) ** 2)


def _faded(values: np.ndarray) -> np.ndarray:
    """0 up to FAINT, then rising with no kink to the values less 2 FAINT."""
    excess = np.maximum(values - FAINT, 0)
    return np.where(excess < 2 * FAINT, excess**2 / (4 * FAINT), excess - FAINT)


def _neighbour_distances(voxels: np.ndarray, within: float) -> sparse.csr_matrix:
    """The graph (n, n) of voxels (n, 3) that lie `within` so many voxels of each other, with its edges in mm."""
    tree = cKDTree(voxels)
    graph = tree.sparse_distance_matrix(tree, within * VOXEL_MM, output_type="coo_matrix").tocsr()
    graph.eliminate_zeros()
    return graph


def _flesh(solid: Solid) -> np.ndarray:
    """The centres (n, 3) of the voxels in the pinna and just under the skirt, as one connected piece."""
    axes = [np.arange(low, high, VOXEL_MM) for low, high in zip(LOW, HIGH)]
    voxels = np.stack(np.meshgrid(*axes), -1).reshape(-1, 3)
    depth = -interpolated(solid.tissue, voxels)
    deep_in_head = (depth >= HEAD_DEPTH_MM) & (interpolated(solid.scalp, voxels) <= -HEAD_DEPTH_MM)
    voxels = voxels[(depth > 0) & ~deep_in_head]
    voxels = voxels[beyond_skirt(voxels) < SPARE_SKIRT_MM]
    _, pieces = connected_components(_neighbour_distances(voxels, _FACE_NEIGHBOURS))
    return voxels[pieces == np.bincount(pieces).argmax()]


def _anchored(solid: Solid, voxels: np.ndarray) -> np.ndarray:
    """(n,): which voxels follow the pose alone."""
    in_scalp = interpolated(solid.scalp, voxels) < SCALP_HEIGHT_MM
    far_from_root = outline_distance(outlines.ROOT, side_view(voxels)) > SLACK_MM
    at_rim = beyond_skirt(voxels) > -RIM_MM
    at_canal = np.linalg.norm(voxels, axis=1) < CANAL_FLOOR_MM
    return (in_scalp & far_from_root) | at_rim | at_canal


def _in_creases(skin: Mesh, normals: np.ndarray) -> np.ndarray:
    """Points (m, 3) where the skin is tightly concave. Along an edge from a to b, that is (n_b − n_a) · e / |e|²."""
    a, b = igl.edges(skin.faces).T
    e = skin.vertices[a] - skin.vertices[b]
    concavity = np.sum((normals[b] - normals[a]) * e, 1) / np.sum(e**2, 1)
    return skin.vertices[a[concavity > 1 / CREASE_RADIUS_MM]]


class Tissue:
    """The flesh as a graph of voxels, and a way back from it to the vertices of the skin."""

    def __init__(self, solid: Solid, skin: Mesh) -> None:
        self._voxels = _flesh(solid)
        self._tree = cKDTree(self._voxels)
        self._path_lengths = _neighbour_distances(self._voxels, _ALL_NEIGHBOURS)
        self._adjacency = _neighbour_distances(self._voxels, _FACE_NEIGHBOURS).astype(bool).astype(float)
        self._laplacian = laplacian(self._adjacency).tocsr()
        self._anchored = _anchored(solid, self._voxels)
        self._inside_rim = np.clip(-beyond_skirt(self._voxels) / _RIM_RAMP_MM - _RIM_RAMP_START, 0, 1)

        normals = vertex_normals(skin.vertices, skin.faces)
        from_crease, _ = cKDTree(_in_creases(skin, normals)).query(self._voxels)
        self._tension = TENSION + CREASE_TENSION * _gaussian(from_crease, CREASE_SD_MM)

        distances, self._samples = self._tree.query(skin.vertices - _SAMPLE_DEPTH_MM * normals, _SAMPLE_VOXELS)
        closeness = _gaussian(distances, _SAMPLE_SD_MM)
        self._sample_weights = closeness / closeness.sum(1, keepdims=True)

    def _on_skin(self, values: np.ndarray) -> np.ndarray:
        """From the voxels (n, ...) to the vertices (v, ...): diffused through the flesh, then averaged under each."""
        for _ in range(_DIFFUSION_STEPS):
            values = values - _DIFFUSION_RATE * (self._laplacian @ values)
        return np.einsum("vk,vk...->v...", self._sample_weights, values[self._samples])

    def weights(self, curves: np.ndarray) -> np.ndarray:
        """Biharmonic weights (v, c) of curves that are sampled as (c, m, 3).

        Each is 1 on its own curve, and 0 on the others and on the anchored flesh. Elsewhere it minimises

            wᵀ Q w = |L w|² + Σ √(τᵢ τⱼ) (wᵢ − wⱼ)²

        where L is the graph Laplacian, the sum runs over neighbouring voxels, and τ is their tension. So Q w = 0 on the
        free voxels. The anchored flesh has such a weight too, and all are scaled to a sum of 1.
        """
        gripped = [cKDTree(curve).query(self._voxels)[0] < GRIP_MM for curve in curves]
        held = np.column_stack([*gripped, self._anchored])
        free = ~held.any(1)

        root_tension = sparse.diags(np.sqrt(self._tension))
        harmonic = laplacian(root_tension @ self._adjacency @ root_tension)
        free_rows = (self._laplacian @ self._laplacian + harmonic).tocsr()[free]
        factors = splu(  # Q is symmetric and positive definite, so it needs no pivoting
            free_rows[:, free].tocsc(), permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}
        )
        weights = held.astype(float)
        weights[free] = factors.solve(-(free_rows @ weights))

        weights = _faded(self._on_skin(np.clip(weights, 0, None)))
        weights /= weights.sum(1, keepdims=True)
        return weights[:, : len(curves)]

    def falloff(self, stroke: np.ndarray, width: float) -> np.ndarray:
        """(v,): a Gaussian of the distance through flesh from a stroke (m, 3), 1 at its top and 0 at the rim.

        Its SD is `width` mm. The distances are shortest paths between voxels, by Dijkstra's algorithm.
        """
        _, sources = self._tree.query(stroke)
        distances = dijkstra(self._path_lengths, indices=np.unique(sources), min_only=True, limit=_BELL_WIDTHS * width)
        bell = _faded(self._on_skin(self._inside_rim * _gaussian(distances, width)))
        return bell / bell.max()
