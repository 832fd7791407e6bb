"""What ``eval`` does with its config."""

import json
import math
from collections.abc import Sequence
from pathlib import Path

from omegaconf import DictConfig

from sparse_cmr3d.config import schema
from sparse_cmr3d.config.build import build
from sparse_cmr3d.config.compose import checked, plain
from sparse_cmr3d.data.build import build_scenes
from sparse_cmr3d.data.scene import Scenes
from sparse_cmr3d.errors import InputError
from sparse_cmr3d.model_file import ModelFile
from sparse_cmr3d.reports.console import console, progress
from sparse_cmr3d.runtime.devices import find_device
from sparse_cmr3d.runtime.distributed import gather, joined, world_size
from sparse_cmr3d.training.evaluation import rescore
from sparse_cmr3d.training.results import Evaluation, check_out
from sparse_cmr3d.training.summary import side_by_side
from sparse_cmr3d.training.validation import Scorer


def score(config: DictConfig, changes: Sequence[str] = (), protocol_given: bool = False) -> None:
    """``changes`` are overrides of the model's own settings."""
    config, say = checked(config, schema.Eval), console().print
    if bool(config.checkpoint) == bool(config.predictions):
        raise InputError("give one of checkpoint=FILE and predictions=DIR")
    if config.predictions and changes:
        raise InputError(f"{changes[0]}: saved predictions have no model to change")
    with joined(find_device(config.device)):
        model = config.checkpoint and ModelFile.load(config.checkpoint).reconfigured(changes)
        scenes = build_scenes(config, config.split, model.preprocess.voxel if model else None)
        say(f"Data: {scenes.description}")
        # Another command's results are not this one's to replace.
        same = plain(config) | dict.fromkeys(("out", "device", "workers"))
        owner = f"eval {Path.cwd()} {json.dumps(same)} {changes}"
        names = [config.checkpoint] if model else _folders(plain(config)["predictions"])
        outs = _outs(config.out, names)
        for out in outs:
            check_out(out, owner, scenes if model else None)
        gather(None)  # no process writes while another still checks

        if model:
            results = [_score_model(config, model, scenes)]
        else:
            protocol = build("protocol", config.protocol) if protocol_given else None
            results = [rescore(x, scenes, protocol, threshold=config.threshold) for x in names]
        if len(results) == 1:
            say(results[0].table())
        else:
            columns = {name: each.metrics for name, each in zip(names, results, strict=True)}
            say(side_by_side(columns, scenes.description))
            say("Counted above " + " and ".join(f"{each.threshold:g}" for each in results))
        for out, result in zip(outs, results, strict=False):
            result.save(out, owner=owner)
            say(f"Saved in {out}")


def _folders(given: str | list[str]) -> list[str]:
    """``a,b`` and ``[a,b]`` are two folders, unless one has that name."""
    if isinstance(given, str) and not Path(given).expanduser().exists():
        given = [name.strip() for name in given.strip("[]").split(",")]
    names = [given] if isinstance(given, str) else given
    if not all(names) or len(set(names)) < len(names):
        raise InputError(f"predictions= takes different folders, not {','.join(names)}")
    return names


def _outs(out: str | None, names: list[str]) -> list[Path]:
    """Where each result goes: several get a numbered folder each."""
    if not out:
        return []
    several = [f"{number}-{Path(name).name}" for number, name in enumerate(names, 1)]
    return [Path(out).expanduser() / name for name in (several if len(names) > 1 else [""])]


def _score_model(config: DictConfig, model: ModelFile, scenes: Scenes) -> Evaluation:
    model.threshold = model.threshold if config.threshold is None else config.threshold
    with progress(console(), math.ceil(len(scenes) / world_size())) as advance:
        result = Scorer(config)(model, scenes, seed=config.seed, advance=advance)
    result.about |= {"model": config.checkpoint, "switches": model.network.head.switches()}
    return result
