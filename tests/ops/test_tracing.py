import numpy as np
import pytest
import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from sparse_cmr3d import build_model, ops
from sparse_cmr3d.ops.voxels import neighbor_map, voxelize

SMALL = {
    "pointnet2": (
        *("backbone.centers=[64,32,16]", "backbone.radii=[0.3,0.5,1]"),
        *("backbone.neighbors=[8,8,8]", "backbone.widths=[[16,16,16],[16,16,16],[16,16,16]]"),
    ),
    "sparse": ("backbone.widths=[16,16]", "backbone.depths=[1,0]"),
    "cmr3d": ("model.proposals=8", "model.thresholds=[0.5]"),
    "dense": ("model.proposals=8",),
}
ARGUMENTS = {
    "farthest_indices": lambda x: (x.points, 5),
    "ball_indices": lambda x: (x.points, x.centers, 0.4, 3),
    "nearest_indices": lambda x: (x.centers, x.points),
    "inside_mask": lambda x: (x.points, torch.rand(2, 4, 8)),
    "inside_counts": lambda x: (x.points, torch.rand(2, 4, 8)),
    "iou_matrix": lambda x: (x.boxes[0], x.boxes[1, :3]),
    "survivors": lambda x: (x.boxes, x.order % 2, x.order, x.order > 0, 0.1),
    "sorted_keys": lambda x: (x.points, 5.0),
    "neighbor_map": lambda x: (x.voxels.keys, x.voxels.starts),
    "gather_matmul": lambda x: (x.rows, torch.rand(27, 3, 5), x.table, torch.rand(5), None),
    "weight_gradient": lambda x: (x.rows, torch.rand(len(x.rows), 5), x.table),
    "pooled_mlp": lambda x: (
        *(x.points, x.centers, ops.ball_query(x.points, x.centers, 0.4, 3)),
        *(torch.rand(6, 3), torch.rand(6), torch.rand(5, 6), torch.rand(5)),
    ),
}


class Inputs:
    def __init__(self):
        torch.manual_seed(0)
        self.points, self.centers, self.boxes = (
            torch.rand(2, *s) for s in ((40, 3), (6, 3), (4, 7))
        )
        self.order = torch.rand(2, 4).argsort()
        (self.voxels,) = voxelize(self.points, 0.2)
        self.table = neighbor_map(self.voxels.keys, self.voxels.starts)
        self.rows = torch.rand(len(self.table), 3)


@pytest.mark.parametrize("name", ARGUMENTS)
def test_a_registered_operator_passes_torchs_own_checks(name):
    torch.library.opcheck(getattr(torch.ops.sparse_cmr3d, name), ARGUMENTS[name](Inputs()))


def small_network(backbone, head):
    torch.manual_seed(0)
    settings = *SMALL[backbone], *SMALL[head], "backbone.seeds=32", "backbone.width=16"
    return build_model(f"backbone={backbone}", f"model={head}", *settings, classes=["a"]).eval()


def scans(count):
    points = torch.rand(2, count, 3) * 2
    return points, points[..., 2:].clone()


@pytest.mark.parametrize(("backbone", "head"), [("pointnet2", "cmr3d"), ("sparse", "dense")])
def test_a_built_model_compiles_as_one_graph(backbone, head):
    network, inputs = small_network(backbone, head), scans(300)
    compiled = torch.compile(network, backend="eager", fullgraph=True)
    with torch.no_grad():
        found, expected = (tree_leaves(run(*inputs)) for run in (compiled, network))
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("backbone", "head"), [("pointnet2", "dense"), ("sparse", "cmr3d")])
def test_a_built_model_exports_with_our_operators_for_any_number_of_points(backbone, head):
    network, count = small_network(backbone, head), {1: torch.export.Dim.DYNAMIC}
    program = torch.export.export(network, scans(300), dynamic_shapes=(count, count))
    assert "torch.ops.sparse_cmr3d." in program.graph_module.code
    inputs = scans(450)
    found, expected = (tree_leaves(run(*inputs)) for run in (program.module(), network))
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)


def test_a_compiled_model_trains_as_the_plain_one_does():
    network, inputs = small_network("sparse", "dense").train(), scans(300)
    compiled = torch.compile(network, backend="aot_eager", fullgraph=True)
    losses = (run(*inputs).segmentation.classes.square().mean() for run in (compiled, network))
    weights = [*network.backbone.parameters()]
    gradients = (torch.autograd.grad(loss, weights) for loss in losses)
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)


CALLS = {
    "farthest_point_sample": lambda x: (x.points, 5),
    "ball_query": lambda x: (x.points, x.centers, 0.4, 3, x.points[..., 0] > 0.3),
    "three_nearest": lambda x: (x.centers, x.points),
    "interpolate": lambda x: (x.centers, *ops.three_nearest(x.centers, x.points)),
    "gather_rows": lambda x: (x.points, x.order),
    "points_in_boxes": lambda x: (x.points, x.boxes),
    "count_points_in_boxes": lambda x: (x.points, x.boxes),
    "box_iou": lambda x: tuple(x.boxes),
    "paired_iou": lambda x: tuple(x.boxes),
    "nms": lambda x: (x.boxes, x.boxes[..., 0], x.order % 2, 0.01),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", CALLS)
def test_arrays_give_arrays_however_they_are_stored(name):
    def awkward(tensor):
        array = tensor.flip(0).numpy()
        array = array.astype(array.dtype.newbyteorder(">"))[::-1]
        array.flags.writeable = False
        return array

    operator, tensors = getattr(ops, name), CALLS[name](Inputs())
    arrays, expected = tree_map_only(torch.Tensor, awkward, tensors), operator(*tensors)
    found = tree_leaves(operator(*arrays))
    assert all(isinstance(array, np.ndarray) for array in found)
    torch.testing.assert_close([*map(torch.from_numpy, found)], tree_leaves(expected))
    torch.testing.assert_close(operator(tensors[0], *arrays[1:]), expected)
