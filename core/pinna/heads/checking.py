"""What a head must be before it is solved."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pinna.aliases import Note
from pinna.data.head import Head
from pinna.errors import PinnaError, check_choice, warn
from pinna.geometry.mesh import Mesh
from pinna.geometry.nearest import encloses, nearest_on
from pinna.geometry.normals import area_normals, face_areas
from pinna.geometry.repair import MENDING_MM, mended
from pinna.geometry.topology import compact, outward
from pinna.geometry.validity import self_intersections, topology_fault
from pinna.heads.facing import is_turned

EXTENT_MM = 100, 800
MOST_FACES = 5_000_000
MICROPHONE_MM, ON_SKIN_MM = 10, 0.02  # from the skin: at most, and what rounding explains
EAR_MM = 30  # around a microphone
ADVISED_PER_WAVE, LEAST_PER_WAVE = {"at the ear": 6.0, "on the head": 3.0}, 1.2


def _point(place: np.ndarray) -> str:
    return "(" + ", ".join(f"{x:.1f}" for x in place) + ") mm"


def with_microphones(head: Head, points: Sequence[np.ndarray], unit: float, note: Note = warn) -> Head:
    """Microphones at points in the mesh file's own unit, of `unit` mm. Each belongs to the ear on its side."""
    places = np.array(points) * unit
    if unit != 1 and np.linalg.norm(places, axis=1).min() > EXTENT_MM[1] / 2:
        note("took the microphones to be in mm, since in the mesh's unit they would lie far outside any head")
        places /= unit
    elif np.linalg.norm(places, axis=1).max() < 1 and head.mesh.extent >= EXTENT_MM[0]:
        note("took the microphones to be in m, since in mm they would lie at the head's centre")
        places *= 1000
    sides = ["left" if y >= 0 else "right" for y in places[:, 1]]
    if len(set(sides)) < len(sides):
        raise PinnaError(f"two microphones are on the {sides[0]} side; give one with y above 0 and one below")
    return replace(head, microphones=dict(sorted(zip(sides, places))))


def _solid(head: Head, note: Note) -> Mesh:
    """The head's mesh, closed, of a head's size and wound outward."""
    name = head.name
    if len(head.mesh.faces) > MOST_FACES:
        raise PinnaError(f"{name} has more than {MOST_FACES:,} faces; decimate it")
    given = compact(head.mesh.vertices, head.mesh.faces) if len(head.mesh.faces) else head.mesh
    if problem := topology_fault(given):
        raise PinnaError(f"{name} {problem}; close it in a mesh editor, or use `fit()` and `head()`")
    if not EXTENT_MM[0] <= given.extent <= EXTENT_MM[1]:
        raise PinnaError(
            f"{name} is {given.extent:.4g} mm across, and a head is {EXTENT_MM[0]} to {EXTENT_MM[1]}; give its `units`"
        )
    shape = outward(given)
    agreement = np.sum(area_normals(shape.vertices, shape.faces) * area_normals(given.vertices, given.faces), 1)
    if turned := np.count_nonzero(agreement < 0):
        note(f"turned {turned:,} faces of {name} that faced inward")
    return shape


def _check_microphones(shape: Mesh, head: Head, ear: str) -> None:
    """Refuse microphones that are off the skin, and a head that is not in the head frame."""
    name, frame = head.name, "put the origin between the ears, with +x front, +y left and +z up, or use `fit()`"
    if not head.microphones:
        raise PinnaError(
            f"{name} has no microphones; give `microphones` at each blocked canal,"
            " or let `fit()` and `head()` find them"
        )
    if not encloses(shape, np.zeros((1, 3)))[0]:
        raise PinnaError(f"the origin lies outside {name}; {frame}")
    places = np.array(list(head.microphones.values()), float)
    for side, place, gap in zip(head.microphones, places, nearest_on(shape, places)[0]):
        if not gap <= MICROPHONE_MM:
            raise PinnaError(
                f"the {side} microphone at {_point(place)} is {gap:.0f} mm from the skin;"
                " give a point on it, in the mesh's unit"
            )
    if len(places) == 2 and (places[0] - places[1])[1] < 0.9 * np.linalg.norm(places[0] - places[1]):
        raise PinnaError(f"the left microphone of {name} does not lie towards +y from the right one; {frame}")
    if ear != "both" and ear not in head.microphones:
        raise PinnaError(
            f"the microphone is on the {next(iter(head.microphones))} side, as +y is left; check it, or `ear`"
        )
    if is_turned(shape, places):
        raise PinnaError(f"by its ears and nose, {name} faces backward, up or down, and not towards +x; {frame}")


def _without_crossings(shape: Mesh, name: str, note: Note) -> Mesh:
    if not len(cuts := self_intersections(shape)):
        return shape
    found = f"{len(cuts):,} faces of {name} cut others, as at {_point(shape.vertices[shape.faces[cuts[0], 0]])}"
    if (repair := mended(shape)) is None:
        raise PinnaError(
            f"{found}, and smoothing by {MENDING_MM:g} mm does not part them;"
            " unite the parts in a mesh editor, or use `fit()` and `head()`"
        )
    note(f"{found}; repaired that by moving the skin there by up to {repair[1]:.2g} mm")
    return repair[0]


def checked(head: Head, ear: str = "both", note: Note = warn) -> Head:
    """The head as it is solved, or an error: wound outward, repaired, and with the wanted microphones on its skin."""
    check_choice("ear", ear, ("left", "right", "both"))
    for side in head.microphones:
        check_choice("side for a microphone", side, ("left", "right"))
    head = replace(
        head, microphones={side: np.asarray(head.microphones[side], float) for side in sorted(head.microphones)}
    )
    shape = _solid(head, note)
    _check_microphones(shape, head, ear)
    shape = _without_crossings(shape, head.name, note)
    wanted = {side: place for side, place in head.microphones.items() if ear in (side, "both")}
    gaps, _, feet = nearest_on(shape, np.array(list(wanted.values())))
    for side, gap, foot in zip(list(wanted), gaps, feet):
        if gap > ON_SKIN_MM:
            note(f"moved the {side} microphone by {gap:.2g} mm onto the skin, to {_point(foot)}")
            wanted[side] = foot
    return replace(head, mesh=shape, microphones=wanted)


def check_resolution(mesh: Mesh, microphone: np.ndarray, wavelength: float, note: Note) -> None:
    """For a mesh that is solved as it is."""
    areas = face_areas(mesh.vertices, mesh.faces)
    if empty := np.count_nonzero(areas < 1e-9):
        raise PinnaError(f"{empty:,} faces have no area; remove them, or leave out `keep_mesh`")
    distances = np.linalg.norm(mesh.vertices[mesh.faces].mean(1) - microphone, axis=1)
    for (where, advised), part in zip(ADVISED_PER_WAVE.items(), (areas[distances < distances.min() + EAR_MM], areas)):
        count = wavelength / np.average(np.sqrt(part / 0.433), weights=part)
        said = f"the mesh has {count:.1f} elements per wavelength {where}"
        if count < LEAST_PER_WAVE:
            raise PinnaError(f"{said}; leave out `keep_mesh`, or ask for lower frequencies")
        if count < advised:
            note(f"{said}, and {advised:g} are advised; the highest frequencies will be less accurate")
