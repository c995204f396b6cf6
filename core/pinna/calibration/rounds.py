"""Learns a restorer from a folder of people, and one for each fold of a cross-validation.

Round 0 learns from each person's left ear as `inversion` completes it. After each round, every ear is restored by the
network that never saw its owner, and solved. That gives a cross-validated score, and a landscape at just the shape that
a new listener would get. The next round learns from those, so the rounds lower the true score and not a distance in mm.

No fold's network is fitted to a landscape of its own people. They reach it only at second order, by helping to choose
the shapes at which the others' landscapes are taken.
"""

import shutil
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from loky import get_reusable_executor

from pinna.aliases import Note
from pinna.calibration.inversion import inverted
from pinna.calibration.landscapes import Landscape, flat, probed
from pinna.calibration.listeners import Change, Listener
from pinna.calibration.training import Examples, Lesson, examples_of, trained
from pinna.data.ears import SIDES
from pinna.errors import PinnaError, ignore
from pinna.files.atomic import new_file
from pinna.files.mesh_reading import read_mesh
from pinna.files.sofa import read_sofa
from pinna.fitting.scans import fit
from pinna.parallel import cores
from pinna.restoration.network import Restorer
from pinna.rig.template import template

FOLDS = 5
ROUNDS = 6  # after the first
LAST_HOLD = 3.0  # dB² per mm²: the last round takes back much of what the others have moved in plain sight
INVERTED_SIDE = "left"  # a person's other ear is too like it to be worth another inversion
SCAN_REPEATS = 2  # how much more a scan counts than a complete ear; more restores scans better, and spoils those more
ALL = FOLDS  # the number of the fold that leaves nobody out
ONE_CORE = dict.fromkeys(("LOKY_MAX_CPU_COUNT", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")  # for each worker

Arrays = Mapping[str, Any]


class Ear(NamedTuple):
    person: str
    side: str

    def __str__(self) -> str:
        return f"{self.person}_{self.side}"


@dataclass(frozen=True)
class Study:
    """The `people` of a `folder`. Each step is made once, and then read from the folder `work`."""

    folder: Path
    work: Path
    people: tuple[str, ...]

    @property
    def ears(self) -> list[Ear]:
        return [Ear(person, side) for side in SIDES for person in self.people]

    def fold_of(self, person: str) -> int:
        return self.people.index(person) % FOLDS

    def _kept(self, name: str, make: Callable[[], Arrays]) -> Arrays:
        path = self.work / f"{name}.npz"
        if not path.exists():
            arrays = make()
            with new_file(path, ".npz") as part:
                np.savez(part, **arrays)
        with np.load(path) as stored:
            return dict(stored)

    def vertices(self, ear: Ear) -> np.ndarray:
        """(v, 3): its fit, as scanned."""

        def make() -> Arrays:
            (found,) = fit(read_mesh(self.folder / f"{ear}.ply"), ear.side, name=str(ear), note=ignore)
            return {"vertices": found.vertices().astype(float)}

        return self._kept(f"fit-{ear}", make)["vertices"]

    def listener(self, ear: Ear) -> Listener:
        return Listener(template(), self.vertices(ear), read_sofa(self.folder / f"{ear.person}.sofa", ignore), ear.side)

    def inversion(self, ear: Ear) -> Landscape:
        """About the change that explains its measurement."""

        def make() -> Arrays:
            listener = self.listener(ear)
            change, score = inverted(listener)
            return change._asdict() | {"score": score, "probes": probed(listener, change)}

        found = self._kept(f"inversion-{ear}", make)
        centre = flat(Change(found["moves"], found["shift"]))
        return Landscape(centre, found["score"], np.zeros_like(centre), found["probes"])

    def complete(self, ear: Ear) -> Lesson:
        """The inverted ear, whose skin needs no change, and the same with flaws."""
        landscape = self.inversion(ear)
        moves, shift = np.split(landscape.centre, [-3])

        def make() -> Arrays:
            relief = self.listener(ear).relief
            vertices = relief.mesh.vertices + moves[:, None] * relief.directions
            return examples_of(template(), vertices, seed=2 * self.ears.index(ear))._asdict()

        examples = Examples(**self._kept(f"complete-{ear}", make))
        return Lesson(examples, landscape._replace(centre=flat(Change(0 * moves, shift))))

    def landscape(self, number: int, ear: Ear) -> Landscape:
        """Where a round's network puts an ear that it never saw. The first round's probes serve all."""

        def make() -> Arrays:
            listener = self.listener(ear)
            change = Change(*self.restorer(number, self.fold_of(ear.person)).moves(listener.relief))
            loss, slope = listener.loss(change)
            probes = self.landscape(0, ear).probes if number else probed(listener, change)
            return Landscape(flat(change), np.sqrt(loss), flat(slope), probes)._asdict()

        return Landscape(**self._kept(f"landscape{number}-{ear}", make))

    def scanned(self, ear: Ear) -> Examples:
        """The fit, and the same with more flaws."""

        def make() -> Arrays:
            return examples_of(template(), self.vertices(ear), seed=2 * self.ears.index(ear) + 1)._asdict()

        return Examples(**self._kept(f"scanned-{ear}", make))

    def lessons(self, number: int, fold: int) -> list[Lesson]:
        """For a round, from all people but a fold's."""
        ears = [ear for ear in self.ears if self.fold_of(ear.person) != fold]
        inverted_ears = [ear for ear in ears if ear.side == INVERTED_SIDE]
        if number:
            scans = [Lesson(self.scanned(ear), self.landscape(number - 1, ear)) for ear in ears]
        else:
            scans = [Lesson(self.scanned(ear), self.inversion(ear)) for ear in inverted_ears]
        return [self.complete(ear) for ear in inverted_ears] + SCAN_REPEATS * scans

    def restorer_file(self, number: int, fold: int) -> Path:
        return self.work / f"round{number}-fold{fold}.h5"

    def restorer(self, number: int, fold: int) -> Restorer:
        path = self.restorer_file(number, fold)
        if not path.exists():
            restorer = trained(template(), self.lessons(number, fold), hold=LAST_HOLD if number == ROUNDS else 0)
            with new_file(path, ".h5") as part:
                restorer.save(part)
        return Restorer.load(path)


def on_all_cores[Item, Result](step: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    warnings.filterwarnings("ignore", "A worker was restarted")  # loky takes the solver's memory for a leak
    return list(get_reusable_executor(cores(), env=ONE_CORE).map(step, items))


def study_of(folder: Path, work: Path, left_out: Collection[str]) -> Study:
    """Of those who have both ears and a measurement."""
    measured = sorted(path.stem for path in folder.glob("*.sofa") if path.stem not in left_out)
    people = [name for name in measured if all((folder / f"{Ear(name, side)}.ply").exists() for side in SIDES)]
    if len(people) < FOLDS:
        raise PinnaError(f"{folder} has {len(people)} people with both ears and a SOFA file; give {FOLDS} or more")
    work.mkdir(exist_ok=True)
    return Study(folder, work, tuple(people))


def calibrate(folder: Path, work: Path, left_out: Collection[str], report: Note) -> None:
    """Write all.h5 into `work`, and for each person without-NAME.h5, which has not learnt from them."""
    study = study_of(folder, work, left_out)
    on_all_cores(study.scanned, study.ears)
    lessons = on_all_cores(study.complete, [ear for ear in study.ears if ear.side == INVERTED_SIDE])
    report(f"inverted {len(lessons)} ears, to {np.mean([each.landscape.score for each in lessons]):.2f} dB")
    for number in range(ROUNDS + 1):
        on_all_cores(partial(study.restorer, number), range(FOLDS + (number == ROUNDS)))
        scores = [landscape.score for landscape in on_all_cores(partial(study.landscape, number), study.ears)]
        report(f"round {number}: {np.mean(scores):.3f} dB on people left out")

    shutil.copy(study.restorer_file(ROUNDS, ALL), work / "all.h5")
    for person in study.people:
        shutil.copy(study.restorer_file(ROUNDS, study.fold_of(person)), work / f"without-{person}.h5")
