"""A sound as it reaches the ears from a direction, or along a path."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft
from scipy.signal import oaconvolve
from scipy.spatial import cKDTree

from pinna.aliases import Note
from pinna.data.directions import chord_angles, unit_vectors
from pinna.data.hrtf import Hrtf, decibels
from pinna.data.sound import Sound, resampled
from pinna.errors import PinnaError, check_choice, warn

Waypoints = Sequence[Sequence[float]]  # azimuths and elevations in degrees, which run evenly from point to point
PATHS = {"circle": [(0, 0), (360, 0)], "overhead": [(0, -30), (0, 210)]}  # elevations past 90° lie behind

HEADROOM_DB = 1.0  # under full scale, where the gain is chosen for the user
LEAST_HEADROOM_DB = 0.01  # where it is given
HOP_SECONDS = 0.01  # a moving source fades from one direction's response to the next over this
RADIUS_WEIGHT = 1e-3  # so small that the radius only decides between sources in the same direction
NARROW_HZ = 16000  # an HRTF that ends below this sounds dull
OFF_DEGREES = 4  # the default grid is nowhere further from a direction
CHECKED_POINTS = 200  # along a path, against OFF_DEGREES

BURST_PERIOD_SECONDS = 0.25
BURST_SECONDS = 0.2
BURST_RAMP_SECONDS = 0.01
BURST_PEAK = 0.2  # leaves 14 dB for the ear's own gain
PINK_CORNER_HZ = 200  # the noise is white below this, which keeps rumble out


def noise_bursts(seconds: float = 8.0, rate: int = 48000) -> Sound:
    """Pink noise, four times a second. Its onsets and its wide band make a direction easy to hear.

    - `seconds`: its length.
    - `rate`: its sampling rate in Hz.
    """
    if not (BURST_SECONDS <= seconds < np.inf and rate > 2 * PINK_CORNER_HZ):
        raise PinnaError(
            f"cannot make {seconds:g} s of noise bursts at {rate} Hz; give {BURST_SECONDS} s or more, at an audio rate"
        )
    count = round(seconds * rate)
    white = fft.rfft(np.random.default_rng(0).standard_normal(count))
    pink = fft.irfft(white / np.sqrt(fft.rfftfreq(count, 1 / rate) + PINK_CORNER_HZ), count)
    since_onset = np.arange(count) / rate % BURST_PERIOD_SECONDS
    from_nearer_end = np.minimum(since_onset, BURST_SECONDS - since_onset)
    bursts = pink * np.clip(from_nearer_end / BURST_RAMP_SECONDS, 0, 1)
    return Sound((BURST_PEAK * bursts / np.abs(bursts).max())[None], rate, "noise bursts")


def _nearest_directions(hrtf: Hrtf, path: Waypoints, count: int) -> tuple[np.ndarray, np.ndarray]:
    """For so many points along a path: the index of the HRTF's nearest direction, and how many degrees that is off.

    Of several distances in one direction, the largest is taken.
    """
    steps = np.linspace(0, len(path) - 1, count)
    azimuths, elevations = (np.interp(steps, np.arange(len(path)), angles) for angles in np.transpose(path))
    wanted = np.c_[unit_vectors(np.c_[azimuths, elevations]), np.zeros(count)]
    radii = hrtf.positions[:, 2]
    available = np.c_[unit_vectors(hrtf.positions), RADIUS_WEIGHT * (1 - radii / radii.max())]
    chords, directions = cKDTree(available).query(wanted)
    return directions, chord_angles(chords)


def _from_direction(source: np.ndarray, hrtf: Hrtf, path: Waypoints) -> np.ndarray:
    (direction,), _ = _nearest_directions(hrtf, path, 1)
    return oaconvolve(source[None], hrtf.values[direction].astype(np.float32))


def _along_path(source: np.ndarray, hrtf: Hrtf, path: Waypoints) -> np.ndarray:
    """Time-varying convolution by overlap-add: y = Σₖ hₖ ∗ (wₖ x).

    The Hann windows wₖ overlap by half, so they sum to 1, and hₖ is the response for the direction of block k.
    """
    taps = hrtf.values.shape[2]
    hop = round(HOP_SECONDS * round(hrtf.rate))
    blocks = sliding_window_view(np.pad(source, (hop, 2 * hop)), 2 * hop)[::hop]
    hann = np.sin(np.pi * np.arange(2 * hop) / (2 * hop)) ** 2
    directions, _ = _nearest_directions(hrtf, path, len(blocks))
    fft_size = fft.next_fast_len(2 * hop + taps)
    ears = np.zeros((2, len(blocks) * hop + fft_size), np.float32)
    for number, (block, direction) in enumerate(zip(blocks, directions)):
        spectra = fft.rfft(block * hann, fft_size) * fft.rfft(hrtf.values[direction], fft_size)
        start = number * hop
        ears[:, start : start + fft_size] += fft.irfft(spectra, fft_size)
    return ears[:, hop : hop + len(source) + taps - 1]


def spatialised(hrtf: Hrtf, sound: Sound, path: Waypoints) -> Sound:
    """At the HRTF's rate and with no gain, so it may pass full scale. Two channels are first mixed into one."""
    rate = round(hrtf.require_binaural().rate)
    source = resampled(sound.mono().samples[0], sound.rate, rate)
    render = _from_direction if len(path) == 1 else _along_path
    return Sound(render(source, hrtf, path), rate, sound.name)


def _waypoints(path: str | Waypoints) -> Waypoints:
    if isinstance(path, str):
        check_choice("path", path, PATHS)
        return PATHS[path]
    if np.shape(path)[1:] != (2,) or not len(path) or not np.isfinite(path).all():
        raise PinnaError("a path is one or more pairs of azimuth and elevation, such as [(90, 0)]")
    return path


def _safe_gain(peak: float, given: float | None) -> float:
    """In dB, for a sound with this peak: the given gain unless it would clip, or else 0 or as much less as needed."""
    to_full_scale = -float(decibels(np.asarray(peak)))
    safe = float(np.floor(10 * (to_full_scale - HEADROOM_DB))) / 10  # in whole tenths
    if given is None:
        return min(safe, 0.0)
    if not given <= safe + HEADROOM_DB - LEAST_HEADROOM_DB:
        raise PinnaError(f"a gain of {given:g} dB would clip; give {safe:g} or less")
    return given


def _note_compromises(hrtf: Hrtf, sound: Sound, path: Waypoints, note: Note) -> None:
    if len(sound.samples) > 1:
        inverted = ", the right one inverted, as they would cancel" if sound.is_antiphase else ""
        note(f"mixed the two channels of {sound.name} into one source{inverted}")
    if hrtf.solved_up_to < NARROW_HZ:
        note(f"{hrtf.name} was solved up to {hrtf.solved_up_to:g} Hz, and the sound fades out above that")
    _, degrees_off = _nearest_directions(hrtf, path, CHECKED_POINTS)
    if degrees_off.max() > OFF_DEGREES:
        note(f"took the nearest directions that {hrtf.name} has, which are up to {degrees_off.max():.0f}° off")


def listen(
    hrtf: Hrtf,
    sound: Sound,
    path: str | Waypoints = ((0, 0),),
    gain: float | None = None,
    alike: Sequence[Hrtf] = (),
    note: Note = warn,
) -> tuple[Sound, float]:
    """Render a sound for headphones. Returns a binaural sound that does not clip, and its gain in dB.

    - `hrtf`: impulse responses of both ears. The result has their rate.
    - `sound`: the source, such as `noise_bursts()`. Two channels are mixed into one.
    - `path`: "circle", "overhead", or pairs of azimuth and elevation in degrees, through which the source moves evenly.
      With one pair it stands still.
    - `gain`: in dB. By default it is 0, or as much less as keeps the peak 1 dB under full scale.
    - `alike`: other HRTFs that the gain must suit too, so that renderings through all of them compare.
    - `note`: hears if channels were mixed, if the HRTF's band is narrow, or if its nearest directions are far off.
    """
    waypoints = _waypoints(path)
    source = sound.mono().require_audible()
    heard = spatialised(hrtf, source, waypoints)
    peak = np.abs(heard.samples).max()
    for other in alike:
        peak = max(peak, np.abs(spatialised(other, source, waypoints).samples).max())
    gain = _safe_gain(peak, gain)
    _note_compromises(hrtf, sound, waypoints, note)
    return Sound(heard.samples * np.float32(10 ** (gain / 20)), heard.rate, heard.name), gain
