"""Files that appear whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex

from pinna.errors import PinnaError


def _beside(target: Path, suffix: str = "") -> Path:
    return target.with_name(f".{target.name[:100]}.{token_hex(4)}.part{suffix}")


def cannot_write(target: object, error: OSError) -> PinnaError:
    reason = os.strerror(error.errno) if error.errno else error
    return PinnaError(f"cannot write {target}: {reason}; make room or choose another place")


@contextmanager
def new_file(target: Path, suffix: str = "") -> Iterator[Path]:
    """A name beside the target, which becomes the target if the block succeeds and is removed otherwise."""
    real = Path(target).resolve()
    if real.exists() and not real.is_file():
        raise PinnaError(f"{target} is not a regular file; name a file, or redirect stdout")
    part = _beside(real, suffix)
    try:
        part.touch(exist_ok=False)
        yield part
        part.replace(real)
    except OSError as error:
        raise cannot_write(target, error) from None
    finally:
        if part.exists():
            part.unlink()


@contextmanager
def new_folder(target: Path) -> Iterator[Path]:
    """A folder whose files move into the target if the block succeeds. Other files already there stay."""
    real = Path(target).resolve()
    part = _beside(real / real.name if real.is_dir() else real)
    try:
        part.mkdir()
        yield part
        if not real.exists():
            part.rename(real)
        else:
            for file in sorted(part.rglob("*")):
                moved = real / file.relative_to(part)
                moved.mkdir(exist_ok=True) if file.is_dir() else file.replace(moved)
    except OSError as error:
        raise cannot_write(target, error) from None
    finally:
        shutil.rmtree(part, ignore_errors=True)
