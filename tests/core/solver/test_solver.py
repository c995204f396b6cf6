import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import trimesh
from scipy.special import eval_legendre, spherical_jn, spherical_yn

import pinna
from pinna.data.directions import named_grid, spherical, unit_vectors
from pinna.data.hrtf import decibels
from pinna.heads.checking import checked
from pinna.solver import solver
from pinna.solver.identity import SOURCES, source_digest
from pinna.solver.responses import check_sides
from pinna.solver.solution import Solution

RADIUS = 87.5
LOW = pinna.Settings(taps=128, highest=3000, keep_mesh=True)


def series(frequency, microphone, positions, terms=50, patch=0.0):
    """The rigid sphere's HRTF, in the convention exp(+iωt), for a microphone that is a Gaussian of SD `patch` mm."""
    k, n = 2 * np.pi * frequency / 346180, np.arange(terms)[:, None]
    r, cosines = 1000 * positions[:, 2], unit_vectors(positions) @ microphone / np.linalg.norm(microphone)
    outgoing = spherical_jn(n, k * r) + 1j * spherical_yn(n, k * r)
    slope = spherical_jn(n, k * RADIUS, True) + 1j * spherical_yn(n, k * RADIUS, True)
    blur = np.exp(-n * (n + 1) * (patch / RADIUS) ** 2 / 2)
    total = np.sum((2 * n + 1) * blur * eval_legendre(n, cosines) * outgoing / slope, 0)
    return np.conj(-r / (k * RADIUS**2) * np.exp(-1j * k * r) * total)


def ball(halvings=3):
    sphere = trimesh.creation.icosphere(halvings, RADIUS)
    left = sphere.triangles_center[sphere.triangles_center[:, 1].argmax()]
    return pinna.Head(pinna.Mesh(np.array(sphere.vertices), np.array(sphere.faces)), {"left": left, "right": -left})


@pytest.mark.parametrize("keep_mesh", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_a_rigid_sphere_follows_the_series(keep_mesh):
    # 1978 Hz is the sphere's first inner resonance, where the plain integral equation fails.
    head, settings = ball(4), pinna.Settings(frequencies=(100, 1978, 4000), keep_mesh=keep_mesh)
    found = pinna.hrtf(head, settings, "left")
    for ours, frequency in zip(found.values[:, 0].T, settings.frequencies):
        exact = series(frequency, head.microphones["left"], found.positions)
        assert np.abs(decibels(ours / exact)).mean() < 0.1 and np.abs(np.angle(ours / exact)).mean() < 0.02


@pytest.mark.slow
def test_each_band_of_the_default_grading_follows_the_series(tmp_path):
    head, settings = ball(5), pinna.Settings(frequencies=(6000, 9000, 12000, 16000))
    found = pinna.hrtf(head, settings, "left", surface=tmp_path / "surface.h5")
    bands = pinna.load(tmp_path / "surface.h5").bands
    assert [band.frequencies.tolist() for band in bands] == [[6000, 9000], [12000], [16000]]
    assert len(bands[0].faces) < len(bands[1].faces) < len(bands[2].faces)
    for ours, frequency in zip(found.values[:, 0].T, settings.frequencies):
        exact = series(frequency, head.microphones["left"], found.positions, terms=70, patch=1.0)
        assert np.abs(decibels(ours / exact)).mean() < 0.1 and np.abs(np.angle(ours / exact)).mean() < 0.02


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "key", "limit"), [("sphere", "analytic", 0.1), ("head", "hrtf", 0.2), ("graded", "hrtf", 0.2)]
)
def test_references(data, name, key, limit):
    stored = np.load(data / f"acoustics/{name}_reference.npz")
    mesh = pinna.Mesh(1000 * stored["vertices"], stored["faces"])
    head = pinna.Head(mesh, {"left": mesh.vertices[mesh.faces[stored["source_face"]]].mean(0)})
    settings = pinna.Settings(frequencies=tuple(stored["frequencies"]), keep_mesh=True)
    ours = pinna.hrtf(head, settings, positions=spherical(stored["points"])).values[:, 0].T
    assert np.abs(decibels(ours / stored[key])).mean(1).max() <= limit


def test_impulse_responses_are_causal_and_on_the_right_side():
    hrtf = pinna.hrtf(ball(), LOW, positions=named_grid("horizontal"))
    energy, left = hrtf.values**2, hrtf.take(np.array([45]))
    assert energy[..., :12].sum() < 0.003 * energy.sum()
    assert hrtf.values.sum(2) == pytest.approx(1, abs=0.1) and 600 < left.itd()[0] < 800
    assert left.spectra(np.array([1500.0]))[0, 0, 0] * np.exp(2j * np.pi * 1500 * 42 / 48000) == pytest.approx(
        series(1500, hrtf.microphones[0], left.positions)[0], rel=0.03
    )
    sideways = hrtf.take(np.array([30, 60, 150, 120]))
    with pytest.raises(pinna.PinnaError, match="other side"):
        check_sides(replace(sideways, values=sideways.values[:, ::-1]))


def test_a_solution_knows_its_head():
    head = ball()
    solution, vertices = Solution.planned(head, LOW), head.mesh.vertices.copy()
    assert solution.is_of(replace(head, mesh=pinna.Mesh(vertices + 1e-3, head.mesh.faces)), LOW)
    vertices[7] += 0.1
    assert not solution.is_of(replace(head, mesh=pinna.Mesh(vertices, head.mesh.faces)), LOW)


def test_no_convergence_is_an_error(monkeypatch):
    monkeypatch.setattr(solver, "RESTART", 1)
    with pytest.raises(pinna.PinnaError, match="did not converge at 3000 Hz"):
        pinna.hrtf(ball(), pinna.Settings(frequencies=(3000,), keep_mesh=True))


def test_what_will_not_fit_is_refused():
    with pytest.raises(pinna.PinnaError, match="GB"):
        pinna.hrtf(ball(), LOW, memory=0.1)


def test_inverted_and_mixed_faces_give_the_same_result():
    head, settings, notes = ball(), pinna.Settings(frequencies=(1000,), keep_mesh=True), []
    faces = np.where(np.arange(len(head.mesh.faces))[:, None] % 3, head.mesh.faces[:, ::-1], head.mesh.faces)
    mixed = replace(head, mesh=pinna.Mesh(head.mesh.vertices, faces))
    checked(mixed, note=notes.append)
    assert "faced inward" in notes[0]
    assert pinna.hrtf(mixed, settings).values == pytest.approx(pinna.hrtf(head, settings).values, rel=2e-3)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda v, f: (v, f[1:]), "not closed: 3 edges"),
        (lambda v, f: (v, np.vstack([f, f[:1]])), "not manifold"),
        (lambda v, f: (v / 1000, f), "`units`"),
        (lambda v, f: (v + 200, f), "origin lies outside"),
        (lambda v, f: (v * 1.3, f), "from the skin"),
        (lambda v, f: (v, f[:0]), "point cloud"),
    ],
)
def test_unfit_meshes_are_refused(change, words):
    head = ball()
    with pytest.raises(pinna.PinnaError, match=words):
        checked(replace(head, mesh=pinna.Mesh(*change(head.mesh.vertices, head.mesh.faces))))


def test_microphones_are_placed_in_any_unit():
    head = pinna.place_microphones(ball(), [(0, -8.75, 0), (0, 8.75, 0)], units="cm")
    assert list(head.microphones) == ["left", "right"] and head.microphones["left"] == pytest.approx([0, RADIUS, 0])
    for points, units, words in [([(0, 8.75)], "cm", "x, y and z"), ([(0, 8.75, 0)], "feet", "mm, cm")]:
        with pytest.raises(pinna.PinnaError, match=words):
            pinna.place_microphones(ball(), points, units)


def test_a_kept_mesh_must_resolve_the_wave():
    with pytest.raises(pinna.PinnaError, match="elements per wavelength"):
        pinna.hrtf(ball(2), pinna.Settings(frequencies=(20000,), keep_mesh=True))


def test_a_near_source_is_louder_at_the_nearer_ear_down_to_0_hz():
    positions, lowest = np.array([[90, 0, 0.2], [30, 20, 0.2], [90, 0, 1.5]]), np.array([1.0, 50, 100])
    found = pinna.hrtf(ball(), replace(LOW, taps=256, highest=1500), positions=positions)
    for microphone, ours in zip(found.microphones, found.spectra(lowest).swapaxes(0, 1)):
        exact = np.transpose([series(frequency, microphone, positions, terms=25) for frequency in lowest])
        assert decibels(ours) == pytest.approx(decibels(exact), abs=0.15)


def test_short_responses_are_cut_from_long_ones_and_do_not_wrap():
    head, positions = ball(), np.array([[90, 0, 1.5]])
    short, long = (pinna.hrtf(head, replace(LOW, taps=taps), positions=positions).values[0] for taps in (64, 128))
    assert short[:, :56] == pytest.approx(long[:, 21:77])
    assert np.ptp(np.abs(short).argmax(1)) * 1e6 / 48000 == pytest.approx(680, abs=40)


def test_the_itd_of_a_low_band_does_not_depend_on_the_taps():
    positions = np.array([[30, 0, 1.5], [90, 0, 1.5]])
    short, long = (pinna.hrtf(ball(), replace(LOW, taps=taps, highest=1000), positions=positions) for taps in (64, 256))
    assert short.itd() == pytest.approx(long.itd(), abs=45) and long.itd()[1] > 600


def test_shoulders_get_a_period_that_holds_their_echo():
    bust = pinna.Mesh(ball().mesh.vertices * [1, 1, 5], ball().mesh.faces)
    assert LOW.for_head(ball().mesh).taps == 128 and LOW.for_head(bust).taps == 224


@pytest.mark.parametrize("edited", ["solver/near.py", "geometry/remeshing.py", "heads/checking.py", "data/hrtf.py"])
def test_the_solvers_name_follows_all_that_decides_a_result(tmp_path, edited):
    package = Path(pinna.__file__).parent
    for pattern in SOURCES:
        sources = list(package.glob(pattern))
        assert sources
        for source in sources:
            (tmp_path / source.parent.name).mkdir(exist_ok=True)
            shutil.copy(source, tmp_path / source.parent.name)
    assert source_digest(tmp_path) == source_digest(package)
    with open(tmp_path / edited, "a") as file:
        file.write("\n")
    assert source_digest(tmp_path) != source_digest(package)
