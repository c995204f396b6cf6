"""Writes records into one open HDF5 file."""

import math
from collections.abc import Iterable
from typing import Any

import h5py
import numpy as np

from pinna.data.fields import Entry
from pinna.data.fits import Fits, HeadNumbers, without_heads
from pinna.data.history import Histories
from pinna.data.joining import check_alike, zero_rows
from pinna.data.packed import Packed
from pinna.data.record import Record, checked
from pinna.data.table import METRIC_UNIT, Table
from pinna.errors import PinnaError
from pinna.files import checksums, schema

# HDF5 1.10 (2016) is the first whose indexes of chunks have checksums. Columns keep their order.
OPTIONS = {"libver": "v110", "track_order": True}
_VALUES_PER_CHUNK = 2048
_ROW_OVERHEAD = 7  # counted as so many more values, which keeps a chunk of short rows at 256 of them


def _storable(values: np.ndarray) -> np.ndarray:
    return values.astype(h5py.string_dtype()) if values.dtype.kind == "U" else values


def _growing_layout(values: np.ndarray | Packed) -> dict[str, Any]:
    """How HDF5 is to keep a dataset that starts empty, and gets such rows."""
    item = values.shape[1:]
    layout = {"shape": (0, *item), "maxshape": (None, *(size or None for size in item))}
    if isinstance(values, Packed):
        filters = {"compression": "gzip", "compression_opts": 1, "shuffle": True}
        return {**layout, **filters, "dtype": values.dtype, "chunks": (1, *item)}
    rows = max(_VALUES_PER_CHUNK // (math.prod(item) + _ROW_OVERHEAD), 1)
    chunks = rows, *(size or 1 for size in item)
    dtype = _storable(values[:0]).dtype
    return {**layout, "dtype": dtype, "chunks": chunks, "fletcher32": checksums.can_be_filtered(values)}


class _Writer:
    """A file that grows by one record at a time."""

    def __init__(self, file: h5py.File) -> None:
        self.count = 0
        self._file = file
        self._first: Record | None = None
        self._growing: dict[str, h5py.Dataset] = {}
        self._crcs: dict[str, int] = {}
        self._histories = Histories()
        self._heads = HeadNumbers()

    def _create(self, entry: Entry, **layout: Any) -> h5py.Dataset:
        dataset = self._file.create_dataset(entry.name, **layout)
        dataset.attrs["units"] = entry.unit
        if entry.name == "depth" and isinstance(entry.values, Packed):
            dataset.attrs.update(schema.DEPTH_SCALE)
        return dataset

    def _write_whole(self, entry: Entry) -> None:
        values = np.asarray(entry.values)
        if checksums.can_be_filtered(values) and values.size:
            self._create(entry, data=values, chunks=values.shape, fletcher32=True)
        else:
            self._create(entry, data=_storable(values)).attrs[checksums.ATTRIBUTE] = checksums.crc(values)

    def _fill_with_zeros(self, dataset: h5py.Dataset) -> None:
        """Give the ears that have come without detail a zero one."""
        for row in range(len(dataset), self.count):
            dataset.resize(row + 1, 0)
            dataset[row:] = zero_rows(1, dataset)

    def _append(self, entry: Entry) -> None:
        name, values = entry.name, entry.values
        if name not in self._growing:
            self._growing[name] = self._create(entry, **_growing_layout(values))
        dataset = self._growing[name]
        self._fill_with_zeros(dataset)
        dataset.resize(self.count + len(values), 0)
        if isinstance(values, Packed):
            for row, chunk in enumerate(values.chunks, self.count):
                dataset.id.write_direct_chunk((row, 0, 0, 0), chunk)
            return
        dataset[self.count :] = _storable(values)
        if not checksums.can_be_filtered(values):
            self._crcs[name] = checksums.crc(values, self._crcs.get(name, 0))
        if isinstance(self._first, Table) and entry.unit != dataset.attrs["units"]:  # statistics of other metrics
            dataset.attrs["units"] = METRIC_UNIT

    def add(self, record: Record) -> None:
        if len(record):
            checked(record)  # as reading will
        if self._first is not None:
            check_alike(self._first, record)
        for entry in without_heads(record).entries():
            if entry.per_row:
                self._append(entry)
            elif self._first is None:
                self._write_whole(entry)
        if isinstance(record, Fits):
            for entry in self._heads.add(record.head):
                self._write_whole(entry)
        if self._first is None:
            self._first = record.take(slice(0))
        self._histories.add(record.history)
        self.count += len(record)

    def finish(self) -> None:
        """`kind` is written last, so that it marks a whole file."""
        if self._first is None or not self.count:
            raise PinnaError("there are no ears to write; check the input")
        for dataset in self._growing.values():
            self._fill_with_zeros(dataset)
        for name, crc in self._crcs.items():
            self._growing[name].attrs[checksums.ATTRIBUTE] = crc
        if head_numbers := self._heads.entry():
            self._write_whole(head_numbers)
        is_beyond_first_version = head_numbers is not None or any(
            name in self._file for name in schema.SECOND_VERSION_DATASETS
        )
        self._file.attrs.update(
            format_version=schema.SECOND_VERSION if is_beyond_first_version else schema.FIRST_VERSION,
            rig=self._first.rig,
            history=_storable(np.array(self._histories.merged, str)),
            kind=self._first.kind,
        )
        self._file.attrs[checksums.ATTRIBUTE] = checksums.of_root(self._file)


def write(file: h5py.File, records: Iterable[Record]) -> int:
    """Store the records in an empty file, and return their number of rows."""
    writer = _Writer(file)
    for record in records:
        writer.add(record)
    writer.finish()
    return writer.count
