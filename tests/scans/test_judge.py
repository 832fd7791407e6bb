from itertools import islice

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file
from scan_support import room

from sparse_cmr3d.data.rooms import Rooms
from sparse_cmr3d.scans import judge
from sparse_cmr3d.scans.patches import find_patches
from sparse_cmr3d.scans.views import COLUMNS, LAYERS, View, draw_view
from sparse_cmr3d.training.judge.__main__ import main
from sparse_cmr3d.training.judge.examples import examples
from sparse_cmr3d.training.judge.network import Judge


def test_a_patch_has_the_normal_of_its_plane_and_a_lump_has_none():
    rng, normal = np.random.default_rng(0), np.array([2, -3, 6]) / 7
    lump = rng.uniform(0, 2, (20_000, 3))
    plane = lump - np.outer(lump @ normal - 1, normal)
    normals = find_patches(plane.astype(np.float32)).normals
    assert normals.any(1).mean() > 0.7
    np.testing.assert_allclose(np.abs(normals[normals.any(1)] @ normal), 1, atol=1e-5)
    assert find_patches(lump.astype(np.float32)).normals.any(1).mean() < 0.02


def test_a_view_keeps_the_height_of_a_surface_whatever_its_density():
    for count in 3000, 100_000:
        top = np.random.default_rng(0).random((count, 3)) * [1.5, 0.9, 0] + [0, 0, 0.77]
        grid = draw_view(top.astype(np.float32), np.eye(3), np.zeros(3)).grid
        assert grid.sum() == pytest.approx(10 * 6, abs=0.01)
        heights = (np.arange(LAYERS) - 4) * 0.075
        assert np.average(heights, weights=grid.sum((0, 1))) == pytest.approx(0.77, abs=1e-3)


def test_the_judge_gives_without_torch_what_it_gives_with_it():
    torch.manual_seed(0)
    model = Judge()
    model(torch.rand(8, COLUMNS, COLUMNS, LAYERS), torch.rand(8, 4 * LAYERS))  # moves the norms
    view = draw_view(room().astype(np.float32), np.eye(3), np.array([2.5, 2, 0]))
    expected = model.eval()(*(torch.from_numpy(part)[None] for part in view))[0].detach()
    weights = {name: array.astype(np.float32) for name, array in model.export().items()}
    np.testing.assert_allclose(judge.outputs(view, weights), expected, atol=2e-3)


def test_the_shipped_judge_agrees_with_the_labels_of_rooms_that_it_has_not_seen():
    rooms = [Rooms("val", points=20_000)[index].points for index in range(10)]
    right, errors = [], []
    for example in islice(examples(np.random.default_rng(1), rooms), 300):
        grid = np.zeros((COLUMNS, COLUMNS, LAYERS), np.float32)
        grid.reshape(-1)[example.cells] = example.values / 100
        verdict = judge.judge(View(grid, example.profile.astype(np.float32)))
        right.append((verdict.upright > 0) == (example.kind == judge.UPRIGHT))
        if example.kind == judge.UPRIGHT:
            errors.append(abs(verdict.scales @ judge.CORRECTIONS - example.correction))
    assert np.mean(right) > 0.85 and np.median(errors) < 0.1


def test_training_writes_a_file_like_the_shipped_one_and_replaces_none(tmp_path):
    arguments = [str(tmp_path / "a.safetensors"), "--rooms=2", "--views=40", "--steps=2"]
    main(arguments)
    trained, shipped = load_file(arguments[0]), load_file(judge.WEIGHTS)
    assert {k: v.shape for k, v in trained.items()} == {k: v.shape for k, v in shipped.items()}
    assert all(np.isfinite(array).all() for array in trained.values())
    with pytest.raises(SystemExit):
        main(arguments)
