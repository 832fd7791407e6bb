"""A training run: building its parts from a config, and scoring what it made."""

from dataclasses import is_dataclass
from pathlib import Path
from typing import Any, get_args, get_type_hints

import torch
from hydra.utils import get_class
from omegaconf import DictConfig

from sparse_cmr3d.config.compose import build, explained, plain
from sparse_cmr3d.data.augment import Augment
from sparse_cmr3d.data.batch import Batches
from sparse_cmr3d.data.build import build_scenes
from sparse_cmr3d.data.collate import Collate
from sparse_cmr3d.data.loading import default_workers
from sparse_cmr3d.data.scene import Scenes
from sparse_cmr3d.errors import InputError
from sparse_cmr3d.inference.predictor import Predictor
from sparse_cmr3d.losses import Criterion
from sparse_cmr3d.model_file import ModelFile
from sparse_cmr3d.reports.console import console
from sparse_cmr3d.runtime.devices import find_device
from sparse_cmr3d.runtime.distributed import gather, rank, world_size
from sparse_cmr3d.training.evaluation import evaluate
from sparse_cmr3d.training.finetune import adopt_weights
from sparse_cmr3d.training.loop import Loop
from sparse_cmr3d.training.monitor import Monitor
from sparse_cmr3d.training.results import Evaluation
from sparse_cmr3d.training.run import Checkpoint, Run
from sparse_cmr3d.training.step import Step


def train(config: DictConfig) -> Evaluation:
    """Train as the config says, in the folder ``config.out``, and score the result."""
    device, settings, say = find_device(config.device), config.train, console().print
    workers = default_workers(device) if config.workers is None else config.workers
    run = Run(Path(gather(config.out)[0]).expanduser())
    if any(gather(run.exists)) and not config.resume:
        raise InputError(f"{run.folder} holds a run: name another out=, or resume={run.folder}")
    if settings.batch_size % world_size():
        raise InputError(
            f"train.batch_size={settings.batch_size} does not divide among {world_size()} processes"
        )
    scenes = build_scenes(config, "train")
    held_out = build_scenes(config, config.data.val_split)
    say(f"Data: {scenes.description}\nScored on: {held_out.description}")

    resumed = any(gather(run.has_weights))
    start, model, adam = run.load() if resumed else Checkpoint(0, new_model(config, scenes), {})
    if model.classes != scenes.classes:
        raise InputError(f"{run.folder} was trained on other classes: fine-tune it with init=")
    model.threshold = model.threshold if settings.threshold is None else settings.threshold
    step, batches = build_step(config, model, device), build_batches(config, model, scenes)
    step.optimizer.load_state_dict(step.optimizer.state_dict() | {"state": adam})
    schedule = build("schedule", plain(config.schedule))
    protocol = build("protocol", config.protocol)
    steps = settings.epochs * batches.steps_per_epoch
    steps = steps if settings.max_steps is None else min(steps, settings.max_steps)
    parameters = sum(parameter.numel() for parameter in model.network.parameters())
    say(
        f"{parameters:,} parameters; {steps:,} steps of {settings.batch_size} scenes; "
        f"{device}, {config.precision}; in {run.folder}" + (f", from step {start}" if start else "")
    )

    def save(done: int) -> None:
        run.save(Checkpoint(done, model, step.optimizer.state_dict()["state"]))

    def validate(done: int) -> Evaluation:
        evaluation = evaluate(
            Predictor(model, device, config.precision),
            held_out,
            preprocess=model.preprocess,
            classes=model.classes,
            protocol=protocol,
            threshold=model.threshold,
            workers=workers,
        )
        if settings.threshold is None:
            model.threshold = evaluation.best_threshold()
            evaluation = evaluation.at_threshold(model.threshold)
        monitor.evaluated(done, evaluation)
        return evaluation

    batches(start)  # data that does not suit the model is refused before the folder is taken
    run.begin(config)
    save(start)
    with Monitor(run.folder, start, steps, settings.batch_size) as monitor:
        limits = settings.eval_every, settings.save_minutes, settings.nan_patience
        loop = Loop(step, batches, schedule, steps, workers, monitor, save, validate, *limits)
        try:
            loop.run(start)
            evaluation = validate(max(start, steps))
        except KeyboardInterrupt:
            monitor.say(f"Stopped and saved. To go on: resume={run.folder}")
            raise
    save(max(start, steps))
    evaluation.save(run.folder, predictions=False, report=False)
    say(evaluation.table())
    return evaluation


def new_model(config: DictConfig, scenes: Scenes) -> ModelFile:
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(config.seed)
        sizes = scenes.mean_sizes().tolist()
        model = ModelFile.create(config, scenes.classes, sizes, scenes.oriented)
    if config.init:
        donor = ModelFile.load(config.init)
        share, model.threshold = adopt_weights(model, donor), donor.threshold
        console().print(f"Starting from {config.init}: {share:.1%} of the weights")
    return model


def build_criterion(config: DictConfig, model: ModelFile) -> Criterion:
    """The config's ``loss`` or, where it names none, the head's own."""
    settings = plain(config.loss) if config.get("loss") else {}
    with explained("loss"):
        loss = get_class(settings.pop("_target_")) if "_target_" in settings else None
        loss = loss or model.network.head.loss
        return loss(model.network.head, **_records(loss, settings))


def _records(target: type, settings: dict[str, Any]) -> dict[str, Any]:
    """Where the constructor takes a dataclass, build one from its settings."""
    hints = get_type_hints(target.__init__)  # type: ignore[misc]
    for name, value in settings.items():
        for kind in filter(is_dataclass, (hints.get(name), *get_args(hints.get(name)))):
            settings[name] = kind(**value)  # type: ignore[operator]
    return settings


def build_step(config: DictConfig, model: ModelFile, device: torch.device) -> Step:
    decay, clip = config.train.weight_decay, config.train.clip
    criterion = build_criterion(config, model)
    return Step(model.network, criterion, device, config.precision, decay, clip)


def build_batches(config: DictConfig, model: ModelFile, scenes: Scenes) -> Batches:
    with explained("augment"):
        augment = Augment(**plain(config.augment)) if config.augment else None
    collate = Collate(model.network, build_criterion(config, model), augment)
    return Batches(scenes, collate, config.train.batch_size, config.seed, rank(), world_size())
