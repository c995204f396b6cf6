import json
import sys

import numpy as np
import pytest
import trimesh

import pinna
from pinna.geometry import remeshing
from pinna.geometry.nearest import nearest_on
from pinna.geometry.normals import face_areas
from pinna.geometry.validity import is_valid_solid
from pinna.solver.panels import Panels

RADIUS = 87.5


def ball(halvings=3):
    sphere = trimesh.creation.icosphere(halvings, RADIUS)
    mesh = pinna.Mesh(np.array(sphere.vertices), np.array(sphere.faces))
    return pinna.Head(mesh, {"left": np.array([0, RADIUS, 0]), "right": np.array([0, -RADIUS, 0])})


def test_halved_edges_keep_the_surface():
    coarse = ball(1).mesh
    fine = remeshing.with_short_edges(coarse, 15)
    assert Panels(fine).longest.max() <= 15 and remeshing.with_short_edges(fine, 15) is fine
    assert face_areas(fine.vertices, fine.faces).sum() == pytest.approx(face_areas(coarse.vertices, coarse.faces).sum())


def test_a_remeshed_ball_has_the_wanted_edges_and_can_be_centred():
    given = ball(4).mesh
    coarse = remeshing.remeshed(given, np.full(len(given.vertices), 15.0), deviation=1)
    assert is_valid_solid(coarse) and 10 < np.median(Panels(coarse).longest) < 20
    centred = remeshing.centred_on(coarse, given, limit=1)
    before, after = (nearest_on(given, mesh.centres).distances.mean() for mesh in (coarse, centred))
    assert 0 < after < before / 2


def test_mmgs_complaint_is_in_the_error(tmp_path, monkeypatch):
    program = tmp_path / "mmgs"
    program.write_text(f"#!{sys.executable}\nimport sys\nprint('  -- MMGS')\nsys.exit('  ## Error: no memory.')\n")
    program.chmod(0o755)
    monkeypatch.setattr(remeshing, "_mmgs", lambda: program)
    with pytest.raises(pinna.PinnaError, match=r"Mmg ended with status 1 \(Error: no memory\); smooth"):
        pinna.hrtf(ball(), pinna.Settings(frequencies=(500,)), "left")


@pytest.mark.parametrize(("highest", "last"), [(3000, 3000), (20000, 24000)])
def test_a_project_is_graded_for_its_last_frequency(tmp_path, highest, last):
    settings = pinna.Settings(highest=highest, fineness=0.5)
    mesh = pinna.write_mesh2hrtf(str(tmp_path / "project"), ball(), settings, positions="horizontal")
    listed = json.loads((tmp_path / "project/parameters.json").read_text())["frequencies"]
    assert listed[-1] == last and np.median(Panels(mesh).longest) < 346180 / last / 3 / settings.fineness
