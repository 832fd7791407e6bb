import numpy as np
import pytest
import torch
from torch import nn

from sparse_cmr3d.cli import run_tool
from sparse_cmr3d.model_file import ModelFile


def votenet_checkpoint(official, outputs=97):
    """Random weights under VoteNet's names, and its head as stock layers."""
    layers = {}

    def shared_mlp(name, *widths):
        for i in range(len(widths) - 1):
            layers[f"{name}.layer{i}.conv"] = nn.Conv2d(*widths[i : i + 2], 1, bias=False)
            layers[f"{name}.layer{i}.bn.bn"] = nn.BatchNorm2d(widths[i + 1])

    shared_mlp("backbone_net.sa1.mlp_module", 4, 64, 64, 128)
    for level, width in ((2, 131), (3, 259), (4, 259)):
        shared_mlp(f"backbone_net.sa{level}.mlp_module", width, 128, 128, 256)
    for i in (1, 2):
        shared_mlp(f"backbone_net.fp{i}.mlp", 512, 256, 256)
        layers[f"vgen.conv{i}"], layers[f"vgen.bn{i}"] = nn.Conv1d(256, 256, 1), nn.BatchNorm1d(256)
    layers["vgen.conv3"] = nn.Conv1d(256, 259, 1)
    prefix = "pnet" if official else "proposal"
    shared_mlp(f"{prefix}.vote_aggregation.mlp_module", 259, 128, 128, 128)
    head = nn.Sequential()
    for _ in range(2):
        head.extend([nn.Conv1d(128, 128, 1, bias=official), nn.BatchNorm1d(128), nn.ReLU()])
    head.append(nn.Conv1d(128, outputs, 1))(torch.randn(2, 128, 9))
    for i, name in zip((0, 1, 3, 4, 6), ("conv1", "bn1", "conv2", "bn2", "conv3"), strict=True):
        layers[f"{prefix}.{name if official else f'proposal.{i}'}"] = head[i]
    weights = {f"{n}.{k}": v for n, layer in layers.items() for k, v in layer.state_dict().items()}
    return {"epoch": 1, "model_state_dict": weights} if official else weights, head.eval()


@pytest.mark.parametrize("official", [True, False])
def test_votenet_checkpoints_convert_in_both_namings(official, tmp_path, capsys):
    checkpoint, head = votenet_checkpoint(official)
    torch.save(checkpoint, tmp_path / "v.pth")
    np.savez(tmp_path / "sizes.npz", np.full((18, 3), 0.5))
    command = [str(tmp_path / "v.pth"), "--out", str(tmp_path / "m")]
    assert run_tool("convert", command) == 2 and "--mean-sizes" in capsys.readouterr().err
    assert run_tool("convert", [*command, "--mean-sizes", str(tmp_path / "sizes.npz")]) == 0
    centers, x = ModelFile.load(tmp_path / "m").network.head.centers, torch.randn(1, 128, 5)
    torch.testing.assert_close(centers.head(x.mT).mT, head(x))
    assert (centers.mean_sizes == 0.5).all()


def test_sun_rgbd_needs_no_sizes_and_no_model_is_replaced(tmp_path, capsys):
    torch.save(votenet_checkpoint(True, outputs=79)[0], tmp_path / "v.pth")
    command = [str(tmp_path / "v.pth"), "--out", str(tmp_path / "m")]
    assert run_tool("convert", command) == 0
    model, before = ModelFile.load(tmp_path / "m"), (tmp_path / "m").read_bytes()
    toilet = model.network.head.centers.mean_sizes[model.classes.index("toilet")]
    assert toilet.tolist() == pytest.approx([0.699104, 0.454178, 0.75625])

    torch.save(votenet_checkpoint(True, outputs=79)[0], tmp_path / "v.pth")
    assert run_tool("convert", command) == 2 and "elsewhere" in capsys.readouterr().err
    assert (tmp_path / "m").read_bytes() == before
