"""The terminal."""

from rich.console import Console

from sparse_cmr3d.runtime.distributed import rank


def console() -> Console:
    """Prints text as it is given, and only from a job's first process."""
    return Console(quiet=rank() > 0, markup=False, highlight=False, emoji=False, soft_wrap=True)
