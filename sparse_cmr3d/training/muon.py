"""Muon (Jordan et al., 2024): momentum, orthogonalised, for the hidden weight matrices.

torch's own takes only 2D weights, and cannot skip a step without waiting for the device.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from sparse_cmr3d.models.layers.basic import Readout

NARROWEST = 32  # a matrix with fewer inputs or outputs is left to Adam
MOMENTUM = 0.9
NEWTON_SCHULZ = 3.4445, -4.775, 2.0315  # five rounds bring every singular value near 1
ADAM_RMS = 0.2  # of a typical Adam update, which lets the two share a learning rate


def hidden_matrices(network: nn.Module) -> list[nn.Parameter]:
    """The weights that Muon suits: wide ones that are no network's outputs."""
    return [
        weight
        for module in network.modules()
        if not isinstance(module, Readout)
        for weight in module.parameters(recurse=False)
        if weight.ndim > 1 and min(weight.shape[-2:]) >= NARROWEST
    ]


class Muon(torch.optim.Optimizer):
    """Like a fused Adam, it divides gradients by ``grad_scale`` and skips on ``found_inf``."""

    grad_scale: Tensor | None = None
    found_inf: Tensor | None = None

    def __init__(
        self, weights: Iterable[nn.Parameter], lr: Tensor | float, weight_decay: float = 0.0
    ) -> None:
        super().__init__(weights, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None:
                    self._update(weight, weight.grad, group["lr"], group["weight_decay"])

    def _update(self, weight: Tensor, gradient: Tensor, rate: Tensor | float, decay: float) -> None:
        state = self.state[weight]
        if not state:
            state["momentum"] = torch.zeros_like(weight)
        momentum = state["momentum"]
        if self.grad_scale is not None:
            gradient = gradient / self.grad_scale
        if self.found_inf is not None:
            gradient, rate = (
                momentum.where(self.found_inf > 0, gradient),
                rate * (1 - self.found_inf),
            )
        momentum.lerp_(gradient, 1 - MOMENTUM)
        # A convolution's taps and inputs are the rows of one matrix.
        matrix = gradient.lerp(momentum, MOMENTUM).flatten(0, -2)
        update = orthogonalized(matrix).reshape(weight.shape).to(weight.dtype)
        weight.mul_(1 - rate * decay).sub_(update * (rate * ADAM_RMS * max(matrix.shape) ** 0.5))


def orthogonalized(matrix: Tensor) -> Tensor:
    """The same singular vectors, with singular values from about 0.7 to 1.2."""
    if len(matrix) < matrix.shape[1]:
        return orthogonalized(matrix.T).T
    # bfloat16 is precise enough, but a CPU without it would take far longer than in float32.
    slow = matrix.is_cpu and not torch.cpu._is_avx512_bf16_supported()
    x = (matrix / (matrix.norm() + 1e-7)).to(torch.float32 if slow else torch.bfloat16)
    a, b, c = NEWTON_SCHULZ
    for _ in range(5):
        gram = x.T @ x
        x = torch.addmm(x, x, torch.addmm(gram, gram, gram, beta=b, alpha=c), beta=a)
    return x
