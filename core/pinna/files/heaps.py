"""Checks the heaps in which HDF5 keeps text. They have no checksum, and HDF5 loops for ever on a damaged one."""

import struct
from typing import IO

FILE_BYTES = 32 << 20  # of a file are checked; searching all of a large one would cost as much as reading it
_SIGNATURE = b"GCOL\x01"
_HEADER = struct.Struct("<H6xQ")  # an object's index and size; the heap's own header is as long


def check_heaps(image: bytes) -> None:
    """Raises OSError, as HDF5 does for other damage."""
    start = -1
    while 0 <= (start := image.find(_SIGNATURE, start + 1)) <= len(image) - _HEADER.size:
        end, at = start + _HEADER.unpack_from(image, start)[1], start + _HEADER.size
        while at + _HEADER.size <= end <= len(image):  # pixels that spell the signature give no size that fits
            index, size = _HEADER.unpack_from(image, at)
            if not (step := (_HEADER.size + -(-size // 8) * 8 if index else size) % 2**64):
                raise OSError("a heap is damaged")
            at += step


def check_file(file: IO[bytes]) -> None:
    file.seek(0)
    check_heaps(file.read(FILE_BYTES))
