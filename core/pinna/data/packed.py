"""Pictures that stay compressed between stages, one HDF5 chunk an ear.

The chunks are what HDF5's own shuffle and deflate filters would write, made by a much faster deflate. A CRC-32
follows each. HDF5 stops reading before it, and it lets a chunk be checked and copied without being decoded.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from isal import isal_zlib

from pinna.errors import PinnaError

_CRC_BYTES = 4


def _crc(deflated: bytes | memoryview) -> bytes:
    return isal_zlib.crc32(deflated).to_bytes(_CRC_BYTES, "little")


def _sealed(deflated: bytes) -> bytes:
    return deflated + _crc(deflated)


def _inflated(chunk: bytes, size: int) -> tuple[bytes, bytes]:
    """A chunk's data, checked by deflate's own checksum, and the bytes that follow them."""
    inflater = isal_zlib.decompressobj()
    try:
        data = inflater.decompress(chunk, size + 1)
    except isal_zlib.error:  # type: ignore[misc]
        data = b""
    if len(data) != size or not inflater.eof:
        raise PinnaError("a stored picture is damaged; copy or render the views again")
    return data, inflater.unused_data


def _shuffled(values: np.ndarray) -> np.ndarray:
    """HDF5's shuffle filter: all low bytes, and then all high ones."""
    if values.itemsize == 1:
        return np.ascontiguousarray(values)
    data = np.ascontiguousarray(values, "<u2").view(np.uint8).ravel()
    planes = np.empty((2, values.size), np.uint8)
    # Narrowing keeps the low byte, and is SIMD where a strided copy is not. The second view starts a byte late.
    planes[0] = data.view("<u2")
    planes[1, :-1] = data[1:-1].view("<u2")
    planes[1, -1] = data[-1]
    return planes


@dataclass(frozen=True)
class Packed:
    """An array (ears, *item) of uint8 or uint16 whose rows are compressed one by one."""

    chunks: tuple[bytes, ...]
    item: tuple[int, ...]
    dtype: np.dtype

    @classmethod
    def of(cls, array: np.ndarray) -> Packed:
        chunks = tuple(_sealed(isal_zlib.compress(_shuffled(row).data, 1)) for row in array)
        return cls(chunks, array.shape[1:], np.dtype(f"<u{array.itemsize}"))

    @classmethod
    def verified(cls, chunks: Sequence[bytes], item: tuple[int, ...], dtype: np.dtype) -> Packed:
        """From a file's chunks. One with no valid CRC, as other programs write them, is checked by decoding it."""

        def checked(chunk: bytes) -> bytes:
            if _crc(memoryview(chunk)[:-_CRC_BYTES]) == chunk[-_CRC_BYTES:]:
                return chunk
            following = _inflated(chunk, math.prod(item) * dtype.itemsize)[1]
            return _sealed(chunk[: len(chunk) - len(following)])

        return cls(tuple(map(checked, chunks)), item, dtype)

    @classmethod
    def join(cls, parts: Sequence[Packed]) -> Packed:
        return cls(tuple(chunk for part in parts for chunk in part.chunks), parts[0].item, parts[0].dtype)

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self), *self.item

    def __len__(self) -> int:
        return len(self.chunks)

    def __getitem__(self, rows: int | slice | np.ndarray) -> Any:
        """Some rows, still compressed, or one ear's pictures as an array."""
        if isinstance(rows, int | np.integer):
            return next(iter(self[np.array([rows])]))
        return Packed(tuple(self.chunks[row] for row in np.arange(len(self))[rows]), self.item, self.dtype)

    def __iter__(self) -> Iterator[np.ndarray]:
        """Each ear's pictures in turn."""
        size = math.prod(self.item) * self.dtype.itemsize
        for chunk in self.chunks:
            planes = np.frombuffer(_inflated(chunk, size)[0], np.uint8).reshape(self.dtype.itemsize, *self.item)
            if len(planes) == 1:
                yield planes[0]
            else:
                values = np.left_shift(planes[1], 8, dtype=np.uint16)
                yield np.bitwise_or(values, planes[0], out=values)

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(list(self), dtype or self.dtype).reshape(self.shape)
