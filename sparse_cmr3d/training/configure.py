"""The config of a training run: new, resumed, or starting from a model file."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path
from secrets import token_hex

from hydra.core.config_store import ConfigStore
from omegaconf import DictConfig, OmegaConf

from sparse_cmr3d.config.build import locate
from sparse_cmr3d.config.compose import Source, checked
from sparse_cmr3d.config.overrides import choices_in, escaped, for_hydra, key_of, override, swept
from sparse_cmr3d.errors import InputError
from sparse_cmr3d.model_file import ModelFile
from sparse_cmr3d.training.run import Run

# A checkpoint fixes these.
FIXED = (
    *("model", "backbone", "seeds", "input", "extras", "primitives"),
    *("seed", "init", "finetune", "train.batch_size", "train.optimizer"),
)
# Without one of these, init= brings its own architecture.
ARCHITECTURE = {"model", "backbone", "experiment", "row"}
# What must be known before the rest can be composed.
OUTLINE = ("init", "resume", "out", "device", "hydra.mode")


@dataclass
class Command:
    """A command line of ``train``."""

    typed: Sequence[str]
    source: Source

    def __post_init__(self) -> None:
        self.overrides = for_hydra(self.typed)  # with the choices that init= implies
        self.choices = [swept(text)[0] for text in choices_in(self.overrides)]
        early = [swept(text)[0] for text in self.overrides if key_of(text) in OUTLINE]
        self.outline = self.source.load([*self.choices, *early])
        if "train" not in self.outline:
            raise InputError(f"{self.source.name}.yaml must have `config` among its defaults")
        if self.outline.init and not self.outline.resume:
            self.overrides = [*self._implied(), *self.overrides]

    def config(self) -> DictConfig:
        """That of the one run that it describes."""
        if self.outline.resume:
            return self._resumed(Run(Path(self.outline.resume).expanduser()))
        return settled(self.source.compose_spelt(self.overrides), self.overrides)

    def _implied(self) -> list[str]:
        named, chosen = set(map(key_of, self.choices)), self.outline.hydra.runtime.choices
        implied = []
        if (chosen.data, chosen.recipe) == ("folder", "paper") and "recipe" not in named:
            implied.append("recipe=finetune")
        if not named & ARCHITECTURE:
            for text in self.overrides:
                if key_of(text).partition(".")[0] == "seeds":
                    raise InputError(
                        f"{text}: the init= model keeps its seeds unless you name a backbone="
                    )
            implied += self._offer(ModelFile.load(self.outline.init))
        return implied

    def _offer(self, start: ModelFile) -> list[str]:
        """Give Hydra a model's architecture as options called ``init``, and choose them."""
        losses = [
            f"/loss/{name}"
            for name in self.source.options("loss")
            if self._loss_of(name) is start.network.head.loss
        ]
        model = {"model": start.architecture["model"], "input": asdict(start.preprocess)}
        nodes = {
            "model": {"defaults": [*losses[:1], "_self_"], **model},
            "backbone": {"backbone": start.architecture["backbone"]},
            "seeds": {},
        }
        for group, node in nodes.items():
            ConfigStore.instance().store("init", node, group, "_global_")
        return [f"{group}=init" for group in nodes]

    def _loss_of(self, name: str) -> object:
        config = Source(f"loss/{name}", self.source.folder).load([])
        try:
            return locate(OmegaConf.select(config, "loss._target_"))
        except InputError:  # another model's, which need not be installed
            return None

    def _resumed(self, run: Run) -> DictConfig:
        saved = checked(run.config())
        first = list(saved.choices)
        if set(self.choices) - set(first):
            before, now = (self.source.load(groups) for groups in (first, first + self.choices))
            if any(now.get(key) != before.get(key) for key in {*now, *before} - {"hydra"}):
                groups = " ".join(first) or "the default groups"
                raise InputError(f"{run.folder} was started with {groups}")
        config = saved.copy()
        config.out = None
        values = [text for text in self.typed if not choices_in([text])]
        config = _anchored(checked(override(config, values)))
        if config.out and Path(config.out).expanduser().resolve() != run.folder.resolve():
            raise InputError(f"a run resumes in its own folder: leave out out={config.out}")
        config.out = config.resume = escaped(str(run.folder))
        saved = _anchored(saved)
        for key in FIXED:
            if OmegaConf.select(config, key) != OmegaConf.select(saved, key):
                raise InputError(f"{key} cannot change when resuming: use init= to start a new run")
        return config


def configure(overrides: Sequence[str], folder: Path | None = None) -> DictConfig:
    """The config that `train` takes. ``folder`` holds further config groups."""
    return Command(overrides, Source(folder=folder)).config()


def settled(config: DictConfig, overrides: Sequence[str]) -> DictConfig:
    """A job's config as its run keeps it: checked, with its folder and the groups it was given."""
    config = checked(config)
    config.choices = [text for text in choices_in(overrides) if not text.endswith("=init")]
    config.out = escaped(config.out or new_folder())
    return _anchored(config)


def new_folder() -> str:
    """The jobs of an array start in the same second, so the time is not enough."""
    return f"runs/{datetime.now():%Y-%m-%d_%H-%M-%S}_{token_hex(2)}"


def _anchored(config: DictConfig) -> DictConfig:
    """With absolute paths, since a run may be resumed from another folder."""
    for key in ("data.root", "data.meshes", "init"):
        path = OmegaConf.select(config, key)
        if path and (key, path) != ("init", "pretrained"):
            OmegaConf.update(config, key, escaped(str(Path(path).expanduser().absolute())))
    return config
