"""The protocol of Gupta et al. (2022): which metric follows a sound's control, and how steady it is if none moves.

A control has several settings, and each setting several instances. The first setting is the anchor.

    curve         each other setting's mean distance from the anchor
    sensitivity   Pearson's correlation of the curve with listeners' mean ranks
    consistency   the mean distance between instances of one setting, in % of the curve's maximum
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pinna.aliases import Row
from pinna.data.sound import Sound
from pinna.errors import PinnaError, ignore
from pinna.files.ranks import Ranks
from pinna.sound.metrics import Features, Figures, Metrics, mean_of
from pinna.sound.textures import texture

SETTINGS = 11  # as in the study
INSTANCES = 10  # likewise
PROXY = "the setting, as a proxy for listeners"
LISTENERS = "listeners' ranks"

Series = Iterable[tuple[float, Iterable[Sound]]]  # each setting with its instances, the anchor first
Status = Callable[[str], object]  # hears which step begins


def control_settings(count: int) -> list[float]:
    """From 0 to 1 at equal steps, rounded so that 0.3 prints as such."""
    return np.linspace(0, 1, count).round(9).tolist()


def texture_series(
    name: str, control: str, others: Mapping[str, float], settings: int, instances: int, seed: int
) -> Iterator[tuple[float, list[Sound]]]:
    """No two clips share their random numbers."""
    if control in others:
        raise PinnaError(f"{control} is the control that is swept, so it cannot be set too; leave it out of `controls`")
    for step, setting in enumerate(control_settings(settings)):
        controls = {**others, control: setting}
        yield setting, [texture(name, controls, (seed, step, instance)) for instance in range(instances)]


def _against_proxy(settings: list[float], values: list[float]) -> list[tuple[float, float]]:
    """Of eleven settings the last is left out, as in the study, where listeners ranked the nine between two anchors."""
    direction = np.sign(settings[-1] - settings[0])  # a sweep may run downwards
    pairs = [(direction * setting, value) for setting, value in zip(settings, values)]
    return pairs[:-1] if len(pairs) == SETTINGS - 1 else pairs


def _against_ranks(settings: list[float], values: list[float], ranks: Ranks) -> list[tuple[float, float]]:
    return [
        (rank, value)
        for setting, value in zip(settings, values)
        for ranked_setting, rank in ranks.items()
        if np.isclose(ranked_setting, setting)
    ]


def _pearson(pairs: list[tuple[float, float]]) -> float:
    """NaN if either side is constant."""
    if not np.ptp(pairs, axis=0).all():
        return np.nan
    return float(np.corrcoef(np.transpose(pairs))[0, 1])


def correlation(name: str, curve: Sequence[Row], ranks: Ranks | None) -> Row:
    """How one column of a curve's rows follows listeners' ranks of their `setting`, or else the setting itself."""
    settings = [float(row["setting"]) for row in curve]
    values = [float(row[name]) for row in curve]
    if ranks is None:
        return {"metric": name, "pearson": _pearson(_against_proxy(settings, values)), "against": PROXY}
    return {"metric": name, "pearson": _pearson(_against_ranks(settings, values, ranks)), "against": LISTENERS}


@dataclass(frozen=True)
class Curves:
    """For each setting but the anchor: its distance from the anchor, and that among its own instances, if several."""

    settings: list[float]
    from_anchor: list[Figures]
    within: list[Figures]
    metrics: Metrics
    lowest_rate: int  # of all clips, in Hz

    def rows(self) -> list[Row]:
        return [
            {"setting": setting, **{name: distances[name] for name in self.metrics.names}}
            for setting, distances in zip(self.settings, self.from_anchor)
        ]

    def consistency(self, name: str) -> float:
        """In %; less is steadier."""
        maximum = max(distances[name] for distances in self.from_anchor)
        if not self.within or not maximum:
            return np.nan
        return 100 * float(np.mean([distances[name] for distances in self.within])) / maximum

    def correlations(self, ranks: Ranks | None = None) -> list[Row]:
        """A row for each metric."""
        curve = self.rows()
        rows = []
        for name in self.metrics.names:
            row = correlation(name, curve, ranks)
            row["consistency"] = self.consistency(name)
            row["covers"] = self.metrics.band(name, self.lowest_rate)
            if self.metrics.embedder:
                row["embedder"] = self.metrics.embedder.name if name == "fad" else ""
            rows.append(row)
        return rows


def _mean_distance(a: Sequence[Features], b: Sequence[Features], metrics: Metrics) -> Figures:
    """Instance by instance, and without FAD. The side that has fewer starts over."""
    count = max(len(a), len(b))
    return mean_of([metrics.between(a[n % len(a)], b[n % len(b)], fad=False) for n in range(count)])


def _distance_within(clips: list[Features], metrics: Metrics) -> Figures:
    """Each instance against the next, and FAD between the even and the odd ones."""
    following = clips[1:] + clips[:1]
    return _mean_distance(clips, following, metrics) | metrics.pooled(clips[0::2], clips[1::2])


def distance_curves(series: Series, metrics: Metrics, progress: Status = ignore) -> Curves:
    """Instance meets instance, and FAD pools them. The features of earlier settings are not held."""
    anchor: list[Features] = []
    settings = []
    from_anchor = []
    within = []
    rates = []
    for setting, sounds in series:
        progress(f"setting {setting:g}")
        clips = [metrics.features(sound) for sound in sounds]
        if len({len(clip.channels) for clip in anchor + clips}) > 1:
            raise PinnaError("some clips are mono and some binaural; give one kind")
        rates += [clip.rate for clip in clips]
        if not anchor:
            anchor = clips
            continue
        settings.append(setting)
        from_anchor.append(_mean_distance(anchor, clips, metrics) | metrics.pooled(anchor, clips))
        if len(clips) > 1:
            within.append(_distance_within(clips, metrics))
    return Curves(settings, from_anchor, within, metrics, min(rates))
