"""Checks the global heaps in which HDF5 keeps text. They have no checksum, and HDF5 loops for ever on a damaged one."""

import struct
from typing import IO

_CHECKED_BYTES = 32 << 20  # at the start of a file; searching all of a large one would cost as much as reading it
_SIGNATURE = b"GCOL\x01"
_HEAP_HEADER = struct.Struct("<8xQ")  # ends with the heap's size, header included
_OBJECT_HEADER = struct.Struct("<H6xQ")  # an object's index and size
_FREE_SPACE = 0  # the index of the object that stands for it, whose size includes its header
_ALIGNMENT = 8


def _stride(index: int, size: int) -> int:
    """The bytes from one object to the next, as HDF5 computes them in 64 bits."""
    if index == _FREE_SPACE:
        return size
    padding = -size % _ALIGNMENT
    return (_OBJECT_HEADER.size + size + padding) % 2**64


def _check_heap(image: bytes, start: int) -> None:
    """Walk its objects as HDF5 would, which never gets past one with a stride of 0."""
    (heap_size,) = _HEAP_HEADER.unpack_from(image, start)
    end = start + heap_size
    if end > len(image):  # pixels that happen to spell the signature give no size that fits
        return
    offset = start + _HEAP_HEADER.size
    while offset + _OBJECT_HEADER.size <= end:
        stride = _stride(*_OBJECT_HEADER.unpack_from(image, offset))
        if not stride:
            raise OSError("a heap is damaged")
        offset += stride


def check_heaps(image: bytes) -> None:
    """Check the bytes of an HDF5 file. Raises OSError, as HDF5 does for other damage."""
    start = image.find(_SIGNATURE)
    while 0 <= start <= len(image) - _HEAP_HEADER.size:
        _check_heap(image, start)
        start = image.find(_SIGNATURE, start + 1)


def check_file(file: IO[bytes]) -> None:
    """`check_heaps` for the start of an open file."""
    file.seek(0)
    check_heaps(file.read(_CHECKED_BYTES))
