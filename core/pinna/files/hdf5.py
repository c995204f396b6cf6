"""Batches to and from one open HDF5 file."""

import math
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import h5py
import numpy as np

from pinna.data.batch import Batch, Histories, check_alike, no_detail
from pinna.data.packed import Packed
from pinna.errors import PinnaError
from pinna.files import checksums, schema

BATCH_BYTES = 8 << 20
MAX_ITEM_BYTES = 1 << 30  # of a shared dataset, or of one row
# HDF5 1.10 (2016) is the first whose indexes of chunks have checksums. Columns keep their order.
OPTIONS = {"libver": "v110", "track_order": True}


def _plain(values: Any) -> Any:
    """Text as str, however it was stored."""
    values = np.asarray(values)
    if values.dtype.kind not in "SO":
        return values
    return np.array([v.decode(errors="replace") if isinstance(v, bytes) else v for v in values.flat], str).reshape(
        values.shape
    )


def _storable(values: np.ndarray) -> np.ndarray:
    return values.astype(h5py.string_dtype()) if values.dtype.kind == "U" else values


def _linked(group: h5py.Group, name: str) -> h5py.HLObject | None:
    return group[name] if isinstance(group.get(name, getlink=True), h5py.HardLink) else None


def own_dataset(group: h5py.Group, name: str) -> h5py.Dataset | None:
    """The dataset of this name, unless it is a link or keeps its data in another file."""
    item = _linked(group, name)
    return item if isinstance(item, h5py.Dataset) and not item.is_virtual and not item.external else None


@contextmanager
def reading(source: str) -> Iterator[None]:
    """Puts the failures of the system, and those of HDF5, into words."""
    try:
        yield
    except (OSError, KeyError, RuntimeError) as error:
        if isinstance(error, IsADirectoryError):
            raise PinnaError(f"{source} is a folder; name the files in it") from None
        if isinstance(error, OSError) and error.errno:
            raise PinnaError(f"cannot read {source}: {os.strerror(error.errno)}; check the name") from None
        raise PinnaError(f"{source} is cut off or damaged; copy or make it again") from None


class Reader:
    """Any rows of an open file."""

    def __init__(self, file: h5py.File, source: str) -> None:
        self.source, self._file = source, file
        attributes = {name: _plain(value).tolist() for name, value in file.attrs.items()}
        if attributes.get("Conventions") == "SOFA":
            raise PinnaError(
                f"{source} is a SOFA file of HRTFs, which this cannot use;"
                " give it, named *.sofa, to `pinna show`, `pinna listen` or `pinna hrtf-distance`"
            )
        self.kind = schema.check_kind(source, attributes.get("kind"), attributes.get("format_version"))
        self.rig = str(attributes.get("rig", ""))
        self.history = tuple(np.ravel(attributes.get("history", [])).astype(str).tolist())
        self.datasets = dict(self._walk(file))
        schema.check_layout(source, self.kind, {name: dataset.shape or () for name, dataset in self.datasets.items()})
        for name, dataset in self.datasets.items():
            self._check_size(name, dataset)
        for name, dtype in schema.PICTURES.items():
            if name in self.datasets and self.datasets[name].dtype.newbyteorder("<") != dtype:
                raise PinnaError(f"'{name}' in {source} is not {dtype.name}; render the views again")
        if "depth" in self.datasets and any(file["depth"].attrs.get(k) != v for k, v in schema.DEPTH_SCALE.items()):
            raise PinnaError(f"depth in {source} is not stored with {schema.DEPTH_SCALE}; render the views again")

    def _check_size(self, name: str, dataset: h5py.Dataset) -> None:
        """A small file can claim any size, since HDF5 fills in whatever was never written."""
        shared, place = schema.is_shared(self.kind, name), f"'{name}' in {self.source}"
        if dataset.dtype.kind not in "fiubS" and not h5py.check_string_dtype(dataset.dtype):
            raise PinnaError(f"{place} is neither numbers nor text; make the file again")
        if math.prod(dataset.shape[not shared :]) * dataset.dtype.itemsize > MAX_ITEM_BYTES:
            raise PinnaError(
                f"{place} has more than {MAX_ITEM_BYTES >> 20} MB{' an ear' * (not shared)}; make it smaller"
            )
        written = (
            dataset.id.get_num_chunks() * math.prod(dataset.chunks) if dataset.chunks else dataset.id.get_storage_size()
        )
        if written < dataset.size:
            raise PinnaError(f"{place} claims {dataset.shape} values that were never written; make the file again")

    def _walk(self, group: h5py.Group) -> Iterator[tuple[str, h5py.Dataset]]:
        for name in group:
            if isinstance(item := _linked(group, name), h5py.Group) and group.name == "/":
                yield from self._walk(item)
            elif (dataset := own_dataset(group, name)) is not None:
                yield dataset.name[1:], dataset
            else:
                raise PinnaError(f"'{name}' in {self.source} is a link or nested group; store the data itself")

    def __len__(self) -> int:
        return len(self.datasets["id"])

    @cached_property
    def _shared(self) -> dict[str, np.ndarray]:
        return {name: _plain(data[()]) for name, data in self.datasets.items() if schema.is_shared(self.kind, name)}

    @cached_property
    def _copyable(self) -> set[str]:
        """The pictures whose chunks are as `Packed` keeps them. Another program may have stored them otherwise."""
        return {
            name
            for name, data in self.datasets.items()
            if name in schema.PICTURES
            and data.dtype == schema.PICTURES[name]
            and data.chunks == (1, *data.shape[1:])
            and (data.compression, data.shuffle, data.fletcher32, data.scaleoffset) == ("gzip", True, False, None)
            and data.id.get_num_chunks() == len(data)
        }

    @property
    def ids(self) -> np.ndarray:
        with reading(self.source):
            if self._mismatch:
                raise PinnaError(self._mismatch)
            return _plain(self.datasets["id"][()]).astype(str)

    @cached_property
    def _mismatch(self) -> str | None:
        return checksums.mismatch(self._file, self.datasets.values(), self.source)

    def _rows(self, name: str, rows: range | np.ndarray) -> Any:
        dataset = self.datasets[name]
        if name not in schema.PICTURES:
            return _plain(dataset[slice(rows.start, rows.stop) if isinstance(rows, range) else rows])
        if name in self._copyable:
            skipped, chunks = zip(*(dataset.id.read_direct_chunk((row, 0, 0, 0)) for row in rows))
            if not any(skipped):
                try:
                    return Packed.verified(chunks, dataset.shape[1:], dataset.dtype)
                except PinnaError as error:
                    raise PinnaError(f"{self.source}: {error}") from None
        return Packed.join([Packed.of(dataset[row : row + 1]) for row in rows])

    def pick(self, rows: range | np.ndarray, names: Iterable[str] | None = None) -> Batch:
        """Distinct rows in the file's order: of all datasets, or of the ids and those named."""
        rows = rows if isinstance(rows, range) else np.sort(rows)
        with reading(self.source):
            found = {
                name: self._rows(name, rows)
                for name in dict.fromkeys(("id", *(names or self.datasets)))
                if name not in self._shared
            }
            batch = Batch(self.kind, found, self._shared, self.rig, self.history, self.source)
            mismatch = self._mismatch
        try:
            batch = schema.checked(batch)
        except PinnaError as error:
            if not mismatch:
                raise
            raise PinnaError(f"{error} (it also fails its checksum, so it is damaged unless you edited it)") from None
        if mismatch:
            raise PinnaError(mismatch)
        return batch

    def read(self, start: int, stop: int, names: Iterable[str] | None = None) -> Batch:
        return self.pick(range(start, stop), names)

    def batches(self, size: int = BATCH_BYTES) -> Iterator[Batch]:
        """All rows, in about so many bytes at a time."""
        rows = {name: data for name, data in self.datasets.items() if name not in self._shared}
        stored = sum(
            data.id.get_storage_size() if name in schema.PICTURES else data.nbytes for name, data in rows.items()
        )
        count = min(max(size * len(self) // (stored + 1), 1), 4096)
        for start in range(0, len(self), count):
            yield self.read(start, min(start + count, len(self)))


def _create(file: h5py.File, batch: Batch, name: str, **layout: Any) -> h5py.Dataset:
    dataset = file.create_dataset(name, **layout)
    dataset.attrs["units"] = schema.units_in(batch, name)
    if name == "depth":
        dataset.attrs.update(schema.DEPTH_SCALE)
    return dataset


def _write_shared(file: h5py.File, batch: Batch, name: str) -> None:
    values = np.asarray(batch.shared[name])
    if checksums.can_be_filtered(values) and values.size:
        _create(file, batch, name, data=values, chunks=values.shape, fletcher32=True)
    else:
        dataset = _create(file, batch, name, data=_storable(values))
        dataset.attrs[checksums.ATTRIBUTE] = checksums.crc(values)


def _create_rows(file: h5py.File, batch: Batch, name: str) -> h5py.Dataset:
    values = batch.rows[name]
    item = values.shape[1:]
    layout: dict[str, Any] = {"shape": (0, *item), "maxshape": (None, *(size or None for size in item))}
    if isinstance(values, Packed):
        layout.update(dtype=values.dtype, chunks=(1, *item), compression="gzip", compression_opts=1, shuffle=True)
    else:
        rows = max(2048 // int(np.prod(item) + 7), 1)
        layout.update(dtype=_storable(values[:0]).dtype, chunks=(rows, *(size or 1 for size in item)))
        layout.update(fletcher32=checksums.can_be_filtered(values))
    return _create(file, batch, name, **layout)


def _fill_with_zeros(dataset: h5py.Dataset, rows: int) -> None:
    """Give the ears that have come without detail a zero one, up to so many rows."""
    for row in range(len(dataset), rows):
        dataset.resize(row + 1, 0)
        dataset[row:] = no_detail(1, dataset)


def write(file: h5py.File, batches: Iterable[Batch]) -> int:
    """Store the batches and return their number of rows. `kind` is written last, so that it marks a whole file."""
    first, count, datasets, histories = None, 0, {}, Histories()
    crcs: dict[str, int] = {}
    for batch in histories.noting(batches):
        if first is None:
            first = batch.take(slice(0))
            datasets = {name: _create_rows(file, batch, name) for name in batch.rows}
            for name in batch.shared:
                _write_shared(file, batch, name)
        check_alike(first, batch)
        datasets |= {name: _create_rows(file, batch, name) for name in batch.rows if name not in datasets}
        for name, dataset in datasets.items():
            _fill_with_zeros(dataset, count if name in batch.rows else count + len(batch))
        for name, values in batch.rows.items():
            datasets[name].resize(count + len(batch), 0)
            if isinstance(values, Packed):
                for row, chunk in enumerate(values.chunks, count):
                    datasets[name].id.write_direct_chunk((row, 0, 0, 0), chunk)
                continue
            datasets[name][count:] = _storable(values)
            if not checksums.can_be_filtered(values):
                crcs[name] = checksums.crc(values, crcs.get(name, 0))
            if batch.kind == "table" and schema.units_in(batch, name) != datasets[name].attrs["units"]:
                datasets[name].attrs["units"] = schema.METRIC_UNIT  # joined statistics of other metrics
        count += len(batch)
    if first is None or count == 0:
        raise PinnaError("there are no ears to write; check the input")
    for name, crc in crcs.items():
        datasets[name].attrs[checksums.ATTRIBUTE] = crc
    history = _storable(np.array(histories.merged, str))
    file.attrs.update(format_version=schema.FORMAT_VERSION, rig=first.rig, history=history, kind=first.kind)
    file.attrs[checksums.ATTRIBUTE] = checksums.of_root(file)
    return count
