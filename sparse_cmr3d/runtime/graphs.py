"""Replaying a function as one CUDA graph, in place of thousands of kernel launches."""

import gc
import threading
from collections.abc import Callable, Sequence
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_map_only, tree_unflatten

from sparse_cmr3d.runtime.distributed import in_job

R = TypeVar("R")
T = TypeVar("T")
HEADROOM = 1.25

_graphing = ContextVar("graphing", default=False)
_one_at_a_time = threading.RLock()  # callers share buffers, and all graphs share their streams


class Graphed(Generic[R]):
    """Calls ``function`` with its tensor arguments moved to ``device``.

    On CUDA it is recorded after ``warmup`` ordinary calls and replayed from then on, so it must
    not wait for the device. Its arguments live in fixed buffers: a tensor shorter than its buffer
    is padded with rows of -1 (integers) or 0, and a longer one gets a new buffer and recording.
    Every call runs the function's work exactly once, which keeps a job's processes in step.
    Threads take turns to queue their work, and each gets a result of its own.
    """

    def __init__(self, function: Callable[..., R], device: torch.device, warmup: int = 2) -> None:
        self.function, self.device, self.warmup = function, device, warmup
        self.stream = _stream(device, "graph") if device.type == "cuda" else None
        self.buffers: list[Any] = []
        self.finished = torch.cuda.Event() if self.stream else None  # with the buffers
        self.recording: tuple[torch.cuda.CUDAGraph, R] | None = None

    def reset(self) -> None:
        """Record again: something that the function reads, other than a tensor, has changed."""
        self.recording = None

    def __call__(self, *arguments: Any) -> R:
        if self.stream is None or self.finished is None:
            return self.function(*tree_map_only(Tensor, lambda t: t.to(self.device), arguments))
        with _one_at_a_time, torch.cuda.device(self.device):
            self.finished.wait()  # the last caller may have been on another stream
            try:
                return self._run(arguments, self.stream)
            finally:
                self.finished.record()

    def _run(self, arguments: tuple[Any, ...], stream: torch.cuda.Stream) -> R:
        leaves, layout = tree_flatten(arguments)
        self._fill(leaves)
        if self.recording is None:
            arguments = tree_unflatten(self.buffers, layout)
            return copy_context().run(self._run_and_record, arguments, stream)
        graph, result = self.recording
        graph.replay()
        return tree_map_only(Tensor, Tensor.clone, result)

    def _run_and_record(self, arguments: tuple[Any, ...], stream: torch.cuda.Stream) -> R:
        _graphing.set(True)
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            result = self.function(*arguments)
        stream.synchronize()
        self.warmup -= 1
        if self.warmup <= 0:
            gc.collect()  # a dropped graph must not be destroyed in the middle of a recording
            graph = torch.cuda.CUDAGraph()
            # The loader's thread goes on pinning memory meanwhile.
            with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                self.recording = graph, self.function(*arguments)
        return result

    def _fill(self, leaves: list[Any]) -> None:
        old = self.buffers or [None] * len(leaves)
        if not all(map(_fits, leaves, old)) or not self.buffers:
            self.buffers, self.recording = list(map(self._buffer, leaves, old)), None
        for leaf, buffer in zip(leaves, self.buffers, strict=True):
            if isinstance(leaf, Tensor):
                pad_into(buffer, leaf)

    def _buffer(self, leaf: Any, old: Any) -> Any:
        """All that vary get headroom at once, or each would cost a recording of its own."""
        if not isinstance(leaf, Tensor):
            return leaf
        shape = list(leaf.shape)
        if old is not None and leaf.shape[:1] != old.shape[:1]:
            shape[0] = max(int(len(leaf) * HEADROOM), len(old))
        return leaf.new_empty(shape, device=self.device)


def side_by_side(functions: Sequence[Callable[[T], Any]], argument: T) -> list[Any]:
    """Call each function. In a graph they become parallel branches, so small kernels overlap.

    Keep the argument and the results until the backward pass is over: other streams read them.
    """
    # DDP would not wait for gradients made on other streams.
    if torch.compiler.is_compiling() or not _graphing.get() or in_job():
        return [function(argument) for function in functions]
    main, results = torch.cuda.current_stream(), []
    streams = [_stream(main.device, number) for number in range(len(functions))]
    for function, stream in zip(functions, streams, strict=True):
        stream.wait_stream(main)
        with torch.cuda.stream(stream):
            results.append(function(argument))
    for stream in streams:
        main.wait_stream(stream)
    return results


@cache
def _stream(device: torch.device, name: object) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)


def pad_into(buffer: Tensor, values: Tensor) -> None:
    if buffer.shape != values.shape:
        buffer, rest = buffer.tensor_split([len(values)])
        rest.fill_(0 if rest.is_floating_point() or rest.dtype == torch.bool else -1)
    buffer.copy_(values, non_blocking=True)


def _fits(leaf: Any, buffer: Any) -> bool:
    if not (isinstance(leaf, Tensor) and isinstance(buffer, Tensor)):
        return type(leaf) is type(buffer) and leaf == buffer
    return leaf.shape[1:] == buffer.shape[1:] and leaf.shape[:1] <= buffer.shape[:1]
