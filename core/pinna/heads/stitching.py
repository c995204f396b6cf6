"""Sets an ear's mesh into a closed head: cuts a hole a little wider than its skirt, and closes the ring between."""

import igl
import numpy as np
from scipy.spatial.distance import cdist

from pinna.geometry.clipping import clipped
from pinna.geometry.mesh import Mesh
from pinna.geometry.topology import largest_part
from pinna.geometry.validity import is_valid_solid

MARGINS_MM = 2, 4, 8, 14, 22  # between skirt and hole, in the order tried: a narrow one keeps most of the head
HOLE_DEPTH_MM = 40  # nothing of an ear lies further under its skirt, not even an open canal

# Inverse distance weighting of the hole's edge.
_POWER = 4  # a higher one lets the nearest part of the edge count for more
_SOFTENING_MM = 1  # keeps the weights finite on the edge itself
_MOST_EDGE_POINTS = 400  # with _VERTICES_AT_ONCE, this bounds the matrix of distances to 13 MB
_VERTICES_AT_ONCE = 4096


class Skirt:
    """Cylindrical coordinates about an ear's rim, which is nearly a flat oval. The `axis` points away from the head."""

    def __init__(self, ear: Mesh) -> None:
        self.loop = igl.boundary_loop(ear.faces)  # the rim's vertices, anticlockwise about the axis
        rim = ear.vertices[self.loop]
        self.centre = rim.mean(0)
        spokes = rim - self.centre
        vector_area = np.cross(spokes, np.roll(spokes, -1, 0)).sum(0)
        self.axis = vector_area / np.linalg.norm(vector_area)
        horizontal = np.cross(self.axis, [0, 0, 1]) / np.hypot(*self.axis[:2])
        self._plane = horizontal + 1j * np.cross(self.axis, horizontal)  # projects points to complex numbers
        self._rim_angles = self.angle(rim)
        self._rim_radii = self.radius(rim)
        self._rim_heights = self.height(rim)

    def angle(self, points: np.ndarray) -> np.ndarray:
        """About the axis, in radians from −π to π."""
        return np.angle((points - self.centre) @ self._plane)

    def radius(self, points: np.ndarray) -> np.ndarray:
        """From the axis, in mm."""
        return np.abs((points - self.centre) @ self._plane)

    def height(self, points: np.ndarray) -> np.ndarray:
        """Along the axis, in mm from the centre."""
        return (points - self.centre) @ self.axis

    def _on_rim_beside(self, points: np.ndarray, rim_values: np.ndarray) -> np.ndarray:
        """Values that are given on the rim, at the angles of some points."""
        return np.interp(self.angle(points), self._rim_angles, rim_values, period=2 * np.pi)

    def beyond(self, points: np.ndarray) -> np.ndarray:
        """How many mm outside the rim points lie."""
        return self.radius(points) - self._on_rim_beside(points, self._rim_radii)

    def above(self, points: np.ndarray) -> np.ndarray:
        """How many mm points lie above the rim beside them."""
        return self.height(points) - self._on_rim_beside(points, self._rim_heights)


def _with_hole(head: Mesh, skirt: Skirt, margin: float) -> Mesh:
    """The head without what lies within `margin` mm of the rim, as seen along the axis. Its far side stays."""
    outside_hole = skirt.beyond(head.vertices) - margin
    below_hole = -HOLE_DEPTH_MM - skirt.height(head.vertices)
    return largest_part(clipped(head, np.maximum(outside_hole, below_hole)))


def _bent_to_rim(vertices: np.ndarray, hole: np.ndarray, skirt: Skirt, margin: float, blend: float) -> np.ndarray:
    """The head's vertices, moved along the skirt's axis so that the edge of the hole is level with the rim.

    By inverse distance weighting, a vertex at the distances dₖ from the edge's points, which lie hₖ above the rim,
    sinks by s Σ wₖ hₖ / Σ wₖ, with wₖ = 1 / (dₖ + 1 mm)⁴. The smoothstep s = u² (3 − 2 u), with u = 1 − min dₖ / blend,
    fades that out over `blend` mm.
    """
    edge = vertices[hole[:: len(hole) // _MOST_EDGE_POINTS + 1]]
    edge_heights = skirt.above(edge)
    on_this_side = skirt.height(vertices) > -HOLE_DEPTH_MM - blend / 2
    near = np.flatnonzero((skirt.beyond(vertices) < margin + blend) & on_this_side)
    bent = vertices.copy()
    for some in np.array_split(near, len(near) // _VERTICES_AT_ONCE + 1):
        distances = cdist(vertices[some], edge)
        weights = 1 / (distances + _SOFTENING_MM) ** _POWER
        u = np.clip(1 - distances.min(1) / blend, 0, 1)
        sinking = weights @ edge_heights / weights.sum(1) * u**2 * (3 - 2 * u)
        bent[some] -= sinking[:, None] * skirt.axis
    return bent


def _walk(loop: np.ndarray, angles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Once around a loop of m vertices, from its least angle: the vertices (m + 1,), and where each step ends (m,).

    Those angles never decrease, even where the loop turns back, and the step that closes the loop is last of all.
    """
    first = angles.argmin()
    loop = np.roll(loop, -first)
    reached = np.maximum.accumulate(np.unwrap(np.roll(angles, -first)))
    return np.r_[loop, loop[0]], np.r_[reached[1:], np.inf]


def _ring(skirt: Skirt, vertices: np.ndarray, inner: np.ndarray, outer: np.ndarray) -> np.ndarray:
    """Faces between two anticlockwise loops of vertices.

    Both are walked together, always on the one whose next vertex has the smaller angle. Each step makes a face of the
    two current vertices and that next one.
    """
    inner, inner_angles = _walk(inner, skirt.angle(vertices[inner]))
    outer, outer_angles = _walk(outer, skirt.angle(vertices[outer]))
    steps = np.argsort(np.r_[inner_angles, outer_angles], kind="stable")
    on_outer = steps >= len(inner_angles)
    inner_after = inner[np.cumsum(~on_outer)]
    outer_after = outer[np.cumsum(on_outer)]
    inner_before = np.r_[inner[0], inner_after[:-1]]
    outer_before = np.r_[outer[0], outer_after[:-1]]
    return np.c_[inner_before, outer_before, np.where(on_outer, outer_after, inner_after)]


def _stitched_at(head: Mesh, ear: Mesh, margin: float, blend: float) -> Mesh | None:
    """One attempt, with a hole `margin` mm wider than the skirt. None unless the hole has a single edge."""
    skirt = Skirt(ear)
    rest = _with_hole(head, skirt, margin)
    loops = igl.boundary_loop_all(rest.faces)
    if len(loops) != 1:
        return None
    hole = np.array(loops[0][::-1])  # a hole's edge runs clockwise
    vertices = np.vstack([_bent_to_rim(rest.vertices, hole, skirt, margin, blend), ear.vertices])
    first_of_ear = len(rest.vertices)
    ring = _ring(skirt, vertices, skirt.loop + first_of_ear, hole)
    return Mesh(vertices, np.vstack([rest.faces, ring, ear.faces + first_of_ear]))


def stitched(head: Mesh, ear: Mesh, blend: float) -> Mesh | None:
    """The head with this ear, whose vertices stay as they are and come last. None if no margin gives a valid solid.

    The head bends to meet the ear over `blend` mm plus the margin. Both are in mm, in the same frame.
    """
    for margin in MARGINS_MM:
        attempt = _stitched_at(head, ear, margin, blend + margin)
        if attempt and is_valid_solid(attempt):
            return attempt
    return None
