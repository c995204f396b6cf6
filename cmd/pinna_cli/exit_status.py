"""How a command tells the shell that a signal has ended it."""


def signalled(number: int) -> int:
    """The status that shells give a process which this signal has ended."""
    return 128 + number
