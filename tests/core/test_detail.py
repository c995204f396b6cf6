"""A fit's detail is part of the ear in every stage."""

from dataclasses import replace

import numpy as np
import pytest

import pinna
from pinna.exchange.folder_writing import write_folder
from pinna.exchange.folders import read_folder
from pinna.metrics.pairs import prediction_pairs
from pinna.sound.trials import prediction_trials, sweep

CAMERAS = pinna.Cameras.standard(1, 32)


@pytest.fixture(scope="module")
def fit(rig):
    bare = pinna.parameter_batch(["fit"], pinna.DEFAULT[None])
    detail = np.float32(0.5 * np.sin(rig.rest / 8))[None]
    return replace(bare, detail=detail, side=np.array(["right"]))


@pytest.mark.slow
@pytest.mark.parametrize("way", ["direct", "meshes", "meshes of pinna 0.2", "folder", "dataset"])
def test_predictions_are_scored_against_the_ear_that_was_drawn(fit, rig, tmp_path, way):
    (source,) = pinna.mesh([fit]) if "meshes" in way else [fit]
    if "0.2" in way:
        source = replace(source, detail=None)
    views = pinna.render([source], CAMERAS)
    if way == "folder":
        list(write_folder(tmp_path / "shots", views))
        views = read_folder(tmp_path / "shots")
    if way == "dataset":
        views = pinna.pack([*views, *pinna.render(pinna.sample(1), CAMERAS)])
    pinna.write(path := tmp_path / "predictions.h5", pinna.predict(views, split="all", refine=False))
    true = rig.rest + fit.rows["detail"][0]
    assert next(prediction_pairs(pinna.read(path))).b.vertices == pytest.approx(true, abs=1e-4)
    (trial,) = prediction_trials([pinna.load(path)], 1)
    assert next(pinna.mesh([trial.true])).vertices[0] == pytest.approx(true, abs=1e-4)


def test_a_sweep_keeps_the_detail_of_its_base(fit, rig):
    trial = sweep("tragus.scale", None, 4, fit)
    for ear in (trial.true, *(answer.ear for answer in trial.answers)):
        (meshes,) = pinna.mesh([ear], frame="ear")
        assert meshes.as_left().vertices[0] - rig.vertices(ear.parameters[0]) == pytest.approx(fit.rows["detail"][0])


@pytest.mark.parametrize("order", [1, -1])
def test_ears_with_and_without_detail_share_a_file(fit, tmp_path, order):
    parts = [*pinna.render([fit], CAMERAS), *pinna.render(pinna.sample(2), CAMERAS)][::order]
    pinna.write(tmp_path / "views.h5", parts)
    for joined in (pinna.load(tmp_path / "views.h5"), *pinna.pack(parts)):
        detail = joined.rows["detail"][::order]
        assert np.array_equal(detail[:1], fit.rows["detail"]) and len(detail) == 3 and not detail[1:].any()
