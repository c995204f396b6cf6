"""From a head to its HRTF in one call."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from pinna.aliases import Note
from pinna.cluster import cluster
from pinna.data.head import Head
from pinna.data.hrtf import Hrtf
from pinna.data.record import Records
from pinna.data.surface import StoredSolution
from pinna.errors import PinnaError, check_choice, ignore, warn
from pinna.files.atomic import refuse_output
from pinna.files.grids import source_positions
from pinna.gpu import DEVICES, own_kernels_on_gpu
from pinna.heads.checking import checked
from pinna.solver.given import as_head, the_one
from pinna.solver.responses import check_outside, responses
from pinna.solver.resuming import earlier_solution, for_this_solver, kept_in
from pinna.solver.settings import Settings
from pinna.solver.simulation import Simulation
from pinna.solver.solution import Solution


@dataclass(frozen=True)
class SolveProgress:
    """How far `hrtf` has come.

    `stage` is "grading" before the meshes are made, when nothing else is known yet. It is "starting" once before the
    first solve, and "solving" after each one. A solve is one ear at one frequency.
    `done` solves are finished, of a `total` that is an estimate until the end, since the frequencies are picked as it
    goes. `fraction` is the part of this call's solves that is done, from 0 to 1.
    `faces` is the size of the largest mesh.
    `gigabytes` is the estimated memory of all `threads`, or on a cluster that of each thread.
    """

    stage: Literal["grading", "starting", "solving"]
    done: int = 0
    total: int = 0
    fraction: float = 0.0
    faces: int = 0
    gigabytes: float = 0.0
    threads: int = 0


def _finish(
    solution: Solution, simulation: Simulation, surface: Path | None, progress: Callable[[SolveProgress], object]
) -> None:
    """Solve what is missing, in place. Whatever ends the run, the solves so far are saved."""
    start = SolveProgress(
        "starting",
        *solution.progress,
        faces=max(len(band.mesh.faces) for band in solution.bands),
        gigabytes=simulation.peak_bytes(simulation.threads) / 1e9,
        threads=simulation.threads,
    )
    progress(start)
    with kept_in(surface, solution) as save_if_due, closing(simulation.steps()) as steps:
        for _ in steps:
            done, total = solution.progress
            fraction = (done - start.done) / (total - start.done)
            progress(replace(start, stage="solving", done=done, total=total, fraction=fraction))
            save_if_due()


def _stored_solution(stored: StoredSolution, settings: Settings | None, note: Note) -> Solution:
    """With the rate and the taps of `settings`, whose other fields must be the defaults or its own."""
    solution = for_this_solver(Solution.of(stored), stored.source, note)
    if settings is None:
        return solution
    if solution.settings.frequencies:
        raise PinnaError(f"{stored.source} is solved at single frequencies, and has no `rate` or `taps`; give its head")
    if settings not in (Settings().sampled_like(settings), solution.settings.sampled_like(settings)):
        raise PinnaError(
            f"{stored.source} is solved with its own settings; change only `rate` and `taps`, or give its head"
        )
    return solution.sampled_like(settings)


def hrtf(
    head: Head | Records,
    settings: Settings | None = None,
    ear: str = "both",
    positions: np.ndarray | str | Path | None = None,
    device: str = "auto",
    note: Note = warn,
    *,
    radius: float | None = None,
    surface: str | Path | None = None,
    resume: bool = False,
    force: bool = False,
    memory: float | None = None,
    scheduler: str | None = None,
    progress: Callable[[SolveProgress], object] = ignore,
) -> Hrtf:
    """Calculate a head's HRTFs with the boundary-element method.

    `head` is a `Head`, or what `read` gives for a head's file or for a surface file. A surface solution gives any
    directions, and any `rate` and `taps` of the settings, with no new solve. If it is unfinished, it is finished first.
    `settings` say what is solved, by default impulse responses up to 20 kHz. `ear` is "left", "right" or "both".
    `positions` are the sources: rows (n, 3) of azimuth and elevation in degrees and the radius in metres, a SOFA or CSV
    file, or the grid "sphere" (the default), "horizontal" or "median". `radius`, in metres, replaces their own.
    `device` is "auto", "cpu" or "cuda"; "auto" takes the CPU. `note` hears what was repaired, assumed or resumed.

    `surface` names an HDF5 file that keeps the pressure on the head: every ten seconds, and whatever ends the call.
    The same call continues from it to the same result, and refuses it if it is of another head, other settings or
    another solver. `force` starts over instead. `resume` continues even with `force`, and fails if there is no file.
    If `head` is an unfinished surface solution, that replaces the file as it is solved.

    `memory` is the most that may be used, in GB; by default it is the machine's. `scheduler` is the address of a Dask
    cluster to solve on. `progress` hears a `SolveProgress` now and then.
    """
    check_choice("ear", ear, ("left", "right", "both"))
    check_choice("device", device, DEVICES)
    if not scheduler:
        own_kernels_on_gpu(device)  # a device that cannot be used is refused before any work
    head = the_one(head)
    if resume and surface is None and not isinstance(head, StoredSolution):
        raise PinnaError("`resume` has no file to continue from; name it as `surface`")
    path = None if surface is None else Path(surface)
    positions = source_positions(positions, radius)

    solution: Solution | None = None
    if isinstance(head, StoredSolution):
        solution = _stored_solution(head, settings, note)
    else:
        settings = settings or Settings()
        head = checked(as_head(head), ear, note)
        check_outside(head.mesh, positions)
        if path:
            solution = earlier_solution(path, head, settings, resume, force, note)
        if solution is None:
            progress(SolveProgress("grading"))
            solution = Solution.planned(head, settings, note)

    if not solution.is_finished:
        if path:
            refuse_output(path, force=True, inputs=[])  # the first save would be too late to find out
        limit_bytes = memory * 1e9 if memory else None
        with cluster(scheduler, note) as workers:
            _finish(solution, Simulation(solution, limit_bytes, device, workers), path, progress)
    return responses(solution.only(ear), positions)
