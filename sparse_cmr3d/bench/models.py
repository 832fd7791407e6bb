"""The suite that compares whole models: detecting, training, and memory."""

import math
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import torch

from sparse_cmr3d.bench.calls import command_seconds, detector_job
from sparse_cmr3d.bench.measure import Job, each_of, interleave, peak_megabytes, seconds_of
from sparse_cmr3d.bench.parts import Stopwatch
from sparse_cmr3d.bench.plan import Case, Loaded, Plan
from sparse_cmr3d.config.build import build
from sparse_cmr3d.data.classes import match_classes
from sparse_cmr3d.data.loading import default_workers, prefetch
from sparse_cmr3d.data.scene import Scene, Scenes
from sparse_cmr3d.inference.predictor import Predictor
from sparse_cmr3d.inference.suppression import suppress
from sparse_cmr3d.structures.batch import Batch
from sparse_cmr3d.structures.detections import Detections
from sparse_cmr3d.training.summary import HEADLINE
from sparse_cmr3d.training.train import build_batches, build_step
from sparse_cmr3d.training.validation import Scorer

WARM_CALLS = 2  # a CUDA graph is recorded, and Adam's state is in use, from the second call


@dataclass(frozen=True)
class ModelResult:
    name: str
    trained: bool
    precision: str
    batch_size: int
    points: int
    parameters: int
    switches: dict[str, float | bool]  # its head's settings that go beyond its paper
    accuracy: dict[str, Any] | None  # of a checkpoint: its "data", and `HEADLINE`
    detector_ms: float | None  # the whole call; None if it refuses these scenes
    command_s: float | None
    latency_median_ms: float  # of one scene alone, through the network
    latency_p95_ms: float
    latency_samples: int
    inference_scenes_per_s: float
    inference_peak_mb: float | None
    training_scenes_per_s: float | None
    training_peak_mb: float | None
    workers: int
    parts_ms: dict[str, float]  # the mean for one scene


class Detection:
    """From scenes in memory to their final boxes, on the host."""

    def __init__(self, case: Case, device: torch.device, watch: Stopwatch | None = None) -> None:
        self.predictor = Predictor(case.model, device, case.config.precision)
        self.preprocess: Callable = case.model.preprocess.scene
        protocol = build("protocol", case.config.protocol)
        self.suppress: Callable = partial(suppress, classes=case.model.classes, protocol=protocol)
        if watch:
            self.predictor.join = None  # one clock cannot time views that run side by side
            self.preprocess = watch.timed("preprocessing", self.preprocess)
            watch.watch(self.predictor.network)
            self.suppress = watch.timed("NMS", self.suppress)

    def __call__(self, scenes: Sequence[Scene]) -> list[Detections]:
        rng = np.random.default_rng(0)
        points, stages = self.predictor([self.preprocess(scene, rng) for scene in scenes])
        return self.suppress(stages[-1], points)

    def job(self, scenes: Loaded, size: int) -> Job:
        """A pass over the scenes in batches, the last one filled from the first."""
        places = np.resize(np.arange(len(scenes)), (math.ceil(len(scenes) / size), size))
        calls = [partial(self, [scenes[place] for place in batch]) for batch in places]
        calls[0]()  # with the turn that warms up, that makes `WARM_CALLS` at least
        return each_of(calls, self.predictor.device)


class Training:
    """The training loop's loader and step, on a copy of the model."""

    def __init__(self, case: Case, scenes: Scenes, device: torch.device) -> None:
        model = deepcopy(case.model)
        self.step = build_step(case.config, model, device)
        self.batches = build_batches(case.config, model, scenes)

    def run(self, batches: Iterator[tuple[list[str], Batch]], steps: int) -> None:
        for _, batch in islice(batches, steps):
            self.step(batch, 0.0, 0.1)  # a rate of 0 costs the same, and keeps the turns alike

    def turn(self, workers: int, steps: int) -> list[float]:
        """The seconds of a step in steady state.

        A new loader has no batches saved up from the pause. Its workers deliver in waves, so the
        first wave goes untimed, and the clock runs over whole ones.
        """
        device, wave = self.step.device, max(workers, 1)
        steps = math.ceil(steps / wave) * wave
        # It has more to do than is taken from it, so it is busy to the end.
        loader = prefetch(self.batches, range(steps + 4 * wave), workers, device.type == "cuda")
        self.run(loader, 1 + workers if workers else 0)  # the first is made before they start
        return [seconds_of(partial(self.run, loader, steps), device) / steps]


def run(plan: Plan, say: Callable[[str], None]) -> list[ModelResult]:
    scenes, cases, device, settings = plan.loaded, plan.cases, plan.device, plan.settings

    say("detecting")
    jobs: dict[tuple[str, int | str], Job] = {
        (case.name, size): Detection(case, device).job(scenes, size)
        for case in cases
        for size in {1, case.config.train.batch_size}
    }
    runs: dict[str, list[dict[str, float]]] = {case.name: [] for case in cases}
    jobs |= {
        (case.name, "parts"): _by_part(case, scenes, device, runs[case.name]) for case in cases
    }
    whole = {case.name: detector_job(case, scenes, device) for case in cases}
    jobs |= {(name, "Detector"): job for name, job in whole.items() if job}
    detecting = interleave(jobs, settings.rounds, settings.seconds)
    accepted = [case for case in cases if whole[case.name]]
    del jobs, whole

    say("the detect command")
    commands = command_seconds(accepted * settings.command, scenes[0], device, settings.rounds)

    say("training")
    # The losses cannot take labels that the model has no outputs for.
    able = [case for case in cases if settings.training and case.model.classes == scenes.classes]
    training = interleave({case.name: _training(case, plan) for case in able}, settings.rounds)

    say("loading, memory and accuracy")
    loading = each_of([partial(scenes.source.__getitem__, i) for i in range(len(scenes))], device)()
    results = []
    for case in cases:
        size, trains = case.config.train.batch_size, case.name in training
        latency, calls = 1000 * detecting[case.name, 1], detecting.get((case.name, "Detector"))
        timed = runs[case.name][len(scenes) :]  # after the turn that warms up
        parts = {"loading": loading} | {part: [run[part] for run in timed] for part in timed[0]}
        results.append(
            ModelResult(
                name=case.name,
                trained=case.trained,
                precision=case.config.precision,
                batch_size=size,
                points=_points(case, scenes),
                parameters=sum(weight.numel() for weight in case.model.network.parameters()),
                switches=case.model.network.head.switches(),
                accuracy=_accuracy(case, plan),
                detector_ms=None if calls is None else 1000 * float(np.median(calls)),
                command_s=commands.get(case.name),
                latency_median_ms=float(np.median(latency)),
                latency_p95_ms=float(np.percentile(latency, 95)),
                latency_samples=len(latency),
                inference_scenes_per_s=size / detecting[case.name, size].mean(),
                inference_peak_mb=_detecting_memory(case, scenes, device),
                training_scenes_per_s=size / training[case.name].mean() if trains else None,
                training_peak_mb=_training_memory(case, plan) if trains else None,
                workers=_workers(case, device),
                parts_ms={part: 1000 * float(np.mean(parts[part])) for part in parts},
            )
        )
    return results


def _points(case: Case, scenes: Loaded) -> int:
    """In the network's input for the mean scene."""
    samples = (case.model.preprocess.scene(s, np.random.default_rng(0)) for s in scenes.scenes)
    return round(sum(len(sample.points) for sample in samples) / len(scenes))


def _accuracy(case: Case, plan: Plan) -> dict[str, Any] | None:
    shared = set(match_classes(case.model.classes, plan.scenes.classes)) - {None}
    if not (case.trained and shared and plan.settings.scored):
        return None
    metrics = Scorer(case.config)(case.model, plan.scored(case.model.preprocess.voxel)).metrics
    return {key: metrics[key] for key in ("data", *HEADLINE)}


def _workers(case: Case, device: torch.device) -> int:
    return default_workers(device) if case.config.workers is None else case.config.workers


def _training(case: Case, plan: Plan) -> Job:
    training, workers = Training(case, plan.scenes, plan.device), _workers(case, plan.device)
    return partial(training.turn, workers, plan.settings.steps or max(2, 3 * workers))


def _detecting_memory(case: Case, scenes: Loaded, device: torch.device) -> float | None:
    size = case.config.train.batch_size
    return peak_megabytes(lambda: Detection(case, device).job(scenes, size)(), device)


def _training_memory(case: Case, plan: Plan) -> float | None:
    device = plan.device
    return peak_megabytes(lambda: Training(case, plan.scenes, device).turn(0, WARM_CALLS), device)


def _by_part(case: Case, scenes: Loaded, device: torch.device, runs: list[dict]) -> Job:
    """Adds each scene's parts to ``runs``. It is a job apart: its clocks would slow the others."""
    watch = Stopwatch(device)
    detection = Detection(case, device, watch)
    if device.type == "cuda":  # a graph's events can be read after a replay, not a recording
        detection.job(scenes, 1)()

    def total(scene: Scene) -> float:
        seconds = seconds_of(partial(detection, [scene]), device)
        parts = watch.read()
        runs.append(parts | {"other": max(seconds - sum(parts.values()), 0)})
        return seconds

    return lambda: [total(scene) for scene in scenes.scenes]
