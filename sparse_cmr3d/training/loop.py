"""The training loop."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor

from sparse_cmr3d.data.batch import Batches
from sparse_cmr3d.data.loading import prefetch
from sparse_cmr3d.errors import InputError
from sparse_cmr3d.runtime.distributed import gather
from sparse_cmr3d.runtime.memory import release_freed_memory
from sparse_cmr3d.training.monitor import Monitor
from sparse_cmr3d.training.schedule import Budget, Schedule
from sparse_cmr3d.training.step import Step

GPU_STEPS_BETWEEN_LOOKS = 20  # looking at a loss makes the host wait for the device
STEPS_BETWEEN_RELEASES = 100  # of memory, which batches of varying length would fragment
LEAST_SECONDS_BETWEEN_SAVES = 10  # or short epochs would be spent on saving


@dataclass
class Loop:
    step: Step
    batches: Batches
    schedule: Schedule
    budget: Budget
    workers: int
    monitor: Monitor
    save: Callable[[int], None]  # given the number of steps done
    validate: Callable[[int], object]
    eval_every: int  # epochs
    save_minutes: float
    nan_patience: int
    void_in_a_row: int = 0

    def run(self, start: int) -> int:
        """Train from step ``start``, and return the number of steps done by the end.

        Ctrl-C and SIGTERM save, then raise `KeyboardInterrupt`.
        """
        per_epoch, on_gpu = self.batches.steps_per_epoch, self.step.device.type == "cuda"
        budget, done = self.budget, start
        unseen: list[tuple[list[str], Tensor]] = []
        saved_at = time.monotonic() - LEAST_SECONDS_BETWEEN_SAVES
        clock = None  # it starts after the first look, so compiling is not charged
        steps = range(start, budget.steps if budget.share(start) < 1 else start)
        with _stop_requests() as stop:
            for names, batch in prefetch(self.batches, steps, self.workers, pin=on_gpu):
                epoch = done / per_epoch
                rate, momentum = self.schedule(epoch, budget.share(done))
                unseen.append((names, self.step(batch, rate, momentum)))
                done += 1
                if done % STEPS_BETWEEN_RELEASES == 0:
                    release_freed_memory()
                epoch_ends = done % per_epoch == 0
                if on_gpu and done % GPU_STEPS_BETWEEN_LOOKS and not epoch_ends and done in steps:
                    continue

                losses = self._review(unseen, done)
                unseen.clear()
                now = time.monotonic()
                stops, lapses = zip(*gather((stop.is_set(), now - (clock or now))), strict=True)
                budget.spent += max(lapses)
                if losses:
                    self.monitor.trained(done, int(epoch), rate, losses)
                run_ends = budget.share(done) == 1
                if done % (per_epoch * self.eval_every) == 0 and not run_ends:
                    self.validate(done)
                interval = LEAST_SECONDS_BETWEEN_SAVES if epoch_ends else 60 * self.save_minutes
                if now - saved_at >= interval or any(stops) or run_ends:
                    self.save(done)
                    saved_at = time.monotonic()
                if any(stops):
                    raise KeyboardInterrupt
                if run_ends:
                    break
                clock = time.monotonic()
        return done

    def _review(self, unseen: list[tuple[list[str], Tensor]], done: int) -> dict[str, float]:
        """The mean of each loss over these steps. Names the scenes of any that was void."""
        values = torch.stack([row for _, row in unseen]).cpu()
        void = values[:, 0].isnan()
        for number, (names, _) in enumerate(unseen, done - len(unseen) + 1):
            if not void[number - done - 1]:
                self.void_in_a_row = 0
                continue
            scenes = ", ".join(name for share in gather(names) for name in share)
            self.monitor.say(f"step {number} skipped, its loss is not finite: {scenes}")
            self.void_in_a_row += 1
            if self.void_in_a_row >= min(self.nan_patience, self.budget.steps):
                raise InputError(
                    f"stopped: the loss was not finite for {self.void_in_a_row} steps in a row. "
                    "Check the scenes named, or lower schedule.rate; the last checkpoint is intact"
                )
        if void.all():
            return {}
        return dict(zip(self.step.names, values[~void].mean(0).tolist(), strict=True))


@contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """Note Ctrl-C and SIGTERM rather than obey them, so that the step under way can finish."""
    stop = threading.Event()
    in_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main else ()
    handlers = {number: signal.signal(number, lambda *_: stop.set()) for number in numbers}
    try:
        yield stop
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
