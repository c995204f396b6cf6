from dataclasses import replace

import numpy as np
import pytest

import pinna
from pinna.data.directions import named_grid, unit_vectors

RATE = 16000
STEADY = pinna.Sound(np.random.default_rng(0).choice([-0.25, 0.25], (1, 2 * RATE)), RATE, "steady")


@pytest.fixture(scope="module")
def panning():
    """Responses of one tap: 1 + y in the left ear and 1 + z in the right, so the result shows the direction."""
    positions = named_grid("sphere")
    gains = 1 + unit_vectors(positions)[:, 1:]
    return pinna.Hrtf(positions, ("left", "right"), np.zeros((2, 3)), gains[..., None], RATE, name="panning")


@pytest.mark.parametrize("path", ["circle", "overhead"])
def test_a_source_follows_its_path(panning, path):
    heard, gain = pinna.listen(panning, STEADY, path, note=pytest.fail)
    progress = np.linspace(0, 1, 2 * RATE)
    if path == "circle":
        y_and_z = [np.sin(2 * np.pi * progress), 0 * progress]
    else:
        y_and_z = [0 * progress, np.sin(np.radians(-30 + 240 * progress))]
    error = heard.samples / STEADY.samples - 1 - y_and_z
    assert gain == 0 and np.abs(error).max() < np.radians(5)  # the grid's step


def test_crossfades_leave_no_trace(panning):
    hrirs = np.random.default_rng(1).normal(0, 0.05, (2, 64))
    alike = replace(panning, values=np.broadcast_to(hrirs, (len(panning.positions), 2, 64)))
    heard, _ = pinna.listen(alike, STEADY, "circle")
    assert np.abs(heard.samples - [np.convolve(STEADY.samples[0], hrir) for hrir in hrirs]).max() < 1e-6


def test_the_gain_keeps_1_db_of_headroom_for_every_hrtf(panning):
    louder = replace(panning, values=8 * panning.values)  # peaks at 2, which is 6.02 dB
    heard, gain = pinna.listen(panning, STEADY, alike=[louder])
    assert gain == -7.1 and np.abs(heard.samples).max() == pytest.approx(0.25 * 10 ** (-7.1 / 20), rel=1e-5)
    with pytest.raises(pinna.PinnaError, match=r"would clip; give -7\.1 or less"):
        pinna.listen(louder, STEADY, gain=-6)


def test_each_compromise_is_a_warning(panning):
    level = replace(panning.take(panning.positions[:, 1] == 0), solved_up_to=4000)
    antiphase = replace(STEADY, samples=STEADY.samples * [[1], [-1]])
    with pytest.warns(pinna.PinnaWarning) as warnings:
        pinna.listen(level, antiphase, [(0, 30)])
    assert [str(warning.message) for warning in warnings] == [
        "mixed the two channels of steady into one source, the right one inverted, as they would cancel",
        "panning was solved up to 4000 Hz, and the sound fades out above that",
        "took the nearest directions that panning has, which are up to 30° off",
    ]


@pytest.mark.parametrize(("path", "words"), [("spiral", "choose from circle, overhead"), ([], "pairs"), ([0], "pairs")])
def test_what_is_no_path(panning, path, words):
    with pytest.raises(pinna.PinnaError, match=words):
        pinna.listen(panning, STEADY, path)


def test_noise_bursts_are_pink_and_come_four_times_a_second():
    (samples,) = pinna.noise_bursts(4, RATE).samples
    periods = samples.reshape(16, -1)
    assert periods[:, 10 : RATE // 5 - 10].all() and not periods[:, RATE // 5 + 1 :].any()
    power = np.abs(np.fft.rfft(samples)) ** 2  # four bins to a hertz
    assert power[8000:16000].sum() == pytest.approx(power[16000:32000].sum(), rel=0.1)  # two octaves
    with pytest.raises(pinna.PinnaError, match="noise bursts"):
        pinna.noise_bursts(0)
