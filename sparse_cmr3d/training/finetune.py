"""Starting a model from another's weights."""

from copy import deepcopy
from typing import Any

import torch
from torch import Tensor

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.model_file import ModelFile
from sparse_cmr3d.models.backbones.sparse import FIRST_WEIGHT, toggled_contrast


@torch.no_grad()
def adopt_weights(model: ModelFile, start: ModelFile) -> float:
    """Copy every weight that fits, and return their share of the model's.

    In the heads, outputs are matched by meaning, so a class that both models know keeps its own.
    """
    ours, theirs = model.network.state_dict(), start.network.state_dict()
    backbone = [key for key in ours if key.startswith("backbone.")]
    copied = {}
    modules: dict[str, Any] = dict(start.network.named_modules())
    for path, module in model.network.named_modules():
        names = getattr(module, "output_names", None)
        if names and type(modules.get(path)) is type(module):
            theirs_by_layer = modules[path].output_names(start.classes)
            for layer, wanted in names(model.classes).items():
                known = theirs_by_layer[layer]
                rows = [row for row, name in enumerate(wanted) if name in known]
                origins = [known.index(wanted[row]) for row in rows]
                for key in (f"{path}.{layer}.weight", f"{path}.{layer}.bias"):
                    given = theirs.pop(key)
                    if given.shape[1:] == ours[key].shape[1:]:
                        ours[key][rows] = given[origins]
                        copied[key] = given[origins].numel()
    contrast = getattr(model.network.backbone, "contrast", None)
    if {contrast, getattr(start.network.backbone, "contrast", None)} == {False, True}:
        first = f"backbone.{FIRST_WEIGHT}"
        theirs[first] = toggled_contrast(theirs[first], bool(contrast))
    # Colour is a layer's last inputs. Starting them at zero keeps what the other ones learned.
    same_but_for_color = _backbone_layout(model) == _backbone_layout(start)
    for key, tensor in ours.items():
        if key not in theirs:
            continue
        if theirs[key].shape == tensor.shape or (same_but_for_color and key in backbone):
            shared = tuple(map(slice, map(min, tensor.shape, theirs[key].shape)))
            tensor.zero_()[shared] = theirs[key][shared]
            copied[key] = tensor[shared].numel()

    if 2 * sum(key in copied for key in backbone) < len(backbone):
        raise InputError(
            "the init= model has another backbone: to keep its architecture, "
            "leave out model=, backbone= and experiment="
        )
    return sum(copied.values()) / sum(tensor.numel() for tensor in ours.values())


@torch.no_grad()
def faster_for_new_weights(model: ModelFile, start: ModelFile, factor: float) -> dict[str, Tensor]:
    """`Step`'s ``rates``: ``factor`` for the weights that ``start`` lacks, such as a new class's.

    They start from nothing, and would barely move at a rate that is safe for the others.
    """
    probe = deepcopy(model)
    for parameter in probe.network.parameters():
        parameter.fill_(torch.nan)
    adopt_weights(probe, start)
    new = {name: parameter.isnan() for name, parameter in probe.network.named_parameters()}
    return {name: torch.where(mask, float(factor), 1.0) for name, mask in new.items() if mask.any()}


def _backbone_layout(model: ModelFile) -> dict[str, object]:
    ignored = dict.fromkeys(("features", "engine", "seeds", "contrast"))
    return model.architecture["backbone"] | ignored
