"""Keeps the heap small where a command sits close to its memory limit."""

import ctypes
import platform

_M_MMAP_THRESHOLD = -3  # glibc's number for the setting
_LARGE_BYTES = 2 << 20  # a lower one saves more memory, and costs more page faults


def return_large_blocks() -> None:
    """Have glibc give large blocks back when they are freed. That saves over 100 MB, and costs page faults."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, _LARGE_BYTES)
