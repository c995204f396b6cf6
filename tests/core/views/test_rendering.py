from dataclasses import fields

import numpy as np
import pytest

import pinna
from pinna.views.probes import probes_of

CAMERAS = pinna.Cameras.standard(9, 128)


def depth_of(**options):
    (views,) = pinna.render(pinna.sample(1), CAMERAS, **options)
    return pinna.millimetres(np.asarray(views.depth))


@pytest.mark.parametrize("flaw", fields(pinna.Flaws), ids=lambda flaw: flaw.name)
def test_each_flaw_has_its_limit(flaw):
    assert pinna.Flaws(**{flaw.name: flaw.metadata["limit"]})
    for amount in (-0.1, 1.01 * flaw.metadata["limit"], np.nan):
        with pytest.raises(pinna.PinnaError, match=f"`{flaw.name}`"):
            pinna.Flaws(**{flaw.name: amount})


def test_noise_and_holes_have_their_amounts():
    clean = depth_of()
    flawed = depth_of(flaws=pinna.Flaws(depth_noise=0.5, holes=0.3))
    assert np.nanstd(flawed - clean) == pytest.approx(0.5, rel=0.03)
    assert np.isfinite(flawed).sum() / np.isfinite(clean).sum() == pytest.approx(0.7, abs=0.02)


def test_what_cycles_cannot_do_is_refused_before_it_starts():
    with pytest.raises(pinna.PinnaError, match="this machine alone"):
        pinna.render(pinna.sample(1), scheduler="not an address", engine=pinna.Cycles())
    with pytest.raises(pinna.PinnaError, match="own lamps"):
        depth_of(flaws=pinna.Flaws(lamp_jitter=5), engine=pinna.Cycles())
    with pytest.raises(pinna.PinnaError, match="`samples`"):
        pinna.Cycles(samples=0)


@pytest.mark.slow
def test_a_scheduler_gives_the_same_views():
    distributed = pytest.importorskip("distributed")
    flaws = pinna.Flaws(jitter=1, holes=0.1)
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None, "processes": False}
    with distributed.LocalCluster(n_workers=1, **options) as cluster:
        there = depth_of(flaws=flaws, scheduler=cluster.scheduler_address)
    assert np.array_equal(there, depth_of(flaws=flaws), equal_nan=True)


def test_probes_find_how_far_back_the_cameras_stood(rig):
    offsets = np.linspace(-8, 8, len(CAMERAS))
    actual = pinna.Cameras(CAMERAS.positions + np.outer(offsets, [0, 0, 1, 0]), CAMERAS.size)
    _, depth = pinna.rasterise(rig.vertices(pinna.DEFAULT), rig.faces, actual)
    residuals, found = probes_of(rig).residuals(pinna.DEFAULT[None], [depth], CAMERAS)
    assert found[0] == pytest.approx(offsets, abs=0.1)
    assert residuals[0] < 0.1
