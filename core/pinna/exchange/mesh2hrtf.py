"""Projects for Mesh2HRTF 1.2, which its solver NumCalc runs. Their files are in metres."""

import json
from dataclasses import replace
from math import ceil
from pathlib import Path

import numpy as np

from pinna.aliases import Note
from pinna.data.directions import cartesian
from pinna.data.head import Head
from pinna.data.record import Record
from pinna.errors import PinnaError, warn
from pinna.exchange.even_grading import evenly_graded
from pinna.files.atomic import new_folder
from pinna.files.grids import source_positions
from pinna.geometry.mesh import Mesh
from pinna.geometry.nearest import nearest_on
from pinna.geometry.normals import face_areas
from pinna.heads.checking import check_resolution, checked
from pinna.heads.torso import has_torso
from pinna.judging.comparison import AUDIBLE_HZ
from pinna.solver.given import as_head
from pinna.solver.responses import check_outside
from pinna.solver.settings import USUAL_RATE, Settings

VERSION = "1.2.4"
DENSITY = 1.1839  # of air in kg/m³, as in Mesh2HRTF's own exporter
VELOCITY = 0.1  # of the microphone's face in m/s, which the post-processor takes for granted
GRID_IDS = 200_000  # a grid's nodes and elements are numbered from the first multiple of this beyond the head's

_HEAD_FOLDER = "ObjectMeshes/Reference"
_GRID_FOLDER = "EvaluationGrids/pinna"
# The last three fields of an element: its kind, a zero and its group.
_ON_THE_HEAD = "0 0 0"
_ON_THE_GRID = "2 0 1"


def _frequencies(settings: Settings, mesh: Mesh) -> np.ndarray:
    """Mesh2HRTF gives its impulse responses twice the last frequency as their rate.

    So a project for the whole audible band runs on to half the rate that was asked for, and any other stops early.
    """
    if settings.frequencies:
        return np.unique(settings.frequencies)
    _, highest_audible = AUDIBLE_HZ
    period = max(settings.taps_for(mesh), settings.least_taps(mesh))
    step = settings.rate / period
    last_bin = period // 2 if settings.highest >= highest_audible else ceil(settings.highest / step)
    return step * np.arange(1, last_bin + 1)


def _project_mesh(head: Head, settings: Settings, note: Note) -> Mesh:
    """The one mesh that serves both ears and all of a project's frequencies."""
    microphones = np.array(list(head.microphones.values()))
    wavelength = settings.wavelength(_frequencies(settings, head.mesh)[-1])
    if not settings.keep_mesh:
        return evenly_graded(head.mesh, microphones, wavelength, settings.fineness)
    for microphone in microphones:
        check_resolution(head.mesh, microphone, wavelength, note)
    return head.mesh


def _evaluation_grid(positions: np.ndarray) -> Mesh:
    """In metres. NumCalc computes at a grid's nodes, yet wants each in an element, so any three in a row make one."""
    firsts = np.minimum(np.arange(0, len(positions), 3), len(positions) - 3)
    return Mesh(cartesian(positions), firsts[:, None] + np.arange(3))


def _write_tables(folder: Path, mesh: Mesh, first_id: int, kind: str) -> None:
    """Nodes.txt and Elements.txt. Each starts with its number of rows, and each row with its id."""
    nodes = np.c_[first_id + np.arange(len(mesh.vertices)), mesh.vertices]
    elements = first_id + np.c_[np.arange(len(mesh.faces)), mesh.faces]
    folder.mkdir(parents=True)
    np.savetxt(folder / "Nodes.txt", nodes, "%d %.9f %.9f %.9f", header=str(len(nodes)), comments="")
    np.savetxt(folder / "Elements.txt", elements, f"%d %d %d %d {kind}", header=str(len(elements)), comments="")


def _numcalc_input(frequencies: np.ndarray, speed: float, mesh: Mesh, grid: Mesh, source_face: int) -> str:
    """NC.inp, whose lines up to NODES are known only by their order."""
    elements = len(mesh.faces) + len(grid.faces)
    nodes = len(mesh.vertices) + len(grid.vertices)
    lines = [
        f"Mesh2HRTF {VERSION}",
        "pinna",  # the title
        "0 0 0 0 7 0",  # skipped
        f"1 {len(frequencies)} 0.000001 0.0 1 0 0",  # each step is a millionth of a pseudo-time
        f"0 {len(frequencies) + 1}",  # the rows of the table from that time to the frequency
        *(f"{step / 1e6:.6f} {frequency:.6f} 0.0" for step, frequency in enumerate((0, *frequencies))),
        f"2 {elements} {nodes} 0 0 2 1 4 0",  # two groups, no symmetry, the multi-level FMM, the solver CGS
        "0 0 0 0.0 0 0 0",  # no plane waves or point sources, an exterior problem, an incomplete LU
        "0 0 0 0",  # skipped
        f"{speed} {DENSITY} 1.0 0.0 0.0 0.0 0.0",  # the medium, and time as exp(−iωt)
        "NODES",
        f"../../{_HEAD_FOLDER}/Nodes.txt",
        f"../../{_GRID_FOLDER}/Nodes.txt",
        "ELEMENTS",
        f"../../{_HEAD_FOLDER}/Elements.txt",
        f"../../{_GRID_FOLDER}/Elements.txt",
        "BOUNDARY",
        f"ELEM {source_face} TO {source_face} VELO {VELOCITY} -1 0.0 -1",  # all other faces are rigid
        "RETU",
        "POST PROCESS",
        "END",
    ]
    return "\n".join(lines) + "\n"


def _parameters(head: Head, settings: Settings, frequencies: np.ndarray, source_faces: np.ndarray) -> str:
    """parameters.json, for the post-processor."""
    sources = Mesh(head.mesh.vertices, head.mesh.faces[source_faces])
    centres = (sources.centres / 1000).tolist()
    first_side, *other_sides = head.microphones
    parameters = {
        "projectTitle": head.name,
        "Mesh2HRTF_Version": VERSION,
        "BEM_Type": "ML-FMM BEM",
        "speedOfSound": settings.speed,
        "densityOfMedium": DENSITY,
        "evaluationGrids": [Path(_GRID_FOLDER).name],
        "sourceType": "Both ears" if other_sides else f"{first_side.title()} ear",
        "numSources": len(source_faces),
        "sourceCenter": centres if other_sides else centres[0],
        "sourceArea": (face_areas(sources.vertices, sources.faces) / 1e6).tolist(),
        "reference": True,
        "computeHRIRs": not settings.frequencies,
        "numFrequencies": len(frequencies),
        "frequencies": frequencies.tolist(),
    }
    return json.dumps(parameters, indent=4) + "\n"


def write_mesh2hrtf(
    folder: str | Path,
    head: Head | Record,
    settings: Settings | None = None,
    ear: str = "both",
    positions: np.ndarray | str | Path | None = None,
    radius: float | None = None,
    note: Note = warn,
) -> Mesh:
    """Write a Mesh2HRTF 1.2 project for NumCalc to solve, and return its mesh in mm.

    `folder` is made if need be, and its other files stay. `head` is a `Head`, or what `load` gives for a head's file.
    It is checked and repaired as by `hrtf`, and graded once for both ears and for the last frequency. That is half the
    rate, unless `settings` stop under 20 kHz. `ear`, `positions`, `radius` and `note` are as in `hrtf`.
    """
    settings = settings or Settings()
    if settings.rate > USUAL_RATE:
        raise PinnaError(
            f"Mesh2HRTF solves up to half the rate, which takes too fine a mesh; give a `rate` up to {USUAL_RATE}"
        )
    if settings.absorbing not in ((), Settings().absorbing):
        raise PinnaError("pinna writes only rigid Mesh2HRTF projects; leave out `admittance`")
    positions = source_positions(positions, radius)
    if len(positions) < 3:
        raise PinnaError("NumCalc needs three directions or more; give more in `positions`")
    head = checked(as_head(head), ear, note)
    if settings.absorbing and has_torso(head.mesh):
        note("left the clothes rigid, as a Mesh2HRTF project of pinna's is throughout")
    check_outside(head.mesh, positions)

    mesh = _project_mesh(head, settings, note)
    head = replace(head, mesh=mesh)
    grid = _evaluation_grid(positions)
    frequencies = _frequencies(settings, mesh)
    source_faces = nearest_on(mesh, np.array(list(head.microphones.values()))).faces
    first_grid_id = GRID_IDS * (len(mesh.faces) // GRID_IDS + 1)

    with new_folder(Path(folder)) as project:
        _write_tables(project / _HEAD_FOLDER, Mesh(mesh.vertices / 1000, mesh.faces), 0, _ON_THE_HEAD)
        _write_tables(project / _GRID_FOLDER, grid, first_grid_id, _ON_THE_GRID)
        (project / "parameters.json").write_text(_parameters(head, settings, frequencies, source_faces))
        for number, face in enumerate(source_faces, 1):
            source_folder = project / f"NumCalc/source_{number}"
            source_folder.mkdir(parents=True)
            (source_folder / "NC.inp").write_text(_numcalc_input(frequencies, settings.speed, mesh, grid, face))
    return mesh
