import json
import sys

import numpy as np
import pytest
import trimesh
from spheres import ball

import pinna
from pinna.geometry import remeshing
from pinna.geometry.coarsening import coarsened
from pinna.geometry.nearest import nearest_on
from pinna.geometry.normals import face_areas
from pinna.geometry.validity import is_valid_solid
from pinna.solver.grading import graded
from pinna.solver.panels import Panels


def test_halved_edges_keep_the_surface():
    coarse = ball(1).mesh
    fine = remeshing.with_short_edges(coarse, 15)
    assert Panels(fine).longest.max() <= 15 and remeshing.with_short_edges(fine, 15) is fine
    assert face_areas(fine.vertices, fine.faces).sum() == pytest.approx(face_areas(coarse.vertices, coarse.faces).sum())


def volume(mesh):
    return trimesh.Trimesh(mesh.vertices, mesh.faces, process=False).volume


def test_refining_keeps_the_surface_and_halves_only_where_it_must():
    coarse = ball(1).mesh
    fine = remeshing.refined(coarse, lambda middles: np.where(middles[:, 1] > 70, 4, 100))
    panels = Panels(fine)
    assert is_valid_solid(fine) and volume(fine) == pytest.approx(volume(coarse))
    assert panels.longest[panels.centres[:, 1] > 75].max() <= 4 < 40 < panels.longest[panels.centres[:, 1] < -50].min()


def test_coarsening_keeps_the_volume_and_the_edges_of_a_box():
    corners = trimesh.creation.box((80, 60, 40))
    box = remeshing.refined(pinna.Mesh(np.array(corners.vertices), np.array(corners.faces)), lambda middles: 3)
    coarse = coarsened(box, np.full(len(box.vertices), 10.0), np.full(len(box.vertices), 0.1))
    assert is_valid_solid(coarse) and volume(coarse) == pytest.approx(80 * 60 * 40, rel=1e-9)
    assert 7 < np.median(Panels(coarse).longest) < 13 and nearest_on(box, coarse.centres).distances.max() < 0.1


def test_a_thin_shell_is_graded_without_cutting_itself():
    """A ball with a hollow in it, whose wall is thinner than the sagitta of a coarse face."""
    outer = ball(5).mesh
    shell = pinna.Mesh(
        np.vstack([outer.vertices, 0.998 * outer.vertices]),
        np.vstack([outer.faces, outer.faces[:, ::-1] + len(outer.vertices)]),
    )
    mesh = graded(shell, np.array([0, 87.5, 0]), wavelength=100)
    assert is_valid_solid(mesh) and len(mesh.faces) < len(shell.faces)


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
        pinna.write_mesh2hrtf(tmp_path / "project", ball(), pinna.Settings(frequencies=(500,)), "left")


@pytest.mark.parametrize(("highest", "last"), [(3000, 3000), (20000, 24000)])
def test_a_project_is_graded_for_its_last_frequency(tmp_path, highest, last):
    settings = pinna.Settings(highest=highest, fineness=0.5)
    mesh = pinna.write_mesh2hrtf(str(tmp_path / "project"), ball(), settings, positions="horizontal")
    listed = json.loads((tmp_path / "project/parameters.json").read_text())["frequencies"]
    assert listed[-1] == last and np.median(Panels(mesh).longest) < 346180 / last / 3 / settings.fineness


@pytest.mark.parametrize(("taps", "step"), [(128, 375), (None, 187.5), (2048, 48000 / 2048)])
def test_a_projects_frequencies_follow_its_taps(tmp_path, taps, step):
    settings = pinna.Settings(taps=taps, highest=1500, keep_mesh=True)
    pinna.write_mesh2hrtf(tmp_path / "project", ball(), settings, positions="horizontal")
    listed = json.loads((tmp_path / "project/parameters.json").read_text())["frequencies"]
    assert listed == pytest.approx(np.arange(step, 1501, step))


def test_a_project_has_no_rate_above_48_khz(tmp_path):
    with pytest.raises(pinna.PinnaError, match="up to 48000"):
        pinna.write_mesh2hrtf(tmp_path / "project", ball(), pinna.Settings(rate=96000))
