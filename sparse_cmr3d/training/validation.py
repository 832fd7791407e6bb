"""Scoring a run's model: before it is fine-tuned, as it learns, and at the end."""

import math
from dataclasses import dataclass
from typing import Any

from omegaconf import DictConfig
from rich.console import Group, RenderableType
from rich.text import Text

from sparse_cmr3d.config.build import build
from sparse_cmr3d.data.classes import match_classes
from sparse_cmr3d.data.loading import default_workers
from sparse_cmr3d.data.scene import Scenes
from sparse_cmr3d.inference.predictor import Predictor
from sparse_cmr3d.model_file import ModelFile
from sparse_cmr3d.reports.style import plural
from sparse_cmr3d.runtime.devices import find_device
from sparse_cmr3d.training.evaluation import evaluate
from sparse_cmr3d.training.results import Evaluation
from sparse_cmr3d.training.run import Checkpoint
from sparse_cmr3d.training.summary import Metrics, side_by_side

THRESHOLD_SCENES = 200  # training scenes on which a threshold is picked, at most
ENOUGH = 8  # held-out scenes, for them alone to choose the best weights
CLEAR = 1.0  # points of `merit` that count as a difference


class Scorer:
    """`evaluate`, with a config's device, precision, workers and protocol."""

    def __init__(self, config: DictConfig) -> None:
        self.device, self.precision = find_device(config.device), config.precision
        self.workers = default_workers(self.device) if config.workers is None else config.workers
        self.protocol = build("protocol", config.protocol)

    def __call__(self, model: ModelFile, scenes: Scenes, **options: Any) -> Evaluation:
        return evaluate(
            Predictor(model, self.device, self.precision),
            scenes,
            preprocess=model.preprocess,
            classes=model.classes,
            protocol=self.protocol,
            threshold=model.threshold,
            workers=self.workers,
            **options,
        )


@dataclass
class Validation:
    """Scores the model in ``state``, and keeps there what it learns."""

    score: Scorer
    state: Checkpoint
    training: Scenes
    held_out: Scenes
    picks_threshold: bool
    keeps_best: bool
    rooms: Scenes | None = None  # simulated, to show what becomes of the other classes

    def begin(self, start: ModelFile) -> Evaluation:
        """Score the starting model or, if it knows none of the classes, the one made from it."""
        if set(match_classes(start.classes, self.held_out.classes)) == {None}:
            start = self.state.model
        first = self.score(start, self.held_out)
        self.state.before = {"held_out": first.metrics, **self._others(start)}
        if self.keeps_best:
            self._keep_if_best(0, first)
        return first

    def __call__(self, step: int) -> Evaluation:
        model = self.state.model
        if self.picks_threshold:  # never on the scenes that are reported
            some = self.training.spread(min(len(self.held_out) + ENOUGH, THRESHOLD_SCENES))
            model.threshold = self.score(model, some).best_threshold()
        evaluation = self.score(model, self.held_out)
        if self.keeps_best:
            self._keep_if_best(step, evaluation)
        return evaluation

    def result(self, latest: Evaluation) -> Evaluation:
        """The scores of the model that the run leaves, given those of its latest weights."""
        best, model = self.state.best, self.state.result()
        if best and best["step"] != self.state.step:
            latest = self.score(model, self.held_out)
        if self.state.before:
            latest.about |= {"before": self.state.before, "after": self._others(model)}
        latest.about["step"] = best["step"] if best else self.state.step
        return latest

    def _others(self, model: ModelFile) -> dict[str, Metrics]:
        scenes = {"training": self.training.spread(ENOUGH), "rooms": self.rooms}
        return {
            name: self.score(model, each).metrics
            for name, each in scenes.items()
            if each and set(match_classes(model.classes, each.classes)) != {None}
        }

    def _keep_if_best(self, step: int, held_out: Evaluation) -> None:
        """One or two scans would choose by chance, so training scans make up their number."""
        model, best, count = self.state.model, self.state.best, len(self.held_out)
        value = merit(held_out.metrics)
        if count < ENOUGH:
            others = self.training.spread(ENOUGH - count)
            total = count * value + len(others) * merit(self.score(model, others).metrics)
            value = total / (count + len(others))
        highest = best["merit"] if best else -math.inf
        # Of trained weights that are as good, the later have settled more.
        if value > highest - (CLEAR if best and best["step"] else 0):
            weights = {k: v.to("cpu", copy=True) for k, v in model.network.state_dict().items()}
            kept = {"header": model.header(), "weights": weights}
            self.state.best = {"step": step, "merit": max(value, highest), **kept}


def merit(metrics: Metrics) -> float:
    """One figure for finding objects, fitting them and listing them."""
    return sum(metrics[key] or 0 for key in ("mAP@0.25", "mAP@0.5", "F1")) / 3


def before_and_after(metrics: Metrics) -> RenderableType:
    """What a fine-tune changed, and a plain verdict."""
    before, scenes = metrics["before"], plural(metrics["scenes"], "scene")
    table = side_by_side({"before": before["held_out"], "after": metrics}, metrics["data"])
    lines = []
    for key, name in (("training", "scenes that it was trained on"), ("rooms", "simulated rooms")):
        if key in before and key in metrics["after"]:
            old, new = before[key], metrics["after"][key]
            changes = (f"{k} {old[k] or 0:.1f} -> {new[k] or 0:.1f}" for k in ("mAP@0.25", "F1"))
            lines.append(f"On {new['scenes']} {name}: {', '.join(changes)}.")
    gain = merit(metrics) - merit(before["held_out"])
    if metrics["step"] == 0:
        verdict = "Nothing was gained: no later weights were better, so the starting ones are kept."
    elif metrics["F1"] is None:
        verdict = f"No gain can be shown: there is no labelled object in the {scenes} above."
    elif gain >= CLEAR:
        verdict = f"Gained {gain:.1f} points, the mean of both mAPs and F1, on the {scenes} above."
    else:
        verdict = f"Nothing was gained on the {scenes} above ({gain:+.1f} points)."
    if metrics["scenes"] < ENOUGH:
        verdict += f" That is too few to judge by: with {ENOUGH} held out, chance matters less."
    elif metrics["step"] and metrics["F1"] is not None and gain < CLEAR:
        verdict += " For scans like those, keep the starting model."
    return Group(table, *map(Text, lines), Text(verdict, "bold"))
