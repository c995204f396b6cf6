"""What a change of the ear does: to its shape, to its HRTF, to predicted localisation, and to the sound metrics."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.spatial import cKDTree

from pinna.acoustics.comparison import hrtf_distance
from pinna.acoustics.head import head
from pinna.acoustics.identity import solver_name
from pinna.acoustics.pipeline import hrtf
from pinna.acoustics.solution import Settings
from pinna.aliases import Note, Row
from pinna.data import parameters
from pinna.data.batch import Batch
from pinna.data.directions import unit_vectors
from pinna.data.hrtf import Hrtf
from pinna.data.sound import Sound
from pinna.errors import PinnaError
from pinna.files.meshes import Mesh
from pinna.files.sofa import read_sofa
from pinna.files.sofa_writing import write_sofa
from pinna.metrics.distances import distance
from pinna.rig.interface import Rig, default_rig, matching_rig
from pinna.rig.meshing import targets, with_detail
from pinna.rig.sampling import parameter_batch
from pinna.sound.binaural import spatialised
from pinna.sound.metrics import Features, Metrics, mean_of

DIRECTIONS = (0, 0), (0, 60), (60, 0), (180, 0)  # from which the sounds come
REGRADING = 1.02  # a change of fineness that gives another mesh of the same quality
FLOOR, INSTANCE = "floor: remeshed", "scale: another instance"
HRTF_FIGURES = "lsd", "lsd_own_side", "polar_error", "quadrant_errors"


@dataclass(frozen=True)
class Ear:
    """Parameters (144,), with a fit's detail (v, 3) if it has any."""

    parameters: np.ndarray
    detail: np.ndarray | None = None

    @classmethod
    def of(cls, batch: Batch, row: int = 0) -> "Ear":
        return cls(batch.rows["parameters"][row], batch.rows["detail"][row] if "detail" in batch.rows else None)

    def batch(self, name: str, rig: Rig) -> Batch:
        bare = parameter_batch([name], self.parameters[None], rig)
        return bare if self.detail is None else replace(bare, rows={**bare.rows, "detail": self.detail[None]})

    def mesh(self, rig: Rig) -> Mesh:
        return Mesh(with_detail(rig.vertices(self.parameters), self.detail, "the ear"), rig.faces)


TEMPLATE = Ear(parameters.DEFAULT)


@dataclass(frozen=True)
class Trial:
    """Ears that are each compared with the true one, under their labels."""

    labels: Row
    true: Ear
    others: list[tuple[Row, Ear]]


def sweep(name: str, reach: float | None, settings: int, base: Ear = TEMPLATE) -> Trial:
    """One parameter, moved from the base ear by up to `reach`: by default three times its sampling range."""
    column = parameters.NAMES.index(name)
    if reach is None:
        reach = min(3 * parameters.REACH[column], parameters.HIGH[column] - base.parameters[column])
    if not reach:
        raise PinnaError(f"a sweep of {name} from {base.parameters[column]:g} would not move it; give another --reach")
    offsets = np.linspace(0, reach, settings)[1:]
    rows = base.parameters + np.outer(offsets, np.arange(len(base.parameters)) == column)
    parameters.check(rows, [f"{offset:+g}" for offset in offsets])
    labels: list[Row] = [{"answer": f"{offset:+.4g}", "setting": offset} for offset in offsets.tolist()]
    return Trial({"id": name}, base, [(label, Ear(row, base.detail)) for label, row in zip(labels, rows)])


def prediction_trials(predictions: Sequence[Batch], count: int, rig: Rig | None = None) -> list[Trial]:
    """The first ears of some networks' predictions, with every answer for them, and the unchanged template."""
    for batch in predictions:
        matching_rig(batch.require("parameters").rig, batch.source, rig)
        if "target" not in batch.rows:
            raise PinnaError(
                f"{batch.source} has no true ears; give the output of `pinna predict` for rendered parameters"
            )
    trials, true_ears = [], targets(predictions[0])
    for row, ear in enumerate(true_ears.rows["id"][:count]):
        others: list[tuple[Row, Ear]] = [({"answer": "template"}, TEMPLATE)]
        for batch in predictions:
            if not len(own := batch.take(batch.rows["id"] == ear)):
                raise PinnaError(f"{batch.source} lacks ear {ear}; give predictions of the same ears")
            name = str(own.rows.get("network", [Path(batch.source).stem])[0])
            if "unrefined" in own.rows:
                others.append(({"answer": name}, Ear(own.rows["unrefined"][0])))
            others.append(({"answer": name + " refined" * ("unrefined" in own.rows)}, Ear.of(own)))
        trials.append(Trial({"id": str(ear)}, Ear.of(true_ears, row), others))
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
    progress: Note = str

    def hrtf(self, ear: Ear, label: str, fineness: float = 1.0) -> Hrtf:
        rig, settings = self.rig or default_rig(), replace(self.settings, fineness=self.settings.fineness * fineness)
        shape = b"".join(part.tobytes() for part in (ear.parameters, ear.detail) if part is not None)
        name = hashlib.sha256(shape + f"{rig.digest} {settings} {solver_name()}".encode()).hexdigest()[:12]
        path = self.folder and self.folder / f"{name}.sofa"
        if path and path.exists():
            return read_sofa(path)
        self.progress(f"solving {label}")
        found = _with_mirror_image(hrtf(head([ear.batch(label, rig)], rig=rig), settings, "left"))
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
        rig, name = self.rig or default_rig(), str(trial.labels["id"])
        own, true = self.hrtf(trial.true, name), trial.true.mesh(rig)
        heard, covers = list(self._heard(own)), self.metrics.labels(round(min(own.rate, 2 * self.settings.highest)))
        floor: Row = {"answer": FLOOR}
        for labels, ear in [(floor, trial.true), *trial.others]:
            other = self.hrtf(ear, f"{name}, {labels['answer']}", REGRADING if labels["answer"] == FLOOR else 1.0)
            shape, acoustic = (
                distance(ear.mesh(rig), true),
                hrtf_distance(other, own, self.settings.highest)[0],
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
