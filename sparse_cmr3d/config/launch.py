"""Handing a command line to Hydra, whose flags, sweeper and launchers then apply."""

import os
import sys
from collections.abc import Callable, Sequence
from unittest.mock import patch

import hydra
from omegaconf import DictConfig

from sparse_cmr3d.config.compose import PACKAGE, VERSION_BASE, Source, own_hydra
from sparse_cmr3d.errors import InputError


def launch(
    task: Callable[[DictConfig], object],
    source: Source,
    overrides: Sequence[str],
    flags: Sequence[str] = (),
) -> None:
    """Call ``task`` with the config of each job. ``overrides`` are in Hydra's grammar."""
    failures: list[Exception] = []

    def job(config: DictConfig) -> object:
        try:
            return task(config)
        except (InputError, OSError) as error:
            if "--multirun" in flags:  # the job may be in another process
                raise
            failures.append(error)  # Hydra would add lines of its own
            return None

    folder = [f"--config-dir={source.folder}"] if source.folder else []
    with (
        own_hydra(),
        patch.object(sys, "argv", [sys.argv[0], *flags, *folder, *overrides]),
        patch.dict(os.environ, HYDRA_FULL_ERROR="1"),  # raise, rather than print and exit
        source.explaining(overrides),
    ):
        hydra.main(f"pkg://{PACKAGE}", source.name, VERSION_BASE)(job)()
    for error in failures:
        raise error
