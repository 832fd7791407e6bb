"""An anchor-free head in the manner of TR3D: every voxel predicts a box, with no sampling."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from sparse_cmr3d.losses import DenseLoss
from sparse_cmr3d.models.heads.base import Head, HeadSpec
from sparse_cmr3d.models.layers.basic import Linear, Readout
from sparse_cmr3d.ops import gather_rows
from sparse_cmr3d.structures import box_code
from sparse_cmr3d.structures.anchors import constant
from sparse_cmr3d.structures.dense import DenseOutput, Segmentation
from sparse_cmr3d.structures.detections import Prediction, Votes
from sparse_cmr3d.structures.features import Level

PRIOR = 0.01  # of every class at every voxel, at the start of training
LEAST_LOGIT = -1.7  # of a voxel that has a say: a chance of 3%
TINY = 1e-20  # a proposal of no voxel still gets a finite box
SLACK = 0.1  # metres, plus a quarter of a box's side: how far apart two centres may be and agree


class DenseHead(Head):
    """Detects on the backbone's levels nearest to two ``spacings``, and segments on its finest.

    An object is reported by the ``nearest`` voxels to its centre. Of a scene's likely voxels,
    ``proposals`` at most, those that agree on a centre pool their chances and average their boxes.
    That pooled support, 1 when all of them are certain, becomes a score of one half at
    ``midpoint``, and its odds grow with the support to the power ``steepness``. With ``mirror``,
    inference pools the voxels of the scene and of its mirror image.
    """

    loss = DenseLoss
    takes_levels = True

    def __init__(
        self,
        spec: HeadSpec,
        width: int = 128,
        spacings: tuple[float, float] = (0.16, 0.32),
        nearest: int = 6,
        proposals: int = 2048,
        midpoint: float = 0.4,
        steepness: float = 2.0,
        mirror: bool = False,
    ) -> None:
        super().__init__(spec)
        if not min(width // 2, nearest, proposals, midpoint, steepness, *spacings) > 0:
            raise ValueError("every setting of the dense head must be above 0")
        self.nearest, self.proposals, self.mirror = nearest, proposals, mirror
        self.midpoint, self.steepness = midpoint, steepness
        offered = [scale.spacing for scale in spec.scales]
        self.detecting = sorted(
            {offered.index(min(offered, key=lambda s: abs(math.log(s / to)))) for to in spacings}
        )
        self.enter = nn.ModuleList(Linear(spec.scales[i].width, width) for i in self.detecting)
        self.tower = nn.Sequential(nn.ReLU(), Linear(width, width), nn.ReLU())
        self.classes = Readout(width, spec.classes)
        self.code = Readout(width, box_code.ORIENTED if spec.oriented else box_code.UPRIGHT)
        self.fine = nn.Sequential(Linear(spec.scales[0].width, width // 2), nn.ReLU())
        self.masks = Readout(width // 2, 4 + spec.classes)
        nn.init.constant_(self.classes.bias, math.log(PRIOR / (1 - PRIOR)))

    def output_names(self, classes: Sequence[str]) -> dict[str, list[object]]:
        code: list[object] = [*range(self.code.out_features)]
        return {"classes": [*classes], "code": code, "masks": [*range(4), *classes]}

    def forward(self, levels: list[Level]) -> DenseOutput:
        chosen = [levels[i] for i in self.detecting]
        entered = [enter(level.feature) for enter, level in zip(self.enter, chosen, strict=True)]
        hidden = self.tower(torch.cat(entered))
        position = torch.cat([level.position for level in chosen])
        rank = torch.cat([torch.full_like(level.source, i) for i, level in enumerate(chosen)])
        member = torch.cat([level.member for level in chosen], 1)
        code = self.code(hidden)
        code = torch.cat([position + code[:, :3], code[:, 3:]], 1)
        masks = self.masks(self.fine(levels[0].feature))
        segmentation = Segmentation(levels[0], masks[:, 3:], levels[0].position + masks[:, :3])
        return DenseOutput(position, rank, member, self.classes(hidden), code, segmentation)

    def views(self, points: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        if not self.mirror:
            return points, features
        mirrored = points * constant(box_code.MIRRORED[:3], points.device)
        return torch.cat([points, mirrored]), torch.cat([features, features])

    def merge_views(self, output: DenseOutput) -> DenseOutput:
        if not self.mirror:
            return output
        own, mirrored = output.member.chunk(2)
        signs = constant(box_code.MIRRORED[: output.code.shape[1]], own.device)
        code = (output.code * signs).where(mirrored.any(0)[:, None], output.code)
        level = output.segmentation.level
        level = level._replace(member=level.member.chunk(2)[0])
        segmentation = output.segmentation._replace(level=level)
        return output._replace(member=own | mirrored, code=code, segmentation=segmentation, views=2)

    def predictions(self, output: DenseOutput) -> list[Prediction]:
        # Spare columns let a scene with few voxels fill its proposals.
        likeliest = output.classes.amax(1).where(output.member, -math.inf)
        logits, voxel = functional.pad(likeliest, (0, self.proposals), value=-math.inf).topk(
            self.proposals
        )
        real = logits > LEAST_LOGIT
        if real.is_cpu:  # elsewhere, dropping the unused columns would wait for the device
            used = real.any(0) | (torch.arange(self.proposals) == 0)
            columns = used.nonzero()[:, 0]
            if torch.compiler.is_compiling():
                torch._check(columns.shape[0] >= 1)
            real, voxel = real.index_select(1, columns), voxel.index_select(1, columns)
        voxel = voxel * real
        # The focal loss halves the logits of the true chances, roughly.
        chance = (2 * output.classes[voxel]).sigmoid() * real[..., None]
        code = output.code[voxel]

        agreement = _agreement(box_code.decode(code)) * real[..., None]
        support = agreement @ chance / (self.nearest * output.views)
        weight = agreement * gather_rows(chance.mT.contiguous(), support.argmax(-1)) + TINY
        boxes = box_code.decode(weight @ code / weight.sum(-1, keepdim=True))
        odds = (support / self.midpoint) ** self.steepness
        scores = odds / (1 + odds)
        return [Prediction(boxes, scores.amax(-1), scores)]

    def votes(self, output: DenseOutput) -> Votes:
        level, classes, center = output.segmentation
        on_object = 1 - classes.softmax(1)[:, :1]
        return Votes(torch.cat([level.position, center, on_object], 1), level.member)


def _agreement(boxes: Tensor) -> Tensor:
    """(B, P, 7) -> (B, P, P): 1 where each box's centre is near the other's, falling to 0."""
    center, size, yaw = boxes.split((3, 3, 1), -1)
    cos, sin, zero = yaw.cos(), yaw.sin(), torch.zeros_like(yaw)
    rows = (cos, sin, zero), (-sin, cos, zero), (zero, zero, zero + 1)
    reach = (size / 4 + SLACK).split(1, -1)
    axes = [torch.cat(row, -1) / length for row, length in zip(rows, reach, strict=True)]
    x, y, z = (axis @ center.mT - (axis * center).sum(-1, keepdim=True) for axis in axes)
    squared = x * x + y * y + z * z
    return (-torch.maximum(squared, squared.mT).clamp(max=5).square()).exp()
