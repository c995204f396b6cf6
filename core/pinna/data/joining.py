"""Joins records, and says why if they do not belong together."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pinna.data.fields import Entry
from pinna.data.fits import without_heads
from pinna.data.history import merge_histories
from pinna.data.packed import Packed
from pinna.data.record import Record
from pinna.errors import PinnaError


def _agree(first: Entry, other: Entry) -> bool:
    if first.per_row:
        return first.values.shape[1:] == other.values.shape[1:]
    return first.values is other.values or np.array_equal(first.values, other.values)


def check_alike(first: Record, other: Record) -> None:
    """Refuse two records that cannot share a file."""
    both = f"{first.source} and {other.source}" if first.source != other.source else f"the parts of {first.source}"
    if first.kind != other.kind:
        raise PinnaError(f"{both} are of different kinds ({first.kind}, {other.kind}); join files of one kind")
    if first.rig != other.rig:
        rigs = f"{first.rig or 'none'}, {other.rig or 'none'}"
        raise PinnaError(f"{both} come from different rigs ({rigs}); keep them apart, or make both with one rig")

    ours = {entry.name: entry for entry in without_heads(first).entries()}
    theirs = {entry.name: entry for entry in without_heads(other).entries()}
    may_be_absent = {name for name, layout in first.layouts().items() if layout.zero_if_absent}
    if one_sided := sorted((ours.keys() ^ theirs.keys()) - may_be_absent):
        raise PinnaError(f"only one of {both} holds '{one_sided[0]}'; join files that were made the same way")

    unlike = [name for name in ours if name in theirs and not _agree(ours[name], theirs[name])]
    if "cameras" in unlike or "image" in unlike:
        raise PinnaError(f"{both} have different cameras; render both with the same `views` and `size`")
    if "faces" in unlike:
        raise PinnaError(f"{both} hold different heads or triangles, which cannot share a file; use one at a time")
    if unlike:
        raise PinnaError(f"{both} differ in '{unlike[0]}'; join files that were made the same way")


def zero_rows(count: int, like: Any) -> np.ndarray:
    """So many rows of zeros, of the shape and type of those in `like`. They take no memory."""
    return np.broadcast_to(np.zeros((), like.dtype), (count, *like.shape[1:]))


def _concatenated(parts: list[Any], counts: list[int]) -> Any:
    """A part that is None counts as zeros."""
    like = next(part for part in parts if part is not None)
    if isinstance(like, Packed):
        return Packed.join(parts)
    return np.concatenate([zero_rows(count, like) if part is None else part for part, count in zip(parts, counts)])


def join[Joined: Record](records: Sequence[Joined]) -> Joined:
    """All rows in one record."""
    first = records[0]
    for record in records[1:]:
        check_alike(first, record)
    counts = [len(record) for record in records]
    names = {name for record in records for name in record.row_fields()}
    fields = {name: _concatenated([getattr(record, name) for record in records], counts) for name in names}
    others = {name: np.concatenate([record.other_rows[name] for record in records]) for name in first.other_rows}
    return replace(first, **fields, other_rows=others, history=merge_histories(record.history for record in records))


def regroup[Joined: Record](records: Iterable[Joined], size: int) -> Iterator[Joined]:
    """The same rows in batches of exactly `size`, but for the last."""
    held: list[Joined] = []
    count = 0
    for record in records:
        start = 0
        while start < len(record):
            part = record.take(slice(start, start + size - count))
            held.append(part)
            start += len(part)
            count += len(part)
            if count == size:
                yield join(held)
                held = []
                count = 0
    if held:
        yield join(held)


def only_ear[Joined: Record](records: Iterable[Joined], holder: object, remedy: str) -> Joined:
    """The single row of an input, for a `holder` that takes no more."""
    ears = regroup(records, 1)
    first = next(ears, None)
    if first is None:
        raise PinnaError(f"there is no ear for {holder}; check the input")
    if next(ears, None):
        raise PinnaError(f"{holder} can hold one ear, but there are several; {remedy}")
    return first
