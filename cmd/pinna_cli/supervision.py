"""Watches over a training run: its stdin, its progress, and signals to stop."""

import os
import signal
import sys
import time
from pathlib import Path
from typing import IO

from pinna.errors import PinnaError
from pinna.learning.recipe import Recipe
from pinna.learning.reports import TrainingPlan, TrainingReport
from pinna.parallel import rank_and_size
from pinna_cli import stdin
from pinna_cli.exit_status import signalled
from pinna_cli.inputs import place
from pinna_cli.messages import Reporter, duration, hush, say

LOG_SECONDS = 60  # between lines within an epoch, where stderr is a log
PACE_SECONDS = 5  # the pace is measured for this long, or for an epoch, before the full recipe's time is told
LONG_RUN_SECONDS = 3600  # a run with more than this left gets advice on how to shorten it


class PipedData:
    """Decides which dataset is meant (`place`; None for rendered ears), and sees that piped data is never ignored."""

    def __init__(self, dataset: Path | None, may_come: bool) -> None:
        """`may_come` is false where the options already say that the ears are rendered."""
        self.place: Path | IO[bytes] | None = None
        if dataset or (may_come and stdin.brings("a dataset", "newly rendered ears")):
            self.place = place(dataset)
        if isinstance(self.place, Path):
            self._reads_stdin = os.path.samestat(self.place.stat(), os.fstat(0))
        else:
            self._reads_stdin = self.place is not None
        self.check()

    def check(self) -> None:
        if not self._reads_stdin and stdin.has_data_now():
            raise PinnaError(
                "data arrived on stdin, which this run does not use; pass - to train on it, or add </dev/null"
            )


class _Clock:
    """Shows progress, with the time left from the pace since the first step, which leaves out warming up."""

    def __init__(self, plan: TrainingPlan) -> None:
        self._plan = plan
        self._reporter = Reporter(LOG_SECONDS)
        self._first_step: tuple[float, int] | None = None  # its time, and the ears so far
        self._owes_warning = plan.is_slow

    def _warn_of_pace(self, seconds_an_ear: float, seconds_left: float) -> None:
        full_recipe = duration(seconds_an_ear * Recipe.epochs * Recipe.ears)
        advice = "; use a GPU, or fewer --epochs and smaller views" if seconds_left > LONG_RUN_SECONDS else ""
        say(
            f"this CPU takes {seconds_an_ear * 1000:,.1f} ms an ear, so the full recipe ({Recipe.epochs} epochs of"
            f" {Recipe.ears:,} ears) would take {full_recipe} at this size, and this run {duration(seconds_left)}"
            + advice
        )

    def show(self, report: TrainingReport) -> None:
        now = time.monotonic()
        self._first_step = self._first_step or (now, report.ears)
        start, ears_at_start = self._first_step
        ends_epoch = report.validation is not None

        line = f"epoch {report.epoch}/{self._plan.epochs}: loss {report.loss:.4g}"
        if ends_epoch:
            line += f", validation {report.validation:.4g}"
        if report.ears > ears_at_start:
            seconds_an_ear = (now - start) / (report.ears - ears_at_start)
            seconds_left = seconds_an_ear * (self._plan.total_ears - report.ears)
            line += f", {duration(seconds_left)} left"
            if self._owes_warning and (ends_epoch or now - start > PACE_SECONDS):
                self._owes_warning = False
                self._warn_of_pace(seconds_an_ear, seconds_left)

        if ends_epoch:
            self._reporter.log(line)
        else:
            self._reporter(line, report.ears / self._plan.total_ears)


class Supervisor:
    """Gives `train` its `progress` and `stop`. The first signal asks the run to stop, and a second ends it at once."""

    def __init__(self, piped: PipedData) -> None:
        self._piped = piped
        self._signal: int | None = None
        self._clock: _Clock | None = None

    def _catch(self, number: int, _: object) -> None:
        if self._signal:
            sys.exit(signalled(number))
        self._signal = number

    def _begin(self, plan: TrainingPlan) -> None:
        """Until now there was nothing to save, so a signal ended the command as it does any other."""
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._catch)
        rank, _ = rank_and_size()
        if rank > 0:
            hush()
        processes = f" in {plan.processes} processes" if plan.processes > 1 else ""
        origin = "stored" if self._piped.place else "newly rendered"
        say(
            f"{plan.arch} with {plan.weights:,} weights on {plan.device}{processes}:"
            f" {plan.training_ears:,} {origin} ears an epoch, {plan.validation_ears:,} for validation, {plan.cameras}"
        )
        self._clock = _Clock(plan)

    def progress(self, report: TrainingReport) -> None:
        if self._clock is None:
            self._begin(report.plan)
        else:
            self._piped.check()
            self._clock.show(report)

    def stop(self) -> bool:
        return self._signal is not None

    @property
    def exit_status(self) -> int:
        """Of a run that has stopped. Under torchrun, the signal may have gone to another process."""
        return signalled(self._signal or signal.SIGTERM)
