"""Which ears are compared with which: a sweep of one parameter, or networks' answers for the same true ears."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pinna.data import parameters
from pinna.data.ears import Ears, Predictions, with_true_ears
from pinna.data.record import Record
from pinna.errors import PinnaError
from pinna.rig.interface import Rig, matching_rig
from pinna.rig.sampling import parameter_batch

SWEPT_RANGES = 3  # by default a sweep goes this many times as far as `sample` does


@dataclass(frozen=True)
class Answer:
    """A single ear that stands in for the true one. In a sweep, `setting` is the change of the parameter."""

    name: str
    ear: Ears
    setting: float | None = None


@dataclass(frozen=True)
class Trial:
    """A single `true` ear, and the answers that are each compared with it."""

    name: str
    true: Ears
    answers: list[Answer]


def undeformed(rig: Rig | None = None) -> Ears:
    """The rig's own ear."""
    return parameter_batch(["template"], parameters.DEFAULT[None], rig)


def sweep(name: str, reach: float | None, settings: int, base: Ears) -> Trial:
    """One parameter, moved from the base ear by up to `reach` in its own unit. All else, and the rig, stay the same."""
    column = parameters.NAMES.index(name)
    start = base.parameters[0, column]
    if reach is None:
        reach = min(SWEPT_RANGES * parameters.REACH[column], parameters.HIGH[column] - start)
    if not reach:
        raise PinnaError(f"a sweep of {name} from {start:g} would not move it; give another `reach`")
    offsets = np.linspace(0, reach, settings)[1:]
    rows = np.repeat(base.parameters, len(offsets), axis=0).astype(float)
    rows[:, column] += offsets
    parameters.check(rows, [f"{offset:+g}" for offset in offsets])
    answers = [
        Answer(f"{offset:+.4g}", replace(base, parameters=row[None]), offset)
        for offset, row in zip(offsets.tolist(), rows)
    ]
    return Trial(name, base, answers)


def _answers_for(ear_id: str, predictions: Predictions) -> Iterator[Answer]:
    """The network's own answer, and the refined one if there is any."""
    matches = np.flatnonzero(predictions.id == ear_id)
    if not len(matches):
        raise PinnaError(f"{predictions.source} lacks ear {ear_id}; give predictions of the same ears")
    predicted = predictions.take(matches[:1])
    network = Path(predicted.source).stem if predicted.network is None else str(predicted.network[0])
    yield Answer(network, predicted.before_refinement())
    if predicted.unrefined is not None:
        yield Answer(f"{network} refined", predicted)


def prediction_trials(records: Sequence[Record], count: int, rig: Rig | None = None) -> list[Trial]:
    """A trial for each of the first ears, from one record for each network. The unchanged template answers too."""
    remedy = "give the output of `predict()` for rendered parameters"
    by_network, true_ears = zip(*(with_true_ears(record, remedy) for record in records))
    rigs = [matching_rig(record.rig, record.source, rig) for record in records]
    template = Answer("template", undeformed(rigs[0]))
    trials = []
    for true_ear in true_ears[0].take(slice(count)).parts(1):
        ear_id = str(true_ear.id[0])
        answers = [answer for predictions in by_network for answer in _answers_for(ear_id, predictions)]
        trials.append(Trial(ear_id, true_ear, [template, *answers]))
    return trials
