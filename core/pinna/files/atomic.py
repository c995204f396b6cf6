"""Files that appear whole or not at all, and that never replace an input or another run's result."""

import fcntl
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from secrets import token_hex
from typing import NamedTuple

from pinna.errors import PinnaError

_NAME_LETTERS = 100  # of a target's name go into the names made from it, which the file system limits in length


class _Version(NamedTuple):
    """Changes whenever a file is written or replaced."""

    inode: int
    modified_ns: int
    size: int


def _version(path: Path) -> _Version | None:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return _Version(status.st_ino, status.st_mtime_ns, status.st_size)


@dataclass(frozen=True)
class _Reservation:
    """What lay at an output, or in it if it is a folder, when the work began. Only that may be replaced."""

    found: dict[Path, _Version | None]
    inputs: tuple[Path, ...] = ()

    @classmethod
    def of(cls, real: Path, inputs: Iterable[Path] = ()) -> _Reservation:
        paths = real.iterdir() if real.is_dir() else [real]
        return cls({path: _version(path) for path in paths}, tuple(inputs))

    def is_overtaken(self, path: Path) -> bool:
        """Whether something else has written there since."""
        return _version(path) not in (None, self.found.get(path))


_reservations: dict[Path, _Reservation] = {}  # by real path: absolute, and with links followed


def reserve(target: Path, inputs: Iterable[Path] = ()) -> None:
    """Note an output before the work that makes it. One that is not reserved is guarded only while it is written."""
    real = target.resolve()
    if real in _reservations:
        raise PinnaError(f"{target} is named for two outputs; give each its own name")
    _reservations[real] = _Reservation.of(real, inputs)


def refuse_output(output: Path, force: bool, inputs: Iterable[Path]) -> None:
    """Refuse, before any work, an output that would replace something or that cannot be written."""
    refuse_input(output, inputs)
    if output.exists() and not force:
        raise PinnaError(f"{output} exists; choose another name, or replace it with `force=True`")
    folder = output.resolve().parent
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise PinnaError(f"cannot write {output}: its folder is missing or read-only; create it, or choose another")


def refuse_input(output: Path, inputs: Iterable[Path]) -> None:
    """Refuse an output that is one of the inputs, under any name."""
    if output.exists() and any(source.exists() and output.samefile(source) for source in inputs):
        raise PinnaError(f"{output} is also an input; choose another name for the output")


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    """Keeps other runs from putting their files in place between our look and our move."""
    with ExitStack() as stack:
        with suppress(OSError):  # some network file systems have no locks, which leaves that moment open
            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def _set_aside(part: Path, target: Path, beside: Path) -> PinnaError:
    """Keep a result whose place has been taken, under a name like `beside`, and return the error that says so."""
    kept = beside.with_name(f"{beside.stem[:_NAME_LETTERS]}.{token_hex(3)}{beside.suffix}")
    part.rename(kept)
    return PinnaError(f"another run wrote {target} meanwhile, so this result is in {kept}; give each its own output")


def _part_beside(target: Path, suffix: str = "") -> Path:
    """A hidden name for an unfinished result. It is on the target's file system, so renaming it is atomic."""
    return target.with_name(f".{target.name[:_NAME_LETTERS]}.{token_hex(4)}.part{suffix}")


def cannot_write(target: object, error: OSError) -> PinnaError:
    """The system's error in words."""
    reason = os.strerror(error.errno) if error.errno else error
    return PinnaError(f"cannot write {target}: {reason}; make room or choose another place")


@contextmanager
def new_file(target: Path, suffix: str = "") -> Iterator[Path]:
    """A name beside the target, which becomes the target if the block succeeds and is removed otherwise.

    The name ends in `suffix`, for writers that choose their format by it.
    """
    real = Path(target).resolve()
    if real.exists() and not real.is_file():
        raise PinnaError(f"{target} is not a regular file; name a file, or redirect stdout")
    part = _part_beside(real, suffix)
    try:
        reservation = _reservations.get(real) or _Reservation.of(real)
        part.touch(exist_ok=False)
        yield part
        with _alone_in(real.parent):
            if reservation.is_overtaken(real):
                raise _set_aside(part, target, real)
            reservation.found[real] = _version(part)  # a run may save again and again
            part.replace(real)
    except OSError as error:
        raise cannot_write(target, error) from None
    finally:
        if part.exists():
            part.unlink()


def _merge(part: Path, target: Path, reservation: _Reservation) -> None:
    """Move the files of a part into a folder that exists: all, or none."""
    real = target.resolve()
    names = sorted(file.relative_to(part) for file in part.rglob("*"))
    for name in names:
        refuse_input(target / name, reservation.inputs)
    for entry in part.iterdir():
        if reservation.is_overtaken(real / entry.name):
            raise _set_aside(part, target / entry.name, real / "result")
    for name in names:
        if (part / name).is_dir():
            (real / name).mkdir(exist_ok=True)
        else:
            (part / name).replace(real / name)


@contextmanager
def new_folder(target: Path) -> Iterator[Path]:
    """A folder whose files move into the target if the block succeeds. Other files already there stay."""
    real = Path(target).resolve()
    # The part goes inside a folder that exists, which may be a mount point or have a read-only parent.
    part = _part_beside(real / real.name if real.is_dir() else real)
    try:
        reservation = _reservations.get(real) or _Reservation.of(real)
        part.mkdir()
        yield part
        with _alone_in(real.parent):
            if real.exists():
                _merge(part, Path(target), reservation)
            else:
                part.rename(real)
    except OSError as error:
        raise cannot_write(target, error) from None
    finally:
        shutil.rmtree(part, ignore_errors=True)
