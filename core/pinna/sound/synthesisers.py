"""The ten textures. Each takes a `Clip` and its controls from 0 to 1, and gives samples (n,) at any level.

The first line of each docstring is what `texture_table` shows. The bare numbers set a texture's character.
Changing one, or the order in which random numbers are drawn, changes the clip of every seed.
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.signal import butter, oaconvolve, sosfilt

from pinna.sound.synthesis import RING_DECAYS, Clip, Event

# As in the wind chimes of Syntex, a set of synthesised textures.
TUBES_HZ = 219.8, 245.8, 293.9, 331.6, 366.1
PARTIAL_RATIOS = 1, 2.66, 5, 7.9, 11.2

BEES = 4
HIGHEST_HARMONIC = 0.45  # of the sampling rate
# A bar in sixteenths, with an x for each stroke.
KICK = "x.....x.x.x....."
SNARE = "....x.......x..x"
HI_HAT = "x.x.x.x.x.x.x.x."
DECAYS_TO_60_DB = 6.9  # ln 1000


def fm(clip: Clip, carrier: float, modulation: float, index: float) -> np.ndarray:
    """carrier 330 to 660 Hz; modulation 0 to 20 Hz; index 0 to 25

    sin(2π fc t + I sin(2π fm t)), with random phases.
    """
    radians_per_hz = 2 * np.pi * clip.times()
    carrier_phase = 330 * 2**carrier * radians_per_hz + clip.random_phase()
    modulator = np.sin(20 * modulation * radians_per_hz + clip.random_phase())
    return np.sin(carrier_phase + 25 * index * modulator)


def wind(clip: Clip, strength: float, deviation: float, gustiness: float, howliness: float) -> np.ndarray:
    """strength 180 to 620 Hz; deviation 0 to 0.75 octaves; gustiness 0 to 3 Hz; howliness Q 0.5 to 40.5

    Noise below 400 Hz, through a band-pass whose centre drifts.
    """
    lowpass = butter(5, 400, fs=clip.rate, output="sos")
    noise = sosfilt(lowpass, clip.random.standard_normal(clip.count))
    gusts = clip.drift(3 * gustiness + 1e-3)  # never 0 Hz
    octaves = 0.75 * deviation * gusts(clip.times())
    centre = (180 + 440 * strength) * 2**octaves
    return clip.band_pass(noise, centre, quality=0.5 + 40 * howliness)


def _tube_tone(clip: Clip, pitch: float, decay: float) -> np.ndarray:
    """The higher partials are weaker, and die sooner."""
    tone = np.zeros(len(clip.times(RING_DECAYS * decay)))
    for number, ratio in enumerate(PARTIAL_RATIOS, 1):
        partial = clip.damped_sine(pitch * ratio, decay / number**0.7) / number
        tone[: len(partial)] += partial
    return tone


def chimes(clip: Clip, strength: float, size: float) -> np.ndarray:
    """strength 0.4 to 4 Hz of swinging; size from an octave above 220 Hz to an octave below

    Each tube is struck whenever its swing passes through 0, and harder the faster that is.
    """

    def strikes() -> Iterator[Event]:
        for tube in TUBES_HZ:
            tone = _tube_tone(clip, pitch=tube * 2 ** (1 - 2 * size), decay=0.4 + 0.6 * size)
            swing = clip.drift(0.4 + 3.6 * strength)
            crossings = swing.roots(extrapolate=False)
            for time in crossings[crossings < clip.seconds]:
                speed = abs(swing(time, nu=1))
                yield time, min(speed / 2 + 0.2, 1) * tone

    return clip.mix(strikes())


def windchimes(clip: Clip, strength: float, size: float) -> np.ndarray:
    """as chimes, over wind of the same strength"""
    air = wind(clip, strength, deviation=0.5, gustiness=0.5, howliness=0.1)
    air_rms = 0.04 + 0.12 * strength
    return chimes(clip, strength, size) + air_rms * air / air.std()


def tapping(clip: Clip, rate: float, phase: float) -> np.ndarray:
    """rate 1 to 8 cycles a second; phase of the second tap, 0.05 to 0.5 cycles

    Each cycle has a tap, and then a higher and softer one.
    """
    per_second = 8**rate
    delay = (0.05 + 0.45 * phase) / per_second

    def taps() -> Iterator[Event]:
        for time in clip.beats(per_second):
            yield time, clip.burst(decay=0.004, centre=700, quality=14)
            yield time + delay, 0.7 * clip.burst(decay=0.004, centre=1100, quality=14)

    return clip.mix(taps())


def pops(clip: Clip, rate: float, frequency: float, irregularity: float) -> np.ndarray:
    """rate 2 to 16 a second; frequency 440 to 880 Hz; irregularity 0 to 0.5 periods

    Clicks that ring a narrow band-pass, whose pitch scatters by a semitone.
    """
    times = clip.beats(2 * 8**rate, irregularity / 2)
    pitches = 440 * 2 ** (frequency + clip.random.normal(0, 1 / 12, len(times)))
    sounds = (clip.burst(decay=0.0002, centre=pitch, quality=40, seconds=0.15) for pitch in pitches)
    return clip.mix(zip(times, sounds))


def chirps(clip: Clip, rate: float, frequency: float, irregularity: float) -> np.ndarray:
    """rate 2 to 16 a second; frequency 1 to 3 kHz; irregularity 0 to 0.5 periods

    Each has two harmonics, and rises through half an octave under a Hann window.
    """
    seconds = 0.05
    t = clip.times(seconds)
    octaves = 10 * t - 0.25
    pitch = 1000 * 3**frequency * 2**octaves
    phase = 2 * np.pi * np.cumsum(pitch) / clip.rate
    hann = np.sin(np.pi * t / seconds) ** 2
    chirp = (np.sin(phase) + 0.3 * np.sin(2 * phase)) * hann
    return clip.mix((time, chirp) for time in clip.beats(2 * 8**rate, irregularity / 2))


def applause(clip: Clip, clappers: float, rate: float) -> np.ndarray:
    """clappers 1 to 15; rate 1.4 to 5.7 claps a second

    Each clapper has their own pace, pitch and loudness.
    """

    def claps() -> Iterator[Event]:
        for _ in range(round(1 + 14 * clappers)):
            pace = clip.random.uniform(0.9, 1.1)
            centre = clip.random.uniform(900, 2600)
            gain = clip.random.uniform(0.5, 1)
            for time in clip.beats(pace * 2 ** (0.5 + 2 * rate), irregularity=0.08):
                yield time, gain * clip.burst(decay=0.008, centre=centre, quality=1.5)

    return clip.mix(claps())


def _pulse_train(clip: Clip, pitch: np.ndarray) -> np.ndarray:
    """All N harmonics that do not alias, by the Dirichlet kernel: 2 Σₖ cos kθ = sin((N + ½) θ) / sin(θ / 2) − 1."""
    half_phase = np.pi * np.cumsum(pitch) / clip.rate + clip.random_phase()
    harmonics = int(HIGHEST_HARMONIC * clip.rate / pitch.max())
    return np.sin((2 * harmonics + 1) * half_phase) / np.sin(half_phase) - 1


def bees(clip: Clip, frequency: float, busyness: float) -> np.ndarray:
    """frequency 150 to 450 Hz; busyness 1 to 12 Hz of darting

    Each bee is a pulse train whose pitch and loudness drift.
    """
    t = clip.times()
    darting = 1 + 11 * busyness
    swarm = np.zeros(clip.count)
    for _ in range(BEES):
        octaves = clip.random.normal(0, 0.06) + 0.12 * clip.drift(darting)(t)
        pitch = 150 * 3**frequency * 2**octaves
        buzz = clip.band_pass(_pulse_train(clip, pitch), 2 * pitch, quality=0.5)
        loudness = np.exp(0.7 * clip.drift(darting / 2)(t))
        swarm += buzz * loudness
    return swarm


def _reverberation(clip: Clip, dry: np.ndarray, seconds: float) -> np.ndarray:
    """Through an impulse response of unit energy: noise that falls by 60 dB in so many seconds."""
    t = clip.times(seconds)
    response = clip.random.standard_normal(len(t)) * np.exp(-DECAYS_TO_60_DB * t / t[-1])
    return oaconvolve(dry, response / np.linalg.norm(response))[: clip.count]


def drums(clip: Clip, tempo: float, reverb: float) -> np.ndarray:
    """tempo 80 to 160 beats a minute; reverb 0 to 0.6 s

    One bar, repeated from a random place in it.
    """
    stroke_seconds = 0.3
    t = clip.times(stroke_seconds)
    kick_cycles = 50 * t + 2.5 * (1 - np.exp(-t / 0.03))  # its pitch falls from 133 to 50 Hz
    kick = np.sin(2 * np.pi * kick_cycles) * np.exp(-t / 0.05)
    snare_skin = clip.damped_sine(190, decay=stroke_seconds / RING_DECAYS + 1e-4)[: len(t)]

    def snare() -> np.ndarray:
        return 0.7 * clip.burst(decay=0.04, centre=2200, quality=0.6, seconds=stroke_seconds) + 0.4 * snare_skin

    def hi_hat() -> np.ndarray:
        return 0.2 * clip.burst(decay=0.015, centre=7000, quality=1.2)

    voices: dict[str, Callable[[], np.ndarray]] = {KICK: lambda: kick, SNARE: snare, HI_HAT: hi_hat}
    beats_a_minute = 80 * 2**tempo
    sixteenth = 15 / beats_a_minute
    first_step = clip.random.integers(len(KICK))
    steps = range(-8, int(clip.seconds / sixteenth) + 1)  # from half a bar before the clip

    def strokes() -> Iterator[Event]:
        for pattern, voice in voices.items():
            for step in steps:
                if pattern[(first_step + step) % len(pattern)] == "x":
                    force = clip.random.uniform(0.8, 1)
                    yield step * sixteenth, force * voice()

    dry = clip.mix(strokes())
    wet = _reverberation(clip, dry, seconds=0.6 * reverb + 1e-3)  # never empty
    return dry + 0.6 * reverb * wet


SYNTHESISERS: dict[str, Callable[..., np.ndarray]] = {
    synthesiser.__name__: synthesiser
    for synthesiser in (fm, wind, windchimes, chimes, tapping, pops, chirps, applause, bees, drums)
}
