"""A model and all that is needed to use it, in one safetensors file."""

import json
import sys
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from sparse_cmr3d import models
from sparse_cmr3d.config.build import build, explained
from sparse_cmr3d.data.classes import SCANNET_CLASSES
from sparse_cmr3d.data.preprocess import Preprocess
from sparse_cmr3d.errors import InputError
from sparse_cmr3d.migrations import FORMAT, upgrade_model
from sparse_cmr3d.runtime.files import replacing

if TYPE_CHECKING:  # opening a file does not wait for Hydra
    from omegaconf import DictConfig

NAME = "model.safetensors"
PRETRAINED = Path(__file__).with_name("pretrained.safetensors")


@dataclass
class ModelFile:
    network: models.Network
    threshold: float = 0.95  # the objectness above which a box counts

    @property
    def architecture(self) -> dict[str, Any]:
        """The settings of "model" and "backbone", and the data's "mean_sizes" and "oriented"."""
        return self.network.description["architecture"]

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(self.network.description["classes"])

    @property
    def preprocess(self) -> Preprocess:
        return Preprocess(**self.network.description["preprocess"])

    @property
    def oriented(self) -> bool:
        return self.network.oriented

    @classmethod
    def create(
        cls,
        config: "DictConfig",
        classes: Sequence[str],
        mean_sizes: Sequence[Sequence[float]],
        oriented: bool = False,
    ) -> Self:
        """An untrained model, from the config's ``model``, ``backbone`` and ``input``."""
        from sparse_cmr3d.config.compose import plain

        with explained("input"):
            preprocess = Preprocess(**plain(config.input))
        architecture = {
            "model": plain(config.model),
            "backbone": plain(config.backbone) | {"features": preprocess.features},
            "mean_sizes": [[float(side) for side in size] for size in mean_sizes],
            "oriented": bool(oriented),
        }
        network = _assemble(architecture, classes, preprocess)
        _check_targets(architecture)  # now, and not once it has been trained
        return cls(network)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Open a model file, the one in a run's folder, or ``"pretrained"``. Runs no code in it."""
        path = PRETRAINED if str(path) == "pretrained" else Path(path).expanduser()
        path = path / NAME if path.is_dir() else path
        if not path.is_file():
            raise InputError(f"{path}: no such model file")
        try:
            with safe_open(path, "pt") as file:
                metadata = file.metadata() or {}
                header = json.loads(metadata["sparse_cmr3d"])
                weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        except (SafetensorError, KeyError, ValueError):
            raise InputError(
                f"{path} is not a sparse_cmr3d model file, or is damaged or cut short "
                "(for a VoteNet checkpoint, see `sparse-cmr3d convert`)"
            ) from None
        if metadata.get("checksum") not in (None, _checksum(metadata["sparse_cmr3d"], weights)):
            raise InputError(f"{path} is damaged: its checksum does not match")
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
        header, weights = upgrade_model(header, weights)
        _check_targets(header["architecture"])
        _check_finite(weights)
        preprocess = Preprocess(**header["preprocess"])
        with torch.random.fork_rng([]), _Uninitialized():
            network = _assemble(header["architecture"], header["classes"], preprocess)
        network.load_state_dict(weights)
        return cls(network.eval(), header["threshold"])

    def reconfigured(self, overrides: Sequence[str]) -> Self:
        """The same weights under other settings, such as ``backbone.engine=minkowski``."""
        if not overrides:
            return self
        from omegaconf import OmegaConf

        from sparse_cmr3d.config.check import check
        from sparse_cmr3d.config.compose import plain
        from sparse_cmr3d.config.overrides import override

        architecture = plain(override(OmegaConf.create(self.architecture), overrides))
        for part in ("model", "backbone"):
            check(part, architecture[part])
        try:
            header = self.header() | {"architecture": architecture}
            return self.restore(header, self.network.state_dict())
        except RuntimeError:
            raise InputError(f"the model's weights do not fit {' '.join(overrides)}") from None

    def header(self) -> dict[str, Any]:
        return {"format": FORMAT, **deepcopy(self.network.description), "threshold": self.threshold}

    def save(self, path: str | Path, half: bool = False) -> None:
        """``half`` stores the weight matrices in float16, which halves the file."""
        weights = {
            name: (tensor.half() if half and tensor.ndim > 1 else tensor).cpu().contiguous()
            for name, tensor in self.network.state_dict().items()
        }
        header = self.header()
        if isinstance(self.network.backbone, models.SparseUNet):  # it must open on any install
            header["architecture"]["backbone"]["engine"] = "native"
        _check_finite(weights)
        text = json.dumps(header)
        metadata = {"sparse_cmr3d": text, "checksum": _checksum(text, weights)}
        with replacing(Path(path).expanduser()) as partial:
            partial.write_bytes(save(weights, metadata))


def build_model(
    *overrides: str,
    classes: Sequence[str] = SCANNET_CLASSES,
    mean_sizes: Sequence[Sequence[float]] | None = None,
    oriented: bool = False,
    folder: Path | None = None,
) -> models.Network:
    """An untrained network, from the overrides of ``train``, such as ``"backbone=sparse"``.

    ``mean_sizes`` are the voting head's (classes, 3) size templates, by default a metre each way.
    """
    from sparse_cmr3d.config.compose import compose

    if isinstance(classes, str) or not 0 < len(classes) == len(set(classes)):
        raise InputError(f"classes must be a list of distinct names, not {classes!r}")
    sizes = [[1.0] * 3] * len(classes) if mean_sizes is None else mean_sizes
    if [len(size) for size in sizes] != [3] * len(classes):
        raise InputError(f"mean_sizes must have three sides for each of {len(classes)} classes")
    return ModelFile.create(compose(*overrides, folder=folder), classes, sizes, oriented).network


def _assemble(
    architecture: dict[str, Any], classes: Sequence[str], preprocess: Preprocess
) -> models.Network:
    backbone = build("backbone", architecture["backbone"])
    data = architecture["mean_sizes"], architecture["oriented"]
    spec = models.HeadSpec(backbone.width, backbone.scales, *data)
    description = {
        "architecture": architecture,
        "classes": list(classes),
        "preprocess": asdict(preprocess),
    }
    return models.Network(backbone, build("model", architecture["model"], spec=spec), description)


class _Uninitialized(TorchFunctionMode):
    """Skips the random draws of weights that are about to be loaded."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func in (nn.init.kaiming_uniform_, nn.init.uniform_, nn.init.normal_):
            return args[0] if args else kwargs["tensor"]
        return func(*args, **kwargs or {})


def _checksum(header: str, weights: Mapping[str, Tensor]) -> str:
    """The CRC-32 of the header, then of each tensor in the order of their names."""
    crc = zlib.crc32(header.encode())
    for name in sorted(weights):
        crc = zlib.crc32(weights[name].reshape(-1).view(torch.uint8).numpy().data, crc)
    return f"{crc:08x}"


def _check_finite(weights: Mapping[str, Tensor]) -> None:
    for name, weight in weights.items():
        if not weight.sum(dtype=torch.float32).isfinite():
            raise InputError(f"the weights {name} are not finite")


def _check_targets(architecture: dict[str, Any]) -> None:
    """A file may name a head and a backbone that are imported already, and no more than the
    layers beside them, this package's and torch's."""
    names = [str(architecture[part].get("_target_")) for part in ("model", "backbone")]
    homes = {models.__name__, nn.__name__}
    for name in [*names, *_targets(architecture)]:
        module, _, attribute = name.rpartition(".")
        part = getattr(sys.modules.get(module), attribute, None)
        base = nn.Module if module in homes and name not in names else models.Backbone | models.Head
        if not (isinstance(part, type) and issubclass(part, base)):
            raise InputError(
                f"it needs {name}, which is no part, backbone or head known here; "
                f"if you trust {module}, import it first (--import {module})"
            )
        homes.add(module)


def _targets(node: Any) -> Iterator[str]:
    if isinstance(node, str) and "${" in node:
        raise InputError(f"its architecture holds a reference, {node}")
    if isinstance(node, dict) and "_target_" in node:
        yield str(node["_target_"])
    if isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _targets(child)
