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


def _is_pipe() -> bool:
    mode = os.fstat(0).st_mode
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)


def _is_data_file() -> bool:
    """Any file but one of text, which is the list that a shell loop around us is reading. Nothing is consumed."""
    if not stat.S_ISREG(os.fstat(0).st_mode):
        return False
    start = os.pread(0, 4096, 0)
    return not start or b"\0" in start


def _waiting_bytes() -> int:
    return struct.unpack("i", fcntl.ioctl(0, termios.FIONREAD, bytes(4)))[0]


def has_data_now() -> bool:
    """For a guard against input that would be ignored."""
    return _is_data_file() or (_is_pipe() and _waiting_bytes() > 0)


def brings(what: str, otherwise: str) -> bool:
    """Whether stdin is a pipe or a file of data. A pipe is waited for, however long it takes, and must not be empty."""
    if not _is_pipe():
        return _is_data_file()
    remedy = f"for {otherwise}, add </dev/null"
    if not select.select([0], [], [], QUIET_SECONDS)[0]:
        say(f"waiting for {what} on stdin; {remedy}")
        select.select([0], [], [])
    if not _waiting_bytes():
        raise PinnaError(f"the pipe on stdin is empty, where {what} was expected; check what feeds it or, {remedy}")
    return True
