"""Running one test on each backend of the operators."""

from contextlib import contextmanager

import pytest
import torch
from torch.utils._pytree import tree_map_only
from triton_support import DEVICE, on_triton

from sparse_cmr3d.ops import backend


def runner(name):
    """``run(operator, *args)``: CPU tensors in and out, the work done by that backend."""
    device = "cpu" if name == "cpu" else DEVICE

    def run(operator, *args, **kwargs):
        args, kwargs = tree_map_only(torch.Tensor, lambda x: x.to(device), (args, kwargs))
        with on_triton() if name == "cuda" else backend(name), _no_waiting():
            result = operator(*args, **kwargs)
        return tree_map_only(torch.Tensor, torch.Tensor.cpu, result)

    return run


every_backend = pytest.mark.parametrize(
    "run", [pytest.param(runner(name), id=name) for name in ("plain", "cpu", "cuda")]
)


@contextmanager
def _no_waiting():
    """On a GPU, fail an operator that waits for it: a CUDA graph could not hold that."""
    if DEVICE.type == "cuda":
        torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        if DEVICE.type == "cuda":
            torch.cuda.set_sync_debug_mode("default")
