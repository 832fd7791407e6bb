"""The judge in torch, and its training. `scans.judge` runs the same layers without torch."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sparse_cmr3d.scans.judge import CONVOLUTIONS, CORRECTIONS, DENSE, UPRIGHT
from sparse_cmr3d.scans.views import COLUMNS, LAYERS
from sparse_cmr3d.training.judge.examples import Example

BATCH = 128
BLUR = 0.035  # of the scale's target: no two rooms agree more closely on how high a table is


class Layer(nn.Module):
    """A convolution of stride 2 and a batch norm. Its weight is a matrix, as Muon needs."""

    def __init__(self, inputs: int, outputs: int, size: int = 1) -> None:
        super().__init__()
        self.shape = outputs, size, size, inputs
        self.weight = nn.Parameter(torch.randn(outputs, size * size * inputs) / size / inputs**0.5)
        self.norm = nn.BatchNorm2d(outputs)

    def forward(self, x: Tensor) -> Tensor:
        weight = self.weight.view(self.shape).permute(0, 3, 1, 2)
        return self.norm(F.conv2d(x, weight, stride=2, padding=(self.shape[1] - 1) // 2)).relu()

    def folded(self) -> tuple[Tensor, Tensor]:
        """The (K, K, C, D) weight and the bias that take in the norm."""
        mean, variance = self.norm.running_mean, self.norm.running_var
        assert mean is not None and variance is not None
        gain = self.norm.weight / (variance + self.norm.eps).sqrt()
        return self.weight.view(self.shape).permute(1, 2, 3, 0) * gain, self.norm.bias - mean * gain


class Judge(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.convolutions = nn.Sequential(Layer(LAYERS, 64, 2), Layer(64, 96, 3), Layer(96, 96, 3))
        self.dense = nn.Sequential(Layer(2 * 96 + 4 * LAYERS, 192), Layer(192, 128))
        self.out = nn.Linear(128, 3 + 2 * len(CORRECTIONS))

    def forward(self, grids: Tensor, profiles: Tensor) -> Tensor:
        x = self.convolutions(grids.permute(0, 3, 1, 2))
        x = torch.cat([x.mean((2, 3)), x.amax((2, 3)), profiles.to(x.dtype)], 1)
        x = self.dense(x[..., None, None]).flatten(1)
        with torch.autocast("cpu", enabled=False):
            return self.out(x.float())

    @torch.no_grad()
    def export(self) -> dict[str, np.ndarray]:
        """The float16 weights that `scans.judge.outputs` takes."""
        layers = [layer.folded() for layer in self.modules() if isinstance(layer, Layer)]
        layers.append((self.out.weight.T[None, None], self.out.bias))
        weights: dict[str, Tensor] = {}
        for name, (weight, bias) in zip(CONVOLUTIONS + DENSE, layers, strict=True):
            weights |= {name: weight, f"{name}.bias": bias}
        return {name: value.half().contiguous().numpy() for name, value in weights.items()}


def train(examples: Sequence[Example], steps: int, report: Callable[[str], object]) -> Judge:
    torch.manual_seed(0)
    rng, model = np.random.default_rng(0), Judge()
    matrices = [layer.weight for layer in model.modules() if isinstance(layer, Layer)]
    others = [p for p in model.parameters() if not any(p is matrix for matrix in matrices)]
    optimizers = (
        torch.optim.Muon(matrices, 4e-3, weight_decay=0.1, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, 4e-3, weight_decay=0.01),
    )
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(optimizer, lambda k: min((k + 1) / 50, 1 - k / steps))
        for optimizer in optimizers
    ]
    corrections = torch.tensor([e.correction for e in examples if e.kind == UPRIGHT])
    prior, recent = _soft_bins(corrections).mean(0).log(), []
    for step in range(1, steps + 1):
        batch = [examples[index] for index in rng.integers(len(examples), size=BATCH)]
        with torch.autocast("cpu", torch.bfloat16):
            terms = _losses(model(*_inputs(batch, rng)), batch, prior)
        model.zero_grad()
        terms.sum().backward()
        for optimizer, schedule in zip(optimizers, schedules, strict=True):
            optimizer.step()
            schedule.step()
        recent.append(terms.detach())
        if step % 250 == 0:
            kind, scale, floor = torch.stack(recent[-250:]).mean(0)
            report(f"step {step}: kind {kind:.3f}, scale {scale:.3f}, floor {floor:.3f}")
    return model.eval()


def _inputs(batch: Sequence[Example], rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """Each grid is mirrored or turned at random."""
    grids = np.zeros((len(batch), COLUMNS, COLUMNS, LAYERS), np.uint8)
    for grid, example, (x, y, swap) in zip(
        grids, batch, rng.choice((-1, 1), (len(batch), 3)), strict=True
    ):
        grid.reshape(-1)[example.cells] = example.values
        grid[:] = (grid.swapaxes(0, 1) if swap < 0 else grid)[::x, ::y].copy()
    profiles = torch.from_numpy(np.stack([example.profile for example in batch]))
    return torch.from_numpy(grids).bfloat16().div_(100), profiles


def _soft_bins(corrections: Tensor) -> Tensor:
    distances = (corrections[:, None].float() - torch.from_numpy(CORRECTIONS).float()) / BLUR
    return (-0.5 * distances**2).softmax(1)


def _losses(outputs: Tensor, batch: Sequence[Example], prior: Tensor) -> Tensor:
    """With ``prior`` added to the scale's logits here, they are a likelihood without it."""
    kinds, scales, floors = outputs.split([3, len(CORRECTIONS), len(CORRECTIONS)], 1)
    kind, correction, floor = torch.tensor([e[3:] for e in batch], dtype=torch.float32).T
    upright = kind == UPRIGHT
    bins = _soft_bins(correction[upright])
    misses = (floors[upright] - floor[upright, None]).abs()
    return torch.stack(
        [
            2 * F.cross_entropy(kinds, kind.long()),
            F.cross_entropy(scales[upright] + prior, bins),
            8 * (misses * bins).sum(1).mean(),
        ]
    )
