"""A sound as it reaches the ears from a direction, or along a path."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft
from scipy.signal import oaconvolve
from scipy.spatial import cKDTree

from pinna.data.directions import unit_vectors
from pinna.data.hrtf import Hrtf
from pinna.data.sound import Sound, resampled
from pinna.errors import PinnaError

HEADROOM_DB = 1.0
HOP_SECONDS = 0.01  # a moving source fades from one direction's response to the next over this
# Azimuth and elevation in degrees, which run evenly from point to point. Elevations past 90° lie behind.
PATHS = {"circle": [(0, 0), (360, 0)], "overhead": [(0, -30), (0, 210)]}
Path = Sequence[Sequence[float]]


def noise_bursts(seconds: float, rate: int) -> Sound:
    """Pink noise, four times a second. Its onsets and its wide band make a direction easy to hear."""
    t = np.arange(round(seconds * rate)) / rate
    spectrum = fft.rfft(np.random.default_rng(0).standard_normal(len(t))) / np.sqrt(
        fft.rfftfreq(len(t), 1 / rate) + 200
    )
    noise = fft.irfft(spectrum, len(t)) * np.clip(np.minimum(t % 0.25, 0.2 - t % 0.25) / 0.01, 0, 1)
    return Sound((0.2 * noise / np.abs(noise).max())[None], rate, "noise bursts")


def nearest(hrtf: Hrtf, path: Path, count: int = 1) -> tuple[np.ndarray, float]:
    """The HRTF's directions nearest to so many points along a path, and how many degrees the worst is off."""
    along = np.linspace(0, len(path) - 1, count)
    angles = np.transpose([np.interp(along, np.arange(len(path)), column) for column in np.transpose(path)])
    far = hrtf.positions[:, 2:] / hrtf.positions[:, 2].max()  # of several distances, the largest
    chords, rows = cKDTree(np.c_[unit_vectors(hrtf.positions), 1e-3 * (1 - far)]).query(
        np.c_[unit_vectors(angles), 0 * along]
    )
    return rows, float(np.degrees(2 * np.arcsin(min(chords.max() / 2, 1))))


def spatialised(hrtf: Hrtf, sound: Sound, path: Path = ((0, 0),)) -> Sound:
    """At the HRTF's rate and with no gain, so it may pass full scale. Two channels are first mixed into one."""
    rate, taps = round(hrtf.require_binaural().rate), hrtf.values.shape[2]
    source = resampled(sound.mono().samples[0], sound.rate, rate)
    if len(path) == 1:
        return Sound(
            oaconvolve(source[None], hrtf.values[nearest(hrtf, path)[0][0]].astype(np.float32)), rate, sound.name
        )
    hop = round(HOP_SECONDS * rate)
    blocks = sliding_window_view(np.pad(source, (hop, 2 * hop)), 2 * hop)[::hop]
    window, size = np.sin(np.pi * np.arange(2 * hop) / (2 * hop)) ** 2, fft.next_fast_len(2 * hop + taps)
    out = np.zeros((2, len(blocks) * hop + size), np.float32)
    for number, (block, row) in enumerate(zip(blocks, nearest(hrtf, path, len(blocks))[0])):
        out[:, number * hop :][:, :size] += fft.irfft(
            fft.rfft(block * window, size) * fft.rfft(hrtf.values[row], size), size
        )
    return Sound(out[:, hop : hop + len(source) + taps - 1], rate, sound.name)


def listen(
    hrtf: Hrtf, sound: Sound, path: Path = ((0, 0),), gain: float | None = None, alike: Sequence[Hrtf] = ()
) -> tuple[Sound, float]:
    """A binaural sound that does not clip, and its gain in dB.

    With no `gain` that is 0, or as much less as this HRTF and those in `alike` need.
    """
    if np.shape(path)[1:] != (2,) or not len(path) or not np.isfinite(path).all():
        raise PinnaError("a path is one or more pairs of azimuth and elevation, such as [(90, 0)]")
    sound = sound.mono().require_audible()
    heard = spatialised(hrtf, sound, path)
    peak = max(np.abs(one.samples).max() for one in (heard, *(spatialised(other, sound, path) for other in alike)))
    most = np.floor(-200 * np.log10(max(peak, 1e-10)) - 10 * HEADROOM_DB) / 10
    if gain is not None and not gain <= most + HEADROOM_DB - 0.01:
        raise PinnaError(f"a gain of {gain:g} dB would clip; give {most:g} or less")
    gain = min(float(most), 0.0) if gain is None else gain
    return Sound(heard.samples * np.float32(10 ** (gain / 20)), heard.rate, heard.name), gain
