"""What a head must be before it is solved."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pinna.acoustics.head import Head
from pinna.acoustics.panels import Panels
from pinna.acoustics.soundness import compact, crossings, encloses, flaw, nearest_on, outward
from pinna.aliases import Note
from pinna.errors import PinnaError
from pinna.files.meshes import Mesh

EXTENT_MM = 100, 800
MOST_FACES = 5_000_000
MICROPHONE_MM = 10  # from the skin
EAR_MM = 30  # around a microphone
ADVISED_PER_WAVE, LEAST_PER_WAVE = {"at the ear": 6.0, "on the head": 3.0}, 1.2


def with_microphones(head: Head, points: Sequence[np.ndarray], unit: float) -> Head:
    """Microphones at points in the mesh file's own unit, of `unit` mm. Each belongs to the ear on its side."""
    places = np.array(points) * unit
    if np.linalg.norm(places, axis=1).min() > EXTENT_MM[1] / 2:  # no head is that large, so they are mm already
        places /= unit
    sides = ["left" if y >= 0 else "right" for y in places[:, 1]]
    if len(set(sides)) < len(sides):
        raise PinnaError(f"two microphones are on the {sides[0]} side; give one with y above 0 and one below")
    return replace(head, microphones=dict(sorted(zip(sides, places))))


def checked(head: Head, ear: str = "both", note: Note = str) -> Head:
    """The head with its faces wound outward and only the wanted microphones, or an error."""
    name, remedy = head.name, "close it in a mesh editor, or use `pinna fit` and `pinna head`"
    if len(head.mesh.faces) > MOST_FACES:
        raise PinnaError(f"{name} has more than {MOST_FACES:,} faces; decimate it")
    given = compact(head.mesh.vertices, head.mesh.faces)
    if problem := flaw(given):
        raise PinnaError(f"{name} {problem}; {remedy}")
    if not EXTENT_MM[0] <= (extent := np.ptp(given.vertices, axis=0).max()) <= EXTENT_MM[1]:
        raise PinnaError(
            f"{name} is {extent:.4g} mm across, and a head is {EXTENT_MM[0]} to {EXTENT_MM[1]}; give its --units"
        )
    if not head.microphones:
        raise PinnaError(f"{name} has no microphones; give --microphone X,Y,Z at each blocked canal")
    shape, frame = outward(given), "put the origin between the ears, with +x front and +y left, or use `pinna fit`"
    if not encloses(shape, np.zeros((1, 3)))[0]:
        raise PinnaError(f"the origin lies outside {name}; {frame}")
    if turned := np.count_nonzero(np.sum(Panels.across(shape) * Panels.across(given), 1) < 0):
        note(f"turned {turned:,} faces of {name} that faced inward")

    places = np.array(list(head.microphones.values()))
    for side, gap in zip(head.microphones, nearest_on(shape, places)[0]):
        if gap > MICROPHONE_MM:
            raise PinnaError(
                f"the {side} microphone is {gap:.0f} mm from the skin; give a point on it, in the mesh's unit"
            )
    if len(places) == 2 and (places[0] - places[1])[1] < 0.9 * np.linalg.norm(places[0] - places[1]):
        raise PinnaError(f"the left microphone of {name} does not lie towards +y from the right one; {frame}")
    if ear != "both" and ear not in head.microphones:
        raise PinnaError(
            f"the microphone is on the {next(iter(head.microphones))} side, as +y is left; check it, or --ear"
        )
    if len(cuts := crossings(shape)):
        place = ", ".join(f"{x:.0f}" for x in shape.vertices[shape.faces[cuts[0], 0]])
        note(f"{len(cuts):,} faces of {name} cut others, as at ({place}) mm; the solution may fail or be wrong there")
    return replace(head, mesh=shape, microphones={s: p for s, p in head.microphones.items() if ear in (s, "both")})


def check_resolution(mesh: Mesh, microphone: np.ndarray, wavelength: float, note: Note) -> None:
    """For a mesh that is solved as it is."""
    areas = np.linalg.norm(Panels.across(mesh), axis=1) / 2
    if empty := np.count_nonzero(areas < 1e-9):
        raise PinnaError(f"{empty:,} faces have no area; remove them, or leave out --keep-mesh")
    distances = np.linalg.norm(mesh.vertices[mesh.faces].mean(1) - microphone, axis=1)
    for (where, advised), part in zip(ADVISED_PER_WAVE.items(), (areas[distances < distances.min() + EAR_MM], areas)):
        count = wavelength / np.average(np.sqrt(part / 0.433), weights=part)
        said = f"the mesh has {count:.1f} elements per wavelength {where}"
        if count < LEAST_PER_WAVE:
            raise PinnaError(f"{said}; leave out --keep-mesh, or ask for lower frequencies")
        if count < advised:
            note(f"{said}, and {advised:g} are advised; the highest frequencies will be less accurate")
