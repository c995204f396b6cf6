"""Distances between two files or folders of sounds."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

from pinna.aliases import Note, Row
from pinna.errors import PinnaError, warn
from pinna.files.sounds import read_sound
from pinna.sound.metrics import Features, Metrics, mean_of

MOST_HELD = 100  # clips whose features stay in memory, at 13 MB for each channel


def paired(a: Sequence[Path], b: Sequence[Path], note: Note = warn) -> list[tuple[Path, Path]]:
    """By name if both have the same names, else in order if they are as many, else each with each."""
    by_name = {path.stem: path for path in b}
    if len(a) == len(b):
        named = by_name.keys() == {path.stem for path in a} and len(by_name) == len(b)
        if len(a) > 1:
            note(f"paired {len(a)} clips {'by name' if named else 'in the order of their names'}")
        return [(path, by_name[path.stem]) for path in a] if named else list(zip(a, b))
    if min(len(a), len(b)) > MOST_HELD:
        raise PinnaError(f"{len(a)} and {len(b)} clips are too many to pair each with each; give as many on both sides")
    note(f"paired each of {len(a)} clips with each of {len(b)}")
    return list(product(a, b)) if len(a) > len(b) else [(x, y) for y, x in product(b, a)]


def compare(pairs: Sequence[tuple[Path, Path]], metrics: Metrics, each: bool = False) -> list[Row]:
    """A row for each pair, or one with their means and with FAD between all of one side and all of the other."""
    last = {path: number for number, pair in enumerate(pairs) for path in pair}
    held: dict[Path, Features] = {}
    sides: tuple[dict[Path, Features], ...] = {}, {}
    rows = []
    for number, pair in enumerate(pairs):
        for path, side in zip(pair, sides):
            if path not in held:
                held[path] = metrics.features(read_sound(path))
            side[path] = replace(held[path], channels=[{"moments": c.get("moments")} for c in held[path].channels])
        rows.append(metrics.between(held[pair[0]], held[pair[1]], fad=each))
        held = {path: features for path, features in held.items() if last[path] > number}
    if len({tuple(row) for row in rows}) > 1:
        raise PinnaError("some clips are mono and some binaural; compare each kind by itself")
    labels = metrics.labels(min(features.rate for side in sides for features in side.values()))
    if each:
        return [{"id": a.name, "versus": b.name, **row, **labels} for (a, b), row in zip(pairs, rows)]
    figures = mean_of(rows) | metrics.pooled(*(list(side.values()) for side in sides))
    return [{**{name: figures[name] for name in metrics.names}, **figures, "pairs": len(pairs), **labels}]
