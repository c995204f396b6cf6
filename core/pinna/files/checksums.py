"""Checksums for what HDF5 leaves unguarded.

HDF5 checks its own structures and, through its Fletcher-32 filter, arrays of numbers. That filter takes neither text
nor single numbers, so these get a CRC-32 in the attribute `checksum`. Pictures have their own: see `Packed`.
"""

from collections.abc import Iterable

import h5py
import numpy as np
from isal import isal_zlib

ATTRIBUTE = "checksum"
_ROOT_TEXTS = "kind", "rig", "history"
_BLOCK_ROWS = 1 << 16  # read at a time, which bounds the memory that a check takes


def _is_text(values: np.ndarray) -> bool:
    return values.dtype.kind in "UO"


def can_be_filtered(values: np.ndarray) -> bool:
    """Whether HDF5's own checksum can guard these values."""
    return not _is_text(values) and values.ndim > 0 and 0 not in values.shape[1:]


def crc(values: np.ndarray, before: int = 0) -> int:
    """Of the bytes of numbers, or of texts as UTF-8 with a zero byte after each. It continues from `before`."""
    if not _is_text(values):
        return isal_zlib.crc32(values.tobytes(), before)
    texts = (text if isinstance(text, bytes) else text.encode(errors="surrogateescape") for text in values.flat)
    return isal_zlib.crc32(b"".join(text + b"\0" for text in texts), before)


def of_root(file: h5py.File) -> int:
    """The CRC of a file's kind, rig and history."""
    texts = [np.ravel(file.attrs.get(name, [])).astype(str) for name in _ROOT_TEXTS]
    return crc(np.concatenate(texts))


def _of_dataset(dataset: h5py.Dataset) -> int:
    if not dataset.ndim:
        return crc(np.asarray(dataset[()], dataset.dtype))
    running = 0
    for start in range(0, len(dataset), _BLOCK_ROWS):
        running = crc(dataset[start : start + _BLOCK_ROWS], running)
    return running


def mismatch(file: h5py.File, datasets: Iterable[h5py.Dataset], source: str) -> str | None:
    """A message on what fails its checksum. Files of other programs and of pinna 0.2 have none, and pass."""
    remedy = f"copy or make it again or, after an edit, delete its attribute '{ATTRIBUTE}'"
    if ATTRIBUTE in file.attrs and not np.array_equal(file.attrs[ATTRIBUTE], of_root(file)):
        return f"{source} fails its checksum: it is damaged, or was given another rig or history; {remedy}"
    for dataset in datasets:
        if ATTRIBUTE in dataset.attrs and not np.array_equal(dataset.attrs[ATTRIBUTE], _of_dataset(dataset)):
            name = dataset.name.removeprefix("/")
            return f"'{name}' in {source} fails its checksum: it is damaged or edited; {remedy}"
    return None
