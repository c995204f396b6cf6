"""Puts the records of several inputs together for one file."""

from collections.abc import Iterator
from itertools import chain

from pinna.data.joining import check_alike
from pinna.data.network import StoredNetwork
from pinna.data.record import Record, Records, batches_of
from pinna.data.surface import StoredSolution
from pinna.data.views import Dataset
from pinna.errors import PinnaError
from pinna.learning.dataset import distinct


def _alike(batches: Records) -> Iterator[Record]:
    first: Record | None = None
    for record in batches_of(batches):
        if isinstance(first, StoredNetwork | StoredSolution):
            raise PinnaError(f"{first.contents} cannot be joined with anything; keep each in its own file")
        if first is None:
            first = record.take(slice(0))
        check_alike(first, record)
        yield record


def cat(batches: Records) -> Iterator[Record]:
    """The same records, for `write`, unless they do not belong in one file.

    They must be of one kind, rig and set of cameras. No ear may come twice in a dataset. Fits may be of any heads.
    """
    records = _alike(batches)
    if (first := next(records, None)) is None:
        return
    records = chain([first], records)
    yield from distinct(record.require(Dataset) for record in records) if isinstance(first, Dataset) else records
