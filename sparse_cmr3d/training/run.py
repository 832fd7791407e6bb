"""A run's folder."""

import io
import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, cast

import torch
from omegaconf import DictConfig, OmegaConf
from yaml import YAMLError

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.migrations import upgrade_config
from sparse_cmr3d.model_file import NAME, ModelFile
from sparse_cmr3d.runtime.distributed import rank
from sparse_cmr3d.runtime.files import replacing


class Checkpoint(NamedTuple):
    """Batches depend on the seed and the step alone, so this is all that resuming needs."""

    step: int
    model: ModelFile
    optimizer: dict[int, Any]  # Adam's state for each parameter


@dataclass(frozen=True)
class Run:
    """Only a job's first process writes."""

    folder: Path

    @property
    def exists(self) -> bool:
        """The folder holds a file that a run would replace."""
        return self.has_weights or self._holds("config.yaml", "metrics.json")

    @property
    def has_weights(self) -> bool:
        """Not so for a run that was stopped between saving its config and its first weights."""
        return self._holds("checkpoint.pt", NAME)

    def _holds(self, *names: str) -> bool:
        return any((self.folder / name).exists() for name in names)

    def config(self) -> DictConfig:
        path = self.folder / "config.yaml"
        if not path.is_file():
            raise InputError(f"{self.folder} holds no run to resume: it has no config.yaml")
        try:
            config = OmegaConf.load(path)
        except (YAMLError, ValueError):
            config = None
        if not isinstance(config, DictConfig) or "choices" not in config:
            raise InputError(f"{path} is not a run's config, or is cut short")
        return OmegaConf.create(upgrade_config(cast(dict, OmegaConf.to_container(config))))

    def begin(self, config: DictConfig) -> None:
        """Save the config. Scores mark a finished run, so any earlier ones go."""
        if rank() == 0:
            (self.folder / "metrics.json").unlink(missing_ok=True)
            with replacing(self.folder / "config.yaml") as partial:
                OmegaConf.save(config, partial)

    def save(self, checkpoint: Checkpoint) -> None:
        if rank() > 0:
            return
        model, stored = checkpoint.model, io.BytesIO()
        state = {"header": model.header(), "weights": model.network.state_dict()}
        torch.save(state | {"step": checkpoint.step, "optimizer": checkpoint.optimizer}, stored)
        with replacing(self.folder / "checkpoint.pt") as partial:
            partial.write_bytes(stored.getbuffer())  # unlike torch's writer, it names a full disk
        model.save(self.folder / NAME)

    def load(self) -> Checkpoint:
        path = self.folder / "checkpoint.pt"
        try:
            state = torch.load(path, map_location="cpu", weights_only=True)
            model = ModelFile.restore(state["header"], state["weights"])
            return Checkpoint(state["step"], model, state["optimizer"])
        except (pickle.UnpicklingError, RuntimeError, EOFError, LookupError, OSError):
            raise InputError(f"{path} is missing, cut short or not a checkpoint") from None
