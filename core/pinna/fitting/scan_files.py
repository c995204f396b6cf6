"""Fits any number of scan files, here or on a cluster, and goes on past those that fail."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import tee
from pathlib import Path
from typing import NamedTuple

from pinna.aliases import Note
from pinna.cluster import cluster
from pinna.data.fits import Fits
from pinna.errors import PinnaError, warn
from pinna.files.mesh_reading import read_scan
from pinna.fitting.fitted import Fit
from pinna.fitting.scans import check_options, fit, fit_batch
from pinna.geometry.mesh import Mesh
from pinna.rig.interface import Rig, default_rig, find_rig
from pinna.rig.template import template


@dataclass(frozen=True)
class FitResult:
    """What became of one file in `fit_scans`.

    - `path`: the file.
    - `record`: its ears for other stages and for `write`, with ids from the file's name. None if it failed.
    - `ears`: the same ears, for `plot_fits`. Empty if it failed.
    - `error`: why it could not be read or fitted, or None.
    """

    path: Path
    record: Fits | None
    ears: list[Fit]
    error: PinnaError | None


class _Task(NamedTuple):
    """A file and its contents, or why it could not be read."""

    path: Path
    scan: Mesh | PinnaError


class _Outcome(NamedTuple):
    """A task's ears or its error. It may come from another machine, so it brings its notes with it."""

    ears: list[Fit]
    notes: list[str]
    error: PinnaError | None = None


def _read(path: Path, units: str | None, note: Note) -> _Task:
    try:
        return _Task(path, read_scan(path, units, note)[0])
    except PinnaError as error:
        return _Task(path, error)


def _attempt(fitting: Callable[..., list[Fit]], rig: Rig | str, task: _Task) -> _Outcome:
    """Fit with a rig, or with the released one that has this digest."""
    if isinstance(task.scan, PinnaError):
        return _Outcome([], [], task.scan)
    notes: list[str] = []
    try:
        own_rig = template(rig) if isinstance(rig, str) else rig
        ears = fitting(task.scan, rig=own_rig, name=str(task.path), note=notes.append)
    except PinnaError as error:
        return _Outcome([], [], error)
    return _Outcome(ears, notes)


def _results(
    tasks: Iterable[_Task], work: Callable[[_Task], _Outcome], scheduler: str | None, note: Note
) -> Iterator[FitResult]:
    with cluster(scheduler, note) as workers:
        kept, sent = tee(tasks)  # a scan stays here for its record, and does not travel back
        outcomes = workers.map(work, sent) if workers else map(work, sent)
        for (path, scan), outcome in zip(kept, outcomes):
            for text in outcome.notes:
                note(text)
            record = fit_batch(outcome.ears, scan, path.stem) if outcome.ears and isinstance(scan, Mesh) else None
            yield FitResult(path, record, outcome.ears, outcome.error)


def fit_scans(
    paths: str | Path | Iterable[str | Path],
    side: str = "both",
    units: str | None = None,
    ear_height: float | None = None,
    detail: bool = True,
    rotation: float | None = None,
    flare: float | None = None,
    rig: Rig | None = None,
    scheduler: str | None = None,
    note: Note = warn,
    *,
    keep_pitch: bool = False,
) -> Iterator[FitResult]:
    """Read and fit scan files, and give a `FitResult` for each, in their order. One that fails does not stop the rest.

    - `paths`: one or many mesh or point-cloud files. Each fit lies on its scan, in the file's own numbers.
    - `units`: that of the files: "mm", "cm", "m" or "in". By default, the one that gives each a human-sized ear.
    - `side`, `ear_height`, `detail`, `rotation`, `flare`, `rig`, `note` and `keep_pitch`: as in `fit`.
    - `scheduler`: the address of a Dask scheduler, whose workers then fit a scan each. They need not see the files.
    """
    check_options(side, units, ear_height)
    rig = rig or default_rig()
    if scheduler and rig is not find_rig(rig.digest):
        raise PinnaError("a `rig` of your own runs on this machine alone; leave out `scheduler`")
    if isinstance(paths, str | Path):
        paths = [paths]
    tasks = (_read(Path(path), units, note) for path in paths)
    fitting = partial(
        fit,
        side=side,
        units=units,
        ear_height=ear_height,
        detail=detail,
        rotation=rotation,
        flare=flare,
        keep_pitch=keep_pitch,
    )
    # A worker loads its own copy of the rig, and so keeps what it has derived from that between scans.
    work = partial(_attempt, fitting, rig.digest if scheduler else rig)
    return _results(tasks, work, scheduler, note)
