import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

import pinna
from pinna.data.meshes import each_mesh
from pinna.fitting.elastic import surface_of
from pinna.geometry.nearest import distances_to

NO_FACES = np.empty((0, 3), int)
TURN = Rotation.from_rotvec([1, -2, 0.5]).as_matrix()

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def ear(rig, draw):
    return pinna.Mesh(rig.vertices(draw(1, vary=["all"], seed=3)[0]), rig.faces)


def on_scan(fits, scan):
    return [shape for _, shape in each_mesh(pinna.mesh([pinna.fit_batch(fits, scan, "ear")]))]


def rms(values):
    return np.sqrt(np.mean(values**2))


def test_a_turned_right_ear_in_inches_comes_back_vertex_by_vertex(ear, rig):
    right = ear.mirrored()
    scan = pinna.Mesh((right.vertices @ TURN.T + 300) / 25.4, right.faces)
    notes = []
    (fit,) = pinna.fit(scan, rotation=20, note=notes.append)
    (shape,) = on_scan([fit], scan)
    assert (fit.side, fit.seating, fit.uncovered) == ("right", "assumed", ()) and "in in" in notes[0]
    assert 25.4 * rms(distances_to(shape, scan.vertices, surface=True)) < 0.05
    assert 25.4 * np.median(np.linalg.norm(shape.vertices - scan.vertices, axis=1)) < 0.4
    assert np.array_equal(shape.faces, scan.faces) and not len(surface_of(rig).faults(fit.vertices()))
    measures = pinna.measure(fit.vertices())
    assert (measures["rotation"], measures["flare"]) == pytest.approx((20, pinna.measure(rig.rest)["flare"]), abs=0.1)


def test_a_noisy_cloud_with_a_hole_keeps_its_frame_and_names_the_hole(ear, rig):
    random = np.random.default_rng(0)
    faces = ear.faces[(rig.region_names[rig.regions] != "tragus")[ear.faces].all(1)]
    points = trimesh.sample.sample_surface(trimesh.Trimesh(ear.vertices, faces), 25_000, seed=0)[0]
    outliers = random.uniform(points.min(0), points.max(0), (1200, 3))
    scan = pinna.Mesh(np.vstack([points + random.normal(0, 0.3, points.shape), outliers]), NO_FACES)
    with pytest.warns(pinna.PinnaWarning, match="under half of the left ear's tragus"):
        (fit,) = pinna.fit(scan, units="mm", detail=False)
    assert (fit.seating, fit.uncovered, fit.detail) == ("frame", ("tragus",), None)
    assert rms(distances_to(on_scan([fit], scan)[0], ear.vertices, surface=True)) < 0.15
    assert pinna.measure(fit.vertices())["rotation"] == pytest.approx(pinna.measure(ear.vertices)["rotation"], abs=2)


def test_a_scan_with_no_true_scale_needs_the_ears_height(ear, rig, monkeypatch):
    scan = pinna.Mesh(ear.vertices / 50, ear.faces)
    with pytest.raises(pinna.PinnaError, match="`ear_height`"):
        pinna.fit(scan)
    with monkeypatch.context() as later_release:  # which must not stand in for the given rig anywhere
        later_release.setattr("pinna.rig.template.NEWEST_RIG", "not at hand")
        (fit,) = pinna.fit(scan, ear_height=58, detail=False, rig=pinna.template(rig.digest))
        assert fit.vertices().shape == rig.rest.shape and pinna.fit_batch([fit], scan, "ear").rig == rig.digest
    assert pinna.measure(fit.vertices())["d5"] == pytest.approx(58) and fit.seating == "assumed"
    assert 50 * rms(distances_to(on_scan([fit], scan)[0], scan.vertices, surface=True)) < 0.1


def test_a_childs_ear_keeps_its_size_when_the_unit_is_stated(ear):
    small = ear.vertices * 36 / pinna.measure(ear.vertices)["d5"]
    (fit,) = pinna.fit(pinna.Mesh(small, ear.faces), units="mm", detail=False)
    assert pinna.measure(fit.vertices())["d5"] == pytest.approx(36, abs=0.7)
    assert np.linalg.det(fit.transform) == pytest.approx(1)


def test_files_are_fitted_past_failures_with_warnings_and_a_plot(ear, tmp_path):
    (tmp_path / "speck.xyz").write_text("0 0 0\n1 1 1\n")
    scan = pinna.Mesh(ear.vertices @ TURN.T / 10, ear.faces)
    pinna.write_mesh(tmp_path / "anna.ply", scan)
    paths = [str(tmp_path / name) for name in ("missing.ply", "speck.xyz", "anna.ply")]
    with pytest.warns(pinna.PinnaWarning, match="assumed how the left ear of .*anna.ply sits"):
        missing, speck, anna = pinna.fit_scans(paths, units="cm", detail=False)
    assert "cannot read" in str(missing.error) and "found no ear" in str(speck.error)
    assert (speck.record, speck.ears, anna.error, anna.path) == (None, [], None, tmp_path / "anna.ply")
    assert list(anna.record.id) == ["anna-left"] and np.array_equal(anna.record.parameters[0], anna.ears[0].parameters)
    ((_, shape),) = each_mesh(pinna.mesh([anna.record]))
    assert 10 * rms(distances_to(shape, scan.vertices, surface=True)) < 0.1
    pinna.plot_fits(str(tmp_path / "anna.png"), anna.ears)
    assert (tmp_path / "anna.png").stat().st_size > 10_000
    with pytest.raises(pinna.PinnaError, match="no fitted ears"):
        pinna.plot_fits(tmp_path / "speck.png", speck.ears)


def test_what_has_no_ear_is_refused():
    torus = trimesh.creation.torus(22, 5, 60, 30)
    flat = np.c_[np.random.default_rng(0).random((500, 2)), np.zeros(500)]
    for scan in (pinna.Mesh(torus.vertices, torus.faces), pinna.Mesh(flat, NO_FACES), pinna.Mesh(flat[:3], NO_FACES)):
        with pytest.raises(pinna.PinnaError, match="found no ear"):
            pinna.fit(scan)


def test_real_ears(data, rig, monkeypatch):
    monkeypatch.syspath_prepend(data / "tools")
    from score_fit import score

    scores = []
    for path in sorted(data.glob("ears/aligned/*.ply"))[::2]:  # one from each source; the benchmark has all seven
        scan = pinna.read_mesh(path)
        (fit,) = pinna.fit(scan)
        assert (fit.side, fit.seating) == ("left", "frame") and np.linalg.norm(fit.transform[:3, 3]) < 5.5
        bare, detailed = (
            v @ fit.transform[:3, :3].T + fit.transform[:3, 3] for v in (rig.vertices(fit.parameters), fit.vertices())
        )
        assert not len(surface_of(rig).faults(bare)) and not len(surface_of(rig).faults(detailed))
        bare, detailed = (score(trimesh.Trimesh(v, rig.faces), trimesh.load_mesh(path)) for v in (bare, detailed))
        scores.append((bare["rms_mm"], bare["within_1mm"], detailed["rms_mm"]))
    bare, within, detailed = np.transpose(scores)
    # For these four, docs/scans.md has 0.44 mm (at most 0.51) and 95 %, and with detail 0.05 mm (at most 0.08).
    assert bare.mean() <= 0.46 and bare.max() <= 0.54 and within.min() >= 0.94
    assert detailed.mean() <= 0.06 and detailed.max() <= 0.085


def test_a_turned_head_gives_both_ears_and_its_own_axes(data):
    head = pinna.read_mesh(data / "ears/raw/ict_generic_neutral_mesh.obj")
    scan = pinna.Mesh(head.vertices @ TURN.T, head.faces)
    left, right = fits = pinna.fit(scan, detail=False)
    assert [(fit.side, fit.seating) for fit in fits] == [("left", "head"), ("right", "head")]
    # The file has +z front, +x left and +y up, in cm.
    np.testing.assert_allclose(10 * TURN.T @ left.transform[:3, :3], [[0, 1, 0], [0, 0, 1], [1, 0, 0]], atol=0.06)
    assert (TURN.T @ (left.transform - right.transform)[:3, 3])[0] == pytest.approx(13.2, abs=0.5)
    assert len(pinna.fit_batch(fits, scan, "head").head[0].faces) == len(scan.faces)


def test_a_given_flare_turns_the_ear_and_not_its_head(data, rig):
    scan = pinna.read_mesh(data / "ears/raw/example_head_max_f_16_kHz.ply")
    (fit,) = pinna.fit(scan, side="left", detail=False, flare=35)
    head = pinna.head([pinna.fit_batch([fit], scan, "head")])
    nose = head.mesh.vertices[head.mesh.vertices[:, 0].argmax()]
    assert abs(nose[1]) < 4 and pinna.measure(fit.vertices())["flare"] == pytest.approx(35, abs=0.1)
    canal = np.linalg.norm(rig.rest, axis=1).argmin()
    placed = fit.vertices() - fit.vertices()[canal] + head.microphones["left"]
    assert distances_to(head.mesh, placed).max() < 1e-3
