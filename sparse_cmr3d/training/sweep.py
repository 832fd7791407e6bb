"""Many runs from one command, and a table of their scores."""

import json
from collections.abc import Sequence
from itertools import product, zip_longest
from pathlib import Path
from statistics import mean, stdev
from typing import Any, NamedTuple
from urllib.parse import quote

from omegaconf import DictConfig
from rich.box import SIMPLE_HEAD
from rich.table import Table

from sparse_cmr3d.config.compose import parse, plain
from sparse_cmr3d.config.settings import is_path
from sparse_cmr3d.errors import InputError
from sparse_cmr3d.reports.console import console
from sparse_cmr3d.training.configure import configure
from sparse_cmr3d.training.run import Run
from sparse_cmr3d.training.train import train

# How or where a run was made, which does not change what it is.
INCIDENTAL = ("sweep", "choices", "out", "resume", "device", "workers")


class Row(NamedTuple):
    name: str
    overrides: list[str]
    paper: list[str]  # the published figure of each metric


def sweep(overrides: Sequence[str], folder: Path | None = None) -> Table:
    """Train every combination of overrides such as ``seed=0,1`` with every row of the preset.

    Runs that ``out`` already holds are resumed or, if they are finished, only read.
    """
    given = [_choices(text) for text in overrides]
    fixed = [options[0] for options in given if len(options) == 1]
    config = configure(fixed, folder)
    preset: dict[str, Any] = plain(config.sweep) if "sweep" in config else {}
    presets = preset.get("rows", [{"name": "", "overrides": []}])
    # A single value is an axis too where a row would undo it: it wins, and shows in the row's name.
    of_rows = {_key(text) for row in presets for text in row["overrides"]}
    seeds, axes = [f"seed={seed}" for seed in preset.get("seeds", [config.seed])], []
    for options in given:
        if _key(options[0]) == "seed":
            seeds = options
        elif len(options) > 1 or _key(options[0]) in of_rows:
            axes.append(options)
    rows = [
        Row(" ".join([row["name"], *more]), [*row["overrides"], *more], row.get("paper", []))
        for row in presets
        for more in product(*axes)
    ]

    def run_config(row: Row, seed: str) -> DictConfig:
        out = Path(config.out, quote(",".join(sorted(row.overrides)), "=,[]"), seed)
        return configure([*fixed, *row.overrides, seed, f"out={out}"], folder)

    # Every config is checked before the first run starts.
    configs = [[run_config(row, seed) for seed in seeds] for row in rows]
    results = [[_finish(run) for run in runs] for runs in configs]
    return _summary(rows, results, preset.get("metrics", ["mAP@0.25", "mAP@0.5", "m-RMSE"]))


def _key(text: str) -> str:
    return text.partition("=")[0].lstrip("+")


def _choices(text: str) -> list[str]:
    key = text.partition("=")[0]
    if is_path(key) or not parse(text).is_sweep_override():
        return [text]
    return [f"{key}={value}" for value in parse(text).sweep_string_iterator()]


def _finish(config: DictConfig) -> dict[str, Any]:
    """A run's metrics, after whatever training it still needs."""
    run = Run(Path(config.out).expanduser())
    if run.exists:
        saved = run.config()
        for key in config:
            if key not in INCIDENTAL and config[key] != saved.get(key):
                raise InputError(
                    f"{run.folder} holds a run with another {key!s}: name another out="
                )
        if (run.folder / "metrics.json").exists():
            return json.loads((run.folder / "metrics.json").read_text())
        config.resume = config.out
    console().rule(str(run.folder))
    return train(config).metrics


def _summary(rows: list[Row], results: list[list[dict[str, Any]]], metrics: list[str]) -> Table:
    published = any(row.paper for row in rows)
    data = " or ".join(dict.fromkeys(run["data"] for runs in results for run in runs))
    caption = f"Best (mean ± s.d.) of {len(results[0])} seeds, on {data}"
    table = Table("", caption=caption, box=SIMPLE_HEAD)
    for metric in metrics:
        table.add_column(metric, justify="right")
        if published:
            table.add_column("paper, ScanNet", justify="right", style="dim")

    def add(name: str, runs: list[dict[str, Any]], paper: Sequence[str] = ()) -> None:
        cells = []
        for metric, figure in zip_longest(metrics, paper, fillvalue=""):
            cells.append(_cell(metric, [run[metric] for run in runs if run[metric] is not None]))
            cells += [figure] if published else []
        table.add_row(name, *cells)

    for row, runs in zip(rows, results, strict=True):
        add(row.name, runs, row.paper)
        stages = list(runs[0]["per_stage"])
        for stage in stages[:-1] if len(stages) > 2 else ():  # a cascade's earlier stages
            add(f"  {stage}", [run["per_stage"][stage] for run in runs])
    return table


def _cell(metric: str, values: list[float]) -> str:
    if not values:
        return "absent"
    best, digits = (min, 3) if "RMSE" in metric else (max, 1)
    spread = f" ± {stdev(values):.{digits}f}" if len(values) > 1 else ""
    return f"{best(values):.{digits}f} ({mean(values):.{digits}f}{spread})"
