import io
import struct

import numpy as np
import pytest
import soundfile

import pinna

NOISE = np.random.default_rng(0).uniform(-0.5, 0.5, 48000)


def encoded(form):
    soundfile.write(buffer := io.BytesIO(), NOISE, 16000, format=form)
    return buffer.getvalue()


@pytest.mark.parametrize("form", ["wav", "aiff", "flac", "ogg", "w64", "rf64", "au", "caf", "mp3"])
def test_a_sound_that_was_cut_off_is_refused(form):
    data = encoded(form)
    assert pinna.read_sound(io.BytesIO(data)).seconds == 3
    with pytest.raises(pinna.PinnaError, match="cut off"):
        pinna.read_sound(io.BytesIO(data[: len(data) * 2 // 3]))


@pytest.mark.parametrize("form", ["wav", "flac"])
def test_a_sound_written_into_a_pipe_has_no_length_and_is_read_to_its_end(form):
    data = bytearray(encoded(form))
    if form == "wav":
        data[4:8] = data[40:44] = struct.pack("<I", 0xFFFFFFFF)
    else:
        data[22:42] = bytes(20)  # the count of samples, and their MD5
    assert pinna.read_sound(io.BytesIO(data)).samples[0] == pytest.approx(NOISE, abs=1e-4)


@pytest.mark.parametrize(("right", "gain"), [(1, 1), (-1, 1), (0, 0.5)])
def test_two_channels_never_cancel(right, gain):
    through = pinna.Hrtf(np.array([[0, 0, 1.0]]), ("left", "right"), np.zeros((2, 3)), np.ones((1, 2, 1)), 16000)
    heard, _ = pinna.listen(through, pinna.Sound(np.array([NOISE, right * NOISE]), 16000))
    assert heard.samples[0] == pytest.approx(gain * NOISE, abs=1e-6)


def test_an_mp3_whose_length_is_underestimated_is_refused():
    soundfile.write(buffer := io.BytesIO(), np.r_[NOISE[:4000], np.zeros(400_000)], 16000, format="mp3")
    data = buffer.getvalue()
    without_header = data[data.index(data[:2], data.index(b"Xing")) :]
    with pytest.raises(pinna.PinnaError, match="does not state its length"):
        pinna.read_sound(io.BytesIO(without_header))


def test_unrelated_channels_and_opposite_offsets_are_no_antiphase():
    for right in (-NOISE[::-1], NOISE[::-1], NOISE - 0.8):
        assert not pinna.Sound(np.array([NOISE + 0.4, right]), 16000).is_antiphase
