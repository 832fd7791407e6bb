"""``sparse-cmr3d train``."""

import os

from sparse_cmr3d.cli.overrides import parse_with_hydra
from sparse_cmr3d.errors import InputError


def run(arguments: list[str]) -> int:
    options = parse_with_hydra("train", "Train a model, then score it.", "config", arguments)

    from hydra.types import RunMode
    from omegaconf import OmegaConf

    from sparse_cmr3d.config.compose import Source
    from sparse_cmr3d.config.launch import launch
    from sparse_cmr3d.runtime.devices import find_device
    from sparse_cmr3d.runtime.distributed import joined
    from sparse_cmr3d.training.configure import Command, settled
    from sparse_cmr3d.training.sweep import sweep
    from sparse_cmr3d.training.train import train

    command = Command(options.overrides, Source(options.config_name, options.config_dir))
    outline, source, overrides = command.outline, command.source, command.overrides
    if outline.resume and options.multirun:
        raise InputError("resume= takes one run: to resume a sweep, repeat its command")
    if outline.resume and options.show:
        print(OmegaConf.to_yaml(command.config()), end="")
    elif options.show:
        launch(train, source, overrides, options.show)
    else:
        # A launcher's jobs may find a device that this machine lacks.
        with joined(find_device(outline.device if "RANK" in os.environ else "cpu")):
            if outline.resume:
                train(command.config())
            elif options.multirun or outline.hydra.mode == RunMode.MULTIRUN:
                sweep(command)
            else:
                launch(lambda config: train(settled(config, overrides)), source, overrides)
    return 0
