import numpy as np
import pytest

import pinna
from pinna.sound.protocol import PROXY, sensitivity, texture_series
from pinna.sound.textures import TEXTURES, controls_of


@pytest.mark.parametrize("name", TEXTURES)
def test_every_control_matters_and_seeds_repeat(name):
    def made(seed=0, **controls):
        return pinna.texture(name, controls, seed, rate=16000).samples

    assert np.array_equal(made(), made()) and not np.array_equal(made(), made(1))
    for control in controls_of(name):
        low, high = (made(**{control: value}) for value in (0, 1))
        assert np.abs([low, high]).max(2) == pytest.approx(0.7) and not np.array_equal(low, high)


def test_controls_mean_what_they_say():
    tone = pinna.texture("fm", {"carrier": 1, "index": 0}).samples[0]
    assert np.abs(np.fft.rfft(tone)).argmax() / 2 == 660
    for tempo, beat in ((0, 0.75), (1, 0.375)):
        envelope = np.abs(pinna.texture("drums", {"tempo": tempo, "reverb": 0}, seconds=12).samples[0])
        bar = round(4 * beat * 48000)
        assert np.corrcoef(envelope[bar:], envelope[:-bar])[0, 1] > 0.8


def test_the_protocol_tells_a_control_from_none():
    metrics, seen = pinna.Metrics(["gmcos"]), []
    curves = sensitivity(texture_series("fm", "carrier", {}, 11, 2, 0), metrics, seen.append)
    (row,) = curves.correlations()
    assert row["pearson"] > 0.9 and row["consistency"] < 2 and row["against"] == PROXY and len(seen) == 11
    (row,) = curves.correlations({0.1: 3, 0.2: 2, 0.3: 1})
    assert row["pearson"] < -0.9 and row["against"] == "listeners' ranks"
    unmoved = ((step, [pinna.texture("pops", seed=(step, n)) for n in range(2)]) for step in range(4))
    assert sensitivity(unmoved, metrics).correlations()[0]["consistency"] > 30
