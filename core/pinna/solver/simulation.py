"""Solves a head's frequencies on all cores, within the memory that there is, or on other machines."""

from collections import Counter
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from math import ceil
from queue import SimpleQueue
from threading import Event, Lock

import numpy as np

from pinna.errors import PinnaError, check_choice
from pinna.gpu import DEVICES, within_memory
from pinna.parallel import Workers, cores, memory, one_blas_thread
from pinna.solver.bands import BandMesh
from pinna.solver.ewald import EwaldSplit
from pinna.solver.grid_plan import GridPlan
from pinna.solver.identity import solver_name
from pinna.solver.settings import Settings
from pinna.solver.solution import Solution
from pinna.solver.solver import Solver

SWEEP_LENGTH = 16  # frequencies at most; longer sweeps start from better guesses, and shorter ones share out better
USABLE_MEMORY = 0.9  # of all that the process may have, unless a limit is given
BASE_BYTES = 400 << 20  # an allowance for Python and its libraries
PRESSURE_COPIES = 4  # the pressures themselves, and an allowance for saving them


@dataclass(frozen=True, eq=False)
class Sweep:
    """Neighbouring frequencies of a band, which one thread solves in turn, each starting from those before it.

    `rows` are their indices in the band, and `step` is the Hz between them. Sweeps do not depend on the machine, or on
    where a solve was interrupted, so neither do results.
    """

    band: BandMesh
    rows: np.ndarray
    step: float

    def alone(self) -> "Sweep":
        """With a copy of no more of its band than it needs, to be sent elsewhere."""
        return replace(self, band=self.band.take(self.rows), rows=np.arange(len(self.rows)))

    def missing_rows(self) -> np.ndarray:
        return self.rows[~self.band.done[self.rows]]

    def solve(self, solver: Solver, settings: Settings) -> Iterator[int]:
        """Fill in the band's pressure, and give each row once it is done."""
        band = self.band
        for row in self.missing_rows():
            frequency = band.frequencies[row]
            earlier = band.pressure[self.rows[0] : row]
            pressure = solver.solve(settings.wavenumber(frequency), earlier, settings.wavenumber(self.step))
            if pressure is None:
                raise PinnaError(
                    f"the {band.side} ear did not converge at {frequency:g} Hz;"
                    " look for slivers, thin gaps and faces that cut each other"
                )
            band.pressure[row] = pressure
            yield row


def _unfinished_sweeps(band: BandMesh, step: float) -> list[Sweep]:
    """Given frequencies have no equal `step` to predict by, so each is a sweep of its own."""
    rows = np.arange(len(band.frequencies))
    count = ceil(len(rows) / SWEEP_LENGTH) if step else len(rows)
    done = band.done
    return [Sweep(band, some, step) for some in np.array_split(rows, count) if not done[some].all()]


def _solver_for(band: BandMesh, split: EwaldSplit, device: str) -> Solver:
    return Solver(band.panels, band.flux, band.coupling_weight, split, device)


def _solved_on_worker(sweep: Sweep, split: EwaldSplit, settings: Settings, device: str, solver: str) -> np.ndarray:
    """The sweep's pressures (rows, f). `solver` is the name of the one that sent it."""
    if solver != solver_name():
        raise PinnaError(f"a worker has {solver_name()}, and this machine {solver}; install the same pinna on all")
    sweep = sweep.alone()  # what has crossed the network may be read-only
    for _ in sweep.solve(_solver_for(sweep.band, split, device), settings):
        pass
    return sweep.band.pressure


class _SharedSolver:
    """A band's solver, which the first of its sweeps builds and the last one frees."""

    def __init__(self, band: BandMesh, split: EwaldSplit, device: str, sweeps: int) -> None:
        self._build = partial(_solver_for, band, split, device)
        self._sweeps_left = sweeps
        self._solver: Solver | None = None
        self._lock = Lock()

    @contextmanager
    def for_one_sweep(self) -> Iterator[Solver]:
        with self._lock:
            if self._solver is None:
                self._solver = self._build()
            solver = self._solver
        yield solver
        with self._lock:
            self._sweeps_left -= 1
            if not self._sweeps_left:
                self._solver = None


class Simulation:
    """What is left to solve of a solution, on `workers` or else in as many `threads` as fit into `limit_bytes`."""

    def __init__(
        self, solution: Solution, limit_bytes: float | None = None, device: str = "auto", workers: Workers | None = None
    ) -> None:
        check_choice("device", device, DEVICES)
        self._solution = solution
        self._device = device
        self._workers = workers

        bands = [band for band in solution.bands if not band.done.all()]
        bands.sort(key=lambda band: -band.frequencies[0])  # the dearest first, so that the threads end together
        wavenumber = solution.settings.wavenumber
        self._plans = {band: GridPlan.of(band.panels, wavenumber(band.frequencies[-1])) for band in bands}
        self._sweeps = [sweep for band in bands for sweep in _unfinished_sweeps(band, solution.step)]

        if workers:  # whose memory is not known here
            self.threads = self._threads_within(limit_bytes or np.inf, most=1)
        else:
            most = max(min(cores(), len(self._sweeps)), 1)
            self.threads = self._threads_within(limit_bytes or USABLE_MEMORY * memory(), most)

    def peak_bytes(self, threads: int) -> int:
        """An estimate for the worst case, in which each thread is on another of the largest bands."""
        plans = self._plans.values()
        largest_shared = sorted((plan.shared_bytes for plan in plans), reverse=True)[:threads]
        per_thread = max((plan.thread_bytes for plan in plans), default=0)
        pressures = PRESSURE_COPIES * sum(band.pressure.nbytes for band in self._solution.bands)
        return BASE_BYTES + pressures + sum(largest_shared) + threads * per_thread

    def _threads_within(self, limit_bytes: float, most: int) -> int:
        for threads in range(most, 0, -1):
            if self.peak_bytes(threads) <= limit_bytes or not self._sweeps:
                return threads
        raise PinnaError(
            f"solving needs about {self.peak_bytes(1) / 1e9:.1f} GB, and {limit_bytes / 1e9:.1f} GB may be used;"
            " lower `fineness` or `highest`, or allow more memory"
        )

    def _on_threads(self) -> Generator[BandMesh, None, None]:
        """Gives the band of each frequency that is solved. Closing it waits for the solves that are under way."""
        sweep_counts = Counter(sweep.band for sweep in self._sweeps)
        solvers = {
            band: _SharedSolver(band, plan.split, self._device, sweep_counts[band])
            for band, plan in self._plans.items()
        }
        outcomes: SimpleQueue[BandMesh | BaseException] = SimpleQueue()
        stop = Event()

        def work(sweep: Sweep) -> None:
            try:
                with solvers[sweep.band].for_one_sweep() as solver:
                    for _ in sweep.solve(solver, self._solution.settings):
                        outcomes.put(sweep.band)
                        if stop.is_set():
                            return
            except BaseException as error:
                outcomes.put(error)

        done, total = self._solution.progress
        pool = ThreadPoolExecutor(self.threads)
        with one_blas_thread():
            try:
                for sweep in self._sweeps:
                    pool.submit(work, sweep)
                for _ in range(total - done):
                    outcome = outcomes.get()
                    if isinstance(outcome, BaseException):
                        raise outcome
                    yield outcome
            finally:
                stop.set()
                pool.shutdown(cancel_futures=True)

    def _on_workers(self, workers: Workers) -> Generator[BandMesh, None, None]:
        """The same, with a task for each sweep, which builds its own solver."""
        task = partial(_solved_on_worker, settings=self._solution.settings, device=self._device, solver=solver_name())
        sweep_of = {
            workers.executor.submit(task, sweep.alone(), self._plans[sweep.band].split): sweep for sweep in self._sweeps
        }
        for future in as_completed(sweep_of):
            sweep = sweep_of[future]
            newly_solved = sweep.missing_rows()
            sweep.band.pressure[sweep.rows] = future.result()
            for _ in newly_solved:
                yield sweep.band

    def steps(self) -> Generator[float, None, None]:
        """Solve in place, and after each frequency give the fraction of the work that is done. Closing it stops."""
        total_cost = sum(plan.cost * np.count_nonzero(~band.done) for band, plan in self._plans.items())
        cost = 0.0
        solved_bands = self._on_workers(self._workers) if self._workers else self._on_threads()
        with closing(solved_bands), within_memory("lower `fineness` or `highest`"):
            for band in solved_bands:
                cost += self._plans[band].cost
                yield min(float(cost / total_cost), 1.0)
