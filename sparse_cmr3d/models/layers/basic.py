"""The layers that every part is made of. Channels come last."""

from copy import deepcopy
from itertools import pairwise
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from sparse_cmr3d.ops.dense import linear
from sparse_cmr3d.ops.norm import affine_relu, norm_affine, norm_relu, row_moments
from sparse_cmr3d.runtime.distributed import global_sum, in_job

M = TypeVar("M", bound=nn.Module)


class NormReLU(nn.Module):
    """Batch norm and ReLU. In training, the statistics are those of all processes together."""

    running_mean: Tensor
    running_var: Tensor

    def __init__(self, width: int, momentum: float = 0.1, eps: float = 1e-5) -> None:
        super().__init__()
        self.momentum, self.eps = momentum, eps
        self.weight = nn.Parameter(torch.ones(width))
        self.bias = nn.Parameter(torch.zeros(width))
        self.register_buffer("running_mean", torch.zeros(width))
        self.register_buffer("running_var", torch.ones(width))

    def affine(self, moments: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The (C,) scale and shift: from (3, C) moments in training, else from the running ones."""
        if self.training and moments is not None:
            return norm_affine(global_sum(moments), *self._state())
        scale = self.weight * (self.running_var + self.eps).rsqrt()
        return scale, self.bias - self.running_mean * scale

    def forward(
        self, x: Tensor, residual: Tensor | None = None, live: Tensor | None = None
    ) -> Tensor:
        """(..., C) -> the same. Rows past the first ``live`` are padding, and are not counted."""
        rows = x.flatten(0, -2)
        if rows.is_cpu and live is None and not in_job() and (not self.training or len(rows) > 1):
            state = self.running_mean, self.running_var, self.weight, self.bias
            y = functional.batch_norm(rows, *state, self.training, self.momentum, self.eps)
            return (y.view_as(x) if residual is None else y.view_as(x) + residual).relu_()
        added = None if residual is None else residual.flatten(0, -2)
        if self.training and not in_job():
            return norm_relu(rows, *self._state(), added, live).view_as(x)
        scale, shift = self.affine(row_moments(rows, live) if self.training else None)
        return affine_relu(rows, scale, shift, added).view_as(x)

    def _state(self) -> tuple[Tensor, Tensor, Tensor, Tensor, float, float]:
        return self.weight, self.bias, self.running_mean, self.running_var, self.momentum, self.eps


class Foldable(nn.Module):
    """A module with a faster form for inference."""

    def fold(self) -> None:
        """Fold the batch norms into the weights, for good."""
        raise NotImplementedError


class Linear(nn.Linear):
    """torch's layer, by the device's fastest route."""

    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)


class Dense(Foldable):
    """Linear, batch norm, ReLU."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.linear = Linear(inputs, outputs, bias=False)
        self.norm: NormReLU | None = NormReLU(outputs)

    def fold(self) -> None:
        if self.norm is not None:
            scale, shift = self.norm.affine()
            self.linear.weight = nn.Parameter(self.linear.weight * scale[:, None])
            self.linear.bias, self.norm = nn.Parameter(shift), None

    def forward(self, x: Tensor) -> Tensor:
        y = self.linear(x)
        return y.relu_() if self.norm is None else self.norm(y)


class Readout(nn.Linear):
    """A linear layer that stays in float32 under autocast: its outputs become coordinates."""

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):
            return linear(x.to(self.weight.dtype), self.weight, self.bias)


def mlp(*widths: int) -> nn.Sequential:
    return nn.Sequential(*(Dense(a, b) for a, b in pairwise(widths)))


def head(*widths: int) -> nn.Sequential:
    """An MLP whose last layer is linear alone."""
    return mlp(*widths[:-1]).append(Readout(widths[-2], widths[-1]))


@torch.no_grad()
def folded(network: M) -> M:
    """A copy that computes what ``network.eval()`` does, faster, and cannot be trained."""
    network = deepcopy(network).eval()
    for module in list(network.modules()):
        if isinstance(module, Foldable):
            module.fold()
    return network.requires_grad_(False)
