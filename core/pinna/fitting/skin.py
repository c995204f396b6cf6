"""The rig's mesh as fitting sees it: how it may stretch, and what keeps it from cutting itself."""

from functools import cache

import igl
import numpy as np
from scipy.spatial import cKDTree

from pinna.data.parameters import DEFAULT
from pinna.fitting.solver import PLACED, Matches
from pinna.kernels import kernel
from pinna.rig.interface import Rig

GAP_MM, THICKNESS_MM = 0.35, 0.7  # the least air, and the least flesh, between two pieces of skin
SQUEEZE = 0.3  # the least share of its height that a triangle keeps
CANAL_STIFFNESS, CANAL_MM = 20.0, 7.0  # a blocked canal has little shape to match, and must keep to the tragus
CLEARING_WEIGHT = 200.0  # in mm² of matched skin


@kernel(fastmath=True)
def _opposed(vertices: np.ndarray, normals: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Which pairs of vertices face each other, or stand back to back."""
    kept = np.zeros(len(pairs), np.bool_)
    for n in range(len(pairs)):
        a, b = pairs[n, 0], pairs[n, 1]
        alike = along = squared = 0.0
        for k in range(3):
            alike += normals[a, k] * normals[b, k]
            along += (normals[a, k] - normals[b, k]) * (vertices[b, k] - vertices[a, k])
            squared += (vertices[b, k] - vertices[a, k]) ** 2
        kept[n] = alike < -0.1 and along**2 > 0.4 * (2 - 2 * alike) * squared
    return kept


class Skin:
    """A rig's mesh at rest, with what fitting needs to know of it."""

    def __init__(self, rig: Rig) -> None:
        self.rig, self.faces = rig, rig.faces.astype(np.int64)
        self.rest = rig.vertices(DEFAULT)
        self.edges = igl.edges(self.faces)
        self.area = igl.massmatrix(self.rest, self.faces, igl.MASSMATRIX_TYPE_BARYCENTRIC).diagonal()
        self.rim = np.asarray(igl.is_border_vertex(self.faces))
        self.region = rig.region_names[rig.regions]
        # The scalp matters where the pinna stands on it or over it. Further out it only keeps the skirt in place.
        beyond = cKDTree(self.rest[self.region != "scalp", ::2]).query(self.rest[:, ::2])[0]
        self.importance = np.interp(beyond, [1.5, 4.5], [1, 0.05]) * ~self.rim
        self.outer = (self.region != "scalp") & (self.normals(self.rest)[:, 1] > 0.2)
        self.across = igl.triangle_triangle_adjacency(self.faces)[0]
        self._rest_height = np.linalg.norm(self._heights(self.rest)[2], axis=1)
        self._jacobian = rig.jacobian(DEFAULT)
        self.strain = self.strain_of(1 + CANAL_STIFFNESS * np.exp(-0.5 * np.sum(self.rest**2, 1) / CANAL_MM**2))

    def normals(self, vertices: np.ndarray) -> np.ndarray:
        return np.nan_to_num(igl.per_vertex_normals(vertices, self.faces, igl.PER_VERTEX_NORMALS_WEIGHTING_TYPE_AREA))

    def strain_of(self, stiffness: np.ndarray) -> np.ndarray:
        """The quadratic form (144, 144) of ∫ stiffness |∇ displacement|², in mm², for all but the pose."""
        edges, form = self.edges[stiffness[self.edges].any(1)], np.zeros((len(DEFAULT), len(DEFAULT)))
        for some in np.array_split(edges, 32):
            root = np.sqrt(stiffness[some].mean(1), dtype=np.float32)[:, None, None]
            change = (root * (self._jacobian[some[:, 0]] - self._jacobian[some[:, 1]])).reshape(-1, len(DEFAULT))
            form += change.T @ change
        return form * np.outer(~PLACED, ~PLACED) / 3**0.5

    def _heights(self, vertices: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each triangle's least height: its corners with the apex first, their shares in it, and it as a vector."""
        sides = vertices[self.faces[:, [2, 0, 1]]] - vertices[self.faces[:, [1, 2, 0]]]
        squared = np.einsum("fek,fek->fe", sides, sides)
        apex, face = squared.argmax(1), np.arange(len(sides))
        corners = self.faces[face[:, None], (apex[:, None] + np.arange(3)) % 3]
        base, rise = sides[face, apex], vertices[corners[:, 0]] - vertices[corners[:, 1]]
        foot = np.einsum("fk,fk->f", rise, base) / squared[face, apex]
        return corners, np.column_stack([np.ones(len(foot)), foot - 1, -foot]), rise - foot[:, None] * base

    def clearances(self, vertices: np.ndarray, lookout_mm: float = 2.0) -> Matches:
        """What a step from this sound shape must leave: air in the hollows, flesh in the ridges, area in triangles."""
        normals = self.normals(vertices)
        pairs = cKDTree(vertices, balanced_tree=False).query_pairs(lookout_mm, output_type="ndarray")
        a, b = pairs[_opposed(vertices, normals, pairs)].T
        across = normals[a] - normals[b]
        across /= np.linalg.norm(across, axis=1, keepdims=True)
        apart = np.einsum("nk,nk->n", across, vertices[b] - vertices[a])
        least = np.minimum(
            np.where(apart > 0, GAP_MM, THICKNESS_MM), np.linalg.norm(self.rest[a] - self.rest[b], axis=1) / 2
        )

        corners, shares, heights = self._heights(vertices)
        height = np.linalg.norm(heights, axis=1)
        gaps = np.r_[least - np.abs(apart), SQUEEZE * self._rest_height - height]
        return Matches(
            np.vstack([np.c_[b, a, a], corners]),
            np.vstack([np.tile([1.0, -1, 0], (len(a), 1)), shares]),
            np.vstack([across * np.sign(apart)[:, None], heights / (height[:, None] + 1e-12)]),
            gaps,
            np.full(len(gaps), CLEARING_WEIGHT),
        )

    def faults(self, vertices: np.ndarray) -> np.ndarray:
        """The vertices of faces that cut each other or are folded over."""
        from igl.predicates import find_self_intersections

        normals = igl.per_face_normals(vertices, self.faces)
        folded = ((np.einsum("fk,fek->fe", normals, normals[self.across]) < -0.3) & (self.across >= 0)).any(1)
        return np.union1d(self.faces[find_self_intersections(vertices, self.faces)[1].ravel()], self.faces[folded])


@cache
def skin_of(rig: Rig) -> Skin:
    return Skin(rig)
