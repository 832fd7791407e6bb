"""Tuning the process's allocator. The tools do this; importing the package does not."""

import ctypes
import platform


def keep_freed_memory() -> None:
    """Have glibc reuse freed blocks: faulting fresh pages in can double a training step's time."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(trim_threshold, 2**30)
        ctypes.CDLL(None).mallopt(mmap_threshold, 2**25)  # the most that it accepts


def release_freed_memory() -> None:
    """Hand glibc's free pages back: blocks of ever new sizes leave gaps that none of them fits."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
