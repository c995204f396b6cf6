"""A scanned ear on the smooth head, and how far any change of it sounds from its measurement."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from pinna.data.head import Head
from pinna.data.hrtf import Hrtf
from pinna.errors import PinnaError, ignore
from pinna.fitting.restoring import valid_displacement
from pinna.geometry.mesh import Mesh
from pinna.geometry.normals import dots
from pinna.heads import skulls
from pinna.heads.making import SMOOTH_BLEND_MM
from pinna.heads.placing import CANAL_DEPTH_MM
from pinna.heads.stitching import stitched
from pinna.judging.directional import EDGES_HZ, DirectionalLevels, direction_weights, mean_squares
from pinna.restoration.relief import Relief
from pinna.rig.interface import canal_vertex
from pinna.rig.template import Template
from pinna.solver.gradients import DifferentiableHrtf
from pinna.solver.settings import Settings

# Coarser than the defaults, for speed. The HRTF moves by about 0.1 dB.
FINENESS = 0.7
SLACK = 8.0
BANDS = len(EDGES_HZ) - 1


class Change(NamedTuple):
    """Of an ear: its skin's outward `moves` (v,) and its microphone's `shift` (3,) in mm, and a `turn` (3,) of the
    whole head, as a rotation vector in degrees. A derivative by these has the same form."""

    moves: np.ndarray
    shift: np.ndarray
    turn: np.ndarray = np.zeros(3)


def as_left(measured: Hrtf, side: str) -> Hrtf:
    """One ear's responses as a left ear's."""
    ear = measured.of_sides((side,))
    if side == "right":
        ear = replace(ear, sides=("left",), positions=ear.positions * [-1, 1, 1])
    return ear


class Listener:
    """A fit's `vertices` (v, 3) of the `rig`, as a left ear, and the responses that were `measured` at that `side`."""

    def __init__(self, rig: Template, vertices: np.ndarray, measured: Hrtf, side: str) -> None:
        self.rig = rig
        self.relief = Relief(Mesh(vertices, rig.faces))
        measured = as_left(measured, side)
        weights = direction_weights(measured)
        counts = weights[:, 0] > 0
        self.positions = measured.positions[counts]
        self.weights = weights[counts]
        self._levels = DirectionalLevels(measured.take(counts), self.weights).levels

        size = skulls.Size()
        self._canal = canal_vertex(rig)
        placed = vertices - vertices[self._canal] + [0, size.width / 2 - CANAL_DEPTH_MM, 0]
        head = stitched(skulls.ellipsoid(size), Mesh(placed, self.relief.mesh.faces), SMOOTH_BLEND_MM)
        if head is None:
            raise PinnaError(f"the {side} ear of {measured.name} cuts through the smooth head; leave that person out")
        self._head = head
        self._ear = slice(len(head.vertices) - len(vertices), None)

    def head(self, change: Change) -> Head:
        vertices = self._head.vertices.copy()
        vertices[self._ear] += valid_displacement(self.rig, self.relief, change.moves, change.shift)
        vertices = Rotation.from_rotvec(change.turn, degrees=True).apply(vertices)
        return Head(Mesh(vertices, self._head.faces), {"left": vertices[self._ear][self._canal]})

    def pulled_back(self, head: Head, change: Change, by_vertex: np.ndarray, by_microphone: np.ndarray) -> Change:
        """From a derivative by the vertices (v, 3) and the microphone (3,) of `head(change)` to that by the change."""
        unturned = Rotation.from_rotvec(change.turn, degrees=True).inv()
        by_ear = unturned.apply(by_vertex[self._ear])
        by_shift = unturned.apply(by_microphone)
        torque = np.cross(head.mesh.vertices, by_vertex).sum(0) + np.cross(head.microphones["left"], by_microphone)
        return Change(dots(by_ear, self.relief.directions), by_shift, np.radians(torque))

    def loss(self, change: Change, highest: float = EDGES_HZ[-1]) -> tuple[float, Change]:
        """The square of `dtf` in dB², in which the bands above `highest` Hz count as 0, and its derivative."""
        head = self.head(change)
        settings = Settings(highest=highest, fineness=FINENESS)
        solved = DifferentiableHrtf(head, settings, "left", self.positions, note=ignore, slack=SLACK)
        ours = DirectionalLevels(solved.hrtf, self.weights)
        is_solved = np.round(EDGES_HZ[1:]) <= np.ceil(highest)
        loss = np.mean(is_solved * mean_squares(ours.levels, self._levels, self.weights))
        by_level = 2 / BANDS * is_solved * self.weights[..., None] * (ours.levels - self._levels)
        gradient = solved.gradient(ours.pulled_back(by_level))
        return float(loss), self.pulled_back(head, change, gradient.vertices, gradient.microphones["left"])
