"""Everything from one room's points to its objects, as a module that can be traced."""

from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from sparse_cmr3d.export.inputs import network_input, usable_rows
from sparse_cmr3d.inference.suppression import VOTENET, distinct_mask, keep_mask
from sparse_cmr3d.model_file import ModelFile
from sparse_cmr3d.models.layers.basic import folded
from sparse_cmr3d.structures.detections import Prediction


class Pipeline(nn.Module):
    """Lists the objects whose score is above the threshold, the surest first."""

    def __init__(self, model: ModelFile, threshold: float) -> None:
        super().__init__()
        self.network, self.preprocess = folded(model.network).cpu(), model.preprocess
        self.protocol = replace(VOTENET, min_objectness=threshold)

    def forward(self, points: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """(N, 3) or (N, 6) -> (K, 7) boxes, (K,) scores and (K,) labels."""
        rows, origin, occupied = usable_rows(points)
        points, features = network_input(self.preprocess, rows)
        head = self.network.head
        output = head.merge_views(self.network(*head.views(points[None], features[None])))
        if not self.preprocess.voxel:
            # A sparse scan's points are repeated to fill the sample: count each of them once.
            points = points.where(torch.arange(points.shape[0])[:, None] < rows.shape[0], torch.nan)

        found = head.predictions(output)[-1]
        found, _ = _among(found, found.objectness > self.protocol.min_objectness)
        found, keep = _among(found, keep_mask(found, points[None], self.protocol) & occupied)
        labels = found.class_scores.argmax(-1)
        kept = distinct_mask(found.boxes, found.objectness, labels, keep)[0].nonzero()[:, 0]
        boxes = found.boxes[0, kept] + pad(origin, (0, 4))
        return boxes, found.objectness[0, kept], labels[0, kept]


def _among(prediction: Prediction, wanted: Tensor) -> tuple[Prediction, Tensor]:
    """Only the boxes of a (1, P) mask, the surest first, since suppression is quadratic.

    The surest of all stays, so that there is one; the mask that is returned says if it is wanted.
    """
    order = prediction.objectness[0].sort(descending=True, stable=True).indices
    order = order[(wanted[0, order] | (torch.arange(order.shape[0]) == 0)).nonzero()[:, 0]]
    torch._check(order.shape[0] >= 1)
    return Prediction(*(field.index_select(1, order) for field in prediction)), wanted[:, order]
