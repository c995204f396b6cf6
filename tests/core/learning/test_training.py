from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
import torch

import pinna
from pinna.learning.architectures import ARCHITECTURES
from pinna.learning.examples import Rendered
from pinna.learning.recipe import Recipe
from pinna.learning.training import Training


def start(arch, **changes):
    recipe = replace(Recipe(arch, epochs=2, batch_size=4, ears=9, views=1, size=32), **changes)
    return Training(Rendered(recipe), recipe, "cpu")


@pytest.mark.parametrize(("arch", "weights"), [("cnn-reg", 5_836_374), ("swin-xt", 5_847_510)])
def test_weight_counts_are_the_studys(arch, weights):
    assert sum(weight.numel() for weight in ARCHITECTURES[arch].build(50, 256, 54).parameters()) == weights


@pytest.mark.parametrize("arch", ARCHITECTURES)
@pytest.mark.parametrize(("channels", "size"), [(1, 8), (6, 50), (18, 100)])
def test_any_size_and_view_count(arch, channels, size):
    answer = ARCHITECTURES[arch].build(channels, size, 7)(torch.randn(2, channels, size, size))
    assert answer.shape == (2, 7) and answer.isfinite().all()


@pytest.mark.parametrize("arch", ARCHITECTURES)
@pytest.mark.parametrize("reports", [1, 2, 5])
def test_a_resumed_run_ends_with_the_same_network(arch, reports, tmp_path):
    whole, stopped = start(arch), start(arch)
    list(whole.steps())
    list(islice(stopped.steps(), reports))
    pinna.write(tmp_path / "checkpoint.h5", stopped.checkpoint())
    resumed = start(arch)
    resumed.resume(pinna.load(tmp_path / "checkpoint.h5"))
    list(resumed.steps())
    assert resumed.losses == whole.losses
    assert resumed.result().rows["id"] == whole.result().rows["id"]


def test_resuming_with_other_options_is_refused():
    with pytest.raises(pinna.PinnaError, match="seed 0"):
        start("cnn-reg", seed=1).resume(start("cnn-reg").checkpoint())


def test_the_best_epoch_is_kept():
    training, weights = start("cnn-reg", epochs=4), []
    for report in training.steps():
        if report.validation is not None:
            weights.append(training.network.body[-1].weight.detach().numpy().copy())
            with torch.no_grad():
                training.network.body[-1].bias += 5 * (report.epoch >= 2)
    best = np.argmin([validation for _, validation in training.losses])
    assert best < 3 and np.array_equal(training.result().shared["weights/6.weight"], weights[best])


def test_depth_goes_in_as_the_study_scales_it():
    network = start("cnn-reg").network
    image, depth = np.full((1, 1, 32, 32), 51, np.uint8), np.zeros((1, 1, 32, 32), np.uint16)
    depth[0, 0, 0, :3] = (np.array([200, 180, 220]) - 72) * 256
    grey, nearness = network.channels(image, depth)[0, :, 0, :4]
    assert grey.tolist() == pytest.approx([0.2] * 4) and nearness.tolist() == pytest.approx([0, 0.1, -0.1, 0], abs=1e-6)


def test_prediction_never_reads_the_truth(trained):
    network, views = pinna.Network.of(pinna.load(trained / "network.h5")), pinna.load(trained / "dataset.h5")
    blind = replace(views, rows=views.keep("id", "image", "depth", "split"))
    seen, unseen = (next(pinna.predict([batch], network, refine=False)) for batch in (views, blind))
    assert np.array_equal(seen.rows["parameters"], unseen.rows["parameters"]) and "target" not in unseen.rows
    assert set(seen.rows["id"]) <= set(views.rows["id"][views.rows["split"] == "test"])
    with pytest.raises(pinna.PinnaError, match="another rig"):
        next(pinna.predict([replace(views, rig="other")], network))


def test_swin_predicts_in_groups_what_timm_does_at_once():
    swin, x = ARCHITECTURES["swin-xt"].build(2, 96, 5).eval(), torch.randn(3, 2, 96, 96)
    for weight in swin.parameters():
        weight.data += 0.05 * torch.randn_like(weight)
    with torch.no_grad():
        grouped = swin(x)
    torch.testing.assert_close(grouped, swin(x), atol=1e-4, rtol=1e-4)
