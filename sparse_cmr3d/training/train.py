"""A training run: building its parts from a config, and scoring what it made."""

import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import torch
from omegaconf import DictConfig
from torch import Tensor

from sparse_cmr3d.config.build import bind, build, explained, locate
from sparse_cmr3d.config.compose import plain
from sparse_cmr3d.data.augment import Augment
from sparse_cmr3d.data.batch import Batches
from sparse_cmr3d.data.build import build_scenes
from sparse_cmr3d.data.collate import Collate
from sparse_cmr3d.data.scene import Scenes
from sparse_cmr3d.errors import InputError
from sparse_cmr3d.losses import Criterion
from sparse_cmr3d.model_file import NAME, ModelFile
from sparse_cmr3d.reports.console import console
from sparse_cmr3d.runtime.distributed import gather, rank, world_size
from sparse_cmr3d.training.finetune import adopt_weights, faster_for_new_weights
from sparse_cmr3d.training.loop import Loop
from sparse_cmr3d.training.monitor import Monitor
from sparse_cmr3d.training.replay import Replay
from sparse_cmr3d.training.results import Evaluation
from sparse_cmr3d.training.run import Checkpoint, Run
from sparse_cmr3d.training.schedule import Budget
from sparse_cmr3d.training.step import Step
from sparse_cmr3d.training.validation import Scorer, Validation, before_and_after


def train(config: DictConfig) -> Evaluation:
    """Train as the config says, in the folder ``config.out``, and score the result."""
    settings, scorer, say = config.train, Scorer(config), console().print
    run = Run(Path(gather(config.out)[0]).expanduser())
    if not config.resume:
        run.check_unused()
    if settings.batch_size % world_size():
        raise InputError(
            f"train.batch_size={settings.batch_size} does not divide among {world_size()} processes"
        )
    if config.finetune and not config.init:
        raise InputError("this recipe fine-tunes a model: give init=FILE, or init=pretrained")
    resumed = any(gather(run.has_weights))
    start = (
        ModelFile.load(config.init) if config.init and (config.finetune or not resumed) else None
    )

    # Turned and scaled, points a whole voxel apart would leave holes.
    voxel = config.input.get("voxel")
    own = build_scenes(config, "train", voxel and voxel / 2)
    held_out = build_scenes(config, config.data.val_split, voxel)
    say(f"Data: {own.description}\nScored on: {held_out.description}")
    replay = (
        Replay(own, start, config.finetune, scorer.device) if start and config.finetune else None
    )
    scenes = replay or own

    state = run.load() if resumed else Checkpoint(new_model(config, scenes, start))
    model = state.model
    if model.classes != scenes.classes:
        raise InputError(f"{run.folder} was trained on other classes: fine-tune it with init=")
    model.threshold = model.threshold if settings.threshold is None else settings.threshold
    rates = None
    if start and replay:
        say(replay.description)
        rates = faster_for_new_weights(model, start, config.finetune.new_weights_rate)
    step = build_step(config, model, scorer.device, rates)
    step.restore(state.optimizers)
    batches, schedule = build_batches(config, model, scenes), build("schedule", config.schedule)
    budget = _budget(settings, batches.steps_per_epoch, state.seconds)
    batches(state.step)  # data that does not suit the model is refused before the folder is taken
    say(_plan(config, state, budget, scorer.device, run))

    # A fine-tune keeps the starting model's threshold, which a few scans could not improve on.
    picks = settings.threshold is None and not replay
    rooms = replay.held_out_rooms if replay else None
    validation = Validation(scorer, state, own, held_out, picks, bool(replay), rooms)

    def save(done: int, scores: Evaluation | None = None) -> None:
        state.step, state.seconds, state.optimizers = done, budget.spent, step.state()
        run.save(config, state, scores)

    def validate(done: int) -> Evaluation:
        evaluation = validation(done)
        monitor.evaluated(done, evaluation)
        return evaluation

    with run.held():
        if not config.resume:
            run.check_unused()  # another may have come and gone since
        with Monitor(run.folder, state.step, budget, settings.batch_size) as monitor:
            if not resumed:
                if start:
                    monitor.evaluated(0, validation.begin(start))
                save(0)
            limits = settings.eval_every, settings.save_minutes, settings.nan_patience
            parts = step, batches, schedule, budget, scorer.workers, monitor
            try:
                done = Loop(*parts, save, validate, *limits).run(state.step)
                evaluation = validation.result(validate(done))
            except KeyboardInterrupt:
                monitor.say(f"Stopped and saved. To go on: resume={run.folder}")
                raise
        evaluation.about |= {
            "model": str(run.folder),
            "switches": plain(config.switches),
            "ms/scan": evaluation.seconds and 1000 * evaluation.seconds,
        }
        save(done, evaluation)
    say(before_and_after(evaluation.metrics) if state.before else evaluation.table())
    say(f"The model of step {evaluation.about['step']:,} is {run.folder / NAME}")
    return evaluation


def _budget(settings: DictConfig, steps_per_epoch: int, spent: float) -> Budget:
    steps = settings.epochs * steps_per_epoch
    steps = steps if settings.max_steps is None else min(steps, settings.max_steps)
    return Budget(steps, 60 * (settings.max_minutes or math.inf), spent)


def _plan(
    config: DictConfig, state: Checkpoint, budget: Budget, device: torch.device, run: Run
) -> str:
    parameters = sum(parameter.numel() for parameter in state.model.network.parameters())
    return (
        f"{parameters:,} parameters; {budget.steps:,} steps of {config.train.batch_size} scenes"
        + (f", or {config.train.max_minutes:g} minutes" if config.train.max_minutes else "")
        + f"; {device}, {config.precision}; in {run.folder}"
        + (f", from step {state.step}" if state.step else "")
    )


def new_model(config: DictConfig, scenes: Scenes, start: ModelFile | None = None) -> ModelFile:
    """A model for these scenes, with whatever fits of the weights of ``start``."""
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(config.seed)
        sizes = scenes.mean_sizes().tolist()
        model = ModelFile.create(config, scenes.classes, sizes, scenes.oriented)
    if start:
        share, model.threshold = adopt_weights(model, start), start.threshold
        console().print(f"Starting from {config.init}: {share:.1%} of the weights")
    return model


def build_criterion(config: DictConfig, model: ModelFile) -> Criterion:
    """The config's ``loss`` or, where that names no ``_target_``, the head's own."""
    settings, head = config.get("loss") or {}, model.network.head
    with explained("loss"):
        loss = locate(settings["_target_"]) if "_target_" in settings else head.loss
        criterion = bind(loss, settings)(head)
    if any(weight.requires_grad for weight in criterion.parameters()):
        raise InputError(
            f"{loss.__name__} has weights, which no run would train: move them to the head"
        )
    return criterion


def build_step(
    config: DictConfig,
    model: ModelFile,
    device: torch.device,
    rates: Mapping[str, Tensor] | None = None,
) -> Step:
    decay, clip = config.train.weight_decay, config.train.clip
    criterion, muon = build_criterion(config, model), config.train.optimizer == "muon"
    return Step(model.network, criterion, device, config.precision, decay, clip, rates, muon)


def build_batches(config: DictConfig, model: ModelFile, scenes: Scenes) -> Batches:
    with explained("augment"):
        augment = Augment(**plain(config.augment)) if config.augment else Augment()
    if model.preprocess.color and not model.preprocess.relative_color:  # it cannot do without
        augment = replace(augment, colorless=0.0)
    collate = Collate(model.network, build_criterion(config, model), augment)
    return Batches(scenes, collate, config.train.batch_size, config.seed, rank(), world_size())
