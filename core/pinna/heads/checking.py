"""What a head must be before it is solved."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pinna.aliases import Note
from pinna.data.ears import SIDES
from pinna.data.head import Head
from pinna.errors import PinnaError, check_choice, warn
from pinna.geometry.mesh import Mesh
from pinna.geometry.nearest import encloses, nearest_on
from pinna.geometry.normals import area_normals, equilateral_sides, face_areas
from pinna.geometry.repair import MENDING_MM, mended
from pinna.geometry.topology import compact, outward
from pinna.geometry.validity import self_intersections, topology_fault
from pinna.heads.facing import is_turned

# Of the longest side of a head's box. They allow for a torso, and catch a mesh in the wrong unit.
LEAST_EXTENT_MM = 100
MOST_EXTENT_MM = 800
MOST_FACES = 5_000_000

MICROPHONE_MM = 10  # a microphone further from the skin is a mistake, and a nearer one is moved onto it
ON_SKIN_MM = 0.02  # what the rounding of typed coordinates explains
LEAST_INTERAURAL_COSINE = 0.9  # the line through both microphones lies within 26° of the y axis

# Elements per wavelength, for a mesh that is solved as it is.
ADVISED_AT_EAR = 6.0
ADVISED_ON_HEAD = 3.0
LEAST_PER_WAVELENGTH = 1.2
EAR_MM = 30  # faces so near to a microphone are at the ear
_NO_AREA_MM2 = 1e-9

_INTO_HEAD_FRAME = "put the origin between the ears, with +x front, +y left and +z up, or use `fit()`"


def _point(place: np.ndarray) -> str:
    return "(" + ", ".join(f"{x:.1f}" for x in place) + ") mm"


def with_microphones(head: Head, points: Sequence[np.ndarray], unit: float, note: Note = warn) -> Head:
    """Microphones at points in the mesh file's own unit, of `unit` mm. Each belongs to the ear on its side."""
    places = np.array(points) * unit
    radii = np.linalg.norm(places, axis=1)
    if unit != 1 and radii.min() > MOST_EXTENT_MM / 2:
        note("took the microphones to be in mm, since in the mesh's unit they would lie far outside any head")
        places /= unit
    elif radii.max() < 1 and head.mesh.extent >= LEAST_EXTENT_MM:
        note("took the microphones to be in m, since in mm they would lie at the head's centre")
        places *= 1000
    sides = ["left" if y >= 0 else "right" for y in places[:, 1]]
    if len(set(sides)) < len(sides):
        raise PinnaError(f"two microphones are on the {sides[0]} side; give one with y above 0 and one below")
    return replace(head, microphones=dict(sorted(zip(sides, places))))


def _closed_mesh(head: Head) -> Mesh:
    """The head's mesh without unused vertices, if it is closed, manifold and of a head's size."""
    mesh = head.mesh
    if len(mesh.faces) > MOST_FACES:
        raise PinnaError(f"{head.name} has more than {MOST_FACES:,} faces; decimate it")
    if len(mesh.faces):
        mesh = compact(mesh.vertices, mesh.faces)
    if fault := topology_fault(mesh):
        raise PinnaError(f"{head.name} {fault}; close it in a mesh editor, or use `fit()` and `head()`")
    if not LEAST_EXTENT_MM <= mesh.extent <= MOST_EXTENT_MM:
        raise PinnaError(
            f"{head.name} is {mesh.extent:.4g} mm across, and a head is {LEAST_EXTENT_MM} to {MOST_EXTENT_MM};"
            " give its `units`"
        )
    return mesh


def _wound_outward(given: Mesh, name: str, note: Note) -> Mesh:
    mesh = outward(given)
    agreement = np.sum(area_normals(mesh.vertices, mesh.faces) * area_normals(given.vertices, given.faces), 1)
    if turned := np.count_nonzero(agreement < 0):
        note(f"turned {turned:,} faces of {name} that faced inward")
    return mesh


def _check_frame(mesh: Mesh, microphones: dict[str, np.ndarray], name: str, ear: str) -> None:
    """Refuse a head that is not in the head frame, as its origin, its microphones, its pinnae and its nose show."""
    if not microphones:
        raise PinnaError(
            f"{name} has no microphones; give `microphones` at each blocked canal,"
            " or let `fit()` and `head()` find them"
        )
    if not encloses(mesh, np.zeros((1, 3)))[0]:
        raise PinnaError(f"the origin lies outside {name}; {_INTO_HEAD_FRAME}")

    places = np.array(list(microphones.values()))
    for side, gap in zip(microphones, nearest_on(mesh, places).distances):
        if not gap <= MICROPHONE_MM:
            raise PinnaError(
                f"the {side} microphone at {_point(microphones[side])} is {gap:.0f} mm from the skin;"
                " give a point on it, in the mesh's unit"
            )
    if len(microphones) == 2:
        interaural = microphones["left"] - microphones["right"]
        if interaural[1] < LEAST_INTERAURAL_COSINE * np.linalg.norm(interaural):
            raise PinnaError(
                f"the left microphone of {name} does not lie towards +y from the right one; {_INTO_HEAD_FRAME}"
            )
    elif ear != "both" and ear not in microphones:
        (side,) = microphones
        raise PinnaError(f"the microphone is on the {side} side, as +y is left; check it, or `ear`")

    if is_turned(mesh, places):
        raise PinnaError(
            f"by its ears and nose, {name} faces backward, up or down, and not towards +x; {_INTO_HEAD_FRAME}"
        )


def _without_self_intersections(mesh: Mesh, name: str, note: Note) -> Mesh:
    cutting = self_intersections(mesh)
    if not len(cutting):
        return mesh
    example = mesh.vertices[mesh.faces[cutting[0], 0]]
    found = f"{len(cutting):,} faces of {name} cut others, as at {_point(example)}"
    repair = mended(mesh, cutting)
    if repair is None:
        raise PinnaError(
            f"{found}, and smoothing by {MENDING_MM:g} mm does not part them;"
            " unite the parts in a mesh editor, or use `fit()` and `head()`"
        )
    repaired, deviation = repair
    note(f"{found}; repaired that by moving the skin there by up to {deviation:.2g} mm")
    return repaired


def _on_skin(mesh: Mesh, microphones: dict[str, np.ndarray], note: Note) -> dict[str, np.ndarray]:
    feet = nearest_on(mesh, np.array(list(microphones.values())))
    moved = {}
    for side, gap, foot in zip(microphones, feet.distances, feet.points):
        if gap > ON_SKIN_MM:
            note(f"moved the {side} microphone by {gap:.2g} mm onto the skin, to {_point(foot)}")
            moved[side] = foot
    return microphones | moved


def checked(head: Head, ear: str = "both", note: Note = warn) -> Head:
    """The head as it is solved, or an error: wound outward, repaired, and with the wanted microphones on its skin."""
    check_choice("ear", ear, (*SIDES, "both"))
    for side in head.microphones:
        check_choice("side for a microphone", side, SIDES)
    microphones = {side: np.asarray(head.microphones[side], float) for side in sorted(head.microphones)}

    mesh = _wound_outward(_closed_mesh(head), head.name, note)
    _check_frame(mesh, microphones, head.name, ear)
    mesh = _without_self_intersections(mesh, head.name, note)
    wanted = {side: place for side, place in microphones.items() if ear in (side, "both")}
    return replace(head, mesh=mesh, microphones=_on_skin(mesh, wanted, note))


def _elements_per_wavelength(areas: np.ndarray, wavelength: float) -> float:
    """Each face counts as an equilateral triangle of its area, and their edges are averaged by area."""
    edges = equilateral_sides(areas)
    return float(wavelength / np.average(edges, weights=areas))


def check_resolution(mesh: Mesh, microphone: np.ndarray, wavelength: float, note: Note) -> None:
    """Refuse, or note, a mesh that is too coarse to be solved as it is at a `wavelength` in mm."""
    areas = face_areas(mesh.vertices, mesh.faces)
    if empty := np.count_nonzero(areas < _NO_AREA_MM2):
        raise PinnaError(f"{empty:,} faces have no area; remove them, or leave out `keep_mesh`")
    distances = np.linalg.norm(mesh.centres - microphone, axis=1)
    at_ear = distances < distances.min() + EAR_MM
    parts = [("at the ear", areas[at_ear], ADVISED_AT_EAR), ("on the head", areas, ADVISED_ON_HEAD)]
    for where, part_areas, advised in parts:
        count = _elements_per_wavelength(part_areas, wavelength)
        found = f"the mesh has {count:.1f} elements per wavelength {where}"
        if count < LEAST_PER_WAVELENGTH:
            raise PinnaError(f"{found}; leave out `keep_mesh`, or ask for lower frequencies")
        if count < advised:
            note(f"{found}, and {advised:g} are advised; the highest frequencies will be less accurate")
