"""What a change of the ear does: to its shape, to its HRTF, to predicted localisation, and to the sound metrics."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.spatial import cKDTree

from pinna.aliases import Note, Row
from pinna.data.directions import unit_vectors
from pinna.data.ears import Ears
from pinna.data.hrtf import Hrtf
from pinna.data.sound import Sound
from pinna.errors import ignore, warn
from pinna.files.sofa import read_sofa
from pinna.files.sofa_writing import write_sofa
from pinna.geometry.mesh import MIRROR
from pinna.heads.making import head
from pinna.judging.comparison import hrtf_distance
from pinna.metrics.distances import distance
from pinna.rig.interface import Rig
from pinna.rig.meshing import left_meshes
from pinna.solver.identity import solver_name
from pinna.solver.pipeline import hrtf
from pinna.solver.settings import Settings
from pinna.sound.binaural import spatialised
from pinna.sound.metrics import Features, Figures, Metrics, mean_of
from pinna.sound.protocol import Status
from pinna.sound.trials import Trial

DIRECTIONS = (0, 0), (0, 60), (60, 0), (180, 0)  # azimuth and elevation, from which the sounds come
REMESHING = 1.02  # a change of fineness that gives another mesh of the same quality
FLOOR = "floor: remeshed"
ANOTHER_INSTANCE = "scale: another instance"
SHAPE_MEASURES = "hausdorff", "mean"
HRTF_MEASURES = "lsd", "lsd_own_side", "polar_error", "quadrant_errors"


def _with_mirror_image(left: Hrtf) -> Hrtf:
    """Both ears of a symmetric head: the right one hears each source as the left one hears its mirror image."""
    directions = unit_vectors(left.positions)
    _, mirrored = cKDTree(directions).query(directions * MIRROR)
    return replace(
        left,
        sides=("left", "right"),
        microphones=np.vstack([left.microphones, left.microphones * MIRROR]),
        values=np.concatenate([left.values, left.values[mirrored]], axis=1),
    )


def _file_name(ear: Ears, settings: Settings) -> str:
    """A digest of all that decides the ear's HRTF."""
    shape = b"".join(part.tobytes() for part in (ear.parameters, ear.detail) if part is not None)
    digest = hashlib.sha256(shape + f"{ear.rig} {settings} {solver_name()}".encode()).hexdigest()
    return f"{digest[:12]}.sofa"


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
    progress: Status = ignore
    note: Note = warn

    def _hrtf_of(self, ear: Ears, name: str, settings: Settings) -> Hrtf:
        path = self.folder / _file_name(ear, settings) if self.folder else None
        if path and path.exists():
            return read_sofa(path, ignore)
        self.progress(f"solving {name}")
        left_ear = ear.as_type(Ears, id=np.array([name]), side=None, history=())
        smooth_head = head([left_ear], rig=self.rig, note=ignore, as_scanned=True)
        solved = _with_mirror_image(hrtf(smooth_head, settings, "left", note=self.note))
        if path:
            write_sofa(path, solved)
        return solved

    def _heard(self, through: Hrtf) -> Iterator[list[Features]]:
        """For each direction, the features of all sounds within the solved band."""
        for direction in DIRECTIONS:
            binaural = (spatialised(through, sound, [direction]) for sound in self.sounds)
            yield [self.metrics.features(sound.below(self.settings.highest)) for sound in binaural]

    def _sound_distances(self, a: Iterable[list[Features]], b: Iterable[list[Features]]) -> Figures:
        """The mean over the directions. In each, clip meets clip, and FAD pools them."""
        by_direction = []
        for clips_a, clips_b in zip(a, b):
            by_clip = [self.metrics.between(x, y, fad=False) for x, y in zip(clips_a, clips_b)]
            by_direction.append(mean_of(by_clip) | self.metrics.pooled(clips_a, clips_b))
        means = mean_of(by_direction)
        return {name: means[name] for name in self.metrics.names}

    def rows(self, trial: Trial) -> Iterator[Row]:
        """The floor that remeshing alone gives, each answer, and for scale another instance of the sound."""
        true_mesh = left_meshes(trial.true, self.rig).mesh()
        true_hrtf = self._hrtf_of(trial.true, trial.name, self.settings)
        true_sounds = list(self._heard(true_hrtf))
        labels = self.metrics.labels(round(min(true_hrtf.rate, 2 * self.settings.highest)))

        def distances(ear: Ears, name: str, settings: Settings) -> Figures:
            its_hrtf = self._hrtf_of(ear, f"{trial.name}, {name}", settings)
            of_shape = distance(left_meshes(ear, self.rig).mesh(), true_mesh)
            of_hrtf, *_bands = hrtf_distance(its_hrtf, true_hrtf, settings.highest, note=ignore)
            return {
                **{key: of_shape[key] for key in SHAPE_MEASURES},
                **{key: of_hrtf[key] for key in HRTF_MEASURES if key in of_hrtf},  # a low band has no localisation
                **self._sound_distances(self._heard(its_hrtf), true_sounds),
            }

        remeshed = replace(self.settings, fineness=self.settings.fineness * REMESHING)
        yield {"id": trial.name, "answer": FLOOR, **distances(trial.true, FLOOR, remeshed), **labels}
        for answer in trial.answers:
            row: Row = {"id": trial.name, "answer": answer.name}
            if answer.setting is not None:
                row["setting"] = answer.setting
            yield {**row, **distances(answer.ear, answer.name, self.settings), **labels}
        if len(self.sounds) > 1:
            even = (clips[0::2] for clips in true_sounds)
            odd = (clips[1::2] for clips in true_sounds)
            yield {"id": trial.name, "answer": ANOTHER_INSTANCE, **self._sound_distances(even, odd), **labels}
