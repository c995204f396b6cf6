"""A later release may make its ears on another rig. Whatever was stored before then still means the same."""

import shutil
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import pinna

STORED = Path(__file__).parents[1] / "stored"
templates = import_module("pinna.rig.template")


@pytest.fixture
def release_a_rig(rig, tmp_path, monkeypatch):
    """Makes the default a rig that is a tenth larger, and has its vertices in the opposite order."""

    def release():
        last = len(rig.rest) - 1
        newer = replace(
            rig,
            rest=1.1 * rig.rest[::-1],
            ends=1.1 * rig.ends,
            faces=last - rig.faces,
            weights=rig.weights[::-1],
            keys=rig.keys[:, ::-1],
            regions=rig.regions[::-1],
            landmarks=last - rig.landmarks,
        )
        shutil.copytree(templates.TEMPLATES, folder := tmp_path / "templates")
        newer.save(folder / f"{newer.digest}.h5")
        monkeypatch.setattr(templates, "TEMPLATES", folder)
        monkeypatch.setattr(templates, "NEWEST_RIG", newer.digest)
        return pinna.template()

    return release


def stored(name):
    return pinna.read(STORED / f"{name}.h5")


USES = {
    "mesh": lambda: next(pinna.mesh(stored("fit"))).vertices,
    "mesh with the built-in rig named": lambda: next(pinna.mesh(stored("fit"), rig=pinna.template())).vertices,
    "measure": lambda: pinna.measurements(stored("parameters")).columns["d3"],
    "score": lambda: pinna.score(stored("predictions"), regions=True).columns["template_mean"],
    "score against targets": lambda: pinna.score(stored("fit"), next(stored("fit")), regions=True).columns["mean"],
    "render": lambda: np.asarray(next(pinna.render(stored("parameters"), pinna.Cameras.standard(1, 16))).depth),
    "predict": lambda: next(pinna.predict([next(stored("views")).take(slice(1))])).parameters,
    "head": lambda: pinna.head(stored("fit")).mesh.vertices,
}


@pytest.mark.parametrize(
    "use", [pytest.param(use, marks=pytest.mark.slow) if use in ("predict", "head") else use for use in USES]
)
def test_stored_ears_find_their_own_rig(release_a_rig, use):
    before = USES[use]()
    release_a_rig()
    assert USES[use]() == pytest.approx(before, abs=1e-6)


def test_a_users_own_rig_is_never_replaced_by_a_built_in_one(rig):
    with pytest.raises(pinna.PinnaError, match="another rig"):
        next(pinna.mesh(stored("parameters"), rig=replace(rig, rest=1.2 * rig.rest)))


def test_new_ears_take_the_new_rig_and_a_table_that_names_none_that_of_0_2(release_a_rig, rig, tmp_path):
    newer = release_a_rig()
    (tmp_path / "ears.csv").write_text("tragus.scale\n1\n")
    from_table, drawn = pinna.load(tmp_path / "ears.csv"), next(pinna.sample(1, spread=0))
    assert (from_table.rig, drawn.rig) == ("2aa878484aee4586", newer.digest)
    heights = pinna.measurements([from_table, drawn]).columns["d5"]
    assert heights[1] == pytest.approx(1.1 * heights[0])
    assert pinna.template(from_table.rig) is rig
    with pytest.raises(pinna.PinnaError, match="different rigs"):
        list(pinna.cat([from_table, drawn]))
