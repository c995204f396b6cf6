"""Solves a head's frequencies on all cores, within the memory that there is, or on other machines."""

from collections.abc import Generator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, as_completed, wait
from contextlib import closing
from functools import partial
from threading import Lock

import numpy as np

from pinna.errors import PinnaError, check_choice
from pinna.gpu import DEVICES, within_memory
from pinna.parallel import Workers, cores, memory, one_blas_thread
from pinna.solver.bands import Band
from pinna.solver.ewald import EwaldSplit
from pinna.solver.grid_plan import GridPlan
from pinna.solver.identity import solver_name
from pinna.solver.solution import Solution
from pinna.solver.solver import Solver

USABLE_MEMORY = 0.9  # of all that the process may have, unless a limit is given
BASE_BYTES = 400 << 20  # an allowance for Python and its libraries
PRESSURE_COPIES = 8  # the pressures of the first round, those of the later ones, and an allowance for working on them


def _solved_on_worker(band: Band, split: EwaldSplit, device: str, sender: str) -> Band:
    """The whole band. `sender` names the solver of the machine that sent it."""
    if sender != solver_name():
        raise PinnaError(f"a worker has {solver_name()}, and this machine {sender}; install the same pinna on all")
    solver = Solver(band.elements, band.has_flux, split, device)
    while not band.done.all():
        row = int(np.argmin(band.done))
        band = band.with_solve(row, band.solve(solver, row))
    return band


class _SharedSolver:
    """A band's solver, which the first thread to need it builds."""

    def __init__(self, band: Band, has_flux: np.ndarray, split: EwaldSplit, device: str) -> None:
        self._build = partial(Solver, band.elements, has_flux, split, device)
        self._solver: Solver | None = None
        self._lock = Lock()

    def get(self) -> Solver:
        with self._lock:
            if self._solver is None:
                self._solver = self._build()
        return self._solver

    def solve(self, band: Band, row: int) -> np.ndarray:
        return band.solve(self.get(), row)


class Simulation:
    """What is left to solve of a solution, on `workers` or else in as many `threads` as fit into `limit_bytes`.

    If so many `gradients` are to follow, it keeps the `solvers` by the index of their band, with a flux at every node.
    """

    def __init__(
        self,
        solution: Solution,
        limit_bytes: float | None = None,
        device: str = "auto",
        workers: Workers | None = None,
        gradients: int = 0,
    ) -> None:
        check_choice("device", device, DEVICES)
        self._bands = solution.bands
        self._device = device
        self._workers = workers
        self._for_gradients = gradients > 0
        self.solvers: dict[int, Solver] = {}
        k_max = solution.settings.wavenumber(solution.settings.top)
        self._plans = {
            index: GridPlan.of(band.elements, k_max, band.usual_solves * (1 + gradients))
            for index, band in enumerate(self._bands)
            if not band.done.all()
        }

        if workers:  # whose memory is not known here
            self.threads = self._threads_within(limit_bytes or np.inf, most=1)
        else:
            done, total = solution.progress
            most = max(min(cores(), total - done), 1)
            self.threads = self._threads_within(limit_bytes or USABLE_MEMORY * memory(), most)

    def peak_bytes(self, threads: int) -> int:
        """An estimate. As many ears are solved at once as there are threads."""
        plans = self._plans.values()
        largest_shared = sorted((plan.shared_bytes for plan in plans), reverse=True)[:threads]
        per_thread = max((plan.thread_bytes for plan in plans), default=0)
        pressures = PRESSURE_COPIES * sum(band.pressure.nbytes for band in self._bands)
        return BASE_BYTES + pressures + sum(largest_shared) + threads * per_thread

    def _threads_within(self, limit_bytes: float, most: int) -> int:
        for threads in range(most, 0, -1):
            if self.peak_bytes(threads) <= limit_bytes or not self._plans:
                return threads
        raise PinnaError(
            f"solving needs about {self.peak_bytes(1) / 1e9:.1f} GB, and {limit_bytes / 1e9:.1f} GB may be used;"
            " lower `fineness` or `highest`, or allow more memory"
        )

    def _side_by_side(self, pool: ThreadPoolExecutor, indices: list[int]) -> Generator[None]:
        """Solve some bands to their ends, and yield after each frequency."""
        solvers = {}
        for index in indices:
            band = self._bands[index]
            has_flux = band.has_flux | self._for_gradients
            solvers[index] = _SharedSolver(band, has_flux, self._plans[index].split, self._device)
        running: dict[Future[np.ndarray], tuple[int, int]] = {}
        while True:
            # By row, so that the bands take turns and their solvers are built at the same time.
            missing = sorted((int(row), index) for index in indices for row in np.flatnonzero(~self._bands[index].done))
            for row, index in missing:
                if (row, index) not in running.values():
                    running[pool.submit(solvers[index].solve, self._bands[index], row)] = row, index
            if not running:
                break
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                row, index = running.pop(future)
                self._bands[index] = self._bands[index].with_solve(row, future.result())
                yield
        if self._for_gradients:
            self.solvers |= {index: shared.get() for index, shared in solvers.items()}

    def _on_threads(self) -> Generator[None]:
        """Closing it waits for the solves that are under way."""
        indices = list(self._plans)
        pool = ThreadPoolExecutor(self.threads)
        with one_blas_thread():
            try:
                for first in range(0, len(indices), self.threads):
                    yield from self._side_by_side(pool, indices[first : first + self.threads])
            finally:
                pool.shutdown(cancel_futures=True)

    def _on_workers(self, workers: Workers) -> Generator[None]:
        """With a task for each ear, since its set-up costs as much as several frequencies."""
        index_of = {
            workers.executor.submit(
                _solved_on_worker, self._bands[index], plan.split, self._device, solver_name()
            ): index
            for index, plan in self._plans.items()
        }
        for future in as_completed(index_of):
            self._bands[index_of[future]] = future.result()
            yield

    def steps(self) -> Generator[None]:
        """Fill in the solution's bands, and yield whenever they have grown. Closing it stops."""
        steps = self._on_workers(self._workers) if self._workers else self._on_threads()
        with closing(steps), within_memory("lower `fineness` or `highest`"):
            yield from steps
