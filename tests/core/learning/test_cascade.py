from dataclasses import replace

import numpy as np
import pytest
import trimesh

import pinna
from pinna import Cameras, Flaws
from pinna.data.joining import join
from pinna.data.parameters import GROUPS, LOCATIONS
from pinna.geometry.nearest import distances_to
from pinna.learning.shipped import SHIPPED


def means(views, network=None, refine=False):
    answers = join(list(pinna.predict(views, network, refine=refine)))
    scores = pinna.score([answers]).columns
    return answers, [scores[name].mean() for name in ("hausdorff", "mean", "median")]


def test_the_shipped_network_meets_its_goals_with_no_solver():
    answers, figures = means(pinna.render(pinna.sample(40, 12)))
    claimed = np.array([0.023, 0.0032, 0.0018])  # over 2,000 ears, in docs/study.md
    assert (np.array(figures) < claimed).all() and SHIPPED.stat().st_size < 10e6
    assert (answers.rows["parameters"] == pinna.DEFAULT)[:, ~LOCATIONS].all()
    assert answers.rows["residual"].max() < 0.1 and not answers.rows["poor"].any()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("vary", "rendering", "unrefined", "refined"),
    [
        ("all", {}, 0.15, 0.01),
        ("location", {"cameras": Cameras.standard(3, 100)}, 0.1, 0.01),
        ("location", {"flaws": Flaws(1, 0.1, 30, 0, 0.3)}, 0.2, 0.01),
        ("location", {"flaws": Flaws(depth_noise=0.3)}, 0.15, 0.08),
    ],
)
def test_it_copes_with_other_ears_cameras_and_flaws(vary, rendering, unrefined, refined):
    views = list(pinna.render(pinna.sample(3, 4, [vary]), **rendering))
    assert means(views)[1][1] < unrefined and means(views, refine=True)[1][1] < refined


@pytest.mark.slow
def test_what_is_no_ear_is_flagged():
    ball = trimesh.creation.icosphere(3, 22)
    meshes = pinna.Batch("meshes", {"id": np.array(["ball"]), "vertices": ball.vertices[None]}, {"faces": ball.faces})
    (views,) = pinna.render([meshes])
    with pytest.warns(pinna.PinnaWarning, match=r"flagged 1 as POOR.*\(ball\)"):
        (unrefined,) = pinna.predict([views], refine=False)
    assert unrefined.poor.all()
    assert next(pinna.predict([views])).rows["poor"].all()
    blank = replace(views, depth=np.zeros(views.depth.shape, np.uint16))
    assert next(pinna.predict([blank])).rows["poor"].all()


@pytest.mark.slow
def test_a_real_ear_is_followed(data, rig):
    path = data / "ears/aligned/ict_seed1.ply"
    (answer,) = pinna.predict(pinna.render(pinna.read(path)))
    pinna_alone = rig.vertices(answer.rows["parameters"][0])[rig.region_names[rig.regions] != "scalp"]
    gaps = distances_to(pinna.read_mesh(path), pinna_alone, surface=True)
    assert np.sqrt(np.mean(gaps**2)) < 0.6 and not answer.rows["poor"][0]


@pytest.mark.slow
@pytest.mark.parametrize("depth", [True, False])
def test_a_cascade_learns_quickly(depth):
    network = pinna.train(arch="cascade", epochs=3, depth=depth, ears=480, views=3, size=128, device="cpu")
    views = pinna.render(pinna.sample(10), Cameras.standard(3, 128))
    assert means(views, network)[1][1] < 0.33  # the template's is 0.43


def test_flaws_have_their_stated_size(rig):
    def drawn(**amounts):
        (views,) = pinna.render(pinna.sample(1), flaws=Flaws(**amounts), seed=2)
        return np.asarray(views.rows["image"])[0], pinna.millimetres(np.asarray(views.rows["depth"])[0])

    image, depth = drawn()
    assert np.nanstd(drawn(depth_noise=0.4)[1] - depth) == pytest.approx(0.4, rel=0.02)
    assert np.isfinite(drawn(holes=0.3)[1]).sum() / np.isfinite(depth).sum() == pytest.approx(0.7, abs=0.02)
    assert 10 < np.abs(np.nanmedian(drawn(distance_error=0.1)[1] - depth, (1, 2))).max() < 21
    lit, same = drawn(lamp_jitter=30)
    assert np.array_equal(same, depth, equal_nan=True) and np.abs(lit - image.astype(int))[image > 0].mean() > 10
    assert np.array_equal(drawn(jitter=1)[0], drawn(jitter=1)[0]) and not np.array_equal(drawn(jitter=1)[0], image)
    with pytest.raises(pinna.PinnaError, match="`holes` is 30"):
        Flaws(holes=30)


@pytest.mark.slow
def test_ears_just_off_the_studys_task_and_far_off_it_are_refined_exactly(draw):
    changes = {
        "shape.scapha_depth": 0.2,
        "shape.cavum_conchae_depth": 0.02,
        "shape.upper_helix_depth": -1,
        "helix_middle.scale": 0.45,
        "tragus.end.rotation.y": 3,
        "pose.location.y": 0.3,
        "pose.rotation.z": 0.5,
        "pose.scale.x": 0.01,
    }
    ears = draw(len(changes), seed=21)
    for ear, (name, change) in zip(ears, changes.items()):
        ear[pinna.NAMES.index(name)] += change
    ears = np.vstack([ears, draw(3, seed=22, vary=GROUPS, spread=2)])
    answers = pinna.predict(pinna.render([pinna.parameter_batch(list(map(str, range(len(ears)))), ears)]))
    assert pinna.score(answers).columns["hausdorff"].max() < 0.01
