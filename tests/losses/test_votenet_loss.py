import math

import pytest
import torch

from sparse_cmr3d.losses import VoteNetLoss

CLASSES = 5


def problem(seed, counts, bins, votes_a_seed=1):
    """Random outputs, many of them near an object or near the origin, and their truth."""
    torch.manual_seed(seed)
    scenes, total = len(counts), sum(counts)
    boxes = torch.cat([torch.randn(total, 3), torch.rand(total, 3) * 2 + 0.3], 1)
    boxes = torch.cat([boxes, (torch.rand(total, 1) * 14 - 7) * (bins > 1)], 1)
    scene = torch.arange(scenes).repeat_interleave(torch.tensor(counts))[torch.randperm(total)]
    spots = torch.cat([boxes[:, :3], torch.zeros(2, 3)])
    clusters = spots[torch.randint(len(spots), (scenes, 40))] + 0.2 * torch.randn(scenes, 40, 3)
    shapes = {
        "objectness_scores": (2,),
        "heading_scores": (bins,),
        "heading_residuals_normalized": (bins,),
        "size_scores": (CLASSES,),
        "size_residuals_normalized": (CLASSES, 3),
        "sem_cls_scores": (CLASSES,),
    }
    output = {key: torch.randn(scenes, 40, *shape) for key, shape in shapes.items()}
    output["center"] = clusters + 0.2 * torch.randn_like(clusters)
    output["pos_vote"] = torch.randn(scenes * 60 * votes_a_seed, 3)
    output = {key: value.requires_grad_() for key, value in output.items()}
    output["pos_vote_aggr"], output["pos_seed"] = clusters, 0.7 * torch.randn(scenes * 60, 3)
    output["batch_seed"] = torch.arange(scenes).repeat_interleave(60)
    data = {"box": boxes, "label": torch.randint(CLASSES, (total,)), "batch_box": scene}
    sizes = torch.rand(CLASSES, 3) + 0.5
    return output, data, {"num_heading_bins": bins, "num_size_clusters": 5, "mean_sizes": sizes}


@pytest.mark.parametrize("bins", [1, 12])
@pytest.mark.parametrize("counts", [(3, 14, 0), (4, 4), (0, 0), (1,)])
def test_equals_torch_pointcloud_term_by_term(peer, bins, counts):
    theirs = peer("torch_pointcloud.losses.votenet").VoteNetLoss
    for seed in range(4):
        output, data, settings = problem(seed, counts, bins, votes_a_seed=1 + seed % 2)
        found = VoteNetLoss(CLASSES, **settings, match_padding=True)(output, data)
        expected = theirs(CLASSES, **settings)(output, data)
        torch.testing.assert_close(found, expected, atol=1e-5, rtol=0)
        leaves = [tensor for tensor in output.values() if tensor.requires_grad]
        gradients = [
            torch.autograd.grad(result["loss"], leaves, materialize_grads=True)
            for result in (found, expected)
        ]
        torch.testing.assert_close(*gradients)


def one_proposal(cluster, boxes, scenes=1):
    zeros = {
        "objectness_scores": (2,),
        "heading_scores": (1,),
        "heading_residuals_normalized": (1,),
        "size_scores": (2,),
        "size_residuals_normalized": (2, 3),
        "sem_cls_scores": (2,),
    }
    output = {key: torch.zeros(scenes, 1, *shape) for key, shape in zeros.items()}
    output["center"] = output["pos_vote_aggr"] = torch.tensor(cluster).expand(scenes, 1, 3)
    output["pos_seed"], output["batch_seed"] = torch.tensor([cluster]), torch.tensor([0])
    output["pos_vote"] = output["pos_seed"] + torch.tensor([0.0, 2.0, 0.0])
    boxes = torch.tensor(boxes).reshape(-1, 7)
    ones = torch.ones(len(boxes), dtype=torch.long)
    return output, {"box": boxes, "label": ones, "batch_box": 0 * ones}


def unit_loss(**settings):
    sizes = torch.ones(2, 3)
    return VoteNetLoss(2, num_heading_bins=1, num_size_clusters=2, mean_sizes=sizes, **settings)


def test_a_case_worked_on_paper():
    found = unit_loss()(*one_proposal([5.1, 0.0, 0.0], [5.0, 0, 0, 1.5, 1, 3, 0]))
    size = (0.5 * 0.5**2 + 0 + 1.5) / 3
    box = 2 * 0.1**2 + 0.1 * math.log(2) + size
    expected = 10 * (2.1 + 0.5 * 0.8 * math.log(2) + box + 0.1 * math.log(2))
    assert found["vote_loss"] == pytest.approx(2.1, rel=1e-5)
    assert found["box_loss"] == pytest.approx(box, rel=1e-5)
    assert found["loss"] == pytest.approx(expected, rel=1e-5)


def test_empty_floor_at_the_origin_is_no_object_unless_padding_is_matched():
    case = one_proposal([0.0, 0.0, 0.0], [5.0, 0, 0, 1, 1, 1, 0], scenes=2)
    assert unit_loss()(*case)["sem_cls_loss"] == 0
    assert unit_loss(match_padding=True)(*case)["sem_cls_loss"] > 0.6
