"""Watches over a training run: its stdin, its progress, and signals to stop."""

import os
import signal
import sys
import time
from pathlib import Path
from typing import IO, TYPE_CHECKING

from pinna.errors import PinnaError
from pinna.files import store
from pinna.learning.recipe import Recipe
from pinna_cli import stdin
from pinna_cli.inputs import place
from pinna_cli.messages import duration, hush, say, status

if TYPE_CHECKING:
    from pinna.learning.training import Report, Training

LOG_SECONDS = 60


class PipedData:
    """Decides which dataset is meant (`place`; None for rendered ears), and sees that piped data is never ignored."""

    def __init__(self, dataset: Path | None, may_come: bool) -> None:
        """`may_come` is false where the options already say that the ears are rendered."""
        self.place: Path | IO[bytes] | None = None
        if dataset or (may_come and stdin.brings("a dataset", "newly rendered ears")):
            self.place = place(dataset)
        self._unread = self.place is None or (
            isinstance(self.place, Path) and not os.path.samestat(self.place.stat(), os.fstat(0))
        )
        self.check()

    def check(self) -> None:
        if self._unread and stdin.has_data_now():
            raise PinnaError(
                "data arrived on stdin, which this run does not use; pass - to train on it, or add </dev/null"
            )


class _Clock:
    """Estimates the time left from the pace since the first report, which leaves out warming up."""

    def __init__(self, training: "Training") -> None:
        self.recipe, self.cpu = training.recipe, training.device.type == "cpu"
        self.total = training.recipe.epochs * training.examples.counts["train"]
        self.first: tuple[float, int] | None = None
        self.logged, self.warned = time.monotonic(), False

    def show(self, report: "Report") -> None:
        now = time.monotonic()
        self.first = self.first or (now, report.ears)
        seconds, ears = now - self.first[0], report.ears - self.first[1]
        pace = seconds / ears if ears else 0
        left = pace * (self.total - report.ears)
        if (
            self.cpu
            and self.recipe.arch != "cascade"
            and ears
            and not self.warned
            and (seconds > 5 or report.validation is not None)
        ):
            self.warned = True
            say(
                f"this CPU takes {pace * 1000:,.1f} ms an ear, so the full recipe ({Recipe.epochs} epochs of"
                f" {Recipe.ears:,} ears) would take {duration(pace * Recipe.epochs * Recipe.ears)} at this size,"
                f" and this run {duration(left)}" + "; use a GPU, or fewer --epochs and smaller views" * (left > 3600)
            )
        validation = "" if report.validation is None else f", validation {report.validation:.4g}"
        line = f"epoch {report.epoch}/{self.recipe.epochs}: loss {report.loss:.4g}{validation}"
        line += f", {duration(left)} left" * bool(ears)
        if validation or (now - self.logged > LOG_SECONDS and not sys.stderr.isatty()):
            say(line)
            self.logged = now
        else:
            status(line)


def supervise(training: "Training", piped: PipedData, checkpoint: Path, output: Path) -> None:
    """Run to the end and write the network, or save the checkpoint at the first signal. A second one stops at once."""
    caught: list[int] = []

    def stop(number: int, _: object) -> None:
        if caught:
            sys.exit(128 + number)
        caught.append(number)
        training.stop_wanted = True

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, stop)
    if training.team.rank:
        hush()
    network, counts = training.network, training.examples.counts
    team = f" in {training.team.size} processes" * (training.team.size > 1)
    weights = sum(weight.numel() for weight in network.body.parameters())
    say(
        f"{network.arch} with {weights:,} weights on {training.device}{team}:"
        f" {counts['train']:,} {'stored' if piped.place else 'newly rendered'} ears an epoch,"
        f" {counts['validation']:,} for validation, {network.task.cameras}"
    )
    clock = _Clock(training)
    with training.team.together():
        for report in training.steps(checkpoint):
            piped.check()
            clock.show(report)
            if training.may_stop:
                if not training.team.rank:
                    store.write(checkpoint, training.checkpoint())
                say(f"stopped and saved {checkpoint}; add --resume to continue")
                training.team.total(0)  # torchrun kills the others once one has ended
                sys.exit(128 + (caught or [signal.SIGTERM])[0])
    if training.team.rank:
        return
    result = training.result()
    store.write(output, result)
    checkpoint.unlink(missing_ok=True)
    losses = result.losses[:, 1]
    say(f"wrote {result.name} to {output}: epoch {losses.argmin() + 1}, validation loss {losses.min():.4g}")
