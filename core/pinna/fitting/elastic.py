"""The rig's mesh as fitting sees it: what stretching it costs, and what keeps it from cutting itself."""

from functools import cache

import igl
import numpy as np
from scipy.spatial import cKDTree

from pinna.data.parameters import DEFAULT
from pinna.fitting.gauss_newton import POSE_MASK, Matches
from pinna.geometry.fans import summed_normals
from pinna.geometry.mesh import Mesh
from pinna.geometry.normals import dots, face_normals, lengths
from pinna.geometry.oriented_points import opposite_pairs
from pinna.geometry.validity import self_intersections
from pinna.kernels import kernel
from pinna.rig.interface import Rig, on_pinna

# What a step must leave. More keeps the mesh further from cutting itself, and follows narrow folds less closely.
LEAST_AIR_MM = 0.35  # between two pieces of skin that face each other
LEAST_FLESH_MM = 0.7  # between two that stand back to back
LEAST_ALTITUDE_SHARE = 0.3  # of what a triangle has at rest
CLEARANCE_WEIGHT = 200.0  # of one that is violated, in mm² of matched skin
LOOKOUT_MM = 2.0  # skin that is further apart gets no clearance; the pairs grow with the square of this
# Two vertices are opposed if the cosine between their normals is under the first, and the squared cosine between the
# difference of their normals and the line that joins them is over the second. That leaves out plain neighbours.
OPPOSED_COSINE = -0.1
IN_LINE_COSINE_SQUARED = 0.4

FOLD_COSINE = -0.3  # neighbouring faces whose normals are further apart, 107°, are folded over
OUTER_COSINE = 0.2  # between +y and the normals of the pinna's outer side, which any scan shows
# A blocked canal has little shape to match, and must keep to the tragus. So a Gaussian stiffens the skin around it.
CANAL_STIFFNESS = 20.0
CANAL_SD_MM = 7.0
# The scalp matters where the pinna stands on it or over it. Further out it only keeps the skirt in place.
SCALP_FADE_MM = 1.5, 4.5  # beside the pinna, in the side view
FAR_SCALP_IMPORTANCE = 0.05
_EDGE_CHUNKS = 32  # bounds the memory for the edges' derivatives


@kernel(fastmath=True, error_model="numpy")
def _altitudes(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each triangle's shortest altitude, which stands on its longest side.

    For the apex a over the side bc, the foot is b + t (c − b), with t = (a − b) · (c − b) / |c − b|². Gives the corners
    a, b and c, the coefficients that combine them to the altitude, and that vector from foot to apex, each (f, 3).
    """
    corners = np.empty_like(faces)
    coefficients = np.empty(faces.shape)
    vectors = np.empty(faces.shape)
    for face in range(len(faces)):
        longest = t = 0.0
        for apex in range(3):
            a, b, c = faces[face, apex], faces[face, (apex + 1) % 3], faces[face, (apex + 2) % 3]
            base_squared = rise_along_base = 0.0
            for axis in range(3):
                base = vertices[c, axis] - vertices[b, axis]
                base_squared += base**2
                rise_along_base += base * (vertices[a, axis] - vertices[b, axis])
            if apex == 0 or base_squared > longest:
                longest = base_squared
                t = rise_along_base / base_squared
                corners[face, 0], corners[face, 1], corners[face, 2] = a, b, c
        a, b, c = corners[face, 0], corners[face, 1], corners[face, 2]
        coefficients[face, 0], coefficients[face, 1], coefficients[face, 2] = 1, t - 1, -t
        for axis in range(3):
            vectors[face, axis] = vertices[a, axis] + (t - 1) * vertices[b, axis] - t * vertices[c, axis]
    return corners, coefficients, vectors


class ElasticSurface:
    """A rig's mesh at rest, in mm in the ear frame, with what fitting needs to know of it."""

    def __init__(self, rig: Rig) -> None:
        self.rig = rig
        self.faces = rig.faces.astype(np.int64)
        self.rest = rig.vertices(DEFAULT)

        # These have an entry for each vertex.
        self.area = igl.massmatrix(self.rest, self.faces, igl.MASSMATRIX_TYPE_BARYCENTRIC).diagonal()  # mm²
        self.region = rig.region_names[rig.regions]
        self.on_pinna = on_pinna(rig)
        self.on_outer_side = self.on_pinna & (self.normals(self.rest)[:, 1] > OUTER_COSINE)
        self.on_border = np.asarray(igl.is_border_vertex(self.faces))
        side_view = self.rest[:, [0, 2]]
        beside_pinna = cKDTree(side_view[self.on_pinna]).query(side_view)[0]
        self.importance = np.interp(beside_pinna, SCALP_FADE_MM, [1, FAR_SCALP_IMPORTANCE]) * ~self.on_border

        self._edges = igl.edges(self.faces)
        self._face_neighbours = igl.triangle_triangle_adjacency(self.faces)[0]  # (f, 3), or −1 at the border
        self._rest_altitudes = lengths(_altitudes(self.rest, self.faces)[2])
        self._rest_jacobian = rig.jacobian(DEFAULT)
        near_canal = np.exp(-0.5 * np.sum(self.rest**2, 1) / CANAL_SD_MM**2)
        self.strain = self.strain_of(1 + CANAL_STIFFNESS * near_canal)

    def normals(self, vertices: np.ndarray) -> np.ndarray:
        """(v, 3) unit vectors, for a shape (v, 3) of this mesh."""
        sums = summed_normals(vertices, self.faces)
        return sums / (lengths(sums)[:, None] + 1e-300)

    def strain_of(self, stiffness: np.ndarray) -> np.ndarray:
        """The membrane energy ∫ s |∇u|² in mm², for a stiffness s (v,), as a quadratic form (144, 144).

        The displacement u is taken to be linear in θ − default, and the pose costs nothing. On equilateral triangles
        each edge has the cotangent weight 1 / √3, so the integral is Σ s |u_a − u_b|² / √3 over the edges ab.
        """
        stiff_edges = self._edges[stiffness[self._edges].any(1)]
        form = np.zeros((len(DEFAULT), len(DEFAULT)))
        for edges in np.array_split(stiff_edges, _EDGE_CHUNKS):
            root_stiffness = np.sqrt(stiffness[edges].mean(1), dtype=np.float32)
            stretch = self._rest_jacobian[edges[:, 0]] - self._rest_jacobian[edges[:, 1]]
            rows = (root_stiffness[:, None, None] * stretch).reshape(-1, len(DEFAULT))
            form += rows.T @ rows
        return form * np.outer(~POSE_MASK, ~POSE_MASK) / 3**0.5

    def _separations(self, vertices: np.ndarray, lookout_mm: float) -> Matches:
        """Opposed vertices keep the least air or flesh between them, or half their distance at rest if that is less."""
        normals = self.normals(vertices)
        a, b = opposite_pairs(vertices, normals, lookout_mm, OPPOSED_COSINE).T
        common_normal = normals[a] - normals[b]
        common_normal /= lengths(common_normal)[:, None]
        joining = vertices[b] - vertices[a]
        separation = dots(common_normal, joining)  # positive across air
        at_rest = lengths(self.rest[a] - self.rest[b])
        least = np.minimum(np.where(separation > 0, LEAST_AIR_MM, LEAST_FLESH_MM), at_rest / 2)
        separations = Matches(
            corners=np.c_[b, a, a],  # three, like those of the altitudes
            coefficients=np.tile([1.0, -1, 0], (len(a), 1)),
            directions=common_normal * np.sign(separation)[:, None],
            gaps=least - np.abs(separation),
            weights=np.full(len(a), CLEARANCE_WEIGHT),
        )
        return separations[separation**2 > IN_LINE_COSINE_SQUARED * dots(joining, joining)]

    def _triangle_altitudes(self, vertices: np.ndarray) -> Matches:
        """Triangles keep a share of their shortest altitude, so that none collapses or turns over."""
        corners, coefficients, vectors = _altitudes(vertices, self.faces)
        altitudes = lengths(vectors)
        return Matches(
            corners=corners,
            coefficients=coefficients,
            directions=vectors / (altitudes[:, None] + 1e-12),
            gaps=LEAST_ALTITUDE_SHARE * self._rest_altitudes - altitudes,
            weights=np.full(len(altitudes), CLEARANCE_WEIGHT),
        )

    def clearances(self, vertices: np.ndarray, lookout_mm: float = LOOKOUT_MM) -> Matches:
        """What a step from a valid shape (v, 3) must leave: air in the hollows, flesh in the ridges, area in triangles.

        Each asks for a move of at least its gap, so a negative gap is room to spare.
        """
        return Matches.joined(self._separations(vertices, lookout_mm), self._triangle_altitudes(vertices))

    def faults(self, vertices: np.ndarray) -> np.ndarray:
        """The indices of the vertices whose faces cut each other or are folded over, in a shape (v, 3)."""
        normals = face_normals(vertices, self.faces)
        cosines = np.einsum("fk,fek->fe", normals, normals[self._face_neighbours])
        folded = ((cosines < FOLD_COSINE) & (self._face_neighbours >= 0)).any(1)
        cutting = self_intersections(Mesh(vertices, self.faces))
        return np.union1d(self.faces[cutting], self.faces[folded])


@cache
def surface_of(rig: Rig) -> ElasticSurface:
    """Made once for each rig."""
    return ElasticSurface(rig)
