"""Where a detection's time goes."""

import time
from collections import defaultdict
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import torch
from torch import nn

from sparse_cmr3d.models import Network
from sparse_cmr3d.runtime.devices import synchronize

P = ParamSpec("P")
R = TypeVar("R")


class Span:
    """The time between the latest `start` and `stop`.

    On CUDA the two are events that a graph records with its kernels, so every replay renews them.
    """

    def __init__(self, device: torch.device) -> None:
        self.device, self.clock = device, [0.0, 0.0]
        self.events = [
            torch.cuda.Event(enable_timing=True, external=True)
            for _ in range(2 if device.type == "cuda" else 0)
        ]

    def start(self, *_: object) -> None:
        self._mark(0)

    def stop(self, *_: object) -> None:
        self._mark(1)

    def seconds(self) -> float:
        if self.events:
            return self.events[0].elapsed_time(self.events[1]) / 1000
        return self.clock[1] - self.clock[0]

    def _mark(self, end: int) -> None:
        if self.events:
            self.events[end].record(torch.cuda.current_stream(self.device))
        else:
            synchronize(self.device)
            self.clock[end] = time.perf_counter()


class Stopwatch:
    """Times named parts of a job. Each function or module that it watches runs once in the job."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.spans: dict[str, list[Span]] = defaultdict(list)

    def timed(self, part: str, function: Callable[P, R]) -> Callable[P, R]:
        span = self._span(part)

        def call(*args: P.args, **kwargs: P.kwargs) -> R:
            span.start()
            result = function(*args, **kwargs)
            span.stop()
            return result

        return call

    def watch(self, network: Network) -> None:
        """Hook into the network's parts, for good."""
        backbone = network.backbone
        backbone.geometry = self.timed("geometry", backbone.geometry)  # type: ignore[method-assign]
        if network.head.takes_levels:
            backbone.levels = self.timed("backbone", backbone.levels)  # type: ignore[method-assign]
        else:
            self._hook("backbone", backbone)
        for part, modules in network.head.parts().items():
            self._hook(part, *modules)

    def read(self) -> dict[str, float]:
        """Each part's seconds in the latest run."""
        synchronize(self.device)
        parts = {part: sum(span.seconds() for span in spans) for part, spans in self.spans.items()}
        if "context" in parts:  # it runs inside the voting branches
            parts["voting"] -= parts["context"]
        return parts

    def _hook(self, part: str, *modules: nn.Module) -> None:
        for module in modules:
            span = self._span(part)
            module.register_forward_pre_hook(span.start)
            module.register_forward_hook(span.stop)

    def _span(self, part: str) -> Span:
        self.spans[part].append(Span(self.device))
        return self.spans[part][-1]
