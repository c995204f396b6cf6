"""The one exception that pinna raises on purpose, and safe text for messages."""


class PinnaError(Exception):
    """Bad input or a failure. The message is one line that names the cause and the remedy."""


def printable(text: str) -> str:
    """Text that cannot steer a terminal or break a line."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
