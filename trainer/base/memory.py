"""Keeping freed memory for the next step."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3
_MEGABYTE = 1 << 20


def reuse_freed_memory() -> None:
    """MXNet has no memory pool on a CPU, and glibc hands large blocks back, so each step would fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_MMAP_THRESHOLD, 32 * _MEGABYTE)  # the most that it takes
        libc.mallopt(_TRIM_THRESHOLD, 512 * _MEGABYTE)
