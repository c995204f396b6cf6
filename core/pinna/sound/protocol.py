"""The protocol of Gupta et al. (2022): which metric follows a sound's control, and how steady it is if none moves."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pinna.aliases import Note, Row
from pinna.data.sound import Sound
from pinna.errors import PinnaError, ignore
from pinna.sound.metrics import Features, Figures, Metrics, mean_of
from pinna.sound.textures import texture

SETTINGS, INSTANCES = 11, 10
PROXY = "the setting, as a proxy for listeners"
Series = Iterable[tuple[float, Iterable[Sound]]]  # each setting with its instances, the anchor first


def texture_series(
    name: str, control: str, others: Mapping[str, float], settings: int, instances: int, seed: int
) -> Iterator[tuple[float, list[Sound]]]:
    """No two clips share their random numbers."""
    if control in others:
        raise PinnaError(f"{control} is the control that is swept, so it cannot be set too; leave it out of `controls`")
    for step, value in enumerate(np.linspace(0, 1, settings).round(9).tolist()):
        yield value, [texture(name, {**others, control: value}, (seed, step, n)) for n in range(instances)]


def correlation(name: str, curve: Sequence[Row], ranks: Mapping[float, float] | None) -> Row:
    """Pearson's, of one measure of the rows with listeners' mean ranks by `setting`, or else with the setting.

    Of eleven settings the last is then left out, as in the study, where listeners ranked the nine between two anchors.
    """
    points = [(float(row["setting"]), float(row[name])) for row in curve]
    if ranks is None:
        pairs = [
            (x * np.sign(points[-1][0] - points[0][0]), y)
            for x, y in points[: -1 if len(points) == SETTINGS - 1 else None]
        ]
    else:
        pairs = [(rank, y) for x, y in points for setting, rank in ranks.items() if np.isclose(setting, x)]
    pearson = float(np.corrcoef(np.transpose(pairs))[0, 1]) if np.ptp(pairs, axis=0).all() else np.nan
    return {"metric": name, "pearson": pearson, "against": PROXY if ranks is None else "listeners' ranks"}


@dataclass(frozen=True)
class Curves:
    """For each setting but the anchor: its distance from the anchor, and that among its own instances, if several."""

    settings: list[float]
    distances: list[Figures]
    within: list[Figures]
    metrics: Metrics
    rate: int

    def rows(self) -> list[Row]:
        names = self.metrics.names
        return [{"setting": s, **{name: row[name] for name in names}} for s, row in zip(self.settings, self.distances)]

    def correlations(self, ranks: Mapping[float, float] | None = None) -> list[Row]:
        """With each metric's consistency: the distance within a setting, in % of its curve's maximum."""
        rows, embedder = [], self.metrics.embedder
        for name in self.metrics.names:
            top, within = max(row[name] for row in self.distances), [row[name] for row in self.within]
            consistency = 100 * float(np.mean(within)) / top if within and top else np.nan
            rows.append(
                correlation(name, self.rows(), ranks)
                | {"consistency": consistency, "covers": self.metrics.band(name, self.rate)}
                | ({"embedder": embedder.name * (name == "fad")} if embedder else {})
            )
        return rows


def _apart(a: Sequence[Features], b: Sequence[Features], metrics: Metrics) -> Figures:
    return mean_of([metrics.between(a[n % len(a)], b[n % len(b)], fad=False) for n in range(max(len(a), len(b)))])


def sensitivity(series: Series, metrics: Metrics, progress: Note = ignore) -> Curves:
    """Instance meets instance, and FAD pools them. Only two settings' features are held at a time."""
    anchor: list[Features] = []
    settings, distances, within, rates = [], [], [], []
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
        distances.append(_apart(anchor, clips, metrics) | metrics.pooled(anchor, clips))
        if len(clips) > 1:
            within.append(_apart(clips, clips[1:] + clips[:1], metrics) | metrics.pooled(clips[::2], clips[1::2]))
    return Curves(settings, distances, within, metrics, min(rates))
