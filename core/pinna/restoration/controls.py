"""The places on a rig at which the network reads an ear and moves its skin.

They are fewer than the vertices, so a restoration is smooth, and learning it takes few people.
"""

from functools import cache

import igl
import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

from pinna.geometry.diffusion import Diffusion
from pinna.geometry.mesh import Mesh, for_libigl
from pinna.geometry.nearest import nearest_on
from pinna.geometry.normals import lengths, vertex_normals
from pinna.restoration.relief import Relief
from pinna.rig.interface import canal_vertex
from pinna.rig.template import Template

CONTROLS = 900  # about 2 mm apart on the ear's outer side
ANCHORS = 64  # the first so many controls, each of which stands for a part of the ear
BEHIND_DENSITY = 0.55  # on the back of the ear and the scalp, as a share of that on the outer side
NORMAL_MM = 3  # the weight of normals in a distance, which tells the two sides of a thin wall apart
ANCHOR_SD_MM = 3.5
BLUR_MM, BLUR_STEPS = 0.8, 3  # between the vertices and the controls
RIM_MM = 1, 6  # from the rim, over which the skin becomes free to move; the head is stitched to the rim

CANAL_MM = 11  # the microphone is sought among the controls so near to the fit's canal,
CANAL_SD_MM = 3  # with a Gaussian prior
SLIDE_SD_MM = 4.5  # of the skin that slides along with the microphone
PROJECTED_SHARE = 0.95  # of its way back onto the old skin; all of it could leave a face with no area


class Controls:
    """Of a `rig`. The control at the canal comes first.

    - `free` (v,): 0 at the rim, and 1 where the skin may move.
    - `is_outer` (v,): the pinna, less its back. `is_tragus` (v,) marks that region.
    - `by_anchor` (c, a) and `by_control` (a, c): weighted means, over the anchors near a control and the reverse.
    - `near_canal` (m,): the controls at which the microphone may lie, with their `canal_prior` (m,) as a logarithm.
    """

    def __init__(self, rig: Template) -> None:
        self.rest = Mesh(*for_libigl(Mesh(rig.rest, rig.faces)))
        vertices, faces = self.rest.vertices, self.rest.faces
        self.canal = canal_vertex(rig)
        self.is_outer = ~np.isin(rig.region_names[rig.regions], ["back", "scalp"])
        self.is_tragus = rig.region_names[rig.regions] == "tragus"
        from_rim = cKDTree(vertices[igl.boundary_loop(faces)]).query(vertices)[0]
        self.free = np.interp(from_rim, RIM_MM, [0, 1])

        places = np.c_[vertices, NORMAL_MM * vertex_normals(vertices, faces)]
        self.vertices = self._farthest_points(places)
        closeness = np.exp(-0.5 * (cdist(places[self.vertices], places[self.vertices[:ANCHORS]]) / ANCHOR_SD_MM) ** 2)
        self.by_anchor = closeness / closeness.sum(1, keepdims=True)
        self.by_control = (closeness / closeness.sum(0)).T

        from_canal = lengths(places - places[self.canal])
        self.near_canal = np.flatnonzero(from_canal[self.vertices] < CANAL_MM)
        self.canal_prior = -0.5 * (from_canal[self.vertices[self.near_canal]] / CANAL_SD_MM) ** 2
        self._sliding = self.free * np.exp(-0.5 * (from_canal / SLIDE_SD_MM) ** 2)
        self.blur = Diffusion(self.rest, BLUR_MM)

    def _farthest_points(self, places: np.ndarray) -> np.ndarray:
        """Each next control is the vertex furthest from all before it. Rounding makes all machines pick alike."""
        density = (self.free > 0.3) * np.where(self.is_outer, 1, BEHIND_DENSITY)
        chosen = [self.canal]
        distances = np.full(len(places), np.inf)
        while len(chosen) < CONTROLS:
            distances = np.minimum(distances, lengths(places - places[chosen[-1]]))
            chosen.append(int(np.round(density * distances, 6).argmax()))
        return np.array(chosen)

    def features(self, relief: Relief) -> np.ndarray:
        """(c, k): the relief around each control, and in the last three its place, from the pinna's middle."""
        vertices = relief.mesh.vertices
        middle = np.average(vertices, axis=0, weights=self.blur.areas * self.is_outer)
        return self.blur(np.c_[relief.features(), vertices - middle], BLUR_STEPS)[self.vertices].astype(np.float32)

    def spread(self, values: np.ndarray) -> np.ndarray:
        """(v, k): a weighted mean of the controls' values (c, k) at each vertex, which fades out at the rim."""
        impulses = np.zeros((len(self.free), values.shape[1] + 1))
        impulses[self.vertices] = np.c_[values, np.ones(len(values))]
        blurred = self.blur(self.blur.solve(impulses), BLUR_STEPS - 1)
        return self.free[:, None] * blurred[:, :-1] / blurred[:, -1:]

    def displacement(self, relief: Relief, moves: np.ndarray, shift: np.ndarray) -> np.ndarray:
        """(v, 3) mm, from outward `moves` (v,). The canal's vertex then slides along the new skin, by `shift` (3,)."""
        moved = Mesh(relief.mesh.vertices + moves[:, None] * relief.directions, relief.mesh.faces)
        sliding = np.flatnonzero(self._sliding > 1e-3)
        slid = moved.vertices.copy()
        shifted = slid[sliding] + self._sliding[sliding, None] * shift
        slid[sliding] = shifted + PROJECTED_SHARE * (nearest_on(moved, shifted).points - shifted)
        return slid - relief.mesh.vertices


@cache
def controls_of(rig: Template) -> Controls:
    """Made once for each rig."""
    return Controls(rig)
