import os
import pickle
from copy import deepcopy
from functools import partial
from importlib.util import find_spec

import pytest
import torch
from torch.utils._pytree import tree_leaves, tree_map
from triton_support import DEVICE, on_triton

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.models.backbones import sparse_engines
from sparse_cmr3d.models.backbones.sparse import SparseUNet
from sparse_cmr3d.models.layers.basic import NormReLU, folded

SMALL = {"voxel": 0.125, "widths": (16, 24, 32), "depths": (1, 1, 0), "seeds": 64, "width": 32}

requires_minkowski = pytest.mark.skipif(
    not find_spec("MinkowskiEngine") and "REQUIRE_PEERS" not in os.environ,
    reason="MinkowskiEngine is not installed: make minkowski",
)


def build(**settings):
    torch.manual_seed(0)
    return SparseUNet(**settings)


def room(scenes=2, count=600, seed=0):
    """Points on the faces of a cube about the origin, and their heights."""
    points = torch.randn(scenes, count, 3, generator=torch.Generator().manual_seed(seed))
    points = points / points.abs().amax(2, keepdim=True) * 1.3
    return points, points[..., 2:] + 1.3


def run(network, points, features):
    return network(points, features, network.geometry(points))


def train_step(network, points, features, prepare=lambda geometry: geometry):
    """The output, gradients and running statistics by name, and what each ReLU let through."""
    network, passed = deepcopy(network), []

    def note(module, inputs, output):
        passed.append(output.flatten(0, -2)[: inputs[-1] if inputs[1:] else None].gt(0).cpu())

    for module in network.modules():
        if isinstance(module, NormReLU):
            module.register_forward_hook(note)
    seeds = network(points, features, prepare(network.geometry(points)))
    slope = torch.randn(seeds.feature.shape, generator=torch.Generator().manual_seed(2))
    (seeds.feature * slope.to(points.device)).sum(2).mean().backward()
    gradients = {name: parameter.grad for name, parameter in network.named_parameters()}
    return {"feature": seeds.feature, **gradients, **dict(network.named_buffers())}, passed


def assert_agree(ours, theirs):
    torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=1e-4, check_device=False)


def assert_steps_agree(first, second, count=600):
    """Gradients jump where rounding tips a ReLU, so take the first room where none is tipped."""
    for seed in range(10):
        batch = room(count=count, seed=seed)
        (ours, our_relus), (theirs, their_relus) = first(*batch), second(*batch)
        assert_agree(ours["feature"], theirs["feature"])
        if all(map(torch.equal, our_relus, their_relus)):
            return assert_agree(ours, theirs)
    pytest.fail("the ReLUs never agree")


def padded(geometry):
    lengths = [len(geometry.occupied), *geometry.live]

    def lengthen(tensor):
        if tensor.ndim == 0 or len(tensor) not in lengths:
            return tensor
        fill = -1 if tensor.dtype == torch.int32 else 0
        return torch.cat([tensor, tensor.new_full((70, *tensor.shape[1:]), fill)])

    return tree_map(lengthen, geometry)


@requires_minkowski
@pytest.mark.parametrize("settings", [{}, {**SMALL, "contrast": True}], ids=["default", "small"])
def test_the_engines_agree(settings):
    native, peer = build(**settings), SparseUNet(**settings, engine="minkowski")
    peer.load_state_dict(native.state_dict())
    assert_steps_agree(partial(train_step, native), partial(train_step, peer), count=300)
    assert_agree(run(folded(native), *room()), run(folded(peer), *room()))


def test_a_missing_engine_names_its_install_command(monkeypatch):
    monkeypatch.setattr(sparse_engines, "find_spec", lambda name: None)
    with pytest.raises(InputError, match="make minkowski"):
        SparseUNet(engine="minkowski")


@pytest.mark.parametrize(
    "setting",
    [{"engine": "spconv"}, {"decode": 0}, {"depths": [1]}, {"sampling": "fps"}, {"voxel": 0}],
    ids=str,
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        SparseUNet(**setting)


@pytest.mark.parametrize("sampling", ["voxels", "farthest"])
@pytest.mark.parametrize("decode", [1, 2, 3])
def test_seeds_are_input_points_and_every_weight_learns(sampling, decode):
    network = build(**{**SMALL, "seeds": 1024}, features=4, sampling=sampling, decode=decode)
    points, height = room(count=300)
    features = torch.cat([height, points.sin()], 2)
    seeds = run(network, points, features)
    assert seeds.feature.shape == (2, 1024, network.width)
    assert seeds.position.equal(points[torch.arange(2)[:, None], seeds.index])
    assert all(value.any() for value in train_step(network, points, features)[0].values())


def test_contrast_is_against_the_mean_of_the_voxels_round_about():
    network, (points, _) = build(**SMALL, features=2, contrast=True), room()
    features, inputs = torch.randn(2, 600, 2), []
    network.encoder[0].register_forward_pre_hook(lambda _, given: inputs.append(given[0]))
    geometry = network.geometry(points)
    network(points, features, geometry)
    value, contrast, size = inputs[0][:, 4:].unflatten(1, (2, 3)).unbind(2)
    for scene, rows in zip(points, geometry.point_rows, strict=True):
        cells = torch.zeros(len(value), 3).index_put((rows,), (scene / 0.5).floor())[rows.unique()]
        near, own = (torch.cdist(cells, cells, p=torch.inf) <= 1).float(), value[rows.unique()]
        expected = (1.5 * (own - near @ own / near.sum(1, keepdim=True))).tanh()
        assert_agree((contrast[rows.unique()], size[rows.unique()]), (expected, expected.abs()))


def test_padding_changes_nothing():
    network, (points, features) = build(**SMALL, contrast=True), room()
    geometry = network.geometry(points)
    longer = padded(geometry)
    assert len(longer.maps[0].neighbors) == geometry.live[0] + 70
    assert_steps_agree(partial(train_step, network), partial(train_step, network, prepare=padded))
    fast = folded(network)
    assert_agree(fast(points, features, longer), fast(points, features, geometry))


def test_triton_agrees_with_the_cpu():
    network = build(voxel=0.25, widths=(16, 16), depths=(0, 0), seeds=16, width=16, contrast=True)

    def with_triton(*batch):
        with on_triton():
            return train_step(deepcopy(network).to(DEVICE), *(part.to(DEVICE) for part in batch))

    assert_steps_agree(partial(train_step, network), with_triton, count=30)


def test_folding_keeps_the_function_and_drops_the_norms():
    network = build(**SMALL)
    run(network, *room())  # moves the running statistics
    fast = folded(network)
    assert not any(isinstance(module, NormReLU) for module in fast.modules())
    assert_agree(run(fast, *room()), run(network.eval(), *room()))


def test_bfloat16_is_close_and_keeps_positions_exact():
    network = build(**SMALL)
    exact = run(network, *room())
    with torch.autocast("cpu", torch.bfloat16):
        rough = run(network, *room())
    assert rough.feature.dtype == torch.bfloat16
    assert rough.position.equal(exact.position)
    assert (rough.feature - exact.feature).norm() < 0.03 * exact.feature.norm()


def test_two_runs_give_the_same_bits():
    first, second = (train_step(build(**SMALL), *room()) for _ in range(2))
    torch.testing.assert_close(first, second, rtol=0, atol=0)


def test_a_scene_ignores_its_batch_and_its_place():
    network, (points, features) = build(**SMALL).eval(), room(3)
    points = points.mul(64).round() / 64  # so that moving them loses no bit
    together = run(network, points, features)
    alone = run(network, points[1:2] + torch.tensor([4096, 0, 0]), features[1:2])
    assert alone.index.equal(together.index[1:2])
    assert_agree(alone.feature, together.feature[1:2])


def test_a_stray_point_costs_one_voxel_a_stage():
    network, (points, features) = build(), room(1)
    points[0, 0] = points[0, 1]
    before = network.geometry(points)
    points[0, 0] = torch.tensor([10_000, -10_000, 10_000])
    assert network.geometry(points).live == [count + 1 for count in before.live]
    assert run(network, points, features).feature.isfinite().all()
    points[0, 0, 0] = 50_000
    with pytest.raises(InputError, match="within 41,943 of the origin"):
        network.geometry(points)


def test_training_goes_on_with_one_voxel_at_a_coarse_stage():
    points = torch.rand(1, 50, 3) * 0.3
    network = build()
    assert network.geometry(points).live[-1] == 1
    results, _ = train_step(network, points, points[..., 2:])
    assert all(value.isfinite().all() for value in results.values())


def test_geometry_pickles_without_spare_bytes():
    geometry = build(**SMALL, contrast=True).geometry(room()[0])
    assert_agree(pickle.loads(pickle.dumps(geometry)), geometry)
    for tensor in tree_leaves(geometry):
        assert tensor.itemsize <= 4
        assert tensor.untyped_storage().nbytes() == tensor.nbytes
