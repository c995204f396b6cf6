"""Sets an ear's mesh into a closed head: cuts a hole a little wider than its skirt, and closes the ring between."""

import igl
import numpy as np
from scipy.spatial.distance import cdist

from pinna.geometry.mesh import Mesh
from pinna.geometry.topology import compact, largest_part

_BEHIND_MM = 40  # nothing of an ear lies further under its skirt, not even an open canal


class Skirt:
    """An ear's rim, which is nearly a flat oval, with coordinates across and along its outward axis."""

    def __init__(self, ear: Mesh) -> None:
        self.loop = igl.boundary_loop(ear.faces)
        rim = ear.vertices[self.loop]
        self.centre = rim.mean(0)
        axis = np.cross(rim - self.centre, np.roll(rim, -1, 0) - self.centre).sum(0)
        self.axis = axis / np.linalg.norm(axis)
        first = np.cross(self.axis, [0, 0, 1]) / np.hypot(*self.axis[:2])
        self._plane = first + 1j * np.cross(self.axis, first)
        self._flat, self._heights = self.flat(rim), self.height(rim)

    def flat(self, points: np.ndarray) -> np.ndarray:
        """As complex numbers, in which the rim runs anticlockwise."""
        return (points - self.centre) @ self._plane

    def height(self, points: np.ndarray) -> np.ndarray:
        return (points - self.centre) @ self.axis

    def _along(self, points: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.interp(np.angle(self.flat(points)), np.angle(self._flat), values, period=2 * np.pi)

    def beyond(self, points: np.ndarray) -> np.ndarray:
        """How many mm outside the rim points lie."""
        return np.abs(self.flat(points)) - self._along(points, np.abs(self._flat))

    def above(self, points: np.ndarray) -> np.ndarray:
        """How many mm points lie above the rim beside them."""
        return self.height(points) - self._along(points, self._heights)


def _clipped(mesh: Mesh, level: np.ndarray) -> Mesh:
    """The part on which a function of the vertices is positive."""
    kept = level[mesh.faces] > 0
    count = kept.sum(1)
    cut, single = mesh.faces[count % 3 > 0], count[count % 3 > 0] == 1
    odd = np.argmax((level[cut] > 0) == single[:, None], 1)
    a, b, c = np.take_along_axis(cut, (odd[:, None] + np.arange(3)) % 3, 1).T
    edges, crossing = np.unique(np.sort(np.r_[np.c_[a, b], np.c_[a, c]], 1), axis=0, return_inverse=True)
    (start, end), (ab, ac) = edges.T, crossing.reshape(2, -1) + len(level)
    share = np.clip(level[start] / (level[start] - level[end]), 0.01, 0.99)[:, None]
    faces = [mesh.faces[count == 3], np.c_[a, ab, ac][single], np.c_[ab, b, c][~single], np.c_[ab, c, ac][~single]]
    added = mesh.vertices[start] + share * (mesh.vertices[end] - mesh.vertices[start])
    return compact(np.vstack([mesh.vertices, added]), np.vstack(faces))


def _ring(skirt: Skirt, vertices: np.ndarray, inner: np.ndarray, outer: np.ndarray) -> np.ndarray:
    """Faces between two anticlockwise loops, which advance together by their angles."""
    loops, angles = [], []
    for loop in (inner, outer):
        turn = np.angle(skirt.flat(vertices[loop]))
        loops.append(np.roll(loop, -turn.argmin()))
        angles.append(np.r_[np.maximum.accumulate(np.unwrap(np.roll(turn, -turn.argmin()))), np.inf][1:])
    outside = np.argsort(np.concatenate(angles), kind="stable") >= len(inner)
    i, o = np.cumsum([~outside, outside], 1) - [~outside, outside]
    following = np.where(outside, loops[1].take(o + 1, mode="wrap"), loops[0].take(i + 1, mode="wrap"))
    return np.c_[loops[0].take(i, mode="wrap"), loops[1].take(o, mode="wrap"), following]


def stitched(head: Mesh, ear: Mesh, margin: float, blend: float) -> Mesh | None:
    """The head with this ear, whose vertices stay as they are and come last. None if the hole is no simple one.

    The hole is `margin` mm wider than the skirt, and the head bends to meet it over `blend` mm.
    """
    skirt = Skirt(ear)
    level = np.maximum(skirt.beyond(head.vertices) - margin, -_BEHIND_MM - skirt.height(head.vertices))
    rest = largest_part(_clipped(head, level))
    if len(loops := igl.boundary_loop_all(rest.faces)) != 1:
        return None
    hole, vertices = np.array(loops[0][::-1]), rest.vertices.copy()
    edge = vertices[hole[:: len(hole) // 400 + 1]]
    near = np.flatnonzero(
        (skirt.beyond(vertices) < margin + blend) & (skirt.height(vertices) > -_BEHIND_MM - blend / 2)
    )
    for some in np.array_split(near, len(near) // 4096 + 1):
        distances = cdist(vertices[some], edge)
        weights, share = 1 / (distances + 1) ** 4, np.clip(1 - distances.min(1) / blend, 0, 1)
        lift = -(weights @ skirt.above(edge)) / weights.sum(1) * share**2 * (3 - 2 * share)
        vertices[some] += lift[:, None] * skirt.axis
    both = np.vstack([vertices, ear.vertices])
    return Mesh(
        both, np.vstack([rest.faces, _ring(skirt, both, skirt.loop + len(vertices), hole), ear.faces + len(vertices)])
    )
