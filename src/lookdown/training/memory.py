"""Keeping a step's large buffers for the next step."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

TRIM_THRESHOLD, MMAP_MAX = -1, -4
"""Parameters of `mallopt`."""


@contextmanager
def reused_memory() -> Iterator[None]:
    """Stop glibc from handing every feature map back to the system, only to fault its pages in again."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(MMAP_MAX, 0)
    libc.mallopt(TRIM_THRESHOLD, 1 << 30)
    try:
        yield
    finally:
        libc.mallopt(MMAP_MAX, 65536)
        libc.mallopt(TRIM_THRESHOLD, 128 << 10)
        libc.malloc_trim(0)
