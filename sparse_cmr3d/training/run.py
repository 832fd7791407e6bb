"""A run's folder."""

import io
import pickle
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any, cast
from zipfile import BadZipFile, ZipFile

import torch
from omegaconf import DictConfig, OmegaConf
from yaml import YAMLError

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.migrations import upgrade_checkpoint, upgrade_config
from sparse_cmr3d.model_file import NAME, ModelFile
from sparse_cmr3d.reports.console import console
from sparse_cmr3d.runtime.distributed import gather, rank
from sparse_cmr3d.runtime.files import Taken, is_own, locked, replacing
from sparse_cmr3d.runtime.staging import publish, staged
from sparse_cmr3d.training.results import METRICS, Evaluation

CONFIG, CHECKPOINT = "config.yaml", "checkpoint.pt"
UNREADABLE = (
    *(BadZipFile, pickle.UnpicklingError, EOFError, OSError),
    *(RuntimeError, LookupError, TypeError, ValueError),
)
OWNER = "train"  # with no path in it, since a run may be moved


@dataclass
class Checkpoint:
    """Batches depend on the seed and the step alone, so this is all that resuming needs."""

    model: ModelFile
    step: int = 0
    optimizers: list[dict[int, Any]] = field(default_factory=list)  # see `Step.state`
    seconds: float = 0.0  # of training so far
    before: dict[str, Any] | None = None  # the starting model's scores
    best: dict[str, Any] | None = None  # the "step", "merit", "header" and "weights" to keep

    def result(self) -> ModelFile:
        """The run's model: its best, if it keeps one, or else its latest."""
        best = self.best
        return ModelFile.restore(best["header"], best["weights"]) if best else self.model


@dataclass(frozen=True)
class Run:
    """Only a job's first process writes."""

    folder: Path

    @property
    def exists(self) -> bool:
        """The folder holds a file that a run would replace."""
        return self.has_weights or self._holds(CONFIG, METRICS)

    @property
    def has_weights(self) -> bool:
        """Not so for a run that was stopped between saving its config and its first weights."""
        return self._holds(CHECKPOINT, NAME)

    def _holds(self, *names: str) -> bool:
        return any((self.folder / name).exists() for name in names)

    def check_unused(self) -> None:
        if any(gather(self.exists)):
            raise Taken(f"{self.folder} holds a run: name another out=, or resume={self.folder}")

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keep other runs out of the folder."""
        with ExitStack() as stack:
            refusal = None
            try:
                if rank() == 0:
                    stack.enter_context(locked(self.folder))
            except Taken as error:
                refusal = error
            if refusal := gather(refusal)[0]:
                raise refusal
            yield

    def config(self) -> DictConfig:
        path = self.folder / CONFIG
        if not path.is_file():
            raise InputError(f"{self.folder} holds no run to resume: it has no {CONFIG}")
        try:
            config = cast(dict, OmegaConf.to_container(OmegaConf.load(path)))
            return OmegaConf.create(upgrade_config(config) | {"choices": config["choices"]})
        except (YAMLError, ValueError, LookupError, TypeError):
            raise InputError(f"{path} is not a run's config, or is cut short") from None

    def save(self, config: DictConfig, state: Checkpoint, scores: Evaluation | None = None) -> None:
        """Nothing is replaced until all is written. Only a finished run has ``scores``."""
        if rank() > 0:
            return
        model, stored = state.model, io.BytesIO()
        fields = {key: value for key, value in vars(state).items() if key != "model"}
        torch.save(
            fields | {"header": model.header(), "weights": model.network.state_dict()}, stored
        )
        with staged(self.folder) as results:
            state.result().save(results / NAME)
            if scores:
                scores.write(results, predictions=False, report=False)
            with (
                replacing(self.folder / CHECKPOINT) as checkpoint,
                replacing(self.folder / CONFIG) as settings,
            ):
                checkpoint.write_bytes(stored.getbuffer())  # unlike torch's, it names a full disk
                OmegaConf.save(config, settings)
            for name in (NAME, METRICS):
                self._set_aside(self.folder / name)
            (self.folder / METRICS).unlink(missing_ok=True)
            publish(results, self.folder, OWNER)

    def _set_aside(self, path: Path) -> None:
        if path.exists() and not is_own(path, OWNER):
            names = (path.with_stem(f"{path.stem}-{number}") for number in count(1))
            kept = path.rename(next(name for name in names if not name.exists()))
            console().print(f"{path.name} was edited, or is an earlier release's: kept as {kept}")

    def load(self) -> Checkpoint:
        path = self.folder / CHECKPOINT
        try:
            with path.open("rb") as file:
                if damaged := ZipFile(file).testzip():  # torch writes checksums, and reads none
                    raise BadZipFile(damaged)
                file.seek(0)
                state = upgrade_checkpoint(torch.load(file, map_location="cpu", weights_only=True))
            return Checkpoint(ModelFile.restore(state.pop("header"), state.pop("weights")), **state)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        except UNREADABLE:
            raise InputError(
                f"{path} is missing, damaged, cut short or not a checkpoint: "
                f"to go on from the run's model, give init={self.folder}"
            ) from None
