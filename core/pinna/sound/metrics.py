"""The six distances between sounds. A sound's features are computed once, and each ear has its own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pinna.data.sound import Sound, resampled
from pinna.errors import PinnaError
from pinna.sound import cochlea, frechet, gram

GRAM_RATE, FULL_RATE = 16_000, 40_000
# What each metric takes of a channel's features, and how it compares two.
_MEASURES: dict[str, tuple[str, Callable[[Any, Any], float]]] = {
    "l2": ("spectrogram", gram.l2),
    "fad": ("moments", frechet.fad),
    "cpm": ("statistics", cochlea.cpm),
    "gm": ("grams", gram.gm),
    "gmcos": ("grams", gram.gmcos),
    "agm": ("grams", gram.agm),
}
NAMES = tuple(_MEASURES)
Figures = dict[str, float]


@dataclass(frozen=True)
class Features:
    name: str
    rate: int
    channels: list[dict[str, Any]]


class Metrics:
    """Some of the metrics; by default all but FAD, which joins them when an `embedder` is named.

    `full_band` takes all but FAD up to 20 kHz. `seed` draws the Gram metrics' networks.
    """

    def __init__(
        self, names: Sequence[str] = (), full_band: bool = False, embedder: str | None = None, seed: int = 0
    ) -> None:
        for name in set(names) - set(NAMES):
            raise PinnaError(f"there is no metric {name!r}; choose from {', '.join(NAMES)}")
        self.names = [name for name in NAMES if (name in names if names else name != "fad" or embedder)]
        self.seed, self._kinds = seed, {_MEASURES[name][0] for name in self.names}
        self.embedder = frechet.Embedder(embedder or frechet.EMBEDDER) if "fad" in self.names else None
        self.rates = dict.fromkeys(NAMES, FULL_RATE if full_band else GRAM_RATE)
        self.rates |= {
            "cpm": FULL_RATE if full_band else cochlea.RATE,
            "fad": self.embedder.rate if self.embedder else 0,
        }

    def _least_seconds(self, name: str) -> float:
        frames, rate = 1 if name == "l2" else max(gram.WIDTHS), self.rates["gm"]
        return {"cpm": 1.0, "fad": frechet.LEAST_SECONDS}.get(name, gram.WINDOW / rate + (frames - 1) / gram.FRAME_RATE)

    def _of_channel(self, samples: np.ndarray, rate: int) -> dict[str, Any]:
        found: dict[str, Any] = {"level": 10 * np.log10(np.square(samples).mean(dtype=float))}
        if "statistics" in self._kinds:
            whole = resampled(samples[: len(samples) // rate * rate], rate, self.rates["cpm"])
            found["statistics"] = cochlea.statistics(whole, self.rates["cpm"])
        if self._kinds & {"spectrogram", "grams"}:
            found["spectrogram"] = gram.spectrogram(resampled(samples, rate, self.rates["gm"]), self.rates["gm"])
        if "grams" in self._kinds:
            found["grams"] = gram.grams(found["spectrogram"], self.seed)
        if self.embedder:
            found["moments"] = self.embedder.moments(resampled(samples, rate, self.embedder.rate))
        return {kind: value for kind, value in found.items() if kind in {"level", *self._kinds}}

    def features(self, sound: Sound) -> Features:
        for name in self.names:
            if sound.seconds < (least := self._least_seconds(name)) - 1e-9:
                raise PinnaError(
                    f"{sound.name} lasts {sound.seconds:.4g} s, too short for {name}, which needs {least:.4g} s;"
                    " give a longer clip, or another `metrics`"
                )
        heard = int(sound.seconds) * sound.rate if "cpm" in self.names else None
        Sound(sound.samples[:, :heard], sound.rate, sound.name).require_audible()
        return Features(sound.name, sound.rate, [self._of_channel(channel, sound.rate) for channel in sound.samples])

    def _figures(self, a: Features, b: Features, names: Sequence[str]) -> Figures:
        if len(a.channels) != len(b.channels):
            raise PinnaError(f"one of {a.name} and {b.name} is mono and one binaural; give two of a kind")
        ears = {}
        for name in names:
            kind, measure = _MEASURES.get(name, ("level", lambda x, y: float(abs(x - y))))
            ears[name] = [measure(x[kind], y[kind]) for x, y in zip(a.channels, b.channels)]
        sided = {
            f"{n}_{side}": v for n, both in ears.items() for side, v in zip(("left", "right"), both) if len(both) > 1
        }
        return {name: float(np.mean(values)) for name, values in ears.items()} | sided

    def between(self, a: Features, b: Features, fad: bool = True) -> Figures:
        """Each metric, and the difference in `level` in dB. For binaural sound: the ears' mean, and each ear's."""
        return self._figures(a, b, [*(name for name in self.names if fad or name != "fad"), "level"])

    def pooled(self, a: Sequence[Features], b: Sequence[Features]) -> Figures:
        """FAD between two sets of sounds, if it is among the metrics."""

        def pool(sounds: Sequence[Features]) -> Features:
            ears = zip(*(sound.channels for sound in sounds))
            return Features(
                sounds[0].name, 0, [{"moments": frechet.Moments.pooled([c["moments"] for c in ear])} for ear in ears]
            )

        return self._figures(pool(a), pool(b), ["fad"]) if self.embedder else {}

    def band(self, name: str, rate: int) -> str:
        """What a metric covers of sounds at this rate."""
        return f"to {min(self.rates[name], rate) / 2000:g} kHz"

    def labels(self, rate: int) -> dict[str, str]:
        """What must be alike for figures to compare."""
        bands = {name: self.band(name, rate) for name in self.names}
        covers = (" ".join([*(n for n in bands if bands[n] == band), band]) for band in dict.fromkeys(bands.values()))
        return {"covers": "; ".join(covers)} | ({"embedder": self.embedder.name} if self.embedder else {})


def mean_of(rows: Sequence[Figures]) -> Figures:
    return {name: float(np.mean([row[name] for row in rows])) for name in rows[0]}


def sound_distance(a: Sound, b: Sound, metrics: Metrics | None = None) -> Figures:
    """The distances between two sounds, by the metrics' names."""
    metrics = metrics or Metrics()
    return metrics.between(metrics.features(a), metrics.features(b))
