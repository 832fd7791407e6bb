"""What a run shows of itself: a progress bar, and TensorBoard's events."""

import time
from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path
from typing import Self

from rich.console import RenderableType
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn
from torch.utils.tensorboard import SummaryWriter

from sparse_cmr3d.reports.console import console
from sparse_cmr3d.runtime.distributed import rank
from sparse_cmr3d.training.results import Evaluation
from sparse_cmr3d.training.schedule import Budget

LOG_FILE_SECONDS = 30  # how often progress is printed where there is no terminal to draw in


class Monitor:
    def __init__(self, folder: Path, start: int, budget: Budget, batch_size: int) -> None:
        self.console, self.budget, self.batch_size = console(), budget, batch_size
        self.board = SummaryWriter(str(folder), purge_step=start + 1) if rank() == 0 else None
        self.progress = Progress(
            *("{task.description}", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()),
            console=self.console,
            transient=True,
            refresh_per_second=2,
            disable=not self.console.is_terminal,
        )
        self.task = self.progress.add_task("starting", total=budget.steps, completed=start)
        self.step, self.clock = start, time.monotonic()
        self.printed = self.clock

    def __enter__(self) -> Self:
        self.progress.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self.progress.disable:
            self.progress.stop()
        if self.board:
            self.board.close()

    def say(self, message: RenderableType) -> None:
        self.console.print(message)

    def trained(self, step: int, epoch: int, rate: float, losses: Mapping[str, float]) -> None:
        """``losses`` are means over the steps since the last call."""
        now = time.monotonic()
        pace = (step - self.step) / max(now - self.clock, 1e-9)
        self.step, self.clock = step, now
        speed = pace * self.batch_size
        scalars = {name if "/" in name else f"train/{name}": x for name, x in losses.items()}
        self._record(scalars | {"train/rate": rate, "train/scenes_per_second": speed}, step)
        status = f"epoch {epoch + 1}  loss {losses['total']:.2f}  {speed:.1f} scenes/s"
        steps = round(step / self.budget.share(step))  # an estimate, if time will end the run
        self.progress.update(self.task, total=steps, completed=step, description=status)
        if self.progress.disable and now - self.printed > LOG_FILE_SECONDS:
            left = timedelta(seconds=round((steps - step) / pace))
            self.say(f"step {step}/{steps}  {status}  {left} left")
            self.printed = now

    def evaluated(self, step: int, evaluation: Evaluation) -> None:
        scores = evaluation.scalars()
        self._record({f"val/{name}": value for name, value in scores.items()}, step)
        if self.board:
            self.board.add_figure("val/truth and prediction", evaluation.picture(), step, False)
        shown = [f"{name} {scores[name]:.1f}" for name in ("mAP@0.25", "mAP@0.5") if name in scores]
        self.say("  ".join([f"step {step}", *shown]))
        self.clock = time.monotonic()

    def _record(self, scalars: Mapping[str, float], step: int) -> None:
        if self.board:
            for name, value in scalars.items():
                self.board.add_scalar(name, value, step)
