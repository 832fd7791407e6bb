"""The config of a training run: new, resumed, or starting from a model file."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from secrets import token_hex

from omegaconf import DictConfig, OmegaConf, open_dict

from sparse_cmr3d.config.compose import choose, override, split
from sparse_cmr3d.config.settings import assign
from sparse_cmr3d.errors import InputError
from sparse_cmr3d.model_file import ModelFile
from sparse_cmr3d.training.run import Run

# A checkpoint fixes these.
FIXED = ("model", "backbone", "seeds", "input", "seed", "init", "train.batch_size")
# Without one of these, init= brings its own architecture.
ARCHITECTURE = ("model=", "backbone=", "experiment=")


def configure(overrides: Sequence[str], folder: Path | None = None) -> DictConfig:
    """``folder`` holds further config groups."""
    choices, values = split(overrides)
    config = choose(choices, folder=folder)
    override(config, [text for text in values if text.lstrip("+").startswith(("resume=", "init="))])
    if config.resume:
        config = _resumed(Run(Path(config.resume).expanduser()), choices, values, folder)
    else:
        with open_dict(config):
            config.choices = choices
        if config.init and not any(choice.startswith(ARCHITECTURE) for choice in choices):
            _keep_architecture(config, overrides)
        override(config, values)
        # The jobs of an array start in the same second.
        config.out = config.out or f"runs/{datetime.now():%Y-%m-%d_%H-%M-%S}_{token_hex(2)}"
    for key in ("data.root", "data.meshes"):  # a run may be resumed from another folder
        if path := OmegaConf.select(config, key):
            assign(config, key, str(Path(path).expanduser().absolute()))
    return config


def _keep_architecture(config: DictConfig, overrides: Sequence[str]) -> None:
    for text in overrides:
        if text.lstrip("+").startswith(("seeds=", "seeds.")):
            raise InputError(f"{text}: the init= model keeps its seeds unless you name a backbone=")
    donor = ModelFile.load(config.init)
    with open_dict(config):
        config.model = donor.architecture["model"]
        if "heading_bins" in config.model:
            config.model.heading_bins = None
        if config.loss._target_ != f"sparse_cmr3d.losses.{donor.network.head.loss.__name__}":
            config.loss = None
        config.backbone, config.input = donor.architecture["backbone"], asdict(donor.preprocess)


def _resumed(run: Run, choices: list[str], values: list[str], folder: Path | None) -> DictConfig:
    saved = run.config()
    first = list(saved.choices)
    if set(choices) - set(first):
        before, now = (choose(groups, folder=folder) for groups in (first, first + choices))
        if now != before:
            groups = " ".join(first) or "the default groups"
            raise InputError(f"{run.folder} was started with {groups}")
    config = run.config()
    config.out = config.resume = None
    override(config, values)
    if config.out and Path(config.out).expanduser().resolve() != run.folder.resolve():
        raise InputError(f"a run resumes in its own folder: leave out out={config.out}")
    config.out = config.resume
    for key in FIXED:
        if OmegaConf.select(config, key) != OmegaConf.select(saved, key):
            raise InputError(f"{key} cannot change when resuming: use init= to start a new run")
    return config
