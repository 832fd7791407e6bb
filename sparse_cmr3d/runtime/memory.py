"""Tuning the process's allocator. The tools do this; importing the package does not."""

import ctypes
import platform


def keep_freed_memory() -> None:
    """Have glibc reuse freed blocks: faulting fresh pages in can double a training step's time."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(trim_threshold, 2**30)
        ctypes.CDLL(None).mallopt(mmap_threshold, 2**25)  # the most that it accepts
