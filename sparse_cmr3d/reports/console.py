"""The terminal."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console

from sparse_cmr3d.runtime.distributed import rank

PATIENCE = 15  # seconds between lines of progress in a log


def console() -> Console:
    """Prints text as it is given, and only from a job's first process."""
    return Console(quiet=rank() > 0, markup=False, highlight=False, emoji=False, soft_wrap=True)


@contextmanager
def progress(screen: Console, total: int) -> Iterator[Callable[..., None]]:
    """Yields ``advance(amount, at_least=0)``, which moves a bar or, in a log, prints a line."""
    from rich.progress import Progress

    with Progress(console=screen, transient=True, disable=not screen.is_terminal) as bar:
        task, last_line = bar.add_task("detecting", total=total), time.monotonic()

        def advance(amount: float, at_least: float = 0) -> None:
            nonlocal last_line
            bar.advance(task, max(amount, at_least - bar.tasks[0].completed))
            if not screen.is_terminal and time.monotonic() > last_line + PATIENCE:
                screen.print(f"{bar.tasks[0].percentage:.0f}% done")
                last_line = time.monotonic()

        yield advance
