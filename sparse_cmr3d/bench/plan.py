"""From a command line to the cases that it compares."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import product
from pathlib import Path

import torch
from omegaconf import DictConfig

from sparse_cmr3d.config import schema
from sparse_cmr3d.config.compose import Source, checked, compose
from sparse_cmr3d.config.overrides import GROUPS, override, swept
from sparse_cmr3d.data.build import build_scenes
from sparse_cmr3d.data.scene import Scene, Scenes
from sparse_cmr3d.errors import InputError
from sparse_cmr3d.model_file import ModelFile
from sparse_cmr3d.runtime.devices import find_device
from sparse_cmr3d.training.train import new_model

SUITES = ("models", "operators", "scaling")
LISTS = ("suite", "checkpoint", "backbone", "model", "precision", "batch_size")
SHARED = ("data", "device")  # or the cases could not be compared
SCENES, CPU_BATCH_SIZE = 8, 2


@dataclass(frozen=True)
class Case:
    """A model, and the training config that says how to run it."""

    name: str
    model: ModelFile
    config: DictConfig
    trained: bool


class Loaded(Scenes):
    """A few scenes from all through a split, held in memory."""

    def __init__(self, source: Scenes, count: int) -> None:
        self.source = source.spread(count)
        self.scenes = [self.source[index] for index in range(len(self.source))]
        self.classes, self.oriented = source.classes, source.oriented
        self.description = self.source.description

    def __len__(self) -> int:
        return len(self.scenes)

    def __getitem__(self, index: int) -> Scene:
        return self.scenes[index]


class Plan:
    """What to measure, on which scenes and device. ``folder`` holds further config groups."""

    def __init__(self, overrides: Sequence[str], folder: Path | None = None) -> None:
        self.settings, self.folder = Source("bench").compose([], schema.Bench), folder
        self.axes: dict[str, list[str]] = {}
        for text in overrides:
            key, equals, value = text.partition("=")
            key = "batch_size" if key == "train.batch_size" else key
            key = key[:-1] if key.endswith("s") and key[:-1] in LISTS else key
            if not equals or (key in self.settings and key not in LISTS):
                override(self.settings, [text])
            else:
                self.axes[key] = _values(key, value)
        self.suites = self.axes.pop("suite", self.settings.suite)
        self.suites = SUITES if self.suites == ["all"] else self.suites
        if self.axes.get("checkpoint") == ["null"]:
            del self.axes["checkpoint"]
        self.settings.suite = list(self.suites)
        self.settings = checked(self.settings, schema.Bench)
        for key, values in self.axes.items():
            if _group(key) in SHARED and len(values) > 1:
                raise InputError(f"all cases share one {key}: run once for each value")
        shared = [f"{key}={self.axes[key][0]}" for key in self.axes if _group(key) in SHARED]
        config = compose(*shared, folder=folder)
        self.device: torch.device = find_device(config.device)
        self.scenes = build_scenes(config, self.settings.split)
        self.out = Path(self.settings.out or f"runs/bench_{datetime.now():%Y-%m-%d_%H-%M-%S}")
        self.out = self.out.expanduser()
        self.loaded = Loaded(self.scenes, self.settings.scenes or SCENES)
        self.cases, self._config = self._cases(), config

    def scored(self, voxel: float | None) -> Scenes:
        """Where accuracy is measured: of all the data, on its validation scenes if it has any."""
        if self.settings.split == "all":
            with suppress(InputError):
                return build_scenes(self._config, "val", voxel).spread(self.settings.scored)
        return build_scenes(self._config, self.settings.split, voxel).spread(self.settings.scored)

    def _cases(self) -> list[Case]:
        """Every combination of the lists."""
        axes = {key: list(self.settings[key]) for key in ("backbone", "model", "precision")}
        axes |= self.axes
        files = axes.pop("checkpoint", [])
        combinations = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
        wanted = [(file, ModelFile.load(file)) for file in files]
        named = not files or "backbone" in self.axes or "model" in self.axes
        cases: dict[str, Case] = {}
        applied: set[str] = set()
        for (file, model), choice in product([*wanted, *[("", None)] * named], combinations):
            choice = self._fitting(choice, model)
            applied |= choice.keys()
            listed = [key for key in choice if len(axes[key]) > 1 or key == "backbone"]
            name = " ".join(filter(None, [file, *(_word(key, choice[key]) for key in listed)]))
            if name not in cases:
                cases[name] = self._case(name, choice, model)
        for key in self.axes.keys() - applied - {"checkpoint"}:
            raise InputError(f"none of these backbones has the setting {key!r}")
        return list(cases.values())

    def _fitting(self, choice: dict[str, str], model: ModelFile | None) -> dict[str, str]:
        """Without the settings of other backbones, and the choices that a model file has made."""
        dropped = ["backbone", "model"] if model else []
        if own := [key for key in choice if key.startswith("backbone.")]:
            group = [f"backbone={choice['backbone']}"]
            known = model.architecture if model else Source(folder=self.folder).load(group)
            dropped += [key for key in own if key.split(".")[1] not in known["backbone"]]
        return {key: value for key, value in choice.items() if key not in dropped}

    def _case(self, name: str, choice: dict[str, str], model: ModelFile | None) -> Case:
        texts = [f"train.batch_size={CPU_BATCH_SIZE}"] if self.device.type == "cpu" else []
        texts += [f"{'train.' * (key == 'batch_size')}{key}={choice[key]}" for key in choice]
        if model is None:
            config = compose(*texts, folder=self.folder)
            return Case(name, new_model(config, self.loaded), config, trained=False)
        for text in texts:
            if _group(text.partition("=")[0]) in ("input", "seeds"):
                raise InputError(f"{text}: a checkpoint's input and seeds come from its file")
        changes = [text for text in texts if text.startswith(("model.", "backbone."))]
        config = compose(*(text for text in texts if text not in changes), folder=self.folder)
        config.loss = None  # the head's own, whichever that is
        return Case(name, model.reconfigured(changes), config, trained=True)


def _values(key: str, text: str) -> list[str]:
    """``a,b`` is two values. So is ``[a,b]``, for a setting that is no list itself."""
    if key.lstrip("+") in schema.PATHS and (
        key != "checkpoint" or Path(text).expanduser().exists()
    ):
        return [text]
    if key in LISTS or key in GROUPS:
        values = [value.strip(" '\"") for value in text.strip("[]").split(",")]
        if not all(values):
            raise InputError(f"{key}={text}: a value is missing")
        return values
    return [each.partition("=")[2] for each in swept(f"{key}={text}")]


def _group(key: str) -> str:
    return key.lstrip("+").partition(".")[0]


def _word(key: str, value: str) -> str:
    """How a value appears in a case's name."""
    return value if key in ("backbone", "model", "precision") else f"{key.split('.')[-1]}={value}"
