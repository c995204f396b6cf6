"""Watches over a solve: its stored state, its progress, and signals to stop."""

import sys
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from pinna.acoustics.grading import graded
from pinna.acoustics.head import Head
from pinna.acoustics.simulation import Simulation
from pinna.acoustics.solution import Settings, Solution
from pinna.cluster import cluster
from pinna.errors import PinnaError
from pinna.exchange.mesh2hrtf import write_project
from pinna.files import store
from pinna_cli.messages import duration, say, status
from pinna_cli.outputs import claim, this_step

SAVE_SECONDS, LOG_SECONDS = 10, 20


def surface_of(output: Path) -> Path:
    return output.with_name(f"{output.stem}.surface.h5")


def started(head: Head, settings: Settings, path: Path, resume: bool, force: bool) -> Solution:
    """The stored solution of this very head, or else a new one."""
    if path.exists():
        try:
            earlier = Solution.of(store.first(path))
        except PinnaError:
            earlier = None
        if earlier and earlier.is_of(head, settings):
            say("found {} of {} solves in {}".format(*earlier.progress, path))
            return earlier
        if resume or not force:
            raise PinnaError(f"{path} is of another head or other options; repeat those, or start over with --force")
    elif resume:
        raise PinnaError(f"there is no {path} to resume; check -o, or start without --resume")
    claim(path, force)
    status("grading the mesh")
    return Solution.planned(replace(head, history=(*head.history, this_step())), settings, say)


def finish(solution: Solution, path: Path, gigabytes: float | None, device: str, scheduler: str | None) -> None:
    """Solve what is missing. Whatever ends the run, the solves so far are saved."""
    done, total = solution.progress
    if done == total:
        return
    with cluster(scheduler, say) as workers:
        _watch(Simulation(solution, gigabytes and gigabytes * 1e9, device, workers), path)


def _watch(simulation: Simulation, path: Path) -> None:
    solution, threads = simulation.solution, f"{simulation.threads} thread{'s' * (simulation.threads > 1)}"
    (done, total), faces = solution.progress, max(len(part.flux) for part in solution.parts)
    where = "for each of the cluster's threads" if simulation.workers else f"in {threads}"
    say(f"{total - done} solves on up to {faces:,} faces need about {simulation.peak_bytes / 1e9:.1f} GB {where}")
    start = saved = logged = time.monotonic()
    count = done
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
                    store.write(path, solution.batch())
                    saved = time.monotonic()
    except (KeyboardInterrupt, SystemExit):
        say(f"stopped after {count} of {total} solves; run the same command to continue")
        raise
    finally:
        if count > done:
            store.write(path, solution.batch())


def export(folder: Path, head: Head, settings: Settings, positions: np.ndarray) -> None:
    """A project has one mesh for both ears and all frequencies."""
    if not settings.keep_mesh:
        microphones, wavelength = np.array(list(head.microphones.values())), 1000 * settings.speed / settings.solved[-1]
        head = replace(head, mesh=graded(head.mesh, microphones, wavelength, settings.fineness))
    write_project(folder, head, settings, positions)
    say(f"wrote a project of {len(head.mesh.faces):,} faces; run NumCalc in each folder of {folder / 'NumCalc'}")
