"""From a derivative by a head's vertices to that by its ears' parameters, by the chain rule."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from pinna.data.ears import SIDES, Ears
from pinna.data.head import Head
from pinna.data.parameters import DEFAULT, REACH
from pinna.data.record import Record
from pinna.errors import PinnaError, ignore
from pinna.heads.making import canal_vertex, one_or_two, sides_of
from pinna.rig.interface import Rig, matching_rig
from pinna.rig.meshing import left_meshes

STEP = 0.01  # of a parameter's sampling range, for central differences of the ear's vertices
SAME_MM = 0.01


def _place_in(head: Head, side: str, ear: np.ndarray, canal: int) -> slice:
    """Which of the head's vertices are those of an `ear` (v, 3). `head()` keeps their order and their distances."""
    wanted = np.linalg.norm(ear - ear[canal], axis=1)
    distances = np.linalg.norm(head.mesh.vertices - head.microphones[side], axis=1)
    first = int(distances.argmin()) - canal
    found = distances[max(first, 0) : first + len(ear)]
    if len(found) < len(ear) or np.median(np.abs(found - wanted)) > SAME_MM:
        raise PinnaError(f"the {side} ear of {head.name} is not this one; give the ears that `head()` was given")
    return slice(first, first + len(ear))


def _vertex_slopes(ear: Ears, rig: Rig) -> np.ndarray:
    """(144, v, 3): how a left ear's vertices move with each parameter. Its detail stays as it is."""
    steps = STEP * REACH
    plain = Ears(
        id=np.arange(len(DEFAULT)).astype(str), parameters=np.tile(ear.parameters, (len(DEFAULT), 1)), rig=ear.rig
    )
    up, down = (
        left_meshes(replace(plain, parameters=plain.parameters + np.diag(each)), rig) for each in (steps, -steps)
    )
    return (up.vertices - down.vertices) / (2 * steps[:, None, None])


def parameter_slopes(
    head: Head, by_vertex: np.ndarray, by_microphone: Mapping[str, np.ndarray], ears: Iterable[Record], rig: Rig | None
) -> np.ndarray:
    """(ears, 144), from the derivatives `by_vertex` (v, 3) and `by_microphone` (3,). A lone ear is on both sides."""
    rows = one_or_two(ears)
    sides = [[side] for side in sides_of(rows, ignore)] if len(rows) == 2 else [list(SIDES)]
    slopes = []
    for row, its_sides in zip(rows, sides):
        its_rig = matching_rig(row.rig, row.source, rig)
        canal = canal_vertex(its_rig)
        ear = left_meshes(row, its_rig).vertices[0]
        in_ear_frame = np.zeros(ear.shape)
        for side in filter(by_microphone.__contains__, its_sides):  # an ear that was not solved has no microphone
            place = _place_in(head, side, ear, canal)
            to_head = np.linalg.lstsq(ear - ear[canal], head.mesh.vertices[place] - head.microphones[side], None)[0]
            in_ear_frame += by_vertex[place] @ to_head.T
            in_ear_frame[canal] += by_microphone[side] @ to_head.T
        slopes.append(np.tensordot(_vertex_slopes(row, its_rig), in_ear_frame))
    return np.array(slopes)
