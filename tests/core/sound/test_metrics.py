from dataclasses import replace

import numpy as np
import pytest
import recipes
from scipy.linalg import sqrtm

import pinna
from pinna.sound.frechet import Moments, fad


@pytest.mark.parametrize("seconds", [1.048, 2, 36])
def test_gram_metrics_follow_the_recipe(seconds):
    a, b = (pinna.texture(name, seconds=seconds, rate=16000) for name in ("applause", "drums"))
    layers = recipes.layers(3)
    expected = recipes.gram_distances(*(recipes.grams(sound.samples[0], layers) for sound in (a, b)))
    found = pinna.sound_distance(a, b, pinna.Metrics(list(expected), seed=3))
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(("seconds", "rate"), [(1, 16000), (2.5, 44100)])
def test_cpm_follows_the_recipe(seconds, rate):
    a, b = (pinna.texture(name, seconds=seconds, rate=rate) for name in ("applause", "bees"))
    expected = recipes.cpm(*(recipes.statistics(sound.samples[0], rate) for sound in (a, b)))
    assert pinna.sound_distance(a, b, pinna.Metrics(["cpm"]))["cpm"] == pytest.approx(expected, rel=1e-3)


def test_the_authors_values(data):
    metrics = pinna.Metrics()
    clips = [metrics.features(pinna.read_sound(path)) for path in sorted(data.glob("sound/applause/*.wav"))]
    rows = [metrics.between(clips[0], clip) for clip in clips[1:]]
    theirs = [0.1046, 0.1508, 0.1327, 0.1820, 0.1713, 0.2528, 0.3494, 0.4746, 0.5338, 0.7746]
    assert [row["cpm"] for row in rows] == pytest.approx(theirs, rel=1e-3)
    assert [rows[-1][name] for name in ("gm", "gmcos", "agm")] == pytest.approx([2.5, 0.1215, 4400], rel=0.1)


def test_ears_are_compared_one_by_one():
    left, right = (pinna.texture(name).samples[0] for name in ("pops", "wind"))
    a, b = pinna.Sound(np.array([left, right]), 48000), pinna.Sound(np.array([left, -right / 2]), 48000)
    found = pinna.sound_distance(a, b)
    assert all(found[f"{name}_left"] == 0 for name in ("l2", "cpm", "gm", "gmcos", "agm", "level"))
    assert found["cpm_right"] < 1e-9 and found["l2"] == found["l2_right"] / 2 > 1
    assert found["level_right"] == pytest.approx(6.02, abs=0.01)
    with pytest.raises(pinna.PinnaError, match="mono"):
        pinna.sound_distance(a, pinna.texture("pops"))


def test_only_the_full_band_hears_the_top_octave():
    a = pinna.texture("applause")
    spectrum = np.fft.rfft(a.samples)
    b = replace(
        a, samples=np.fft.irfft(spectrum * np.interp(np.fft.rfftfreq(96000, 1 / 48000), [12e3, 13e3], [1, 0.1]))
    )
    narrow, full = (pinna.sound_distance(a, b, pinna.Metrics(["l2", "cpm"], band)) for band in (False, True))
    assert all(full[name] > 20 * narrow[name] for name in ("l2", "cpm"))
    assert pinna.Metrics(["l2", "cpm"]).labels(48000) == {"covers": "l2 to 8 kHz; cpm to 10 kHz"}
    assert pinna.Metrics(["l2", "cpm"], True).labels(16000) == {"covers": "l2 cpm to 8 kHz"}


@pytest.mark.parametrize(
    ("samples", "words"),
    [(np.zeros((1, 32000)), "silent"), (np.ones((1, 32000)), "silent"), (np.eye(1, 16767), "short for gm")],
)
def test_silence_and_short_clips_are_refused(samples, words):
    with pytest.raises(pinna.PinnaError, match=words):
        pinna.Metrics().features(pinna.Sound(samples, 16000))


def test_fad_follows_its_formula():
    a, b = np.random.default_rng(0).normal(size=(2, 200, 6)) * [[[1]], [[2]]] + [[[0]], [[1]]]
    x, y = np.cov(a.T), np.cov(b.T)
    expected = np.sum((a.mean(0) - b.mean(0)) ** 2) + np.trace(x + y - 2 * sqrtm(x @ y).real)
    first, second, few = (Moments(len(e), e.sum(0), e.T @ e) for e in (a, b, b[:3]))
    assert fad(first, second) == pytest.approx(expected) and 0 < fad(first, few) < np.inf
