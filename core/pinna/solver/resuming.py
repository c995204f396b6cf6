"""Keeps a solution in a surface file while it is solved, and continues from one."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from pinna.aliases import Note
from pinna.data.head import Head
from pinna.errors import PinnaError, ignore
from pinna.files import store
from pinna.solver.identity import solver_name
from pinna.solver.settings import Settings
from pinna.solver.solution import Solution

SAVE_SECONDS = 10  # of work that a kill may lose; each save writes the whole file


def earlier_solution(
    path: Path, head: Head, settings: Settings, resume: bool, force: bool, note: Note
) -> Solution | None:
    """The stored solution of this very head and solver, or None if there is no file or `force` starts over."""
    if resume and not path.exists():
        raise PinnaError(f"there is no {path} to resume; check the name, or start without `resume`")
    if not path.exists() or (force and not resume):
        return None
    remedy = "start over with `force` and without `resume`" if resume else "start over with `force`"
    try:
        earlier = Solution.of(store.first(path))
    except PinnaError:
        raise PinnaError(f"{path} exists, and is damaged or no surface solution; {remedy}") from None
    if not earlier.is_of(head, settings):
        raise PinnaError(f"{path} is of another head or other options; repeat those, or {remedy}")
    if earlier.solver != solver_name():
        raise PinnaError(f"{path} is from the solver of {earlier.solver}; give it as the input to use it, or {remedy}")
    done, total = earlier.progress
    note(f"found {done} of {total if earlier.is_finished else f'about {total}'} solves in {path}")
    return earlier.sampled_like(settings)


def for_this_solver(solution: Solution, source: str, note: Note) -> Solution:
    """A finished solution stands, whoever made it. An unfinished one is never completed by another solver."""
    if solution.solver == solver_name():
        return solution
    if solution.is_finished:
        note(f"{source} is from the solver of {solution.solver}, and this is {solver_name()}; used it as it is")
        return solution
    note(f"{source} was begun by the solver of {solution.solver}, so all its frequencies are solved anew")
    return solution.unsolved()


class _SurfaceFile:
    def __init__(self, path: Path, solution: Solution) -> None:
        self._path = path
        self._solution = solution
        self._saved_solves = solution.progress[0]
        self._saved_at = time.monotonic()
        self._is_writable = True

    def save(self) -> None:
        """Write it, if it has new solves. They count as saved only once the file is in place."""
        solves = self._solution.progress[0]
        if solves == self._saved_solves or not self._is_writable:
            return
        try:
            store.write(self._path, self._solution.batch())
        except PinnaError:
            self._is_writable = False  # the disk is full, or another run has taken the file
            raise
        self._saved_solves = solves
        self._saved_at = time.monotonic()

    def save_if_due(self) -> None:
        if time.monotonic() - self._saved_at > SAVE_SECONDS:
            self.save()


@contextmanager
def kept_in(path: Path | None, solution: Solution) -> Iterator[Callable[[], None]]:
    """Gives a function to call after each solve, which saves now and then. However the block ends, all is saved."""
    if path is None:
        yield ignore
        return
    file = _SurfaceFile(path, solution)
    try:
        yield file.save_if_due
        file.save()
    finally:
        file.save()  # also where it was a save that was interrupted
