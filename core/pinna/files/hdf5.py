"""Reads records from one open HDF5 file."""

import math
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import h5py
import numpy as np

from pinna.data.fits import HEAD_NUMBER
from pinna.data.packed import Packed
from pinna.data.record import Record
from pinna.data.views import PICTURES, check_splits
from pinna.errors import PinnaError
from pinna.files import checksums, schema
from pinna.files.batch import Batch
from pinna.files.heads import head_number_of

BATCH_BYTES = 8 << 20
MAX_BATCH_ROWS = 4096
MAX_ITEM_BYTES = 1 << 30  # of a shared dataset, or of one row


def _plain(values: Any) -> Any:
    """Text as str, however it was stored."""
    values = np.asarray(values)
    if values.dtype.kind not in "SO":
        return values
    texts = [value.decode(errors="replace") if isinstance(value, bytes) else value for value in values.flat]
    return np.array(texts, str).reshape(values.shape)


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
        self.source = source
        self._file = file
        self._held: dict[str, np.ndarray] = {}
        attributes = {name: _plain(value).tolist() for name, value in file.attrs.items()}
        if attributes.get("Conventions") == "SOFA":
            raise PinnaError(
                f"{source} is a SOFA file of HRTFs, which this cannot use;"
                " give it, named *.sofa, to `describe()`, `listen()` or `hrtf_distance()`"
            )
        self.kind = schema.check_kind(source, attributes.get("kind"), attributes.get("format_version"))
        self.rig = str(attributes.get("rig", ""))
        self.history = tuple(np.ravel(attributes.get("history", [])).astype(str).tolist())
        self.datasets = dict(self._walk(file))
        schema.check_layout(source, self.kind, {name: dataset.shape or () for name, dataset in self.datasets.items()})
        for name, dataset in self.datasets.items():
            self._check_size(name, dataset)
        for name, dtype in PICTURES.items():
            if name in self.datasets and self.datasets[name].dtype.newbyteorder("<") != dtype:
                raise PinnaError(f"'{name}' in {source} is not {dtype.name}; render the views again")
        if "depth" in self.datasets and any(file["depth"].attrs.get(k) != v for k, v in schema.DEPTH_SCALE.items()):
            raise PinnaError(f"depth in {source} is not stored with {schema.DEPTH_SCALE}; render the views again")

    def _check_size(self, name: str, dataset: h5py.Dataset) -> None:
        """A small file can claim any size, since HDF5 fills in whatever was never written."""
        shared = schema.is_shared(self.kind, name)
        place = f"'{name}' in {self.source}"
        if dataset.dtype.kind not in "fiubS" and not h5py.check_string_dtype(dataset.dtype):
            raise PinnaError(f"{place} is neither numbers nor text; make the file again")
        item_shape = dataset.shape if shared else dataset.shape[1:]
        if math.prod(item_shape) * dataset.dtype.itemsize > MAX_ITEM_BYTES:
            limit = f"{MAX_ITEM_BYTES >> 20} MB" if shared else f"{MAX_ITEM_BYTES >> 20} MB an ear"
            raise PinnaError(f"{place} has more than {limit}; make it smaller")
        if dataset.chunks:
            written = dataset.id.get_num_chunks() * math.prod(dataset.chunks)
        else:
            written = dataset.id.get_storage_size()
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
    def _row_names(self) -> list[str]:
        return [name for name in self.datasets if not schema.is_shared(self.kind, name)]

    def _shared(self, head_numbers: np.ndarray | None) -> dict[str, np.ndarray]:
        """What serves some rows. Of many heads, only theirs are held in memory."""
        wanted = {None, 1} if head_numbers is None else {None, *head_numbers.ravel().tolist()}
        names = [name for name in self.datasets if name not in self._row_names and head_number_of(name) in wanted]
        self._held = {
            name: self._held[name] if name in self._held else _plain(self.datasets[name][()]) for name in names
        }
        return self._held

    @cached_property
    def _copyable(self) -> set[str]:
        """The pictures whose chunks are as `Packed` keeps them. Another program may have stored them otherwise."""
        return {
            name
            for name, data in self.datasets.items()
            if name in PICTURES
            and data.dtype == PICTURES[name]
            and data.chunks == (1, *data.shape[1:])
            and (data.compression, data.shuffle, data.fletcher32, data.scaleoffset) == ("gzip", True, False, None)
            and data.id.get_num_chunks() == len(data)
        }

    def _texts(self, name: str) -> np.ndarray:
        with reading(self.source):
            if self._mismatch:
                raise PinnaError(self._mismatch)
            return _plain(self.datasets[name][()]).astype(str)

    @property
    def ids(self) -> np.ndarray:
        """Of all ears."""
        return self._texts("id")

    @property
    def splits(self) -> np.ndarray:
        """Of all ears of a dataset."""
        splits = self._texts("split")
        check_splits(splits)
        return splits

    @cached_property
    def _mismatch(self) -> str | None:
        return checksums.mismatch(self._file, self.datasets.values(), self.source)

    def _rows(self, name: str, rows: range | np.ndarray) -> Any:
        dataset = self.datasets[name]
        if name not in PICTURES:
            return _plain(dataset[slice(rows.start, rows.stop) if isinstance(rows, range) else rows])
        if name in self._copyable:
            skipped, chunks = zip(*(dataset.id.read_direct_chunk((row, 0, 0, 0)) for row in rows))
            if not any(skipped):
                try:
                    return Packed.verified(chunks, dataset.shape[1:], dataset.dtype)
                except PinnaError as error:
                    raise PinnaError(f"{self.source}: {error}") from None
        return Packed.join([Packed.of(dataset[row : row + 1]) for row in rows])

    def pick(
        self, rows: range | np.ndarray, as_type: type[Record] | None = None, without: Collection[str] = ()
    ) -> Record:
        """Distinct rows in the file's order. With `as_type` only that type's fields are read, less those `without`."""
        rows = rows if isinstance(rows, range) else np.sort(rows)
        wanted = self._row_names if as_type is None else as_type.layouts()
        with reading(self.source):
            found = {name: self._rows(name, rows) for name in self._row_names if name in wanted and name not in without}
            batch = Batch(self.kind, found, self._shared(found.get(HEAD_NUMBER)), self.rig, self.history, self.source)
            mismatch = self._mismatch
        try:
            record = batch.record(as_type)
        except PinnaError as error:
            if not mismatch:
                raise
            raise PinnaError(f"{error} (it also fails its checksum, so it is damaged unless you edited it)") from None
        if mismatch:
            raise PinnaError(mismatch)
        return record

    def read(self, start: int, stop: int) -> Record:
        return self.pick(range(start, stop))

    def _bytes_of_rows(self) -> int:
        """In memory, where pictures stay compressed. Heads count if they change from ear to ear."""
        heads = [name for name in self.datasets if head_number_of(name)] if HEAD_NUMBER in self.datasets else []
        datasets = {name: self.datasets[name] for name in self._row_names + heads}
        return sum(data.id.get_storage_size() if name in PICTURES else data.nbytes for name, data in datasets.items())

    def batches(self, size: int = BATCH_BYTES) -> Iterator[Record]:
        """All rows, in about so many bytes at a time."""
        count = int(np.clip(size * len(self) // (self._bytes_of_rows() + 1), 1, MAX_BATCH_ROWS))
        for start in range(0, len(self), count):
            yield self.read(start, min(start + count, len(self)))
