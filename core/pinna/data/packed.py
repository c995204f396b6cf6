"""Pictures that stay compressed between stages, one HDF5 chunk an ear.

The chunks are what HDF5's own shuffle and deflate filters would write, made by a much faster deflate.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from isal import isal_zlib

from pinna.errors import PinnaError


@dataclass(frozen=True)
class Packed:
    """An array (ears, *item) of uint8 or uint16 whose rows are compressed one by one."""

    chunks: tuple[bytes, ...]
    item: tuple[int, ...]
    dtype: np.dtype

    @classmethod
    def of(cls, array: np.ndarray) -> "Packed":
        def shuffled(row: np.ndarray) -> np.ndarray:
            if row.itemsize == 1:
                return np.ascontiguousarray(row)
            planes = np.empty((2, row.size), np.uint8)
            # Narrowing keeps the low byte, and is SIMD where a strided copy is not. The second view starts a byte late.
            data = np.ascontiguousarray(row, "<u2").view(np.uint8).ravel()
            planes[0], planes[1, :-1], planes[1, -1] = data.view("<u2"), data[1:-1].view("<u2"), data[-1]
            return planes

        chunks = tuple(isal_zlib.compress(shuffled(row).data, 1) for row in array)
        return cls(chunks, array.shape[1:], np.dtype(f"<u{array.itemsize}"))

    @classmethod
    def join(cls, parts: Sequence["Packed"]) -> "Packed":
        return cls(tuple(chunk for part in parts for chunk in part.chunks), parts[0].item, parts[0].dtype)

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self), *self.item

    def __len__(self) -> int:
        return len(self.chunks)

    def __getitem__(self, rows: slice | np.ndarray) -> "Packed":
        return Packed(tuple(self.chunks[row] for row in np.arange(len(self))[rows]), self.item, self.dtype)

    def __iter__(self) -> Iterator[np.ndarray]:
        """Each ear's pictures in turn."""
        size = int(np.prod(self.item)) * self.dtype.itemsize
        for chunk in self.chunks:
            try:
                data = isal_zlib.decompressobj().decompress(chunk, size + 1)
                planes = np.frombuffer(data, np.uint8).reshape(self.dtype.itemsize, *self.item)
            except (isal_zlib.error, ValueError):  # type: ignore[misc]
                raise PinnaError("a stored picture is damaged; copy or render the views again") from None
            if len(planes) == 1:
                yield planes[0]
            else:
                values = np.left_shift(planes[1], 8, dtype=np.uint16)
                yield np.bitwise_or(values, planes[0], out=values)

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(list(self), dtype or self.dtype).reshape(self.shape)
