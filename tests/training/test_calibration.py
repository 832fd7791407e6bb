from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import expit

from sparse_cmr3d.data.scene import Scene
from sparse_cmr3d.model_file import ModelFile
from sparse_cmr3d.training.calibration import Verdicts, calibrated, judge, main


def test_each_true_object_is_found_once_and_by_its_own_class():
    picture, chair = [0, 0, 1, 0.02, 1, 1, 0], [3, 0, 0.4, 0.5, 0.5, 0.8, 0]
    scene = Scene("a", np.zeros((1, 3)), np.array([picture, chair]), np.array([0, 1]))
    boxes = np.array([[0.03, *picture[1:]], picture, chair, chair])
    found = SimpleNamespace(boxes=boxes, labels=np.array([0, 0, 0, 1]), scores=[0.9, 0.8, 0.7, 0.6])
    scores, right, true = judge(lambda *_: found, [scene])
    assert (scores.tolist(), right.tolist(), true) == (found.scores, [True, False, False, True], 2)


def test_the_settings_that_made_the_outcomes_are_recovered():
    rng, model = np.random.default_rng(0), ModelFile.pretrained()
    head, support = model.network.head, rng.uniform(0.05, 1.2, 50_000)
    chances = expit(3 * np.log(support / 0.6))
    right = rng.random(len(support)) < chances
    scores = expit(head.steepness * np.log(support / head.midpoint))
    result = calibrated(model, Verdicts(scores, right, 30_000))
    assert result.network.head.midpoint == pytest.approx(0.6, rel=0.02)
    assert result.network.head.steepness == pytest.approx(3, rel=0.03)

    def f1(threshold):
        return 2 * right[chances > threshold].sum() / ((chances > threshold).sum() + 30_000)

    assert f1(result.threshold) > max(map(f1, np.linspace(0.05, 0.95, 19))) - 0.002


def test_the_command_writes_a_new_model_and_replaces_none(tmp_path, capsys):
    arguments = ["pretrained", str(out := tmp_path / "model.safetensors"), "--rooms", "4"]
    assert main(arguments) == 0
    assert 0.2 < ModelFile.load(out).threshold <= 0.5
    before = out.read_bytes()
    assert main(arguments) == 2 and "must be a new file" in capsys.readouterr().err
    assert out.read_bytes() == before
