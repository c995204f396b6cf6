"""Holds each CUDA path to the CPU's result. These need a real GPU."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
import torch

import pinna
from pinna.data.joining import join
from pinna.learning import batches, training
from pinna.learning.attention import Attention
from pinna.learning.devices import mixed_precision
from pinna.learning.examples import Rendered
from pinna.learning.model import Minibatch, Picked
from pinna.learning.recipe import Recipe
from pinna.learning.training import Training

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")]

STACKED = "cnn-reg", "swin-xt"
CUDA = torch.device("cuda")


@pytest.fixture(scope="module")
def renderer():
    pytest.importorskip("numba_cuda")
    from pinna.views.cuda import Renderer

    return Renderer()


@pytest.fixture(scope="module")
def dataset():
    """72 training ears, which are four batches of 16 and a smaller one."""
    return join(list(pinna.pack(pinna.render(pinna.sample(100), pinna.Cameras.standard(3, 64), device="cpu"))))


def error(ours, expected):
    ours, expected = (torch.as_tensor(values).detach().cpu().double() for values in (ours, expected))
    return float((ours - expected).norm() / expected.norm())


def assert_same_pictures(ours, expected):
    """But for rounding, and for the few pixels whose centre lies on an outline to within that."""
    ours = ours.cpu().numpy() if isinstance(ours, torch.Tensor) else np.asarray(ours)
    expected = np.asarray(expected)
    drawn = np.count_nonzero(expected)
    differing = np.count_nonzero(np.abs(ours.astype(int) - expected) > 1)
    print(f"{differing} of {drawn} pixels differ by more than 1")
    assert drawn > expected.size / 20 and differing <= 1e-4 * drawn


def start(arch, device, **changes):
    recipe = replace(Recipe(arch, epochs=2, batch_size=8, ears=27, views=3, size=64), **changes)
    return Training(Rendered(recipe, device="cpu"), recipe, device)


def gradient(run):
    return torch.cat([weight.grad.flatten().cpu() for weight in run.model.parameters() if weight.grad is not None])


def test_skinning(renderer, rig, draw):
    parameters = draw(20, vary=["all"])
    assert np.abs(renderer.vertices(rig, parameters).cpu().numpy() - rig.vertices(parameters)).max() < 1e-4


@pytest.mark.parametrize("flaws", [pinna.Flaws(), pinna.Flaws(jitter=1, lamp_jitter=10, distance_error=0.1)])
@pytest.mark.parametrize(("views", "size"), [(25, 256), (3, 50), (1, 1024)])
def test_rendering(renderer, views, size, flaws):
    ears, cameras = list(pinna.sample(12, vary=["all"])), pinna.Cameras.standard(views, size)
    ours, expected = (join(list(pinna.render(ears, cameras, flaws=flaws, device=d))) for d in ("cuda", "cpu"))
    assert_same_pictures(ours.image, expected.image)
    assert_same_pictures(ours.depth, expected.depth)


def test_rendering_inside_training(renderer):
    recipe = Recipe("cnn-reg")
    ours, expected = (Rendered(recipe, device=d).fetch("train", 1, np.arange(8), slice(None)) for d in ("cuda", "cpu"))
    assert ours.image.is_cuda and np.array_equal(ours.parameters, expected.parameters)
    assert_same_pictures(ours.image, expected.image)
    assert_same_pictures(ours.depth, expected.depth)


@pytest.mark.parametrize(("views", "size", "depth"), [(25, 256, True), (3, 50, True), (1, 9, False)])
def test_the_input_of_training(views, size, depth):
    run = start("cnn-reg", "cuda", views=views, size=size, depth=depth)
    ears = run.examples.fetch("train", 0, np.arange(6), slice(None))
    run.model.prepare([ears])
    rows = np.array([1, 4, 5])
    picked = (Picked(torch.as_tensor(np.array(pictures), device=CUDA), rows) for pictures in (ears.image, ears.depth))
    with mixed_precision(CUDA):
        ours = run.model.standardised(run.model.batch(Minibatch(ears.cameras, *picked))).cpu().float()
    expected = run.model.cpu().standardised(run.model.batch(ears))[rows]
    torch.testing.assert_close(ours[:, : expected.shape[1]], expected, rtol=2**-8, atol=1e-4)
    assert not ours[:, expected.shape[1] :].any()


@pytest.mark.parametrize(("windows", "masks", "tokens"), [(192, 64, 64), (100, 1, 64), (6, 2, 49), (3, 1, 4)])
def test_attention_and_its_gradients(windows, masks, tokens):
    from pinna.learning.triton_attention import attend

    torch.manual_seed(0)
    *qkv, weights = torch.randn(4, windows, 32, 3, tokens).bfloat16().float()
    inputs = *qkv, torch.randn(32, tokens, tokens), -100.0 * (torch.rand(masks, tokens, tokens) < 0.3)
    results = []
    for device, function in (("cuda", attend), ("cpu", Attention.apply)):
        leaves = [tensor.to(device).requires_grad_() for tensor in inputs[:-1]]
        outputs = function(*leaves, inputs[-1].to(device))
        results.append([outputs, *torch.autograd.grad((outputs * weights.to(device)).sum(), leaves)])
    errors = [error(ours, expected) for ours, expected in zip(*results)]
    print(errors)
    assert max(errors) < 0.005


@pytest.mark.parametrize(("arch", "tolerance"), [("cnn-reg", 0.3), ("swin-xt", 0.05), ("cascade", 0.001)])
def test_a_steps_loss_and_gradient(arch, tolerance, monkeypatch):
    """bfloat16 flips some of CNN-Reg's ReLUs, each of which changes the gradient."""
    monkeypatch.setattr(torch.cpu, "get_capabilities", dict)  # so that the CPU computes in float32
    ours, expected = start(arch, "cuda"), start(arch, "cpu")
    losses = [next(run.steps()).loss for run in (ours, expected)]
    print(losses, error(gradient(ours), gradient(expected)))
    assert losses[0] == pytest.approx(losses[1], rel=0.005)
    assert error(gradient(ours), gradient(expected)) < tolerance


@pytest.mark.parametrize("arch", [*STACKED, "cascade"])
def test_training_follows_the_cpus(arch, dataset):
    ours, expected = (pinna.train(dataset, arch, epochs=3, batch_size=16, device=d) for d in ("cuda", "cpu"))
    print(ours.losses, expected.losses)
    assert ours.losses == pytest.approx(expected.losses, rel=0.05)


@pytest.mark.parametrize("arch", STACKED)
@pytest.mark.parametrize("change", ["not replayed", "not resident", "no Triton", "compiled"])
def test_shortcuts_change_nothing_but_rounding(arch, change, dataset, monkeypatch):
    def trained():
        return pinna.train(dataset, arch, epochs=2, batch_size=16, learning_rate=1e-4, device="cuda")

    usual = trained()
    if change == "not replayed":
        monkeypatch.setattr(Training, "_can_replay", lambda _: False)
    elif change == "not resident":
        monkeypatch.setattr(batches, "fits_on", lambda *_: False)
    elif change == "no Triton":
        monkeypatch.setattr(training, "why_no_triton", lambda: "there is none")
    else:
        monkeypatch.setattr(training, "STEPS_WORTH_COMPILING", 0)
    other = trained()
    print(error(other.losses, usual.losses))
    assert other.losses == pytest.approx(usual.losses, rel=0.01)
    counts = [name for name in usual.weights if name.endswith("num_batches_tracked")]
    assert all(usual.weights[name] == other.weights[name] for name in counts)


@pytest.mark.parametrize("arch", [*STACKED, "cascade"])
@pytest.mark.parametrize("resumed_on", ["cuda", "cpu"])
def test_resuming(arch, resumed_on, tmp_path):
    rate = {"learning_rate": 1e-4}
    whole, stopped, resumed = (start(arch, device, **rate) for device in ("cuda", "cuda", resumed_on))
    list(whole.steps())
    list(islice(stopped.steps(), 2))
    pinna.write(tmp_path / "checkpoint.h5", stopped.checkpoint())
    resumed.resume(pinna.load(tmp_path / "checkpoint.h5"))
    list(resumed.steps())
    print(error(resumed.losses, whole.losses))
    assert np.array(resumed.losses) == pytest.approx(np.array(whole.losses), rel=0.01)


def test_a_loss_of_nan_stops_the_run(dataset):
    with pytest.raises(pinna.PinnaError, match="became NaN in epoch 1"):
        pinna.train(dataset, "swin-xt", epochs=2, batch_size=16, learning_rate=1e30, device="cuda")


@pytest.mark.parametrize("arch", [*STACKED, "shipped"])
def test_prediction(arch, dataset):
    network = arch if arch == "shipped" else pinna.train(dataset, arch, epochs=5, batch_size=16, device="cuda")
    ours, expected = (next(pinna.predict([dataset], network, refine=False, device=d)) for d in ("cuda", "cpu"))
    print(np.abs(ours.parameters - expected.parameters).max())
    assert np.abs(ours.parameters - expected.parameters).max() < 0.005  # mm
