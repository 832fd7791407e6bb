import math

import pytest
import torch
from torch import nn
from training_support import TINY, Blocks, loss_of, parts

from sparse_cmr3d import build_model
from sparse_cmr3d.models.layers.abstraction import SetAbstraction
from sparse_cmr3d.models.layers.basic import folded
from sparse_cmr3d.models.layers.context import CGNL, HCM
from sparse_cmr3d.ops import farthest_point_sample, gather_rows

VARIANTS = [
    ("model=votenet",),
    ("model=h3dnet", "backbone=pointnet2x4"),
    ("model=context_h3d", "backbone=sparse"),
    ("model=cmr3d",),
    ("model=mlcvnet",),
    ("model=dense",),
    ("model=dense", "backbone=sparse"),
    ("model=cmr3d", "seeds=foreground"),
    ("model=cmr3d", "seeds=foreground", "backbone=sparse", "precision=bf16"),
]


def count(module):
    return sum(parameter.numel() for parameter in module.parameters())


def test_the_default_backbones_have_the_published_sizes():
    assert count(build_model().backbone) == 641_920
    fuse = 1024 * 512 + 512 * 256 + 2 * (512 + 256)
    assert count(build_model("backbone=pointnet2x4").backbone) == 4 * 641_920 + fuse


@pytest.mark.parametrize(("off", "left"), [("gcm", (8, 4)), ("pcm", (4, 4)), ("hcm", (12, 0))])
def test_each_context_module_switches_off_alone(off, left):
    modules = list(build_model(*TINY, f"model.{off}=false").modules())
    assert tuple(sum(isinstance(m, kind) for m in modules) for kind in (CGNL, HCM)) == left


@pytest.mark.parametrize("oriented", [False, True])
@pytest.mark.parametrize("overrides", VARIANTS, ids=" ".join)
def test_every_parameter_gets_a_gradient(overrides, oriented):
    _, step, batches = parts(Blocks((4, 3), oriented=oriented), *overrides)
    assert step(batches(0)[1], 1e-3, 0.1).isfinite().all()
    idle = [name for name, p in step.network.named_parameters() if not p.grad.abs().max() > 1e-7]
    assert idle == []


def test_each_stage_starts_from_the_boxes_of_the_one_before():
    _, step, batches = parts(Blocks((4, 3), oriented=True))
    batch = batches(0)[1]
    untrained = loss_of(step, batch)[0]
    assert torch.equal(untrained.stages[-1].boxes, untrained.boxes)
    step(batch, 1e-2, 0.1)
    output = loss_of(step, batch)[0]
    before = output.boxes
    for stage in output.stages:
        assert torch.equal(stage.start, before) and not stage.start.requires_grad
        assert (stage.boxes != before).any(1).all()
        before = stage.boxes


def test_a_stage_trains_when_no_primitive_passes_its_threshold():
    _, step, batches = parts(Blocks((4, 3)))
    with torch.no_grad():
        for branch in step.network.head.primitives:
            branch.flag[-1].bias[0] += 20
    output, loss = loss_of(step, batches(0)[1])
    assert [int(cues.kept(0.5)[0].sum()) for cues in output.cues] == [64, 32]
    loss.objective.backward()
    assert all(p.grad.abs().max() > 0 for p in step.network.head.stages.parameters())


@pytest.mark.parametrize("overrides", VARIANTS[:-1], ids=" ".join)
def test_folding_and_the_rest_of_the_batch_change_nothing(overrides):
    _, step, batches = parts(Blocks((4, 3)), *overrides)
    batch = batches(0)[1]
    step(batch, 1e-3, 0.9)
    network, fast = step.network.eval(), folded(step.network)
    with torch.no_grad():
        expected = network.predictions(network(batch.points, batch.features))[-1]
        found = fast.predictions(fast(batch.points[1:], batch.features[1:]))[-1]
    for ours, theirs in zip(found, expected, strict=True):
        torch.testing.assert_close(ours[0], theirs[1], atol=1e-3, rtol=1e-3)


def test_set_abstraction_equals_stock_layers_on_the_true_pairs():
    torch.manual_seed(0)
    points, features = torch.rand(2, 200, 3) + 50, torch.randn(2, 200, 5, requires_grad=True)
    centers = torch.cat([points[:, :30], points[:, :1] + 9], 1)
    layer, stock = SetAbstraction(5, (16, 16, 32), 0.25, 8), nn.Sequential()
    for dense in layer.layers:
        norm = nn.BatchNorm1d(dense.linear.out_features)
        nn.init.normal_(dense.norm.weight)  # some gains are negative
        norm.weight = dense.norm.weight
        stock.extend([dense.linear, norm, nn.ReLU()])
    group = layer.group(points, centers)
    scene, center, slot = (group >= 0).nonzero().T
    point = group[scene, center, slot]
    offsets = (points[scene, point] - centers[scene, center]) / 0.25
    rows = stock(torch.cat([offsets, features[scene, point]], 1))
    expected = torch.zeros(2, 31, 8, 32).index_put((scene, center, slot), rows).amax(2)

    found = layer(points, features, centers, group)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(layer.layers[2].norm.running_mean, stock[7].running_mean)
    leaves = [features, *(dense.linear.weight for dense in layer.layers)]
    gradients = [torch.autograd.grad(y.square().mean(), leaves) for y in (found, expected)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)


def test_every_level_of_pointnet2_is_a_sampling_of_the_one_below():
    torch.manual_seed(0)
    points = torch.rand(1, 2000, 3)
    sampled = gather_rows(points, build_model(*TINY).backbone.geometry(points).index)
    assert farthest_point_sample(sampled, 256)[0].tolist() == list(range(256))


def test_cgnl_equals_its_definition():
    torch.manual_seed(0)
    block, x = CGNL(16, 4), torch.randn(2, 10, 16)
    theta, phi, g = block.project(x[1]).chunk(3, 1)
    groups = [slice(2 * i, 2 * i + 2) for i in range(4)]
    y = [
        theta[:, s] * (phi * g)[:, s].mean() @ w for s, w in zip(groups, block.restore, strict=True)
    ]
    torch.testing.assert_close(block(x)[1], x[1] + block.norm(torch.cat(y, 1)))


def test_a_proposal_without_error_decodes_to_its_object():
    _, step, batches = parts(Blocks((1, 1), oriented=True), "model=votenet")
    centers, proposals = step.network.head.centers, loss_of(step, batches(0)[1])[0].proposals
    # Minus yaw is 100 degrees: the bin at 90, and two thirds of a half bin.
    proposals = proposals._replace(
        heading_scores=torch.eye(12)[3].expand(2, 32, 12),
        heading_residuals=torch.full((2, 32, 12), 2 / 3),
        size_scores=torch.eye(3)[1].expand(2, 32, 3),
        size_residuals=torch.full((2, 32, 3, 3), 0.5),
    )
    box = centers.decode(proposals)[0, 0]
    assert box[6].item() == pytest.approx(math.radians(-100))
    torch.testing.assert_close(box[3:6], 1.5 * centers.mean_sizes[1])


def test_hcm_adds_what_the_largest_of_each_feature_gives():
    block = HCM(1, 2)
    with torch.no_grad():
        block.mlp[0].weight.copy_(torch.tensor([[1.0, 0, 1], [0, -1, 0]]))
        block.mlp[0].bias.copy_(torch.tensor([0.5, 1]))
        block.mlp[2].weight.copy_(torch.tensor([[2.0, 1], [-1, 1]]))
    clusters, seeds = torch.tensor([[[1.0, 4], [3, 2]]]), torch.tensor([[[-2.0], [5], [0]]])
    # The maxima are 3, 4 and 5, so the hidden layer is relu(8.5, -3).
    assert block(clusters, seeds).tolist() == [[[17, -8.5]]]


def test_hcm_summarises_the_clusters_before_pcm_and_the_seeds_before_gcm():
    _, step, batches = parts(Blocks((2, 2)))
    voting, seen = step.network.head.centers.voting, {}
    for name in ("gcm", "pcm", "hcm"):
        getattr(voting, name).register_forward_hook(
            lambda _, inputs, output, name=name: seen.update({name: (*inputs, output)})
        )
    feature = loss_of(step, batches(0)[1])[0].proposals.clusters.feature
    assert torch.equal(seen["hcm"][0], seen["pcm"][0]) and torch.equal(
        seen["hcm"][1], seen["gcm"][0]
    )
    assert torch.equal(feature, seen["pcm"][1] + seen["hcm"][2])


@pytest.mark.parametrize("thresholds", ["[0.5]", "[0.5,0.6]"])
def test_cmr3d_scores_classes_and_quality_however_many_stages_it_has(thresholds):
    for name, widths in (("cmr3d", (3, 1)), ("h3dnet", (0, 0))):
        _, step, batches = parts(Blocks((2, 2)), f"model={name}", f"model.thresholds={thresholds}")
        for stage in loss_of(step, batches(0)[1])[0].stages:
            assert (stage.classes.shape[2], stage.quality.shape[2]) == widths


@pytest.mark.parametrize(("recipe", "corrected"), [("paper", False), ("fast", True)])
def test_only_the_fast_recipe_scores_beyond_the_paper(recipe, corrected):
    _, step, batches = parts(Blocks((2, 2)), f"recipe={recipe}")
    for stage in step.network.head.stages:
        nn.init.zeros_(stage.head[-1].weight), nn.init.zeros_(stage.head[-1].bias)
    output = loss_of(step, batches(0)[1])[0]
    first, *_, last = step.network.predictions(output)
    # A stage that says nothing leaves the scores before it, or else even chances.
    expected = first.class_scores * 0.5**0.25 if corrected else torch.full((2, 32, 3), 0.5 / 3)
    torch.testing.assert_close(last.class_scores, expected)
