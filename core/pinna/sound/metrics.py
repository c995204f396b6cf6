"""The six distances between sounds. A sound's features are computed once, and each ear has its own.

A new metric takes an entry in METRICS and, if it needs another kind of feature, a step in `Metrics._of_channel`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pinna.data.sound import Sound, resampled
from pinna.errors import PinnaError, check_choice
from pinna.sound import cochlea, cochlear_statistics, frechet, gram, spectrogram

SPECTROGRAM_RATE = 16_000  # the study's
FULL_BAND_RATE = 40_000

Figures = dict[str, float]  # by the metrics' names


class Metric(NamedTuple):
    """The kind of feature that it takes of a channel, and its distance between two of those."""

    feature: str
    distance: Callable[[Any, Any], float]


METRICS = {
    "l2": Metric("spectrogram", spectrogram.l2),
    "fad": Metric("moments", frechet.fad),
    "cpm": Metric("statistics", cochlear_statistics.cpm),
    "gm": Metric("grams", gram.gm),
    "gmcos": Metric("grams", gram.gmcos),
    "agm": Metric("grams", gram.agm),
}
LEVEL = Metric("level", lambda a, b: float(abs(a - b)))  # in dB; it comes with any choice of the others


@dataclass(frozen=True)
class Features:
    """What the metrics need of a sound: its name and rate, and for each channel the features by their kind."""

    name: str
    rate: int
    channels: list[dict[str, Any]]

    def for_pooling(self) -> Features:
        """With only what `Metrics.pooled` takes, which is a small part of the memory."""
        return replace(self, channels=[{"moments": channel.get("moments")} for channel in self.channels])


def _whole_seconds(samples: np.ndarray, rate: int) -> np.ndarray:
    return samples[..., : samples.shape[-1] // rate * rate]


def _pool(sounds: Sequence[Features]) -> Features:
    """The embeddings' moments of all these sounds together, ear by ear."""
    channels = []
    for of_one_ear in zip(*(sound.channels for sound in sounds)):
        channels.append({"moments": frechet.Moments.pooled([channel["moments"] for channel in of_one_ear])})
    return replace(sounds[0], channels=channels)


def _distances(a: Features, b: Features, metrics: dict[str, Metric]) -> Figures:
    """The mean over the channels and then, if there are two, each ear's."""
    if len(a.channels) != len(b.channels):
        raise PinnaError(f"one of {a.name} and {b.name} is mono and one binaural; give two of a kind")
    means = {}
    by_ear = {}
    for name, (feature, distance) in metrics.items():
        values = [distance(x[feature], y[feature]) for x, y in zip(a.channels, b.channels)]
        means[name] = float(np.mean(values))
        if len(values) == 2:
            by_ear[f"{name}_left"], by_ear[f"{name}_right"] = values
    return means | by_ear


def mean_of(rows: Sequence[Figures]) -> Figures:
    return {name: float(np.mean([row[name] for row in rows])) for name in rows[0]}


class Metrics:
    """A choice among the distances between sounds.

    - `names`: any of "l2", "fad", "cpm", "gm", "gmcos" and "agm". By default all but FAD, which an `embedder` adds.
    - `full_band`: takes all but FAD up to 20 kHz, not 8 or 10.
    - `embedder`: FAD's audio model, on Hugging Face or in a folder; by default openai/whisper-tiny.
    - `seed`: draws the Gram metrics' networks.
    """

    def __init__(
        self, names: Sequence[str] = (), full_band: bool = False, embedder: str | Path | None = None, seed: int = 0
    ) -> None:
        for name in names:
            check_choice("metric", name, METRICS)
        chosen = names or [name for name in METRICS if name != "fad" or embedder]
        self.names = [name for name in METRICS if name in chosen]
        self.seed = seed
        self.embedder = frechet.Embedder(str(embedder or frechet.EMBEDDER)) if "fad" in self.names else None
        self._kinds = {METRICS[name].feature for name in self.names}

        spectrogram_rate = FULL_BAND_RATE if full_band else SPECTROGRAM_RATE
        self._rates = {  # in Hz, at which each kind of feature is computed
            "spectrogram": spectrogram_rate,
            "grams": spectrogram_rate,
            "statistics": FULL_BAND_RATE if full_band else cochlea.RATE,
        }
        if self.embedder:
            self._rates["moments"] = self.embedder.rate

    def _check_sound(self, sound: Sound) -> None:
        least_seconds = {
            "spectrogram": spectrogram.seconds_for(1, self._rates["spectrogram"]),
            "grams": spectrogram.seconds_for(max(gram.WIDTHS), self._rates["grams"]),
            "statistics": 1.0,
            "moments": frechet.LEAST_SECONDS,
        }
        for name in self.names:
            least = least_seconds[METRICS[name].feature]
            if sound.seconds < least - 1e-9:
                raise PinnaError(
                    f"{sound.name} lasts {sound.seconds:.4g} s, too short for {name}, which needs {least:.4g} s;"
                    " give a longer clip, or another `metrics`"
                )
        if "statistics" in self._kinds:
            sound = replace(sound, samples=_whole_seconds(sound.samples, sound.rate))
        sound.require_audible()

    def _of_channel(self, samples: np.ndarray, rate: int) -> dict[str, Any]:
        features: dict[str, Any] = {"level": 10 * np.log10(np.square(samples).mean(dtype=float))}
        if "statistics" in self._kinds:
            to = self._rates["statistics"]
            whole = resampled(_whole_seconds(samples, rate), rate, to)
            features["statistics"] = cochlear_statistics.statistics(whole, to)
        if self._kinds & {"spectrogram", "grams"}:
            to = self._rates["spectrogram"]
            frames = spectrogram.spectrogram(resampled(samples, rate, to), to)
            if "spectrogram" in self._kinds:
                features["spectrogram"] = frames
            if "grams" in self._kinds:
                features["grams"] = gram.grams(frames, self.seed)
        if self.embedder:
            features["moments"] = self.embedder.moments(resampled(samples, rate, self.embedder.rate))
        return features

    def features(self, sound: Sound) -> Features:
        """What `between` and `pooled` take of a sound. This is the slow part, so keep it for several comparisons."""
        self._check_sound(sound)
        return Features(sound.name, sound.rate, [self._of_channel(channel, sound.rate) for channel in sound.samples])

    def between(self, a: Features, b: Features, fad: bool = True) -> Figures:
        """Each metric, and the difference in `level` in dB. For binaural sound: the ears' mean, and each ear's.

        `fad=False` leaves FAD out, for clips that are `pooled` instead.
        """
        metrics = {name: METRICS[name] for name in self.names if fad or name != "fad"}
        return _distances(a, b, metrics | {"level": LEVEL})

    def pooled(self, a: Sequence[Features], b: Sequence[Features]) -> Figures:
        """FAD between two sets of sounds, if it is among the metrics."""
        if not self.embedder:
            return {}
        return _distances(_pool(a), _pool(b), {"fad": METRICS["fad"]})

    def band(self, name: str, rate: int) -> str:
        """What a metric covers of sounds at this rate in Hz, such as "to 8 kHz"."""
        highest = min(self._rates[METRICS[name].feature], rate) / 2
        return f"to {highest / 1000:g} kHz"

    def labels(self, rate: int) -> dict[str, str]:
        """What must be alike for figures to compare: the bands that are covered at this rate, and the embedder."""
        names_by_band: dict[str, list[str]] = {}
        for name in self.names:
            names_by_band.setdefault(self.band(name, rate), []).append(name)
        labels = {"covers": "; ".join(" ".join([*names, band]) for band, names in names_by_band.items())}
        if self.embedder:
            labels["embedder"] = self.embedder.name
        return labels


def sound_distance(a: Sound, b: Sound, metrics: Metrics | None = None) -> Figures:
    """How two sounds differ as textures: each metric by its name, and the difference in `level` in dB.

    - `a`, `b`: both mono or both binaural, at any rates. For binaural ones, each name holds the mean of `…_left` and
      `…_right`.
    - `metrics`: by default all but FAD.
    """
    metrics = metrics or Metrics()
    return metrics.between(metrics.features(a), metrics.features(b))
