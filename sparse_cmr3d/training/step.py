"""One optimisation step. It never waits for the device, so on CUDA it is one graph."""

import warnings
from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from sparse_cmr3d.losses import Criterion
from sparse_cmr3d.models import Network
from sparse_cmr3d.models.layers.basic import NormReLU
from sparse_cmr3d.runtime.devices import autocast
from sparse_cmr3d.runtime.distributed import in_job
from sparse_cmr3d.runtime.graphs import Graphed
from sparse_cmr3d.structures.batch import Batch
from sparse_cmr3d.training.muon import Muon, hidden_matrices

DDP_WARMUP = 11  # DDP times itself, and lays its buckets out anew, during its first ten steps


class Step:
    """Adam, or AdamW with ``weight_decay``. A step whose loss or gradient is not finite is void.

    With ``muon``, that takes the hidden weight matrices.
    ``rates`` multiplies the learning rate of some weights: by name, a factor for each entry.
    """

    def __init__(
        self,
        network: Network,
        criterion: Criterion,
        device: torch.device,
        precision: str = "fp32",
        weight_decay: float = 0.0,
        clip: float | None = None,
        rates: Mapping[str, Tensor] | None = None,
        muon: bool = False,
    ) -> None:
        self.network, self.criterion = network.to(device).train(), criterion.to(device)
        self.device, self.precision, self.clip = device, precision, clip
        self.parameters = list(network.parameters())
        self.norms = [module for module in network.modules() if isinstance(module, NormReLU)]
        self.statistics = [buffer for buffer in network.buffers() if buffer.is_floating_point()]
        # A network may have no statistics, and nothing cannot be concatenated.
        self.statistics = self.statistics or [torch.zeros(1, device=device)]
        self.rates = [
            (parameter, rates[name].to(device))
            for name, parameter in network.named_parameters()
            if rates and name in rates
        ]
        hidden = hidden_matrices(network) if muon else []
        others = [p for p in self.parameters if not any(p is weight for weight in hidden)]
        groups: list[dict[str, Any]] = [
            {"params": [p for p in others if p.ndim > 1]},
            {"params": [p for p in others if p.ndim <= 1], "weight_decay": 0.0},
        ]
        self.optimizer = torch.optim.AdamW(
            groups,
            lr=torch.tensor(0.0, device=device),
            weight_decay=weight_decay,
            fused=True,
            capturable=device.type == "cuda",
        )
        self.optimizers: list[torch.optim.Optimizer] = [self.optimizer]
        if hidden:
            self.optimizers.append(Muon(hidden, torch.tensor(0.0, device=device), weight_decay))
        self.names: tuple[str, ...] = ()
        self._graphed = Graphed(self._run, device, DDP_WARMUP if in_job() else 2)
        self._forward = self._shared(network) if in_job() else network

    def __call__(self, batch: Batch, rate: float, momentum: float) -> Tensor:
        """The value of each of `names`. The first, "gradient_norm", is NaN if the step was void."""
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"].fill_(rate)
        if self.norms and self.norms[0].momentum != momentum:
            self._graphed.reset()
            for norm in self.norms:
                norm.momentum = momentum
        return self._graphed(batch)

    def state(self) -> list[dict[int, Any]]:
        """What each optimiser keeps for each of its parameters."""
        return [optimizer.state_dict()["state"] for optimizer in self.optimizers]

    def restore(self, states: list[dict[int, Any]]) -> None:
        for optimizer, state in zip(self.optimizers, states, strict=False):
            optimizer.load_state_dict(optimizer.state_dict() | {"state": state})

    def _run(self, batch: Batch) -> Tensor:
        before = torch.cat([buffer.flatten() for buffer in self.statistics])
        with autocast(self.device, self.precision):
            output = self._forward(batch.points, batch.features, batch.geometry)
        loss = self.criterion(output, batch)
        self.network.zero_grad()
        loss.objective.backward()

        # Both are the same in every process, so all of them void a step together.
        norm = nn.utils.get_total_norm([p.grad for p in self.parameters if p.grad is not None])
        void = ~(norm + loss.values[0]).isfinite()
        starts = [parameter.detach().clone() for parameter, _ in self.rates]
        for optimizer in self.optimizers:
            # As for a GradScaler, a fused optimiser divides by one and skips on the other.
            optimizer.grad_scale = (norm / self.clip).clamp(min=1) if self.clip else None  # type: ignore[attr-defined]
            optimizer.found_inf = void.float()  # type: ignore[attr-defined]
            optimizer.step()
        for (parameter, factor), start in zip(self.rates, starts, strict=True):
            parameter.detach().copy_(start.lerp(parameter.detach(), factor))

        statistics = [buffer.view(-1) for buffer in self.statistics]
        kept = before.where(void, torch.cat(statistics))
        torch._foreach_copy_(statistics, kept.split([len(buffer) for buffer in statistics]))
        self.names = ("gradient_norm", *loss.names)
        return torch.cat([norm.masked_fill(void, torch.nan)[None], loss.values])

    def _shared(self, network: Network) -> nn.Module:
        stream = self._graphed.stream
        with torch.cuda.stream(stream) if stream else nullcontext(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "`broadcast_buffers`")  # 2.11 lacks its successor
            shared = DistributedDataParallel(network, broadcast_buffers=False)
        shared._set_ddp_runtime_logging_sample_rate(2**30)  # its timers cannot be in a graph
        return shared
