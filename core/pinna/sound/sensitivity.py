"""Which measures follow a sound's control, or a change of the ear: from what is studied to the tables of results."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pinna.aliases import Note, Row
from pinna.data.ears import SIDES, Ears
from pinna.data.head import Head, Heads
from pinna.data.joining import join, only_ear
from pinna.data.parameters import NAMES
from pinna.data.record import Record, Records, batches_of
from pinna.data.table import Table
from pinna.errors import PinnaError, check_choice, ignore, warn
from pinna.files.ranks import Ranks, checked_ranks, read_ranks
from pinna.files.sound_folders import LEAST_SETTINGS, recordings
from pinna.files.sounds import read_sound
from pinna.parallel import one_blas_thread
from pinna.sound import protocol, textures
from pinna.sound.metrics import Metrics
from pinna.sound.protocol import INSTANCES, SETTINGS, Series, Status

if TYPE_CHECKING:  # sounds need neither the rig nor the solver, which are slow to import
    from pinna.rig.interface import Rig
    from pinna.solver.skin_map import SkinMap
    from pinna.sound.audibility import Experiment
    from pinna.sound.trials import Trial

EAR_INSTANCES = 4  # fewer than for sounds alone, as each is heard from four directions by two ears
HIGHEST_HZ = 18000.0  # where the model of localisation ends

Stored = str | Path | Records  # a file, or its contents, whole or in batches
GivenRanks = str | Path | Mapping[float, float] | None


class Subject(Enum):
    """What can be studied."""

    TEXTURE = auto()
    RECORDINGS = auto()
    PARAMETER = auto()
    PREDICTIONS = auto()
    SKIN = auto()

    @classmethod
    def of(cls, subject: object, band: object = None) -> Subject:
        """A `band` asks for the skin's map. A file or a folder goes before a texture of the same name."""
        if band is not None:
            return cls.SKIN
        if not isinstance(subject, str | Path):
            return cls.PREDICTIONS
        path = Path(subject)
        if path.is_dir():
            return cls.RECORDINGS
        if subject in NAMES:
            return cls.PARAMETER
        if path.exists():
            return cls.PREDICTIONS
        if textures.find_texture(str(subject)):
            return cls.TEXTURE
        raise PinnaError(
            f"{subject} is no texture, ear parameter or file; `texture_table()` and `parameter_table()` list the names"
        )


@dataclass(frozen=True, kw_only=True)
class Sensitivity:
    """What `sensitivity()` found. `plot_sensitivity()` draws it.

    - `title`: what was studied.
    - `measures`: the columns of `distances` that hold distances.
    - `distances`: a row for each `setting` but the first, with its distances from that. For ears, a row for each
      `answer` with its distances from the true ear: first the floor, which is that ear remeshed, and last, for scale,
      another instance of the sound. For the skin, a row for each of the places that matter most.
    - `correlations`: a row for each measure, with `pearson` and, for sounds, `consistency` in %. None for predictions.
    - `means`: for predictions of several ears, the mean of each answer's rows. Else None.
    - `skin`: for a band, the `SkinMap` of the ear. Else None.
    """

    title: str
    measures: tuple[str, ...]
    distances: Table
    correlations: Table | None = None
    means: Table | None = None
    skin: SkinMap | None = None

    @property
    def sections(self) -> list[Table]:
        """The tables that it has, with the summary first."""
        return [table for table in (self.correlations, self.means, self.distances) if table is not None]


def _ranks_of(given: GivenRanks, settings: Sequence[float]) -> Ranks | None:
    if given is None:
        return None
    if isinstance(given, Mapping):
        return checked_ranks(given, settings, "`ranks`")
    return read_ranks(Path(given), settings)


def _batches(stored: Stored, rig: Rig | None = None) -> Iterable[Record]:
    if isinstance(stored, str | Path):
        from pinna.exchange.reading import read

        return read(stored, rig, text="parameters")
    return batches_of(stored)


def _whole(stored: Stored | Head) -> Record:
    batches = [] if isinstance(stored, Head) else list(_batches(stored))
    if isinstance(stored, Head) or any(isinstance(batch, Heads) for batch in batches):
        raise PinnaError("a head's skin is mapped for a band of frequencies; give `band`, such as 6000 to 12000 Hz")
    if not batches:
        raise PinnaError("there are no ears; give a file or its batches")
    return join(batches)


def _by_network(predictions: Any) -> list[Record]:
    if isinstance(predictions, list | tuple) and predictions:
        return [_whole(stored) for stored in predictions]
    return [_whole(predictions)]


def _of_sounds(
    name: str, settings: Sequence[float], series: Series, metrics: Metrics, ranks: GivenRanks, progress: Status
) -> Sensitivity:
    mean_ranks = _ranks_of(ranks, settings)
    curves = protocol.distance_curves(series, metrics, progress)
    return Sensitivity(
        title=f"{name}: distance from setting {settings[0]:g}",
        measures=tuple(metrics.names),
        distances=Table.of({"id": name, **row} for row in curves.rows()),
        correlations=Table.of({"id": name, **row} for row in curves.correlations(mean_ranks)),
    )


def _measures_in(row: Row) -> tuple[str, ...]:
    return tuple(name for name, value in row.items() if isinstance(value, float) and name != "setting")


def _rows_of(trials: Sequence[Trial], experiment: Experiment) -> list[Row]:
    if experiment.folder:
        experiment.folder.mkdir(exist_ok=True)
    return [row for trial in trials for row in experiment.rows(trial)]


def _base_ear(base: Stored | None, rig: Rig | None) -> Ears:
    from pinna.rig.interface import matching_rig
    from pinna.sound.trials import undeformed

    if base is None:
        return undeformed(rig)
    ear = only_ear(_batches(base, rig), "`base`", "give one, as `fit()` makes it with `side`").require(Ears)
    matching_rig(ear.rig, ear.source, rig)
    return ear


def _of_sweep(trial: Trial, experiment: Experiment, ranks: GivenRanks) -> Sensitivity:
    settings = [answer.setting for answer in trial.answers if answer.setting is not None]
    mean_ranks = _ranks_of(ranks, [0, *settings])
    rows = _rows_of([trial], experiment)
    curve = [row for row in rows if "setting" in row]
    columns = curve[0].keys()
    measures = _measures_in(curve[0])
    return Sensitivity(
        title=trial.name,
        measures=measures,
        distances=Table.of({name: row.get(name) for name in columns} for row in rows),
        correlations=Table.of({"id": trial.name, **protocol.correlation(name, curve, mean_ranks)} for name in measures),
    )


def _means_by_answer(rows: Sequence[Row]) -> list[Row]:
    by_answer = defaultdict(list)
    for row in rows:
        by_answer[row["answer"]].append(row)
    means = []
    for group in by_answer.values():
        distances = {name: float(np.mean([row[name] for row in group])) for name in _measures_in(group[0])}
        means.append({**group[0], "id": f"mean of {len(group)}", **distances})
    return means


def _of_predictions(trials: Sequence[Trial], experiment: Experiment) -> Sensitivity:
    rows = _rows_of(trials, experiment)
    return Sensitivity(
        title=f"mean of {len(trials)}",
        measures=_measures_in(rows[0]),
        distances=Table.of(rows),
        means=Table.of(_means_by_answer(rows)) if len(trials) > 1 else None,
    )


def _of_skin(subject: Any, band: tuple[float, float], side: str, seed: int, rig: Rig | None, note: Note) -> Sensitivity:
    from pinna.heads.making import head
    from pinna.solver.given import as_head
    from pinna.solver.skin_map import skin_map

    if not isinstance(subject, Head):
        record = join(list(islice((row for batch in _batches(subject, rig) for row in batch.parts(1)), 3)))
        subject = head(record, rig=rig, note=note) if isinstance(record, Ears) else as_head(record)
    skin = skin_map(subject, band, side, seed, note)
    return Sensitivity(
        title=f"{subject.name}, {side} ear: where a millimetre matters from {band[0]:g} to {band[1]:g} Hz",
        measures=("change",),
        distances=Table.of({"id": f"{subject.name}-{side}", **row} for row in skin.peaks()),
        skin=skin,
    )


def _check_count(name: str, count: int | None, least: int) -> None:
    if count is not None and count < least:
        raise PinnaError(f"`{name}` is {count}; give {least} or more")


@one_blas_thread()
def sensitivity(
    subject: Stored | list[Stored] | Head,
    control: str | None = None,
    *,
    metrics: Metrics | None = None,
    ranks: GivenRanks = None,
    settings: int = SETTINGS,
    instances: int | None = None,
    controls: Mapping[str, float] | None = None,
    seed: int = 0,
    reach: float | None = None,
    base: Stored | None = None,
    ears: int = 1,
    texture: str = "applause",
    highest: float = HIGHEST_HZ,
    keep: str | Path | None = None,
    band: tuple[float, float] | None = None,
    side: str = "left",
    rig: Rig | None = None,
    progress: Status = ignore,
    note: Note = warn,
) -> Sensitivity:
    """Find which metrics follow a sound's control, or a change of the ear.

    Each setting is compared with the first, and each metric's curve is correlated with listeners' ranks or, as a
    proxy, with the setting. For ears, each setting takes one HRTF, and shape, HRTF and sound distances stand side by
    side. With a `band`, it finds instead where on an ear a millimetre matters.

    - `subject`: a texture's name, a folder of recordings, an ear parameter's name, or predictions with their true ears.
      Predictions are a file, a record or what `predict()` gives, or a list with one of those for each network.
      With a `band`, it is a head, or the one or two ears to make one of.
    - `control`: the texture's control that is swept; by default its first.
    - `metrics`: the distances between sounds; by default all but FAD.
    - `ranks`: listeners' mean rank by setting, or a CSV file with `setting,rank` and a row for each response.
    - `settings`: how many a texture's control or an ear parameter takes, with the first.
    - `instances`: clips of a texture for each setting; by default 10, and for ears 4.
    - `controls`: values from 0 to 1 for the texture's other controls.
    - `seed`: of the textures, and of the random signs that estimate a map.
    - `reach`: an ear parameter's change at the last setting, in its own unit; by default three sampling ranges.
    - `base`: the one ear from which a parameter is swept; by default the template.
    - `ears`: so many of the predictions are taken, from the start.
    - `texture`: what ears hear.
    - `highest`: the Hz up to which ears are solved and compared.
    - `keep`: a folder that keeps the ears' HRTFs, so that a run which was stopped goes on where it was.
    - `band`: the lower and the upper frequency in Hz, for which the skin is mapped.
    - `side`: the ear that is mapped.
    - `rig`: your own rig, if the ears belong to one.
    - `progress`: hears a line of text as each setting or HRTF begins.
    - `note`: hears what had to be repaired before a head was solved.
    """
    kind = Subject.of(subject, band)
    if control is not None and kind is not Subject.TEXTURE:
        raise PinnaError(f"only a texture has a control such as {control!r}; leave it out")
    if ranks is not None and kind is Subject.PREDICTIONS:
        raise PinnaError("predictions have no settings to rank; leave out `ranks`")
    if band is not None:
        check_choice("side", side, SIDES)
        return _of_skin(subject, band, side, seed, rig, note)
    _check_count("settings", settings, LEAST_SETTINGS)
    _check_count("instances", instances, 1)
    _check_count("ears", ears, 1)
    metrics = metrics or Metrics()

    if kind is Subject.TEXTURE:
        name = str(subject)
        control = control or textures.controls_of(name)[0]
        clips = protocol.texture_series(name, control, controls or {}, settings, instances or INSTANCES, seed)
        return _of_sounds(f"{name} {control}", protocol.control_settings(settings), clips, metrics, ranks, progress)
    if kind is Subject.RECORDINGS:
        files = recordings(Path(str(subject)))
        recorded = ((setting, map(read_sound, paths)) for setting, paths in files.items())
        return _of_sounds(str(subject), list(files), recorded, metrics, ranks, progress)

    from pinna.solver.settings import Settings
    from pinna.sound.audibility import Experiment
    from pinna.sound.trials import prediction_trials, sweep

    sounds = [textures.texture(texture, controls, (seed, instance)) for instance in range(instances or EAR_INSTANCES)]
    folder = None if keep is None else Path(keep)
    experiment = Experiment(sounds, metrics, Settings(highest=highest), folder, rig, progress, note)
    if kind is Subject.PARAMETER:
        return _of_sweep(sweep(str(subject), reach, settings, _base_ear(base, rig)), experiment, ranks)
    return _of_predictions(prediction_trials(_by_network(subject), ears, rig), experiment)
