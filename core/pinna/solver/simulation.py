"""Solves a head's frequencies on all cores, within the memory that there is, or on other machines."""

from collections import Counter
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from queue import SimpleQueue
from threading import Event, Lock

import numpy as np

from pinna.errors import PinnaError, check_choice
from pinna.gpu import DEVICES, within_memory
from pinna.parallel import Workers, cores, memory
from pinna.solver.identity import solver_name
from pinna.solver.solution import Part, Settings, Solution
from pinna.solver.solver import HISTORY, Layout, Solver

RUN = 16  # frequencies at most that one thread solves in a row, each starting from those before it
_BASE_BYTES = 400 << 20


@dataclass(frozen=True)
class Run:
    """Some neighbouring frequencies (indices) of a part. Runs do not depend on the machine, so neither do results."""

    part: Part
    rows: np.ndarray
    step: float  # Hz between them; 0 for given frequencies

    def alone(self) -> "Run":
        """With no more of its part than it needs, to be sent elsewhere."""
        part = replace(self.part, frequencies=self.part.frequencies[self.rows], pressure=self.part.pressure[self.rows])
        return Run(part, np.arange(len(self.rows)), self.step)

    def solve(self, solver: Solver, settings: Settings) -> Iterator[int]:
        """Fill in the part's pressure, and give each row once it is done."""
        part, step = self.part, settings.wavenumber(self.step)
        for row in self.rows[~part.done[self.rows]]:
            earlier = part.pressure[max(row - HISTORY, self.rows[0]) if step else row : row]
            pressure = solver.solve(settings.wavenumber(part.frequencies[row]), earlier, step)
            if pressure is None:
                raise PinnaError(
                    f"the {part.side} ear did not converge at {part.frequencies[row]:g} Hz;"
                    " look for slivers, thin gaps and faces that cut each other"
                )
            part.pressure[row] = pressure
            yield row


def _solved(run: Run, layout: Layout, settings: Settings, device: str, solver: str) -> np.ndarray:
    if solver != solver_name():
        raise PinnaError(f"a worker has {solver_name()}, and this machine {solver}; install the same pinna on all")
    run = run.alone()  # what has crossed the network may be read-only
    for _ in run.solve(Solver(run.part.panels, run.part.flux, run.part.shares, layout, device), settings):
        pass
    return run.part.pressure


class Simulation:
    """What is left to solve of a solution. `peak_bytes` is the estimate for its `threads`."""

    def __init__(
        self, solution: Solution, limit_bytes: float | None = None, device: str = "auto", workers: Workers | None = None
    ) -> None:
        check_choice("device", device, DEVICES)
        self.device, self.workers = device, workers
        self.solution, settings = solution, solution.settings
        parts = sorted((part for part in solution.parts if not part.done.all()), key=lambda part: -part.frequencies[0])
        self.layouts = {part: Layout.of(part.panels, settings.wavenumber(part.frequencies[-1])) for part in parts}
        self.runs = [
            Run(part, rows, solution.step)
            for part in parts
            for rows in np.array_split(
                np.arange(len(part.frequencies)),
                -(-len(part.frequencies) // RUN) if solution.step else len(part.frequencies),
            )
            if not part.done[rows].all()
        ]
        limit = limit_bytes or (np.inf if workers else 0.9 * memory())
        self.threads = 1 if workers else max(min(cores(), len(self.runs)), 1)
        while self.threads > 1 and self.peak_bytes > limit:
            self.threads -= 1
        if self.runs and self.peak_bytes > limit:
            raise PinnaError(
                f"solving needs about {self.peak_bytes / 1e9:.1f} GB, and {limit / 1e9:.1f} GB may be used;"
                " lower `fineness` or `highest`, or allow more memory"
            )

    @property
    def peak_bytes(self) -> int:
        layouts = sorted(self.layouts.values(), key=lambda layout: -layout.shared_bytes)
        solving = self.threads * max((layout.solving_bytes for layout in layouts), default=0)
        stored = 4 * sum(part.pressure.nbytes for part in self.solution.parts)
        return _BASE_BYTES + stored + solving + sum(layout.shared_bytes for layout in layouts[: self.threads])

    def _here(self) -> Generator[Part, None, None]:
        finished: SimpleQueue[Part | BaseException] = SimpleQueue()
        solvers: dict[Part, Solver] = {}
        stop, locks, users = Event(), {part: Lock() for part in self.layouts}, Counter(run.part for run in self.runs)

        def work(run: Run) -> None:
            part = run.part
            try:
                with locks[part]:
                    if part not in solvers:
                        solvers[part] = Solver(part.panels, part.flux, part.shares, self.layouts[part], self.device)
                for _ in run.solve(solvers[part], self.solution.settings):
                    finished.put(part)
                    if stop.is_set():
                        return
                with locks[part]:
                    users[part] -= 1
                    if not users[part]:
                        del solvers[part]
            except BaseException as error:
                finished.put(error)

        pool, count = ThreadPoolExecutor(self.threads), sum(np.sum(~part.done) for part in self.layouts)
        try:
            for run in self.runs:
                pool.submit(work, run)
            for _ in range(count):
                if isinstance(outcome := finished.get(), BaseException):
                    raise outcome
                yield outcome
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)

    def _elsewhere(self, workers: Workers) -> Generator[Part, None, None]:
        task = partial(_solved, settings=self.solution.settings, device=self.device, solver=solver_name())
        sent = {workers.executor.submit(task, run.alone(), self.layouts[run.part]): run for run in self.runs}
        for future in as_completed(sent):
            run = sent[future]
            fresh, run.part.pressure[run.rows] = np.sum(~run.part.done[run.rows]), future.result()
            yield from [run.part] * fresh

    def steps(self) -> Generator[float, None, None]:
        """Solve in place, and give the share of the work that is done after each frequency. Closing it stops."""
        total, done = sum(layout.cost * np.sum(~part.done) for part, layout in self.layouts.items()), 0.0
        parts = self._elsewhere(self.workers) if self.workers else self._here()
        with closing(parts), within_memory("lower `fineness` or `highest`"):
            for part in parts:
                done += self.layouts[part].cost
                yield min(done / total, 1.0)
