"""A model and all that is needed to use it, in one safetensors file."""

import json
import sys
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import torch
from omegaconf import DictConfig, OmegaConf
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from sparse_cmr3d import models
from sparse_cmr3d.config.compose import build, compose, explained, override, plain
from sparse_cmr3d.data.classes import SCANNET_CLASSES
from sparse_cmr3d.data.preprocess import Preprocess
from sparse_cmr3d.errors import InputError
from sparse_cmr3d.runtime.files import replacing

FORMAT = 1
NAME = "model.safetensors"
PRETRAINED = Path(__file__).with_name("pretrained.safetensors")
ORIENTED_BINS = 12


@dataclass
class ModelFile:
    network: models.Network
    architecture: dict[str, Any]  # the settings of "model" and "backbone" that built the network
    classes: tuple[str, ...]
    preprocess: Preprocess
    threshold: float = 0.95  # the objectness above which a box counts

    @property
    def oriented(self) -> bool:
        return self.network.oriented

    @classmethod
    def create(
        cls,
        config: DictConfig,
        classes: Sequence[str],
        mean_sizes: Sequence[Sequence[float]],
        oriented: bool = False,
    ) -> Self:
        """An untrained model, from the config's ``model``, ``backbone`` and ``input``."""
        with explained("input"):
            preprocess = Preprocess(**plain(config.input))
        model, backbone = plain(config.model), plain(config.backbone)
        model["heading_bins"] = model["heading_bins"] or (ORIENTED_BINS if oriented else 1)
        model["mean_sizes"] = [[float(side) for side in size] for size in mean_sizes]
        architecture = {"model": model, "backbone": backbone | {"features": preprocess.features}}
        return cls(_assemble(architecture), architecture, tuple(classes), preprocess)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Open a model file, the one in a run's folder, or ``"pretrained"``. Runs no code in it."""
        path = PRETRAINED if str(path) == "pretrained" else Path(path).expanduser()
        path = path / NAME if path.is_dir() else path
        if not path.is_file():
            raise InputError(f"{path}: no such model file")
        try:
            with safe_open(path, "pt") as file:
                header = json.loads((file.metadata() or {})["sparse_cmr3d"])
                weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        except (SafetensorError, KeyError, ValueError):
            raise InputError(
                f"{path} is not a sparse_cmr3d model file, or is cut short "
                "(for a VoteNet checkpoint, see `sparse-cmr3d convert`)"
            ) from None
        try:
            return cls.restore(header, weights)
        except (InputError, KeyError, TypeError, RuntimeError) as error:
            raise InputError(f"{path}: {error}") from None

    @classmethod
    def pretrained(cls) -> Self:
        return cls.load(PRETRAINED)

    @classmethod
    def restore(cls, header: dict[str, Any], weights: dict[str, Tensor]) -> Self:
        """The model that gave this `header` and these weights."""
        if header["format"] > FORMAT:
            raise InputError(f"it has format {header['format']}: upgrade sparse_cmr3d to open it")
        _check_targets(header["architecture"])
        with torch.random.fork_rng([]):
            network = _assemble(header["architecture"])
        network.load_state_dict(weights)
        rest = tuple(header["classes"]), Preprocess(**header["preprocess"]), header["threshold"]
        return cls(network.eval(), header["architecture"], *rest)

    def reconfigured(self, overrides: Sequence[str]) -> Self:
        """The same weights under other settings, such as ``backbone.engine=minkowski``."""
        if not overrides:
            return self
        architecture = plain(override(OmegaConf.create(self.architecture), overrides))
        try:
            header = self.header() | {"architecture": architecture}
            return self.restore(header, self.network.state_dict())
        except RuntimeError:
            raise InputError(f"the model's weights do not fit {' '.join(overrides)}") from None

    def header(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "architecture": deepcopy(self.architecture),
            "classes": list(self.classes),
            "preprocess": asdict(self.preprocess),
            "threshold": self.threshold,
        }

    def save(self, path: Path, half: bool = False) -> None:
        """``half`` stores the weight matrices in float16, which halves the file."""
        weights = {
            name: (tensor.half() if half and tensor.ndim > 1 else tensor).cpu().contiguous()
            for name, tensor in self.network.state_dict().items()
        }
        header = self.header()
        if isinstance(self.network.backbone, models.SparseUNet):  # it must open on any install
            header["architecture"]["backbone"]["engine"] = "native"
        with replacing(path) as partial:
            partial.write_bytes(save(weights, {"sparse_cmr3d": json.dumps(header)}))


def build_model(*overrides: str, folder: Path | None = None) -> models.Network:
    """An untrained network for ScanNet's 18 classes, with size templates of one metre.

    Takes the overrides of ``train``, such as ``"model=h3dnet", "backbone=sparse"``.
    """
    sizes = [[1.0] * 3] * len(SCANNET_CLASSES)
    return ModelFile.create(compose(*overrides, folder=folder), SCANNET_CLASSES, sizes).network


def _assemble(architecture: dict[str, Any]) -> models.Network:
    backbone = build("backbone", architecture["backbone"])
    return build("model", architecture["model"], backbone=backbone)


def _check_targets(node: Any) -> None:
    """A file may name this package's parts and backbones already imported, and nothing else."""
    if isinstance(node, str) and "${" in node:
        raise InputError(f"its architecture holds a reference, {node}")
    if isinstance(node, dict) and "_target_" in node:
        module, _, name = str(node["_target_"]).rpartition(".")
        part = getattr(sys.modules.get(module), name, None)
        base = torch.nn.Module if module == models.__name__ else models.Backbone
        if not (isinstance(part, type) and issubclass(part, base)):
            raise InputError(
                f"it needs {node['_target_']}, which is no part or backbone known here; "
                f"if you trust {module}, import it first (--import {module})"
            )
    if isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            _check_targets(child)
