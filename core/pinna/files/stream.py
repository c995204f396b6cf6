"""The pipe format: MAGIC, then batches that are each a length and a whole HDF5 file, then 0 and the row count.

Numbers are unsigned, 64-bit and little-endian. Streams may follow one another.
"""

import fcntl
import io
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import IO

import h5py

from pinna.data.joining import check_alike
from pinna.data.record import Record, batches_of
from pinna.errors import PinnaError
from pinna.files import hdf5, hdf5_writing
from pinna.files.heaps import check_heaps
from pinna.files.shield import uninterrupted

MAGIC = b"\x89PINNA\x01\n"
MAX_BATCH_BYTES = 1 << 30
_PIPE_BYTES = 1 << 20  # Linux's usual 64 kB would switch process several times an ear
# Once glibc has freed a block this large, it reuses the memory of batches instead of faulting in new pages.
_PRIMING_BYTES = 30 << 20
_NUMBER = struct.Struct("<Q")


def write(pipe: IO[bytes], batches: Iterable[Record]) -> int:
    """Send the batches and return their number of rows. If they fail, the end mark is never sent."""
    with suppress(OSError, AttributeError):
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
    first = None
    count = 0
    for batch in batches_of(batches):
        # The file is closed before it is sent, since HDF5 1.14 gives the image of an open one a wrong checksum.
        buffer = io.BytesIO()
        with uninterrupted(), h5py.File(buffer, "w", **hdf5_writing.OPTIONS) as file:
            count += hdf5_writing.write(file, [batch])
        image = buffer.getbuffer()
        if first is None:
            first = batch.take(slice(0))
            pipe.write(MAGIC)
        check_alike(first, batch)
        pipe.write(_NUMBER.pack(len(image)))
        pipe.write(image)
        pipe.flush()
    if first is None:
        raise PinnaError("there are no ears to write; check the input")
    pipe.write(_NUMBER.pack(0) + _NUMBER.pack(count))
    pipe.flush()
    return count


def read(pipe: IO[bytes], source: str) -> Iterator[Record]:
    """The batches of a stream whose MAGIC has just been read."""
    count = 0
    bytes(_PRIMING_BYTES)

    def exactly(size: int) -> bytes:
        data = pipe.read(size)
        if len(data) < size:
            raise PinnaError(
                f"{source} is cut off after {count} ears; run the stage that wrote it again, and see why it stops"
            )
        return data

    damaged = PinnaError(f"{source} is a damaged stream; make it again, with nothing else writing to the pipe")
    while True:
        (length,) = _NUMBER.unpack(exactly(_NUMBER.size))
        if length > MAX_BATCH_BYTES:
            raise damaged
        if length:
            image = exactly(length)
            check_heaps(image)
            with h5py.File.in_memory(image) as file:
                reader = hdf5.Reader(file, source)
                count += len(reader)
                yield from reader.batches(max(2 * length, hdf5.BATCH_BYTES))
            continue
        if _NUMBER.unpack(exactly(_NUMBER.size)) != (count,):
            raise damaged
        if not (following := pipe.read(len(MAGIC))):
            return
        if following != MAGIC:
            raise damaged
        count = 0
