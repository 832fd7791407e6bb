"""Tuning the process's allocator. The tools do this; importing the package does not."""

import ctypes
import platform


def keep_freed_memory(of_any_size: bool = False) -> None:
    """Have glibc reuse freed blocks: faulting fresh pages in can double a training step's time.

    Those above 32 MB are worth keeping only where every step asks for them again.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold, mmap_max = -1, -3, -4
        ctypes.CDLL(None).mallopt(trim_threshold, 2**30)
        ctypes.CDLL(None).mallopt(mmap_threshold, 2**25)  # the most that it accepts
        if of_any_size:
            ctypes.CDLL(None).mallopt(mmap_max, 0)


def release_freed_memory() -> None:
    """Hand glibc's free pages back: blocks of ever new sizes leave gaps that none of them fits."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
