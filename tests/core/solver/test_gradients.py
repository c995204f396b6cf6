"""The adjoint method against exact derivatives and finite differences."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from spheres import RADIUS, ball, series

import pinna
from pinna.data.directions import named_grid
from pinna.data.hrtf import decibels
from pinna.geometry.normals import vertex_normals
from pinna.solver.responses import Sampling

SOME = named_grid("sphere")[::20]
OWN_SIDE = SOME[SOME[:, 0] <= 180]


def power_loss(hrtf, frequencies):
    """A sum of levels with fixed random weights, and its slope by the impulse responses."""
    spectra = hrtf.spectra(frequencies)
    weights = np.random.default_rng(0).normal(0.5, 1, spectra.shape)
    power = np.abs(spectra) ** 2 + 0.1
    waves = np.exp(2j * np.pi * np.outer(frequencies, np.arange(hrtf.values.shape[2])) / hrtf.rate)
    return np.sum(weights * np.log(power)), (2 * weights * spectra / power @ waves).real


@pytest.mark.slow
@pytest.mark.parametrize("admittance", [0, 0.3])
def test_a_sphere_that_grows_or_turns_follows_the_series(admittance):
    head, frequencies = ball(4), (900, 3000)
    settings = pinna.Settings(frequencies=frequencies, admittance={"skin": admittance, "hair": admittance})
    solved = pinna.DifferentiableHrtf(head, settings, "left", SOME)
    microphone = head.microphones["left"]

    def exact(radius=RADIUS, place=microphone):
        return np.transpose([series(each, place, SOME, admittance, radius) for each in frequencies])[:, None]

    by_radius = (exact(RADIUS + 0.01) - exact(RADIUS - 0.01)) / 0.02
    gradient = solved.gradient(by_radius)
    grown = (np.sum(gradient.vertices * head.mesh.vertices) + gradient.microphones["left"] @ microphone) / RADIUS
    assert grown == pytest.approx(np.sum(np.abs(by_radius) ** 2), rel=0.04)

    along = np.cross(microphone, [0, 0, 1]) / RADIUS
    by_place = (exact(place=microphone + 0.01 * along) - exact(place=microphone - 0.01 * along)) / 0.02
    slid = solved.gradient(by_place).microphones["left"] @ along
    assert slid == pytest.approx(np.sum(np.abs(by_place) ** 2), rel=0.03)


@pytest.mark.slow
def test_an_ears_parameter_follows_finite_differences():
    ear, settings, frequencies = next(pinna.sample(1)), pinna.Settings(highest=8000), np.arange(2000, 7600, 400.0)
    solved = pinna.DifferentiableHrtf(pinna.head(ear), settings, "left", OWN_SIDE)
    gradient = solved.gradient(power_loss(solved.hrtf, frequencies)[1])

    step = 0.4 * (np.array(pinna.NAMES) == "shape.cymba_conchae_depth")
    heads = [pinna.head(replace(ear, parameters=ear.parameters + sign * step)) for sign in (1, -1)]
    deeper, shallower = (power_loss(pinna.hrtf(head, settings, "left", OWN_SIDE), frequencies)[0] for head in heads)
    assert 2 * gradient.by_parameters(ear)[0] @ step == pytest.approx(deeper - shallower, rel=0.1)
    assert gradient.change_to(heads[0]) - gradient.change_to(heads[1]) == pytest.approx(deeper - shallower, rel=0.1)
    with pytest.raises(pinna.PinnaError, match="not this one"):
        gradient.by_parameters(pinna.sample(1, 7, ["all"]))
    with pytest.raises(pinna.PinnaError, match="finite numbers"):
        solved.gradient(np.zeros(3))


@pytest.mark.parametrize("taps", [64, 256, 2000])
def test_a_slope_goes_back_from_the_responses_to_their_spectra(taps):
    sampling, random = Sampling(pinna.Settings(taps=taps), ball(0).mesh), np.random.default_rng(0)
    spectra, change = random.normal(size=(2, 40, 2)) @ [1, 1j]
    change[-5:] = 0.3 * spectra[-5:]  # which leaves the fade's delay as it is
    slope = random.normal(size=taps)
    expected = slope @ (sampling.responses(spectra + change) - sampling.responses(spectra))
    assert np.vdot(sampling.pulled_back(slope, spectra), change).real == pytest.approx(expected)


def test_a_kept_mesh_has_no_gradients():
    with pytest.raises(pinna.PinnaError, match="keep_mesh"):
        pinna.DifferentiableHrtf(ball(), pinna.Settings(keep_mesh=True))


@pytest.mark.slow
def test_the_map_of_an_ear_gives_what_a_bump_does(tmp_path):
    head = pinna.head(pinna.sample(1))
    result = pinna.sensitivity(head, band=(7000, 7400), side="right")  # which is one frequency
    skin, microphone = result.skin, head.microphones["right"]
    peak = skin.mesh.vertices[skin.change.argmax()]
    assert np.linalg.norm(peak - microphone) < 30 and result.distances.columns["change"][0] == skin.change.max()

    normals = vertex_normals(head.mesh.vertices, head.mesh.faces)
    distances = np.linalg.norm(head.mesh.vertices - peak, axis=1)
    bump = normals * (np.exp(-(distances**2) / 8) * (normals @ normals[distances.argmin()] > 0))[:, None]
    sources, settings = SOME[(SOME[:, 0] >= 175) & (SOME[:, 1] >= -45)], pinna.Settings(frequencies=(7197,))
    swollen, dented = (
        pinna.hrtf(
            replace(head, mesh=replace(head.mesh, vertices=head.mesh.vertices + each)), settings, "right", sources
        )
        for each in (bump / 2, -bump / 2)
    )
    assert np.std(decibels(swollen.values / dented.values)) == pytest.approx(skin.change.max(), rel=0.3)
    pinna.plot_sensitivity(tmp_path / "map.png", result)
    assert np.asarray(Image.open(tmp_path / "map.png").convert("L")).std() > 10


@pytest.mark.parametrize(("band", "words"), [(None, "give `band`"), ((9000, 4000), "rising"), ((1, 4000), "from 20")])
def test_a_map_needs_its_band(band, words):
    with pytest.raises(pinna.PinnaError, match=words):
        pinna.sensitivity(ball(), band=band)
