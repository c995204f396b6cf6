"""What an ear's shape shows at each vertex: how hidden it lies, how it curves, and how far it could move.

Every ear here is a left one in mm, roughly in the ear frame, so +y points away from the head.
"""

from functools import cached_property
from typing import Any

import igl
import numpy as np
from scipy import ndimage

from pinna.data.ears import OUTWARD
from pinna.geometry.diffusion import Diffusion
from pinna.geometry.height_field import height_field
from pinna.geometry.mesh import Mesh, for_libigl
from pinna.geometry.normals import dots, lengths, vertex_normals
from pinna.geometry.point_sampling import even_directions
from pinna.rig.bones import swing

Values = Any  # arrays of numpy or, in training, tensors of torch

BLUR_MM = 0.9  # of one step of diffusion along the skin

# The cameras of a thorough scan lie within 84° of +y. Each sees the ear in a depth buffer.
CAMERAS = even_directions(96, lowest_y=0.1)
FACING_COSINE = 0.7  # the cameras within 45° of +y, which even a hasty scan has
PIXEL_MM = 0.8
PIXELS = 160
SEEN_MM = 0.6, 1.8  # under its pixel's top, a vertex is fully seen down to the first, and hidden from the second

OCCLUSION_FEATURE = 1  # its column among the features
CURVATURE_STEPS = 1, 2, 6, 16  # of diffusion, added up: they reach 0.9, 1.6, 2.7 and 4.5 mm
SURROUNDINGS_MM = 3, 7  # the SDs over which the side view is averaged, to find how deep a vertex lies

# How far the skin may move: by a share of the flesh or the air in its way, less what must remain.
FLESH_SHARE, LEAST_FLESH_MM = 0.75, 1.2
AIR_SHARE, LEAST_AIR_MM = 0.4, 0.5
ROOM_MM = 0.05, 8.0
RAY_START_MM = 0.05  # off the skin, so that a ray does not meet its own vertex


def bounded(moves: Values, flesh: Values, air: Values) -> Values:
    """Outward moves m that level off at the room r in their way: r m / √(r² + m²)."""
    room = (moves < 0) * flesh + (moves >= 0) * air
    return room * moves / (room**2 + moves**2) ** 0.5


class Relief:
    """Of an ear's `mesh`. Its skin moves along the unit vectors `directions` (v, 3), which are its blurred normals."""

    def __init__(self, mesh: Mesh) -> None:
        self.mesh = mesh = Mesh(*for_libigl(mesh))
        self.blur = Diffusion(mesh, BLUR_MM)
        self.normals = vertex_normals(mesh.vertices, mesh.faces)
        blurred = self.blur(self.normals, 2)
        self.directions = blurred / lengths(blurred)[:, None]

    @cached_property
    def _skin_points(self) -> np.ndarray:
        """The vertices and then the middles of the edges, about the ear's middle. They leave no pixel empty."""
        vertices = self.mesh.vertices - self.mesh.vertices.mean(0)
        return np.vstack([vertices, vertices[igl.edges(self.mesh.faces)].mean(1)])

    def _depths(self, camera: np.ndarray) -> np.ndarray:
        """(v,): mm behind the nearest skin, as a camera far along this unit vector sees it."""
        count = len(self.mesh.vertices)
        top, cells = height_field(self._skin_points, swing(OUTWARD, camera), PIXEL_MM, PIXELS)
        return top.ravel()[cells[:count]] - self._skin_points[:count] @ camera

    @cached_property
    def views(self) -> np.ndarray:
        """(v, cameras): the cosine at which each camera sees each vertex, or 0 where that is hidden."""
        depths = np.column_stack([self._depths(camera) for camera in CAMERAS])
        seen = np.clip((SEEN_MM[1] - depths) / (SEEN_MM[1] - SEEN_MM[0]), 0, 1)
        return seen * np.maximum(self.normals @ CAMERAS.T, 0)

    @cached_property
    def openness(self) -> np.ndarray:
        """(v,): 1 for skin that lies flat and open to all cameras, and 0 for skin that none sees."""
        return self.blur(self.views.sum(1) / CAMERAS[:, 1].sum())

    @cached_property
    def occlusion(self) -> np.ndarray:
        """(v,): the share of the cameras before the skin from which it is hidden. With none before it, that is 1."""
        before = np.maximum(self.normals @ CAMERAS.T, 0).sum(1)
        return self.blur(1 - self.views.sum(1) / np.maximum(before, 1))

    @cached_property
    def _tree(self) -> igl.AABB:
        tree = igl.AABB()
        tree.init(self.mesh.vertices, self.mesh.faces)
        return tree

    def _room(self, sign: int, share: float, least: float) -> np.ndarray:
        """(v,) mm, outward or inward by the `sign`. The harmonic mean over the skin keeps to the narrowest places."""
        starts = self.mesh.vertices + sign * RAY_START_MM * self.normals
        hits = self._tree.intersect_ray_first(self.mesh.vertices, self.mesh.faces, starts, sign * self.directions)[1]
        room = np.clip(share * (np.nan_to_num(hits, nan=np.inf) - least), *ROOM_MM)
        return 1 / np.maximum(self.blur(1 / room), 1 / ROOM_MM[1])

    @cached_property
    def flesh(self) -> np.ndarray:
        """(v,): how many mm the skin can sink at most."""
        return self._room(-1, FLESH_SHARE, LEAST_FLESH_MM)

    @cached_property
    def air(self) -> np.ndarray:
        """(v,): how many mm it can rise at most."""
        return self._room(1, AIR_SHARE, LEAST_AIR_MM)

    def _curvatures(self) -> list[np.ndarray]:
        """How many mm each vertex would rise under more and more blur. That is positive in a hollow."""
        blurred = self.mesh.vertices
        rises = []
        for steps in CURVATURE_STEPS:
            blurred = self.blur(blurred, steps)
            rises.append(dots(blurred - self.mesh.vertices, self.directions))
        return rises

    def _side_view_depths(self) -> list[np.ndarray]:
        """How many mm each vertex lies under the side view's own height, and under its means around there."""
        count = len(self.mesh.vertices)
        top, cells = height_field(self._skin_points, np.eye(3), PIXEL_MM, PIXELS)
        has_skin = np.isfinite(top)
        heights = [top]
        for mm in SURROUNDINGS_MM:
            total = ndimage.gaussian_filter(np.where(has_skin, top, 0), mm / PIXEL_MM)
            heights.append(total / np.maximum(ndimage.gaussian_filter(1.0 * has_skin, mm / PIXEL_MM), 1e-9))
        return [height.ravel()[cells[:count]] - self._skin_points[:count, 1] for height in heights]

    def features(self) -> np.ndarray:
        """(v, k): all that the network is told of the shape."""
        is_facing = CAMERAS[:, 1] > FACING_COSINE
        return np.column_stack(
            [
                np.sqrt(np.maximum(self.openness, 0)),
                self.occlusion,
                self.views[:, is_facing].mean(1),
                self.views @ CAMERAS[:, [0, 2]] / len(CAMERAS),  # from which side it is seen
                self.directions,
                self.flesh,
                self.air,
                *self._curvatures(),
                *self._side_view_depths(),
            ]
        )
