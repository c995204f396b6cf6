"""Distances between two files or folders of sounds."""

from collections.abc import Sequence
from pathlib import Path

from pinna.aliases import Note
from pinna.data.table import Table
from pinna.errors import PinnaError, warn
from pinna.files.sound_folders import sound_files
from pinna.files.sounds import read_sound
from pinna.parallel import one_blas_thread
from pinna.sound.metrics import Features, Figures, Metrics, mean_of

MOST_HELD = 100  # clips whose features stay in memory, at 13 MB for each channel

Pair = tuple[Path, Path]


def _one_to_one(a: Sequence[Path], b: Sequence[Path], note: Note) -> list[Pair]:
    """By name if both have the same names, and else in order."""
    b_by_name = {path.stem: path for path in b}
    same_names = len(b_by_name) == len(b) and b_by_name.keys() == {path.stem for path in a}
    if len(a) > 1:
        note(f"paired {len(a)} clips {'by name' if same_names else 'in the order of their names'}")
    if same_names:
        return [(path, b_by_name[path.stem]) for path in a]
    return list(zip(a, b))


def _each_with_each(a: Sequence[Path], b: Sequence[Path], note: Note) -> list[Pair]:
    """The larger side is gone through once, so that only the smaller one stays in memory."""
    if min(len(a), len(b)) > MOST_HELD:
        raise PinnaError(f"{len(a)} and {len(b)} clips are too many to pair each with each; give as many on both sides")
    note(f"paired each of {len(a)} clips with each of {len(b)}")
    if len(a) > len(b):
        return [(first, second) for first in a for second in b]
    return [(first, second) for second in b for first in a]


def _compare_pairs(
    pairs: Sequence[Pair], metrics: Metrics, fad: bool
) -> tuple[list[Figures], list[Features], list[Features]]:
    """Each pair's distances, and each side's clips for pooling. A file's features are held until its last pair."""
    last_use = {path: number for number, pair in enumerate(pairs) for path in pair}
    held: dict[Path, Features] = {}
    rows = []
    clips_a = {}
    clips_b = {}
    for number, (a, b) in enumerate(pairs):
        for path in (a, b):
            if path not in held:
                held[path] = metrics.features(read_sound(path))
        rows.append(metrics.between(held[a], held[b], fad))
        clips_a[a] = held[a].for_pooling()
        clips_b[b] = held[b].for_pooling()
        held = {path: features for path, features in held.items() if last_use[path] > number}
    return rows, list(clips_a.values()), list(clips_b.values())


@one_blas_thread()
def compare_sounds(
    a: str | Path, b: str | Path, metrics: Metrics | None = None, each: bool = False, note: Note = warn
) -> Table:
    """How two sound files, or two folders of them, differ as textures.

    - `a`, `b`: each a file or a folder. Clips are paired by name if both have the same names, else in order if they are
      as many, else each with each.
    - `metrics`: by default all but FAD.
    - `each`: a row for each pair. Otherwise one row has their means, and FAD between all of a and all of b.
    - `note`: hears how the clips were paired.

    Beside the metrics, `level` is the difference in dB, and `covers` gives each metric's band.
    """
    files_a = sound_files(Path(a))
    files_b = sound_files(Path(b))
    pair_up = _one_to_one if len(files_a) == len(files_b) else _each_with_each
    pairs = pair_up(files_a, files_b, note)
    metrics = metrics or Metrics()

    rows, clips_a, clips_b = _compare_pairs(pairs, metrics, fad=each)
    clips = clips_a + clips_b
    if len({len(clip.channels) for clip in clips}) > 1:
        raise PinnaError("some clips are mono and some binaural; compare each kind by itself")

    labels = metrics.labels(min(clip.rate for clip in clips))
    if each:
        return Table.of(
            {"id": path_a.name, "versus": path_b.name, **row, **labels} for (path_a, path_b), row in zip(pairs, rows)
        )
    figures = mean_of(rows) | metrics.pooled(clips_a, clips_b)
    metrics_first = {name: figures[name] for name in metrics.names} | figures
    return Table.of([{"id": str(a), "versus": str(b), **metrics_first, "pairs": len(pairs), **labels}])
