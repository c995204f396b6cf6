"""Projects for Mesh2HRTF 1.2, which its solver NumCalc runs. Their files are in metres."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from pinna.aliases import Note
from pinna.data.directions import cartesian
from pinna.data.head import Head
from pinna.errors import PinnaError, warn
from pinna.files.atomic import new_folder
from pinna.geometry.mesh import Mesh
from pinna.geometry.nearest import nearest_on
from pinna.heads.checking import check_resolution
from pinna.judging.comparison import AUDIBLE_HZ
from pinna.solver.grading import graded
from pinna.solver.panels import Panels
from pinna.solver.solution import Settings

VERSION, DENSITY, VELOCITY = "1.2.4", 1.1839, 0.1  # its post-processor takes this velocity for granted
_HEAD, _GRID = "ObjectMeshes/Reference", "EvaluationGrids/pinna"


def _tables(folder: Path, points: np.ndarray, faces: np.ndarray, first: int, tail: str) -> None:
    folder.mkdir(parents=True)
    nodes, elements = np.c_[first + np.arange(len(points)), points], first + np.c_[np.arange(len(faces)), faces]
    np.savetxt(folder / "Nodes.txt", nodes, "%d %.9f %.9f %.9f", header=str(len(nodes)), comments="")
    np.savetxt(folder / "Elements.txt", elements, f"%d %d %d %d {tail}", header=str(len(elements)), comments="")


def _input(frequencies: np.ndarray, speed: float, elements: int, nodes: int, source: int) -> list[str]:
    return [
        f"Mesh2HRTF {VERSION}",
        "pinna",
        "0 0 0 0 7 0",
        f"1 {len(frequencies)} 0.000001 0.0 1 0 0",
        f"0 {len(frequencies) + 1}",
        *(f"{step / 1e6:.6f} {frequency:.6f} 0.0" for step, frequency in enumerate((0, *frequencies))),
        f"2 {elements} {nodes} 0 0 2 1 4 0",
        "0 0 0 0.0 0 0 0",
        "0 0 0 0",
        f"{speed} {DENSITY} 1.0 0.0 0.0 0.0 0.0",
        *(
            line
            for part in ("Nodes", "Elements")
            for line in (part.upper(), *(f"../../{f}/{part}.txt" for f in (_HEAD, _GRID)))
        ),
        "BOUNDARY",
        f"ELEM {source} TO {source} VELO {VELOCITY} -1 0.0 -1",
        "RETU",
        "POST PROCESS",
        "END",
    ]


def _frequencies(settings: Settings, mesh: Mesh) -> np.ndarray:
    """Mesh2HRTF gives its impulse responses twice the last frequency as their rate.

    So a project for the whole audible band runs on to half the rate that was asked for, and any other stops early.
    """
    whole = not settings.frequencies and settings.highest >= AUDIBLE_HZ[1]
    return (replace(settings, highest=settings.rate / 2) if whole else settings).for_head(mesh).solved


def project_head(head: Head, settings: Settings, note: Note = warn) -> Head:
    """A checked head with the one mesh that serves both ears and all of a project's frequencies."""
    microphones = np.array(list(head.microphones.values()))
    wavelength = 1000 * settings.speed / _frequencies(settings, head.mesh)[-1]
    if not settings.keep_mesh:
        return replace(head, mesh=graded(head.mesh, microphones, wavelength, settings.fineness))
    for microphone in microphones:
        check_resolution(head.mesh, microphone, wavelength, note)
    return head


def write_project(folder: str | Path, head: Head, settings: Settings, positions: np.ndarray) -> None:
    """The mesh goes in as it is."""
    if len(positions) < 3:
        raise PinnaError("NumCalc needs three directions or more; give a larger `positions`")
    mesh, whole = head.mesh, not settings.frequencies
    frequencies = _frequencies(settings, mesh)
    panels, sources = Panels(mesh), nearest_on(mesh, np.array(list(head.microphones.values())))[1]
    # NumCalc computes at the grid's nodes, yet wants each in an element.
    strip = np.minimum(np.arange(0, len(positions), 3), len(positions) - 3)[:, None] + np.arange(3)
    centres = (panels.centres[sources] / 1000).tolist()
    parameters = {
        "projectTitle": head.name,
        "Mesh2HRTF_Version": VERSION,
        "BEM_Type": "ML-FMM BEM",
        "speedOfSound": settings.speed,
        "densityOfMedium": DENSITY,
        "evaluationGrids": [Path(_GRID).name],
        "sourceType": "Both ears" if len(sources) == 2 else f"{next(iter(head.microphones)).title()} ear",
        "numSources": len(sources),
        "sourceCenter": centres if len(sources) == 2 else centres[0],
        "sourceArea": (panels.areas[sources] / 1e6).tolist(),
        "reference": True,
        "computeHRIRs": whole,
        "numFrequencies": len(frequencies),
        "frequencies": frequencies.tolist(),
    }
    with new_folder(Path(folder)) as part:
        _tables(part / _HEAD, mesh.vertices / 1000, mesh.faces, 0, "0 0 0")
        _tables(part / _GRID, cartesian(positions), strip, 200_000 * (len(mesh.faces) // 200_000 + 1), "2 0 1")
        (part / "parameters.json").write_text(json.dumps(parameters, indent=4) + "\n")
        for number, source in enumerate(sources, 1):
            (place := part / f"NumCalc/source_{number}").mkdir(parents=True)
            counts = len(mesh.faces) + len(strip), len(mesh.vertices) + len(positions)
            (place / "NC.inp").write_text("\n".join(_input(frequencies, settings.speed, *counts, source)) + "\n")
