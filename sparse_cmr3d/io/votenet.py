"""Reading VoteNet's checkpoints."""

import pickle
import re
import zipfile
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from sparse_cmr3d.errors import InputError

# The size templates of VoteNet's SUN RGB-D models (Qi et al., 2019), which its code holds.
SUNRGBD_MEAN_SIZES = {
    "bed": (2.114256, 1.620300, 0.927272),
    "table": (0.791118, 1.279516, 0.718182),
    "sofa": (0.923508, 1.867419, 0.845495),
    "chair": (0.591958, 0.552978, 0.827272),
    "toilet": (0.699104, 0.454178, 0.756250),
    "desk": (0.695190, 1.346299, 0.736364),
    "dresser": (0.528526, 1.002642, 1.172878),
    "night_stand": (0.500618, 0.632163, 0.683424),
    "bookshelf": (0.404671, 1.071108, 1.688889),
    "bathtub": (0.765840, 1.398258, 0.472728),
}


def read_votenet(checkpoint: Path) -> dict[str, Tensor]:
    """The weights, named as in ``model=votenet``. The head may be ``pnet`` or ``proposal``."""
    source = _read_weights(checkpoint)
    try:
        weights = _rename(source)
    except KeyError:
        raise InputError(f"{checkpoint} is not a VoteNet for ScanNet or SUN RGB-D") from None
    if weights["backbone.towers.0.down.0.layers.0.linear.weight"].shape[1] != 4:
        raise InputError(f"{checkpoint}: only a VoteNet whose one feature is height can be read")
    return {k if k.startswith("backbone.") else f"head.{k}": v for k, v in weights.items()}


def _read_weights(path: Path) -> dict[str, Tensor]:
    try:
        stored = torch.load(path, map_location="cpu", weights_only=True)
        weights = stored.get("model_state_dict", stored).items()
    except (pickle.UnpicklingError, RuntimeError, EOFError, AttributeError, LookupError):
        raise InputError(
            f"{path} is not a PyTorch checkpoint of weights, or is cut short"
        ) from None
    return {
        re.sub(r"^(module\.)?(pnet|proposal)\.", "pnet.", k).removeprefix("module."): v
        for k, v in weights
    }


def read_mean_sizes(path: Path, classes: int) -> list[list[float]]:
    try:
        sizes = np.load(path)["arr_0"]
    except (ValueError, LookupError, EOFError, zipfile.BadZipFile):
        raise InputError(f"{path} is not an .npz file with the key arr_0") from None
    if sizes.shape != (classes, 3):
        raise InputError(f"{path} holds {sizes.shape} sizes, and the model needs ({classes}, 3)")
    return sizes.tolist()


def _rename(source: dict[str, Tensor]) -> dict[str, Tensor]:
    weights: dict[str, Tensor] = {}

    def dense(target: str, conv: str, norm: str) -> None:
        weights[f"{target}.linear.weight"] = source[f"{conv}.weight"].flatten(1)
        for name in ("weight", "bias", "running_mean", "running_var"):
            weights[f"{target}.norm.{name}"] = source[f"{norm}.{name}"].clone()
        # A bias before a batch norm only shifts the mean that the norm removes.
        weights[f"{target}.norm.running_mean"] -= source.get(f"{conv}.bias", 0)

    def shared_mlp(target: str, origin: str, layers: int) -> None:
        for i in range(layers):
            dense(f"{target}.{i}", f"{origin}.layer{i}.conv", f"{origin}.layer{i}.bn.bn")

    def linear(target: str, conv: str, rows: slice) -> None:
        weights[f"{target}.weight"] = source[f"{conv}.weight"].flatten(1)[rows]
        weights[f"{target}.bias"] = source[f"{conv}.bias"][rows]

    for i in range(4):
        shared_mlp(f"backbone.towers.0.down.{i}.layers", f"backbone_net.sa{i + 1}.mlp_module", 3)
    for i in range(2):
        shared_mlp(f"backbone.towers.0.up.{i}", f"backbone_net.fp{i + 1}.mlp", 2)
        dense(f"centers.voting.mlp.{i}", f"vgen.conv{i + 1}", f"vgen.bn{i + 1}")
    linear("centers.voting.offset", "vgen.conv3", slice(3))
    linear("centers.voting.residual", "vgen.conv3", slice(3, None))
    shared_mlp("centers.voting.pool.layers", "pnet.vote_aggregation.mlp_module", 3)
    # The head is either three named layers or one sequence of them.
    named = "pnet.conv3.weight" in source
    layers = (
        ("conv1", "bn1", "conv2", "bn2", "conv3") if named else map("proposal.{}".format, "01346")
    )
    conv1, norm1, conv2, norm2, conv3 = (f"pnet.{layer}" for layer in layers)
    dense("centers.head.0", conv1, norm1)
    dense("centers.head.1", conv2, norm2)
    linear("centers.head.2", conv3, slice(None))
    return weights
