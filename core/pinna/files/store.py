"""Reading and writing pinna's data, whether it is a plain file or a stream, named or already open."""

import io
import shutil
import tempfile
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import IO

import h5py

from pinna.data.record import Record, Records, batches_of
from pinna.errors import PinnaError
from pinna.files import hdf5, hdf5_writing, stream
from pinna.files.atomic import cannot_write, new_file
from pinna.files.heaps import check_file
from pinna.files.shield import Shielded, uninterrupted

HDF5_MAGIC = b"\x89HDF\r\n\x1a\n"
_END_ADDRESS_AT = {0: 40, 1: 44, 2: 28}  # bytes into the superblock, by its version; later ones are as version 2
Place = str | Path | IO[bytes]  # an open file must be buffered, as `open` gives it


def write_into(file: Path | int, batches: Iterable[Record]) -> int:
    """Fill an empty file, or a descriptor open for reading and writing, with plain HDF5. Returns the rows."""
    with Shielded(file) as shield:

        def guarded() -> Generator[Record]:
            for batch in batches:
                with uninterrupted():  # HDF5 writes the batch while this waits
                    yield batch
                shield.check()

        handle = None
        try:
            with uninterrupted():  # a signal that waited is raised as this ends, and the file must then be closed too
                handle = h5py.File(shield, "w", **hdf5_writing.OPTIONS)
            with closing(guarded()) as source:
                return hdf5_writing.write(handle, source)
        finally:
            with uninterrupted():
                if handle is not None:
                    handle.close()
            shield.check()


def write(path: str | Path, batches: Records) -> int:
    """Write one record or many to a plain HDF5 file, whole or not at all, and return its number of rows."""
    with new_file(Path(path)) as part:
        return write_into(part, batches_of(batches))


@contextmanager
def peeked(place: Place, source: str | None = None) -> Iterator[tuple[IO[bytes], str, bool]]:
    """The open file, its name for messages, and whether it starts as HDF5 and our streams do."""
    source = source or (str(place) if isinstance(place, str | Path) else "the input")
    with hdf5.reading(source), ExitStack() as stack:
        file = stack.enter_context(open(place, "rb")) if isinstance(place, str | Path) else place
        if isinstance(file, io.BytesIO):  # which alone among binary files cannot peek
            file = io.BufferedReader(io.BytesIO(file.read()))
        first = file.peek(1)[:1]  # type: ignore[attr-defined]
        yield file, source, first == HDF5_MAGIC[:1]


@contextmanager
def _opened(place: Place, source: str | None = None) -> Iterator[tuple[IO[bytes], bytes, str]]:
    """The file, its first bytes and its name."""
    with peeked(place, source) as (file, source, _):
        magic = file.read(len(HDF5_MAGIC))
        if not magic:
            raise PinnaError(f"{source} is empty; the command that should have written it failed or never ran")
        if magic not in (HDF5_MAGIC, stream.MAGIC):
            raise PinnaError(
                f"{source} is neither HDF5 nor a pinna stream, nor named as a mesh or a table that this reads;"
                " give the output of a pinna command"
            )
        yield file, magic, source


@contextmanager
def _spooled(file: IO[bytes], magic: bytes, source: str) -> Iterator[IO[bytes]]:
    """A plain HDF5 copy in an unnamed temporary file."""
    with tempfile.TemporaryFile(buffering=0) as spool:
        try:
            if magic == stream.MAGIC:
                write_into(spool.fileno(), stream.read(file, source))
            else:
                spool.write(magic)
                shutil.copyfileobj(file, spool)
        except OSError as error:
            if not error.errno:
                raise
            raise cannot_write(f"a copy of {source} in {tempfile.gettempdir()} (TMPDIR)", error) from None
        yield spool


def _is_followed_by_another(file: IO[bytes]) -> bool:
    """Whether another file starts where the superblock says that this one ends."""
    file.seek(len(HDF5_MAGIC))
    superblock_version = file.read(1)[0]
    file.seek(_END_ADDRESS_AT.get(superblock_version, _END_ADDRESS_AT[2]))
    file.seek(int.from_bytes(file.read(8), "little"))
    return file.read(len(HDF5_MAGIC)) in (HDF5_MAGIC, stream.MAGIC)


@contextmanager
def _reader(file: IO[bytes], magic: bytes, source: str) -> Iterator[hdf5.Reader]:
    with ExitStack() as stack:
        if magic == stream.MAGIC or not file.seekable():
            file = stack.enter_context(_spooled(file, magic, source))
        check_file(file)
        handle = stack.enter_context(h5py.File(file, "r"))
        if _is_followed_by_another(file):
            raise PinnaError(f"{source} is several HDF5 files end to end; join them with `cat()`, not the shell's cat")
        yield hdf5.Reader(handle, source)


@contextmanager
def random_access(place: Place) -> Iterator[hdf5.Reader]:
    """A reader of any rows. Input that cannot seek is first copied to an unnamed temporary file."""
    with ExitStack() as opening:
        reader = opening.enter_context(_reader(*opening.enter_context(_opened(place))))
        held = opening.pop_all()
    with closing(held):  # which keeps the caller's own errors from being reported as errors of reading
        yield reader


def read(place: Place, source: str | None = None) -> Iterator[Record]:
    """The batches of a plain file or a stream, a few megabytes at a time."""
    count = 0
    with _opened(place, source) as (file, magic, source), ExitStack() as stack:
        if magic == stream.MAGIC:
            batches = stream.read(file, source)
        else:
            batches = stack.enter_context(_reader(file, magic, source)).batches()
        for batch in batches:
            count += len(batch)
            yield batch
    if not count:
        raise PinnaError(f"{source} holds no ears; check the command that made it")


def first(place: Place) -> Record:
    """The first batch alone, which is the whole of a network."""
    return next(read(place))
