from copy import deepcopy
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
import torch
from timm.models.swin_transformer_v2 import WindowAttention
from torch.utils._python_dispatch import TorchDispatchMode

import pinna
from pinna.learning.architectures import ARCHITECTURES, swin_xt
from pinna.learning.attention import Attention
from pinna.learning.cnn import cnn_reg
from pinna.learning.examples import Rendered
from pinna.learning.model import Minibatch
from pinna.learning.muon import Muon
from pinna.learning.recipe import Recipe
from pinna.learning.swin import attend_padded
from pinna.learning.training import Training


def start(arch, **changes):
    recipe = replace(Recipe(arch, epochs=2, batch_size=4, ears=9, views=1, size=32), **changes)
    return Training(Rendered(recipe), recipe, "cpu")


@pytest.mark.parametrize(("build", "weights"), [(cnn_reg, 5_836_374), (swin_xt, 5_847_510)])
def test_weight_counts_are_the_studys(build, weights):
    assert sum(weight.numel() for weight in build(50, 256, 54).parameters()) == weights


@pytest.mark.parametrize("build", [cnn_reg, swin_xt])
@pytest.mark.parametrize(("channels", "size"), [(1, 8), (6, 50), (18, 100)])
def test_any_size_and_view_count(build, channels, size):
    answer = build(channels, size, 7)(torch.randn(2, channels, size, size))
    assert answer.shape == (2, 7) and answer.isfinite().all()


@pytest.mark.slow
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
            weights.append(training.model.layers[-1].weight.detach().numpy().copy())
            with torch.no_grad():
                training.model.layers[-1].bias += 5 * (report.epoch >= 2)
    best = np.argmin([validation for _, validation in training.losses])
    assert best < 3 and np.array_equal(training.result().shared["weights/6.weight"], weights[best])


def test_depth_goes_in_as_the_study_scales_it():
    model = start("cnn-reg").model
    image, depth = np.full((1, 1, 32, 32), 51, np.uint8), np.zeros((1, 1, 32, 32), np.uint16)
    depth[0, 0, 0, :3] = (np.array([200, 180, 220]) - 72) * 256
    grey, nearness = model.channels(model.batch(Minibatch(model.task.cameras, image, depth)))[0, :, 0, :4]
    assert grey.tolist() == pytest.approx([0.2] * 4) and nearness.tolist() == pytest.approx([0, 0.1, -0.1, 0], abs=1e-6)


def test_prediction_never_reads_the_truth(trained):
    network, views = pinna.Network.of(pinna.load(trained / "network.h5")), pinna.load(trained / "dataset.h5")
    blind = replace(views, parameters=None)
    seen, unseen = (next(pinna.predict([batch], network, refine=False)) for batch in (views, blind))
    assert np.array_equal(seen.rows["parameters"], unseen.rows["parameters"]) and "target" not in unseen.rows
    assert set(seen.rows["id"]) <= set(views.rows["id"][views.rows["split"] == "test"])
    with pytest.raises(pinna.PinnaError, match="another rig"):
        next(pinna.predict([replace(views, rig="other")], network))


def test_swin_gives_timms_outputs_and_gradients():
    ours, x = swin_xt(2, 96, 5).eval(), torch.randn(3, 2, 96, 96)
    for weight in ours.parameters():
        weight.data += 0.05 * torch.randn_like(weight)
    stock = deepcopy(ours)
    for module in stock.modules():
        if isinstance(module, WindowAttention):
            module.__class__ = WindowAttention
    answers = [network(x) for network in (ours, stock)]
    torch.testing.assert_close(*answers, atol=1e-4, rtol=1e-4)
    sum(answer.square().sum() for answer in answers).backward()
    assert all((a.grad - b.grad).norm() < 1e-3 * b.grad.norm() for a, b in zip(ours.parameters(), stock.parameters()))


def test_the_gpus_attention_equals_the_cpus():
    inputs = *torch.randn(3, 6, 4, 3, 16), torch.randn(4, 16, 16), torch.randn(2, 16, 16)
    torch.testing.assert_close(attend_padded(*inputs), Attention.apply(*inputs), atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("shape", [(12, 40), (40, 12)])
def test_muon_takes_torchs_steps(shape):
    torch.manual_seed(0)
    ours, stock = torch.zeros(shape), torch.zeros(shape)
    optimisers = Muon([ours], 0.01, 0.9), torch.optim.Muon([stock], 0.01, weight_decay=0.0, momentum=0.9)
    for gradient in torch.randn(5, *shape):
        ours.grad, stock.grad = gradient, gradient.clone()
        for optimiser in optimisers:
            optimiser.step()
    assert (ours - stock).norm() < 0.03 * stock.norm()  # torch's rounds to bfloat16
    assert optimisers[0].state[ours].keys() == optimisers[1].state[stock].keys()


@pytest.mark.slow
@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_a_processor_without_bfloat16_computes_nothing_in_16_bits(arch, monkeypatch):
    narrow = set()

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, operation, _, arguments=(), options=None):
            if any(getattr(argument, "dtype", None) in (torch.float16, torch.bfloat16) for argument in arguments):
                narrow.add(operation.overloadpacket.__name__)
            return operation(*arguments, **options or {})

    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx2": True})
    training = start(arch, epochs=1, ears=4)
    with Watch():
        list(training.steps())
        training.network.predict(training.examples.fetch("validation", 0, np.arange(1), slice(None)))
    assert narrow <= {"detach"}  # a cascade's weights are stored in float16
