"""Reports on a solve while it runs."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pinna.errors import plural
from pinna.solver.pipeline import SolveProgress
from pinna_cli.messages import Reporter, duration, say, status


class _Display:
    def __init__(self, on_cluster: bool) -> None:
        self.latest: SolveProgress | None = None
        self._on_cluster = on_cluster
        self._reporter = Reporter()
        self._started = time.monotonic()

    def __call__(self, progress: SolveProgress) -> None:
        self.latest = progress
        if progress.stage == "grading":
            status("grading the mesh")
        elif progress.stage == "starting":
            self._started = time.monotonic()
            solves = f"about {progress.total - progress.done} solves on up to {progress.faces:,} faces"
            threads = plural(progress.threads, "thread")
            where = "for each of the cluster's threads" if self._on_cluster else f"in {threads}"
            self._reporter.log(f"{solves} need about {progress.gigabytes:.1f} GB {where}")
        else:
            seconds_left = (time.monotonic() - self._started) * (1 - progress.fraction) / progress.fraction
            self._reporter(
                f"{progress.done} of about {progress.total} solves, {duration(seconds_left)} left", progress.fraction
            )


@contextmanager
def shown_progress(on_cluster: bool, starts_over: bool) -> Iterator[Callable[[SolveProgress], None]]:
    """Gives the `progress` for `hrtf`, and says how to continue if the solve is stopped."""
    display = _Display(on_cluster)
    try:
        yield display
    except KeyboardInterrupt, SystemExit:
        latest = display.latest
        if latest and latest.total:
            remedy = "add --resume" if starts_over else "run the same command"
            say(f"stopped after {latest.done} of about {latest.total} solves; {remedy} to continue")
        raise
