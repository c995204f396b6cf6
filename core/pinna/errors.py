"""The exception and the warning that pinna raises on purpose, and safe text for messages.

A message names an argument as `name` or `name=value`, and a public function as `name()`. The commands show those as
their own options and names.
"""

import inspect
import os
import warnings
from collections.abc import Collection

_PACKAGE = os.path.dirname(__file__) + os.sep


class PinnaError(Exception):
    """Bad input or a failure. The message is one line that names the cause and the remedy."""


class PinnaWarning(UserWarning):
    """What pinna assumed, repaired or left out."""


def warn(text: str) -> None:
    """Issue a `PinnaWarning` from the line that called pinna. This is every function's default `note`."""
    frame = inspect.currentframe()
    level = 1
    while frame and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
        level += 1
    warnings.warn(text, PinnaWarning, stacklevel=level)


def ignore(*_: object) -> None:
    """A `note` or `progress` that does nothing."""


def check_choice(what: str, given: object, choices: Collection[str]) -> None:
    if given not in choices:
        raise PinnaError(f"there is no {what} {str(given)!r}; choose from {', '.join(choices)}")


def printable(text: str) -> str:
    """Text that cannot steer a terminal or break a line."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def plural(count: int, noun: str) -> str:
    """Such as "1 ear" and "1,200 ears"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
