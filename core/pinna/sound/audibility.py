"""What a change of the ear does: to its shape, to its HRTF, to predicted localisation, and to the sound metrics."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.spatial import cKDTree

from pinna.aliases import Note, Row
from pinna.data import parameters
from pinna.data.directions import unit_vectors
from pinna.data.ears import Ears, with_true_ears
from pinna.data.hrtf import Hrtf
from pinna.data.record import Record
from pinna.data.sound import Sound
from pinna.errors import PinnaError, ignore
from pinna.files.sofa import read_sofa
from pinna.files.sofa_writing import write_sofa
from pinna.heads.making import head
from pinna.judging.comparison import hrtf_distance
from pinna.metrics.distances import distance
from pinna.rig.interface import Rig, matching_rig
from pinna.rig.meshing import left_meshes
from pinna.rig.sampling import parameter_batch
from pinna.solver.identity import solver_name
from pinna.solver.pipeline import hrtf
from pinna.solver.solution import Settings
from pinna.sound.binaural import spatialised
from pinna.sound.metrics import Features, Metrics, mean_of

DIRECTIONS = (0, 0), (0, 60), (60, 0), (180, 0)  # from which the sounds come
REGRADING = 1.02  # a change of fineness that gives another mesh of the same quality
FLOOR, INSTANCE = "floor: remeshed", "scale: another instance"
HRTF_FIGURES = "lsd", "lsd_own_side", "polar_error", "quadrant_errors"


def undeformed(rig: Rig | None = None) -> Ears:
    """The rig's own ear."""
    return parameter_batch(["template"], parameters.DEFAULT[None], rig)


@dataclass(frozen=True)
class Trial:
    """Single ears that are each compared with the true one, under their labels."""

    labels: Row
    true: Ears
    others: list[tuple[Row, Ears]]


def sweep(name: str, reach: float | None, settings: int, base: Ears) -> Trial:
    """One parameter, moved from the base ear by up to `reach`: by default three times its sampling range."""
    column = parameters.NAMES.index(name)
    start = base.parameters[0]
    if reach is None:
        reach = min(3 * parameters.REACH[column], parameters.HIGH[column] - start[column])
    if not reach:
        raise PinnaError(f"a sweep of {name} from {start[column]:g} would not move it; give another `reach`")
    offsets = np.linspace(0, reach, settings)[1:]
    rows = start + np.outer(offsets, np.arange(len(start)) == column)
    parameters.check(rows, [f"{offset:+g}" for offset in offsets])
    labels: list[Row] = [{"answer": f"{offset:+.4g}", "setting": offset} for offset in offsets.tolist()]
    return Trial({"id": name}, base, [(label, replace(base, parameters=row[None])) for label, row in zip(labels, rows)])


def prediction_trials(batches: Sequence[Record], count: int, rig: Rig | None = None) -> list[Trial]:
    """The first ears of some networks' predictions, with every answer for them, and the unchanged template."""
    known = [with_true_ears(batch, "give the output of `predict()` for rendered parameters") for batch in batches]
    rigs = [matching_rig(batch.rig, batch.source, rig) for batch in batches]
    trials = []
    for true_ear in known[0][1].take(slice(count)).parts(1):
        ear = str(true_ear.id[0])
        others: list[tuple[Row, Ears]] = [({"answer": "template"}, undeformed(rigs[0]))]
        for predictions, _ in known:
            if not len(own := predictions.take(np.flatnonzero(predictions.id == ear)[:1])):
                raise PinnaError(f"{predictions.source} lacks ear {ear}; give predictions of the same ears")
            name = Path(own.source).stem if own.network is None else str(own.network[0])
            others.append(({"answer": name}, own.before_refinement()))
            if own.unrefined is not None:
                others.append(({"answer": f"{name} refined"}, own))
        trials.append(Trial({"id": ear}, true_ear, others))
    return trials


def _with_mirror_image(left: Hrtf) -> Hrtf:
    directions = unit_vectors(left.positions)
    values = np.concatenate([left.values, left.values[cKDTree(directions).query(directions * [1, -1, 1])[1]]], 1)
    return replace(left, sides=("left", "right"), microphones=left.microphones * [[1, 1, 1], [1, -1, 1]], values=values)


@dataclass(frozen=True)
class Experiment:
    """Each ear sits on both sides of the average smooth head, and all hear the same `sounds`.

    HRTFs are kept in `folder`, if one is given, and the same solver does not solve them again.
    """

    sounds: Sequence[Sound]
    metrics: Metrics
    settings: Settings
    folder: Path | None = None
    rig: Rig | None = None
    progress: Note = ignore

    def hrtf(self, ear: Ears, label: str, fineness: float = 1.0) -> Hrtf:
        settings = replace(self.settings, fineness=self.settings.fineness * fineness)
        shape = b"".join(part.tobytes() for part in (ear.parameters, ear.detail) if part is not None)
        name = hashlib.sha256(shape + f"{ear.rig} {settings} {solver_name()}".encode()).hexdigest()[:12]
        path = self.folder and self.folder / f"{name}.sofa"
        if path and path.exists():
            return read_sofa(path, ignore)
        self.progress(f"solving {label}")
        left = ear.as_type(Ears, id=np.array([label]), side=None, history=())
        found = _with_mirror_image(hrtf(head([left], rig=self.rig, note=ignore), settings, "left", note=ignore))
        if path:
            write_sofa(path, found)
        return found

    def _heard(self, through: Hrtf) -> Iterator[list[Features]]:
        """For each direction, all sounds, within the solved band."""
        for direction in DIRECTIONS:
            heard = (spatialised(through, sound, [direction]) for sound in self.sounds)
            yield [self.metrics.features(sound.below(self.settings.highest)) for sound in heard]

    def _sound_figures(self, pairs: Iterable[tuple[list[Features], list[Features]]]) -> Row:
        metrics = self.metrics
        rows = [mean_of([metrics.between(*p, fad=False) for p in zip(a, b)]) | metrics.pooled(a, b) for a, b in pairs]
        return {name: mean_of(rows)[name] for name in metrics.names}

    def rows(self, trial: Trial) -> Iterator[Row]:
        """The floor that remeshing alone gives, each other ear, and for scale another instance of the sound."""
        name = str(trial.labels["id"])
        own, true = self.hrtf(trial.true, name), left_meshes(trial.true, self.rig).mesh()
        heard, covers = list(self._heard(own)), self.metrics.labels(round(min(own.rate, 2 * self.settings.highest)))
        floor: Row = {"answer": FLOOR}
        for labels, ear in [(floor, trial.true), *trial.others]:
            other = self.hrtf(ear, f"{name}, {labels['answer']}", REGRADING if labels["answer"] == FLOOR else 1.0)
            shape, acoustic = (
                distance(left_meshes(ear, self.rig).mesh(), true),
                hrtf_distance(other, own, self.settings.highest, note=ignore)[0],
            )
            figures = {key: shape[key] for key in ("hausdorff", "mean")}
            figures |= {key: acoustic[key] for key in HRTF_FIGURES if key in acoustic}  # a low band has no localisation
            yield {**trial.labels, **labels, **figures, **self._sound_figures(zip(self._heard(other), heard)), **covers}
        if len(self.sounds) > 1:
            halves = ((clips[::2], clips[1::2]) for clips in heard)
            yield {**trial.labels, "answer": INSTANCE, **self._sound_figures(halves), **covers}


def figures_of(row: Row) -> list[str]:
    return [name for name, value in row.items() if isinstance(value, float) and name != "setting"]


def averaged(rows: Sequence[Row]) -> list[Row]:
    """The mean over the ears, for each kind of answer."""
    groups = {answer: [row for row in rows if row["answer"] == answer] for answer in (row["answer"] for row in rows)}
    return [
        {
            **group[0],
            "id": f"mean of {len(group)}",
            **{n: float(np.mean([r[n] for r in group])) for n in figures_of(group[0])},
        }
        for group in groups.values()
    ]
