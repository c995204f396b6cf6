"""From a derivative by a head's vertices to that by its ears' parameters, by the chain rule."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from pinna.data.ears import SIDES, Ears
from pinna.data.fits import with_restoration
from pinna.data.head import Head
from pinna.data.parameters import DEFAULT, REACH
from pinna.data.record import Record
from pinna.errors import PinnaError, ignore
from pinna.heads.making import one_or_two, sides_of
from pinna.rig.interface import Rig, canal_vertex, matching_rig
from pinna.rig.meshing import left_meshes

STEP = 0.01  # of a parameter's sampling range, for central differences of the ear's vertices
SAME_MM = 0.01


def _found_in(head: Head, side: str, row: Ears, rig: Rig) -> tuple[slice, np.ndarray]:
    """Which of the head's vertices are this ear's, and its shape (v, 3) in the ear frame: restored, or as scanned.

    `head()` keeps the vertices' order and their distances.
    """
    canal = canal_vertex(rig)
    distances = np.linalg.norm(head.mesh.vertices - head.microphones[side], axis=1)
    first = int(distances.argmin()) - canal
    for each in (with_restoration(row), row):
        ear = left_meshes(each, rig).vertices[0]
        wanted = np.linalg.norm(ear - ear[canal], axis=1)
        found = distances[max(first, 0) : first + len(ear)]
        if len(found) == len(ear) and np.median(np.abs(found - wanted)) <= SAME_MM:
            return slice(first, first + len(ear)), ear
    raise PinnaError(f"the {side} ear of {head.name} is not this one; give the ears that `head()` was given")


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
        vertex_slopes = _vertex_slopes(row, its_rig)
        in_ear_frame = np.zeros(vertex_slopes.shape[1:])
        for side in filter(by_microphone.__contains__, its_sides):  # an ear that was not solved has no microphone
            place, ear = _found_in(head, side, row, its_rig)
            to_head = np.linalg.lstsq(ear - ear[canal], head.mesh.vertices[place] - head.microphones[side], None)[0]
            in_ear_frame += by_vertex[place] @ to_head.T
            in_ear_frame[canal] += by_microphone[side] @ to_head.T
        slopes.append(np.tensordot(vertex_slopes, in_ear_frame))
    return np.array(slopes)
