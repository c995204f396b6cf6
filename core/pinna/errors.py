"""The one exception that pinna raises on purpose, and safe text for messages."""

from collections.abc import Collection


class PinnaError(Exception):
    """Bad input or a failure. The message is one line that names the cause and the remedy."""


def check_choice(what: str, given: object, choices: Collection[str]) -> None:
    if given not in choices:
        raise PinnaError(f"there is no {what} {str(given)!r}; choose from {', '.join(choices)}")


def printable(text: str) -> str:
    """Text that cannot steer a terminal or break a line."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
