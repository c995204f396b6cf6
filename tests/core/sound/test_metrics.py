from dataclasses import replace

import numpy as np
import pytest
import recipes

import pinna


@pytest.mark.slow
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


def test_l2_follows_the_recipe_over_the_shorter_clip():
    a = pinna.texture("applause", seconds=1, rate=16000)
    b = pinna.texture("drums", seconds=1.5, rate=16000)
    expected = (recipes.spectrogram(a.samples[0]) - recipes.spectrogram(b.samples[0, :16000])).norm()
    assert pinna.sound_distance(a, b, pinna.Metrics(["l2"]))["l2"] == pytest.approx(float(expected), rel=1e-5)


@pytest.mark.slow
def test_the_authors_values(data):
    metrics = pinna.Metrics()
    clips = [metrics.features(pinna.read_sound(path)) for path in sorted(data.glob("sound/applause/*.wav"))]
    rows = [metrics.between(clips[0], clip) for clip in clips[1:]]
    theirs = [0.1046, 0.1508, 0.1327, 0.1820, 0.1713, 0.2528, 0.3494, 0.4746, 0.5338, 0.7746]
    assert [row["cpm"] for row in rows] == pytest.approx(theirs, abs=1e-4)
    outermost = [rows[-1][name] for name in ("gm", "gmcos", "agm")]
    assert outermost == pytest.approx([2.5, 0.1215, 4400], rel=0.1)  # theirs, from other random networks
    assert outermost == pytest.approx([2.65, 0.125, 4364], rel=0.005)  # ours, as the manual gives them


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


def test_an_unknown_metric_is_refused():
    with pytest.raises(pinna.PinnaError, match="no metric 'snr'; choose from l2, fad"):
        pinna.Metrics(["l2", "snr"])


def write_clips(folder, **textures):
    folder.mkdir()
    for stem, name in textures.items():
        pinna.write_sound(folder / f"{stem}.wav", pinna.texture(name, seconds=0.5, rate=16000))


@pytest.mark.parametrize(
    ("others", "pairs", "words"),
    [
        ({"take10": "bees", "take2": "pops"}, [("take2", "take2"), ("take10", "take10")], "by name"),
        ({"b10": "bees", "b9": "pops"}, [("take2", "b9"), ("take10", "b10")], "in the order"),
        ({"only": "bees"}, [("take2", "only"), ("take10", "only")], "each of 2 clips with each of 1"),
    ],
)
def test_folders_give_each_pair_or_the_mean(tmp_path, others, pairs, words):
    a, b = tmp_path / "a", tmp_path / "b"
    write_clips(a, take2="wind", take10="fm")
    write_clips(b, **others)
    metrics = pinna.Metrics(["l2"])
    expected = [
        pinna.sound_distance(pinna.read_sound(a / f"{x}.wav"), pinna.read_sound(b / f"{y}.wav"), metrics)["l2"]
        for x, y in pairs
    ]
    with pytest.warns(pinna.PinnaWarning, match=words):
        each = pinna.compare_sounds(a, b, metrics, each=True).columns
    assert list(zip(each["id"], each["versus"])) == [(f"{x}.wav", f"{y}.wav") for x, y in pairs]
    assert each["l2"].tolist() == expected and min(expected) > 10
    (mean,) = pinna.compare_sounds(str(a), str(b), metrics).each_row()
    assert (mean["id"], mean["pairs"], mean["l2"]) == (str(a), 2, pytest.approx(np.mean(expected)))
