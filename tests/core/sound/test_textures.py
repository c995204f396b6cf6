import numpy as np
import pytest

import pinna

CONTROLS = {row["texture"]: row["controls"].split() for row in pinna.texture_table().each_row()}


@pytest.mark.parametrize("name", CONTROLS)
def test_every_control_matters_and_seeds_repeat(name):
    def made(seed=0, **controls):
        return pinna.texture(name, controls, seed, rate=16000).samples

    assert np.array_equal(made(), made()) and not np.array_equal(made(), made(1))
    for control in CONTROLS[name]:
        low, high = (made(**{control: value}) for value in (0, 1))
        assert np.abs([low, high]).max(2) == pytest.approx(0.7) and not np.array_equal(low, high)


def test_controls_mean_what_they_say():
    tone = pinna.texture("fm", {"carrier": 1, "index": 0}).samples[0]
    assert np.abs(np.fft.rfft(tone)).argmax() / 2 == 660
    for tempo, beat in ((0, 0.75), (1, 0.375)):
        envelope = np.abs(pinna.texture("drums", {"tempo": tempo, "reverb": 0}, seconds=12).samples[0])
        bar = round(4 * beat * 48000)
        assert np.corrcoef(envelope[bar:], envelope[:-bar])[0, 1] > 0.8


def test_the_table_lists_each_texture_with_its_controls():
    table = pinna.texture_table()
    assert len(table) == 10 and CONTROLS["fm"] == ["carrier", "modulation", "index"]
    assert table.columns["from 0 to 1"][0] == "carrier 330 to 660 Hz; modulation 0 to 20 Hz; index 0 to 25"
    assert np.array_equal(
        pinna.texture("Wind-Chime", seconds=0.1).samples, pinna.texture("windchimes", seconds=0.1).samples
    )
    with pytest.raises(pinna.PinnaError, match="no texture 'rain'; choose from fm, wind"):
        pinna.texture("rain")
