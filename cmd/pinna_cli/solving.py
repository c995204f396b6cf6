"""Watches over a solve: its stored state, its progress, and signals to stop."""

import sys
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from pinna.cluster import cluster
from pinna.data.head import Head
from pinna.errors import PinnaError
from pinna.exchange.mesh2hrtf import project_head, write_project
from pinna.files import store
from pinna.solver.identity import solver_name
from pinna.solver.simulation import Simulation
from pinna.solver.solution import Settings, Solution
from pinna_cli.messages import duration, say, status
from pinna_cli.outputs import this_step

SAVE_SECONDS, LOG_SECONDS = 10, 20


def surface_of(output: Path) -> Path:
    return output.with_name(f"{output.stem}.surface.h5")


def started(head: Head, settings: Settings, path: Path, resume: bool, force: bool) -> Solution:
    """The stored solution of this very head and solver, or a new one if there is none or `force` starts over."""
    if resume and not path.exists():
        raise PinnaError(f"there is no {path} to resume; check -o, or start without --resume")
    if not path.exists() or (force and not resume):
        status("grading the mesh")
        return Solution.planned(replace(head, history=(*head.history, this_step())), settings, say)
    remedy = "start over with --force" + " and without --resume" * resume
    try:
        earlier = Solution.of(store.first(path))
    except PinnaError:
        raise PinnaError(f"{path} exists, and is damaged or no surface solution; {remedy}") from None
    if not earlier.is_of(head, settings):
        raise PinnaError(f"{path} is of another head or other options; repeat those, or {remedy}")
    if earlier.solver != solver_name():
        raise PinnaError(f"{path} is from the solver of {earlier.solver}; give it as the input to use it, or {remedy}")
    say("found {} of {} solves in {}".format(*earlier.progress, path))
    return earlier


def for_this_solver(solution: Solution, source: str) -> Solution:
    """A finished solution stands, whoever made it. An unfinished one is never completed by another solver."""
    done, total = solution.progress
    if solution.solver == solver_name():
        return solution
    if done == total:
        say(f"{source} is from the solver of {solution.solver}, and this is {solver_name()}; used it as it is")
        return solution
    say(f"{source} was begun by the solver of {solution.solver}, so all its frequencies are solved anew")
    return solution.unsolved()


def finish(
    solution: Solution, path: Path, gigabytes: float | None, device: str, scheduler: str | None, forced: bool = False
) -> None:
    """Solve what is missing. Whatever ends the run, the solves so far are saved."""
    done, total = solution.progress
    if done == total:
        return
    remedy = "add --resume" if forced else "run the same command"
    with cluster(scheduler, say) as workers:
        _watch(Simulation(solution, gigabytes and gigabytes * 1e9, device, workers), path, remedy)


def _watch(simulation: Simulation, path: Path, remedy: str) -> None:
    solution, threads = simulation.solution, f"{simulation.threads} thread{'s' * (simulation.threads > 1)}"
    (done, total), faces = solution.progress, max(len(part.flux) for part in solution.parts)
    where = "for each of the cluster's threads" if simulation.workers else f"in {threads}"
    say(f"{total - done} solves on up to {faces:,} faces need about {simulation.peak_bytes / 1e9:.1f} GB {where}")
    start = saved = logged = time.monotonic()
    count = stored = done
    try:
        with closing(simulation.steps()) as steps:
            for count, share in enumerate(steps, done + 1):
                now = time.monotonic()
                line = f"{count} of {total} solves, {duration((now - start) * (1 - share) / share)} left"
                status(line)
                if now - logged > LOG_SECONDS and not sys.stderr.isatty():
                    say(line)
                    logged = now
                if now - saved > SAVE_SECONDS:
                    stored = count
                    store.write(path, solution.batch())
                    saved = time.monotonic()
    except (KeyboardInterrupt, SystemExit):
        say(f"stopped after {count} of {total} solves; {remedy} to continue")
        raise
    finally:
        if count > stored:
            store.write(path, solution.batch())


def export(folder: Path, head: Head, settings: Settings, positions: np.ndarray) -> None:
    head = project_head(head, settings, say)
    write_project(folder, head, settings, positions)
    say(f"wrote a project of {len(head.mesh.faces):,} faces; run NumCalc in each folder of {folder / 'NumCalc'}")
