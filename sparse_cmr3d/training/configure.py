"""The config of a training run: new, resumed, or starting from a model file."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime
from pathlib import Path

from omegaconf import DictConfig, OmegaConf, open_dict

from sparse_cmr3d.config import choose, override, split
from sparse_cmr3d.errors import InputError
from sparse_cmr3d.model_file import ModelFile
from sparse_cmr3d.training.run import Run

# A checkpoint fixes these.
FIXED = ("model", "backbone", "seeds", "input", "seed", "init", "train.batch_size")


def configure(overrides: Sequence[str], folder: Path | None = None) -> DictConfig:
    """``folder`` holds further config groups."""
    choices, values = split(overrides)
    config = choose(choices, folder=folder)
    override(config, [text for text in values if text.startswith(("resume=", "init="))])
    if config.resume:
        return _resumed(Run(Path(config.resume).expanduser()), choices, values, folder)
    names_architecture = any(c.startswith(("model=", "backbone=", "experiment=")) for c in choices)
    with open_dict(config):
        config.choices = choices
        if config.init and not names_architecture:
            donor = ModelFile.load(config.init)
            config.model = donor.architecture["model"] | {"heading_bins": None}
            config.backbone, config.input = donor.architecture["backbone"], asdict(donor.preprocess)
    override(config, values)
    config.out = config.out or f"runs/{datetime.now():%Y-%m-%d_%H-%M-%S}"
    return config


def _resumed(run: Run, choices: list[str], values: list[str], folder: Path | None) -> DictConfig:
    saved = run.config()
    first = list(saved.choices)
    if set(choices) - set(first) and choose(first + choices, folder=folder) != choose(
        first, folder=folder
    ):
        raise InputError(f"{run.folder} was started with {' '.join(first) or 'the default groups'}")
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
