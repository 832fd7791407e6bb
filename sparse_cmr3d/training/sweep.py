"""Many runs from one command, by Hydra's sweeper and launcher."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from sparse_cmr3d.config.compose import plain
from sparse_cmr3d.config.launch import launch
from sparse_cmr3d.config.overrides import escaped, flatten, key_of, parse, quoted, swept
from sparse_cmr3d.errors import InputError
from sparse_cmr3d.reports.console import console
from sparse_cmr3d.runtime.distributed import gather, rank
from sparse_cmr3d.runtime.files import replacing
from sparse_cmr3d.runtime.memory import keep_freed_memory
from sparse_cmr3d.training.configure import Command, new_folder, settled
from sparse_cmr3d.training.results import METRICS
from sparse_cmr3d.training.run import Run
from sparse_cmr3d.training.summary import Result, summary
from sparse_cmr3d.training.train import train

# How or where a run was made, which does not change what it is.
INCIDENTAL = ("sweep", "choices", "out", "resume", "device", "workers")


def sweep(command: Command) -> None:
    """Train every job that Hydra makes of a command, and print a table of their scores.

    Runs that ``out`` already holds are resumed or, if they are finished, only read.
    """
    preset = command.outline.hydra.sweeper.get("params") or {}
    given = [f"{key}={values}" for key, values in preset.items()] + command.overrides
    given = list({key_of(text): text for text in given}.values())
    config = _check_each_value(command, given)
    out = Path(gather(config.out or new_folder())[0]).expanduser().absolute()
    # What tells runs apart. A model or a backbone that replaces a table's own shows too.
    keys = {key_of(text) for text in given if parse(text).is_sweep_override()}
    keys |= {"row", "model", "backbone"} if "row" in map(key_of, given) else set()
    logs = out / "multirun" / gather(Path(new_folder()).name)[0]
    console().print(f"Runs in {out}, and the launcher's files in {logs}")

    overrides = [*command.overrides, f"hydra.sweep.dir={quoted(str(logs))}"]
    launch(Job(out, logs, keys - {"seed"}).run, command.source, overrides, ["--multirun"])
    if rank() == 0:
        notes = sorted(logs.glob("*.json"), key=lambda path: int(path.stem))
        results = [Result(**json.loads(path.read_text())) for path in notes]
        if finished := [result for result in results if result.metrics]:
            console().print(summary(finished, **plain(config.sweep)))
        if errors := [result.error for result in results if result.error]:
            raise InputError(f"{len(errors)} of {len(results)} runs failed, the first: {errors[0]}")


@dataclass
class Job:
    """A launcher may run it on another machine, so it answers by a file in ``logs``."""

    out: Path
    logs: Path
    keys: set[str]

    def run(self, config: DictConfig) -> float | None:
        """Returns the first of ``sweep.metrics``, for a sweeper that optimises."""
        keep_freed_memory(of_any_size=True)
        hydra = HydraConfig.get()
        overrides = [text for text in hydra.overrides.task if key_of(text) in self.keys]
        result = Result(overrides)
        try:
            config = settled(config, list(hydra.overrides.task))
            folder = self.out / quote(",".join(sorted(overrides)), "=,[]") / f"seed={config.seed}"
            config.out = escaped(str(folder))
            result.metrics = _finish(config)
        except (InputError, OSError) as error:
            result.error = str(error)
        if rank() == 0:
            with replacing(self.logs / f"{hydra.job.num}.json") as partial:
                partial.write_text(json.dumps(vars(result)))
        return result.metrics.get(config.sweep.metrics[0]) if result.metrics else None


def _check_each_value(command: Command, given: Sequence[str]) -> DictConfig:
    """Compose the first job, and that job with each other value, before any of them starts."""
    axes = [swept(text) for text in given if not parse(text).is_interval_sweep()]
    first = [values[0] for values in axes]
    for place, values in enumerate(axes):
        for text in values[1:] if key_of(values[0]) != "seed" else ():
            command.source.compose_spelt([*first[:place], text, *first[place + 1 :]])
    return command.source.compose_spelt(first)


def _finish(config: DictConfig) -> dict[str, Any]:
    """A run's metrics, after whatever training it still needs."""
    run = Run(Path(config.out))
    if any(gather(run.exists)):
        saved, wanted = (dict(flatten(plain(each))) for each in (run.config(), config))
        # An earlier release's run lacks the settings that have been added since.
        for key in saved if "extras" not in saved else saved | wanted:
            same = saved.get(key) == wanted.get(key) or isinstance(saved.get(key), dict)
            if not same and key.partition(".")[0] not in INCIDENTAL:
                raise InputError(f"{run.folder} holds a run with another {key}: name another out=")
        if (run.folder / METRICS).exists():
            return json.loads((run.folder / METRICS).read_text())
        config.resume = escaped(config.out)
    console().rule(str(run.folder))
    return train(config).metrics
