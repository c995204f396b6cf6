"""Whether stdin holds input for a command that can also do without. No answer here depends on when data arrives."""

import fcntl
import os
import select
import stat
import struct
import termios

from pinna.errors import PinnaError
from pinna_cli.messages import say

QUIET_SECONDS = 3  # after these, a command says what it waits for
_SNIFFED_BYTES = 4096  # a file is taken for text if it has no zero among so many


def _is_pipe() -> bool:
    mode = os.fstat(0).st_mode
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)


def _is_file() -> bool:
    return stat.S_ISREG(os.fstat(0).st_mode)


def _is_empty_file() -> bool:
    return _is_file() and not os.pread(0, 1, 0)


def _is_data_file() -> bool:
    """Not one of text, which is the list that a shell loop around us is reading. Nothing is consumed."""
    return _is_file() and b"\0" in os.pread(0, _SNIFFED_BYTES, 0)


def _waiting_bytes() -> int:
    return struct.unpack("i", fcntl.ioctl(0, termios.FIONREAD, bytes(4)))[0]


def has_data_now() -> bool:
    """For a guard against input that would be ignored."""
    return _is_data_file() or (_is_pipe() and _waiting_bytes() > 0)


def brings(what: str, otherwise: str) -> bool:
    """Whether stdin is a pipe or a file of data. A pipe is waited for, however long it takes, and must not be empty."""
    if not _is_pipe():
        return _is_data_file() or _is_empty_file()  # its reader refuses an empty one, whose writer has failed
    remedy = f"for {otherwise}, add </dev/null"
    readable, _, _ = select.select([0], [], [], QUIET_SECONDS)
    if not readable:
        say(f"waiting for {what} on stdin; {remedy}")
        select.select([0], [], [])
    if not _waiting_bytes():
        raise PinnaError(f"the pipe on stdin is empty, where {what} was expected; check what feeds it or, {remedy}")
    return True
