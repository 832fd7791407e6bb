"""``sparse-cmr3d eval``."""

from typing import TYPE_CHECKING

from sparse_cmr3d.cli.overrides import settings_parser
from sparse_cmr3d.errors import InputError

if TYPE_CHECKING:
    from omegaconf import DictConfig

    from sparse_cmr3d.training.results import Evaluation


def run(arguments: list[str]) -> int:
    parser = settings_parser("eval", "Score a model, or saved predictions, on a dataset.", "eval")
    options = parser.parse_intermixed_args(arguments)

    from sparse_cmr3d.config.compose import compose
    from sparse_cmr3d.reports.console import console
    from sparse_cmr3d.runtime.devices import find_device
    from sparse_cmr3d.runtime.distributed import joined

    of_model = [text for text in options.overrides if text.startswith(("model.", "backbone."))]
    rest = [text for text in options.overrides if text not in of_model]
    for text in rest:
        if text.startswith(("model=", "backbone=", "input.")):
            raise InputError(f"{text}: the architecture and its input come from the model file")
        if text.startswith(("experiment=", "recipe=", "seeds=")):
            raise InputError(f"{text} is for training: name the data to score, as in data=rooms")
    config = compose(*rest, name="eval", folder=options.config_dir)
    if bool(config.checkpoint) == bool(config.predictions):
        raise InputError("give one of checkpoint=FILE and predictions=DIR")
    if config.predictions and of_model:
        raise InputError(f"{of_model[0]}: saved predictions have no model to change")
    with joined(find_device(config.device)):
        if config.checkpoint:
            evaluation = _score_model(config, of_model)
        else:
            evaluation = _score_files(config, any(text.startswith("protocol") for text in rest))
        console().print(evaluation.table())
        if config.out:
            evaluation.save(config.out)
            console().print(f"Saved in {config.out}")
    return 0


def _score_model(config: "DictConfig", changes: list[str]) -> "Evaluation":
    from rich.progress import Progress

    from sparse_cmr3d.config.compose import build
    from sparse_cmr3d.data.build import build_scenes
    from sparse_cmr3d.data.loading import default_workers
    from sparse_cmr3d.inference.predictor import Predictor
    from sparse_cmr3d.model_file import ModelFile
    from sparse_cmr3d.reports.console import console
    from sparse_cmr3d.runtime.distributed import world_size
    from sparse_cmr3d.training.evaluation import evaluate

    model = ModelFile.load(config.checkpoint).reconfigured(changes)
    scenes, screen = build_scenes(config, config.split), console()
    screen.print(f"Data: {scenes.description}")
    predictor = Predictor(model, config.device, config.precision)
    with Progress(console=screen, transient=True, disable=not screen.is_terminal) as progress:
        task = progress.add_task("detecting", total=len(scenes))
        return evaluate(
            predictor,
            scenes,
            preprocess=model.preprocess,
            classes=model.classes,
            protocol=build("protocol", config.protocol),
            threshold=model.threshold if config.threshold is None else config.threshold,
            seed=config.seed,
            workers=default_workers(predictor.device) if config.workers is None else config.workers,
            advance=lambda done: progress.advance(task, done * world_size()),
        )


def _score_files(config: "DictConfig", protocol_given: bool) -> "Evaluation":
    from sparse_cmr3d.config.compose import build
    from sparse_cmr3d.data.build import build_scenes
    from sparse_cmr3d.reports.console import console
    from sparse_cmr3d.training.evaluation import rescore

    scenes = build_scenes(config, config.split)
    console().print(f"Data: {scenes.description}")
    protocol = build("protocol", config.protocol) if protocol_given else None
    return rescore(config.predictions, scenes, protocol, threshold=config.threshold)
