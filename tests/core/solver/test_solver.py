import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from spheres import RADIUS, ball, series

import pinna
from pinna.data.directions import named_grid, spherical
from pinna.data.hrtf import decibels
from pinna.heads.checking import checked
from pinna.solver import solver
from pinna.solver.admittance import REGIONS, regions_of
from pinna.solver.identity import SOURCES, source_digest
from pinna.solver.responses import check_sides
from pinna.solver.solution import Solution

LOW = pinna.Settings(taps=128, highest=3000, keep_mesh=True)
SOME = named_grid("sphere")[::10]


def assert_close(ours, exact, limit):
    """On average, within so many dB, and as close in phase."""
    assert np.abs(decibels(ours / exact)).mean() < limit and np.abs(np.angle(ours / exact)).mean() < limit / 5


@pytest.mark.parametrize("keep_mesh", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_a_rigid_sphere_follows_the_series(keep_mesh):
    # 1978 Hz is the sphere's first inner resonance, where the plain integral equation fails.
    head, settings = ball(4), pinna.Settings(frequencies=(100, 1978, 4000), keep_mesh=keep_mesh)
    found = pinna.hrtf(head, settings, "left", SOME)
    for ours, frequency in zip(found.values[:, 0].T, settings.frequencies):
        assert_close(ours, series(frequency, head.microphones["left"], SOME), 0.1 if keep_mesh else 0.03)


@pytest.fixture(scope="module")
def default_ball(tmp_path_factory):
    """The surface file of a default solve."""
    surface = tmp_path_factory.mktemp("ball") / "surface.h5"
    pinna.hrtf(ball(5), ear="left", positions=SOME[:1], surface=surface)
    return pinna.load(surface)


@pytest.mark.slow
@pytest.mark.parametrize(("rate", "taps", "length"), [(48000, None, 256), (44100, 400, 400), (192000, None, 1024)])
def test_one_default_solve_follows_the_series_at_every_rate(default_ball, rate, taps, length):
    found = pinna.hrtf(default_ball, pinna.Settings(rate, taps), positions=SOME)
    assert found.values.shape[2] == length and found.rate == rate and found.solved_up_to == 20000
    assert len(default_ball.bands[0].frequencies) < 25
    frequencies = found.bins[1 : np.searchsorted(found.bins, 18000) : 5]
    lead = round(0.3 * rate / 346.18) / rate
    for ours, frequency in zip(found.spectra(frequencies)[:, 0].T, frequencies):
        exact = series(frequency, found.microphones[0], SOME) * np.exp(-2j * np.pi * frequency * lead)
        assert_close(ours, exact, 0.12)


@pytest.mark.slow
def test_very_long_responses_are_the_short_ones_and_silence(default_ball):
    short, long = (pinna.hrtf(default_ball, pinna.Settings(taps=taps), positions=SOME[:9]) for taps in (256, 8192))
    bins = short.bins[:100]
    assert long.spectra(bins) == pytest.approx(short.spectra(bins), abs=3e-3) and not long.values[..., 1024:].any()


@pytest.mark.slow
@pytest.mark.parametrize("keep_mesh", [False, True])
def test_an_absorbing_sphere_follows_the_series(keep_mesh):
    head, admittance = ball(4), dict.fromkeys(("skin", "hair", "clothes"), (0.4, 1500))
    settings = pinna.Settings(highest=4000, admittance=admittance, keep_mesh=keep_mesh)
    found = pinna.hrtf(head, settings, "left", SOME)
    assert "absorbing" in found.origin
    frequencies = np.array([375.0, 1875, 3750])
    for ours, frequency in zip(found.spectra(frequencies)[:, 0].T, frequencies):
        exact = series(frequency, head.microphones["left"], SOME, 0.4 * frequency / (frequency + 1500j))
        assert_close(ours * np.exp(2j * np.pi * frequency * 42 / 48000), exact, 0.2 if keep_mesh else 0.05)


@pytest.mark.slow
def test_hair_damps_what_comes_over_the_head_and_spares_what_comes_along_the_cheek():
    positions = np.array([[230, 55, 1.5], [40, -40, 1.5]])
    rigid, hairy = (
        pinna.hrtf(ball(), pinna.Settings(frequencies=(5000,), admittance={"hair": value}), "left", positions).values
        for value in (0, 0.5)
    )
    over, under = decibels(hairy / rigid).ravel()
    assert over < -2 and abs(under) < 1


def test_the_regions_of_a_bust():
    places = {
        "skin": [(100, 0, 0), (95, 0, 60), (0, 75, 0), (-15, 95, 30), (95, 0, -105), (-20, 55, -100)],
        "hair": [(0, 0, 150), (-100, 0, 20), (0, 75, 70)],
        "clothes": [(0, 200, -150), (80, 0, -250), (-30, 110, -120)],
    }
    for region, points in places.items():
        assert {REGIONS[index] for index in regions_of(np.array(points))} == {region}


@pytest.mark.parametrize(
    ("admittance", "words"),
    [
        ({"fur": 0.1}, "skin, hair"),
        ({"hair": -1}, "0 to 2"),
        ({"hair": (1, -5)}, "corner"),
        ({"hair": ()}, "0 numbers"),
    ],
)
def test_a_bad_admittance_is_refused(admittance, words):
    with pytest.raises(pinna.PinnaError, match=words):
        pinna.Settings(admittance=admittance)


@pytest.mark.slow
def test_a_real_ear_is_close_to_its_mesh2hrtf_run(data):
    """Of the four ears that have one, this has the narrowest hollows."""
    folder = data / "people/heads"
    microphone = json.loads((folder / "microphones.json").read_text())["P0067"]["left"]
    theirs = pinna.read_sofa(folder / "P0067_mesh2hrtf.sofa").of_sides(("left",))
    theirs = theirs.take(theirs.towards_ears[:, 0] > 0)
    head = pinna.Head(pinna.read_mesh(folder / "P0067.ply"), {"left": np.array(microphone)})
    ours = pinna.hrtf(head, positions=theirs.positions)

    def band_levels(hrtf):
        power = np.abs(hrtf.spectra(np.geomspace(1000, 16000, 240))[:, 0]) ** 2
        levels = 10 * np.log10(power.reshape(-1, 24, 10).mean(2))
        return levels - levels.mean(0)

    assert np.sqrt(np.mean((band_levels(ours) - band_levels(theirs)) ** 2)) < 0.35


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "key", "limit"), [("sphere", "analytic", 0.105), ("head", "hrtf", 0.1), ("graded", "hrtf", 0.1)]
)
def test_references(data, name, key, limit):
    """On the sphere, NumCalc is itself 0.101 dB from the series."""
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
        exact = np.transpose([series(frequency, microphone, positions) for frequency in lowest])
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
    bust = pinna.Mesh(ball().mesh.vertices * [1, 1, 8], ball().mesh.faces)
    assert pinna.Settings().taps_for(ball().mesh) == 256 and pinna.Settings().taps_for(bust) == 288
    assert LOW.taps_for(bust) == 128 and LOW.period_for(bust) == 288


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
