"""The steps that learn the restoration, on ears whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest

import pinna
from pinna.calibration import inversion, rounds, training
from pinna.calibration.landscapes import CURVATURE, DAMPING, Landscape, flat, probed
from pinna.calibration.listeners import Change, Listener
from pinna.geometry.mesh import Mesh
from pinna.judging.directional import EDGES_HZ
from pinna.restoration.controls import controls_of
from pinna.restoration.relief import Relief

pytestmark = pytest.mark.slow

HIGHEST = EDGES_HZ[19]
GRID = pinna.read_grid("sphere")[::9]


def deeper_cymba(rig, relief, mm):
    in_cymba = 1.0 * (rig.region_names[rig.regions] == "cymba_conchae")
    return Change(-mm * relief.blur(in_cymba, 3) * controls_of(rig).free, np.zeros(3))


@pytest.fixture(scope="module")
def listener(rig):
    """The template, with the measurement of a right ear whose cymba is 1.5 mm deeper."""
    relief = Relief(Mesh(rig.rest, rig.faces))
    detail = deeper_cymba(rig, relief, 1.5).moves[:, None] * relief.directions
    true = replace(pinna.parameter_batch(["true"], pinna.DEFAULT[None]), detail=detail[None])
    measured = pinna.hrtf(pinna.head(true), pinna.Settings(highest=HIGHEST, fineness=0.7), "right", GRID)
    return Listener(rig, rig.rest.astype(float), measured, "right")


def test_the_loss_is_least_at_the_truth_and_its_slope_leads_there(listener, rig):
    changes = [deeper_cymba(rig, listener.relief, mm) for mm in (0.2, 0.5, 0.8, 1.5)]
    (low, _), (_, slope), (high, _), (true, _) = (listener.loss(change, HIGHEST) for change in changes)
    assert true < 0.05 * low
    assert slope.moves @ (changes[2].moves - changes[0].moves) == pytest.approx(high - low, rel=0.25)


def test_probes_tell_where_a_change_is_heard(listener, rig):
    cymba = deeper_cymba(rig, listener.relief, 0.5)
    lobule = Change(-0.5 * listener.relief.blur(1.0 * (rig.region_names[rig.regions] == "lobulus")), np.zeros(3))
    probes = probed(listener, deeper_cymba(rig, listener.relief, 0))
    in_cymba, on_lobule = (np.linalg.norm(probes @ flat(change)) for change in (cymba, lobule))
    assert 0.2 < in_cymba < 2 and on_lobule < in_cymba / 2


def test_inversion_finds_the_hollow_that_was_filled(listener, rig, monkeypatch):
    monkeypatch.setattr(inversion, "STAGES", [(HIGHEST, 6)])
    change, score = inversion.inverted(listener)
    before, _ = listener.loss(deeper_cymba(rig, listener.relief, 0), HIGHEST)
    assert score < before**0.5 / 2 and change.moves[rig.region_names[rig.regions] == "cymba_conchae"].mean() < -0.3


def test_a_landscape_is_its_score_at_its_centre_and_has_its_slope():
    landscape = Landscape(np.ones(5), 2.0, np.array([4.0, 0, 0, 0, 0]), np.eye(5)[1:2])
    areas = np.array([0.5, 0.5])
    assert landscape.squared_score(np.ones(5), areas) == 4
    assert landscape.squared_score(1 + 1e-6 * np.eye(5)[0], areas) == pytest.approx(4 + 4e-6, abs=1e-10)
    assert landscape.squared_score(1 + np.eye(5)[1], areas) == pytest.approx(4 + CURVATURE + DAMPING / 2)


def test_training_learns_to_deepen_a_filled_hollow_and_to_leave_a_whole_one(rig, monkeypatch):
    monkeypatch.setattr(training, "STEPS", 250)
    relief = Relief(Mesh(rig.rest, rig.faces))
    missing = deeper_cymba(rig, relief, 2).moves
    true = rig.rest + missing[:, None] * relief.directions
    zeros = np.zeros(len(true) + 3)
    depth = np.r_[missing, 0, 0, 0] / (missing @ missing)  # 1 for the whole of what is missing
    lessons = [
        training.Lesson(training.examples_of(rig, shape, seed=0), Landscape(centre, 1.0, zeros, 5 * depth[None]))
        for shape, centre in ((true, zeros), (rig.rest, np.r_[missing, 0, 0, 0]))
    ]
    restorer = training.trained(rig, lessons)
    filled, whole = (restorer.moves(Relief(Mesh(shape, rig.faces)))[0] @ depth[:-3] for shape in (rig.rest, true))
    assert filled > 0.7 and abs(whole) < 0.2


def test_no_fold_learns_from_its_own_people(tmp_path, monkeypatch):
    study = rounds.Study(tmp_path, tmp_path, tuple("abcdefg"))
    monkeypatch.setattr(rounds.Study, "complete", lambda _, ear: training.Lesson(ear, None))
    monkeypatch.setattr(rounds.Study, "scanned", lambda _, ear: ear)
    monkeypatch.setattr(rounds.Study, "landscape", lambda _, number, ear: ear)
    monkeypatch.setattr(rounds.Study, "inversion", lambda _, ear: ear)
    for person in study.people:
        for number in (0, 2):
            lessons = study.lessons(number, study.fold_of(person))
            taught = {ear.person for lesson in lessons for ear in lesson if ear}
            assert person not in taught and len(taught) >= 5
    assert {lesson.examples for lesson in study.lessons(1, rounds.ALL)} == set(study.ears)
    with pytest.raises(pinna.PinnaError, match="has 0 people"):
        rounds.study_of(tmp_path, tmp_path, [])
