"""`train` and `predict` as a Python caller uses them, with a tiny architecture that is registered here."""

import json
import signal
from dataclasses import asdict, replace
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn

import pinna
from pinna.data.joining import join
from pinna.learning import batches
from pinna.learning.architectures import ARCHITECTURES, Architecture
from pinna.learning.recipe import Recipe
from pinna.learning.stacked import Stacked
from pinna.learning.training import Training
from pinna.rig import template as templates

RENDERED = {"arch": "tiny", "ears": 12, "views": 1, "size": 8}


def tiny(channels, size, outputs):
    return nn.Sequential(nn.BatchNorm2d(channels), nn.Flatten(), nn.Linear(channels * size**2, outputs))


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    architecture = Architecture(partial(Stacked, tiny), defaults={"epochs": 2, "batch_size": 4})
    monkeypatch.setitem(ARCHITECTURES, "tiny", architecture)


@pytest.fixture(scope="module")
def dataset():
    return join(list(pinna.pack(pinna.render(pinna.sample(25), pinna.Cameras.standard(1, 8)))))


def stopped(output, reports=2, **options):
    seen = []
    return pinna.train(**options, output=output, progress=seen.append, stop=lambda: len(seen) > reports)


def test_a_new_architecture_only_has_to_register(dataset, tmp_path):
    reports = []
    network = pinna.train(dataset, "tiny", output=str(tmp_path / "tiny.h5"), progress=reports.append)
    assert network.name.startswith("tiny-") and network.progress is None
    assert [path.name for path in tmp_path.iterdir()] == ["tiny.h5"]
    assert (reports[0].ears, reports[-1].ears, reports[-1].plan.total_ears) == (0, 36, 36)
    assert [report.validation for report in reports if report.validation] == network.losses[:, 1].tolist()

    forms = network, tmp_path / "tiny.h5", str(tmp_path / "tiny.h5"), pinna.Network.of(network)
    first, *others = (next(pinna.predict([dataset], form, refine=False)) for form in forms)
    assert len(first) == 5 and all(np.array_equal(first.parameters, other.parameters) for other in others)


@pytest.mark.parametrize("depth", [True, False])
def test_a_dataset_that_is_held_on_the_device_gives_the_same_network(dataset, depth, monkeypatch):
    from_disk = pinna.train(dataset, "tiny", depth=depth, device="cpu")
    monkeypatch.setattr(batches, "fits_on", lambda *_: True)
    monkeypatch.setattr(Training, "_takes_shortcuts", lambda *_: True)
    monkeypatch.setattr(Training, "_switch_to_triton", lambda _: False)
    assert pinna.train(dataset, "tiny", depth=depth, device="cpu").name == from_disk.name


def test_prediction_follows_an_architectures_traits(dataset, monkeypatch):
    sizes = []

    class Counting(Stacked):
        def answer(self, ears):
            sizes.append(len(ears))
            return np.tile(pinna.DEFAULT, (len(ears), 1))

    network = pinna.train(dataset, "tiny")
    larger = list(pinna.render(pinna.sample(7), pinna.Cameras.standard(1, 16)))
    with pytest.raises(pinna.PinnaError, match="other cameras"):
        list(pinna.predict(larger, network))
    traits = {"any_cameras": True, "uses_all_cores": False, "ears_at_once": lambda *_: 3}
    monkeypatch.setitem(ARCHITECTURES, "tiny", Architecture(partial(Counting, tiny), **traits))
    assert len(next(pinna.predict(larger, network, refine=False))) == 7 and sorted(sizes) == [1, 3, 3]


def test_a_dataset_may_be_a_path_an_open_file_or_records(dataset, tmp_path):
    path = tmp_path / "dataset.h5"
    pinna.write(path, dataset)
    with path.open("rb") as file:
        names = {pinna.train(form, "tiny").name for form in (path, str(path), file, dataset, dataset.parts(7))}
    assert len(names) == 1


def test_a_stopped_run_resumes_with_its_own_options(tmp_path):
    options = RENDERED | {"seed": 3, "flaws": pinna.Flaws(jitter=1, holes=0.1)}
    output = tmp_path / "n.h5"
    with pytest.warns(pinna.PinnaWarning, match="stopped and saved"):
        assert stopped(output, **options).progress[0] == 8
    with pytest.raises(pinna.PinnaError, match="unfinished run"):
        pinna.train(**options, output=output)
    with pytest.raises(pinna.PinnaError, match="started with jitter 1"):
        pinna.train(output=output, resume=True, flaws={"jitter": 2})
    assert pinna.train(output=output, resume=True, flaws={"jitter": 1}).name == pinna.train(**options).name
    with pytest.raises(pinna.PinnaError, match="exists"):
        pinna.train(**options, output=output)
    assert pinna.train(**RENDERED, output=output, force=True).name == pinna.load(output).name


@pytest.mark.parametrize(
    ("owner", "method", "call"), [(Stacked, "prepare", 1), (Stacked, "loss", 2), (torch.optim.Adam, "step", 2)]
)
def test_ctrl_c_leaves_a_checkpoint_that_resumes_to_the_same_network(owner, method, call, tmp_path, monkeypatch):
    whole = pinna.train(**RENDERED)
    original = getattr(owner, method)
    calls = []

    def interrupted(*arguments):
        result = original(*arguments)
        calls.append(method)
        if len(calls) == call:
            signal.raise_signal(signal.SIGINT)
        return result

    monkeypatch.setattr(owner, method, interrupted)
    with pytest.raises(KeyboardInterrupt):
        pinna.train(**RENDERED, output=tmp_path / "n.h5")
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    resumed = pinna.train(output=tmp_path / "n.h5", resume=True)
    assert resumed.name == whole.name and np.array_equal(resumed.losses, whole.losses)


def test_runs_and_networks_stay_on_their_rig_when_a_newer_one_is_released(rig, tmp_path, monkeypatch):
    whole = pinna.train(**RENDERED)
    stopped(tmp_path / "n.h5", **RENDERED)
    views = list(pinna.render(pinna.sample(1)))
    (answer,) = pinna.predict(views, refine=False)

    newer = replace(rig, rest=1.1 * rig.rest)
    newer.save(tmp_path / f"{newer.digest}.h5")
    monkeypatch.setattr(templates, "TEMPLATES", tmp_path)  # the present rig is already loaded
    monkeypatch.setattr(templates, "NEWEST_RIG", newer.digest)
    assert pinna.train(**RENDERED).rig == newer.digest
    resumed = pinna.train(output=tmp_path / "n.h5", resume=True)
    assert (resumed.name, resumed.rig) == (whole.name, rig.digest)
    (again,) = pinna.predict(views, refine=False)
    assert np.array_equal(again.parameters, answer.parameters) and np.array_equal(again.residual, answer.residual)


def test_a_stored_recipe_has_a_key_for_each_flaw():
    recipe = Recipe("tiny", seed=np.int64(2), flaws=pinna.Flaws(holes=0.3))
    stored = json.loads(recipe.to_json())
    assert asdict(recipe.flaws).items() <= stored.items() and "flaws" not in stored
    assert Recipe.from_json(recipe.to_json()) == recipe


def test_predict_warns_that_it_cannot_refine_without_depth(dataset):
    grey = replace(dataset, depth=None)
    notes = []
    (answers,) = pinna.predict([grey], pinna.train(grey, "tiny", depth=False), note=notes.append)
    assert answers.unrefined is None and notes[0] == "did not refine, as there is no depth"


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda _: pinna.train(), "needs its `arch`"),
        (lambda _: pinna.train(arch="resnet"), "no architecture 'resnet'; choose from cnn-reg"),
        (lambda _: pinna.train(**RENDERED, mixed=True), "`arch='cascade'`"),
        (lambda _: pinna.train(**RENDERED, flaws={"blur": 1}), "no flaw 'blur'"),
        (lambda _: pinna.train(**RENDERED, seed=-1), "seed is -1"),
        (lambda _: pinna.train(resume=True), "needs the `output`"),
        (lambda _: pinna.train(**RENDERED, output="missing/n.h5"), "folder is missing"),
        (lambda _: pinna.train(__file__, "tiny", output=__file__, force=True), "also an input"),
        (lambda _: pinna.train(pinna.sample(3), "tiny"), "needs a dataset"),
        (lambda _: pinna.train([], "tiny"), "no ears"),
        (lambda dataset: pinna.train(dataset, "tiny", size=8), "decides `size`"),
        (lambda dataset: pinna.predict([dataset], "missing.h5"), "no network missing.h5"),
        (lambda dataset: pinna.predict([dataset], dataset), "needs a network"),
    ],
)
def test_it_says_what_is_wrong(call, words, dataset):
    with pytest.raises(pinna.PinnaError, match=words):
        call(dataset)
