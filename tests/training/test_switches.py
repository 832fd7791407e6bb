import pytest
import torch
from training_support import FEW_ROOMS, Blocks, parts

from sparse_cmr3d import InputError
from sparse_cmr3d.cli import run_tool
from sparse_cmr3d.data.classes import SCANNET_CLASSES
from sparse_cmr3d.losses import DenseLoss


@pytest.mark.parametrize(
    ("recipe", "said"), [("paper", "nothing"), ("fast", "residual_scores, quality_power=0.25")]
)
def test_eval_says_what_a_model_has_beyond_the_paper(recipe, said, tmp_path, capsys):
    parts(Blocks((2, 2), classes=SCANNET_CLASSES), f"recipe={recipe}")[0].save(tmp_path / "m")
    assert run_tool("eval", [f"checkpoint={tmp_path / 'm'}", "device=cpu", *FEW_ROOMS]) == 0
    assert f"Beyond the paper: {said}." in capsys.readouterr().out


def test_a_loss_with_weights_of_its_own_is_refused(monkeypatch):
    weights = [torch.nn.Parameter(torch.ones(1))]
    monkeypatch.setattr(DenseLoss, "parameters", lambda _: weights)
    with pytest.raises(InputError, match="DenseLoss has weights"):
        parts(Blocks((2, 2)), "model=dense")
