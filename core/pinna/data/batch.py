"""What flows between stages: some ears' rows, with what they have in common."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pinna.data.cameras import Cameras
from pinna.data.packed import Packed
from pinna.errors import PinnaError
from pinna.version import __version__

DETAIL_ROWS = "detail", "target_detail"  # where one is missing it is zero, so ears with and without can be joined
SPLITS = ("train", "validation", "test")
MAKERS = {
    "parameters": "sample",
    "views": "render",
    "dataset": "pack",
    "meshes": "mesh",
    "table": "distance",
    "network": "train",
    "surface": "hrtf",
}
CONTENTS = {
    "parameters": "ears' parameters",
    "views": "rendered views",
    "dataset": "a dataset",
    "meshes": "meshes",
    "table": "a table of scores",
    "network": "a network",
    "surface": "a surface solution",
}


@dataclass(frozen=True)
class Batch:
    """Arrays by their dataset names: `rows` has one entry an ear along the first axis, and `shared` serves all."""

    kind: str
    rows: Mapping[str, Any]  # arrays, or Packed for pictures
    shared: Mapping[str, np.ndarray] = field(default_factory=dict)
    rig: str = ""  # the digest of the rig that the ears belong to; empty for bare meshes
    history: tuple[str, ...] = ()  # a JSON object for each command upstream
    source: str = "the input"  # for messages; never stored

    def __len__(self) -> int:
        return len(self.rows["id"])

    @property
    def cameras(self) -> Cameras:
        """Those that saw a batch of views."""
        return Cameras(self.shared["cameras"], self.rows["image"].shape[-1])

    def take(self, rows: slice | np.ndarray) -> "Batch":
        return replace(self, rows={name: values[rows] for name, values in self.rows.items()})

    def keep(self, *names: str) -> dict[str, Any]:
        """Those of the named rows that this batch has."""
        return {name: self.rows[name] for name in names if name in self.rows}

    def without(self, *names: str) -> dict[str, Any]:
        """All rows but those named."""
        return {name: values for name, values in self.rows.items() if name not in names}

    def require(self, *kinds: str) -> "Batch":
        if self.kind not in kinds:
            wanted = " or ".join(CONTENTS[kind] for kind in kinds)
            maker = "fit" if (self.kind, kinds[0]) == ("meshes", "parameters") else MAKERS[kinds[0]]
            raise PinnaError(
                f"{self.source} holds {CONTENTS[self.kind]}, but this needs {wanted}; `pinna {maker}` makes that"
            )
        return self


def step(command: str, seed: int | None = None) -> str:
    """One entry of a history."""
    return json.dumps({"command": command, "seed": seed, "version": __version__})


def check_alike(first: Batch, other: Batch) -> None:
    """Refuse two batches that cannot share a file."""
    both = f"{first.source} and {other.source}" if first.source != other.source else f"the parts of {first.source}"
    if first.kind != other.kind:
        raise PinnaError(f"{both} are of different kinds ({first.kind}, {other.kind}); join files of one kind")
    if first.rig != other.rig:
        rigs = f"{first.rig or 'none'}, {other.rig or 'none'}"
        raise PinnaError(f"{both} come from different rigs ({rigs}); keep them apart, or make both with one rig")
    for name in sorted(({*first.rows, *first.shared} ^ {*other.rows, *other.shared}) - {*DETAIL_ROWS}):
        raise PinnaError(f"only one of {both} holds '{name}'; join files that were made the same way")
    apart = {name: value for name, value in first.shared.items() if value is not other.shared[name]}
    unlike = [name for name, value in apart.items() if not np.array_equal(value, other.shared[name])]
    unlike += [name for name, value in first.keep(*other.rows).items() if value.shape[1:] != other.rows[name].shape[1:]]
    if {"cameras", "image"} & set(unlike):
        raise PinnaError(f"{both} have different cameras; render both with the same --views and --size")
    if any(name.startswith("head/") for name in unlike) or "faces" in unlike:
        raise PinnaError(f"{both} hold different heads or triangles, which cannot share a file; use one at a time")
    if unlike:
        raise PinnaError(f"{both} differ in '{unlike[0]}'; join files that were made the same way")


def no_detail(count: int, like: Any) -> np.ndarray:
    """The detail of so many ears that have none. It takes no memory."""
    return np.broadcast_to(np.zeros((), like.dtype), (count, *like.shape[1:]))


def join(batches: Sequence[Batch]) -> Batch:
    """All rows in one batch."""
    first = batches[0]
    for batch in batches[1:]:
        check_alike(first, batch)
    rows = {}
    for name, values in {name: values for batch in batches for name, values in batch.rows.items()}.items():
        parts: list[Any] = [
            batch.rows[name] if name in batch.rows else no_detail(len(batch), values) for batch in batches
        ]
        rows[name] = Packed.join(parts) if isinstance(values, Packed) else np.concatenate(parts)
    return replace(first, rows=rows, history=merge_histories(batch.history for batch in batches))


def merge_histories(histories: Iterable[Sequence[str]]) -> tuple[str, ...]:
    """Each entry once, and after every entry that led to it."""
    histories = list(dict.fromkeys(map(tuple, histories)))
    depth = {entry: max(h.index(entry) for h in histories if entry in h) for h in histories for entry in h}
    return tuple(sorted(depth, key=depth.__getitem__))


class Histories:
    """Collects the histories of batches as they pass, for a result that is not made batch by batch."""

    def __init__(self) -> None:
        self.seen: dict[tuple[str, ...], None] = {}

    def noting(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        for batch in batches:
            self.seen[batch.history] = None
            yield batch

    @property
    def merged(self) -> tuple[str, ...]:
        return merge_histories(self.seen)


def regroup(batches: Iterable[Batch], size: int) -> Iterator[Batch]:
    """The same rows in batches of exactly `size`, but for the last."""
    held: list[Batch] = []
    count = 0
    for batch in batches:
        start = 0
        while start < len(batch):
            held.append(batch.take(slice(start, start + size - count)))
            start, count = start + len(held[-1]), count + len(held[-1])
            if count == size:
                yield join(held)
                held, count = [], 0
    if held:
        yield join(held)
