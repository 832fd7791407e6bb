"""The type of every setting. The values, and what each means, are in ``conf/``."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from sparse_cmr3d.config.check import Target, check
from sparse_cmr3d.config.ranges import Count, Fraction, NonNegative, Positive, Whole

Part = dict[str, Any]  # a ``_target_`` and its keywords, which that constructor declares
Precision = Literal["fp32", "bf16"]
Split = Literal["val", "train", "all"]

# A command line's values for these are taken as typed: a path may hold spaces, commas or ``${``.
PATHS = ("out", "resume", "init", "checkpoint", "predictions", "data.root", "data.meshes")


@dataclass
class Common:
    out: str | None
    seed: Whole
    device: str
    precision: Precision
    workers: Whole | None
    data: Part
    protocol: Part


@dataclass
class Optimization:
    epochs: Whole
    max_steps: Whole | None
    max_minutes: Positive | None
    batch_size: Count
    optimizer: Literal["adamw", "muon"]
    weight_decay: NonNegative
    clip: Positive | None
    threshold: Fraction | None
    eval_every: Count
    save_minutes: NonNegative
    nan_patience: Count


@dataclass
class Seeds:
    count: Count
    candidates: Count
    choose: Part | None = None


@dataclass
class FineTuning:
    keep_classes: bool
    headings: Literal["model", "labels"]
    scenes: Count
    replay: Fraction
    rooms: Part
    new_weights_rate: Positive


@dataclass
class Sweep:
    metrics: list[str]
    rows: dict[str, tuple[str, list[str]]]


@dataclass
class Train(Common):
    resume: str | None
    init: str | None
    model: Part
    backbone: Part
    loss: Part | None
    schedule: Part
    input: Annotated[Part, Target("sparse_cmr3d.data.preprocess.Preprocess")]
    augment: Annotated[Part | None, Target("sparse_cmr3d.data.augment.Augment")]
    seeds: Seeds
    train: Optimization
    finetune: FineTuning | None
    sweep: Sweep | None = None
    # Recipes and datasets offer these, and a head or a loss takes what it wants by reference.
    extras: dict[str, Any] = field(default_factory=dict)
    primitives: dict[str, Any] = field(default_factory=dict)
    # What a model has beyond its paper, for the tables.
    switches: dict[str, float | bool] = field(default_factory=dict)
    choices: list[str] = field(default_factory=list)  # the groups named, kept for resuming


@dataclass
class Eval(Common):
    checkpoint: str | None
    predictions: str | list[str] | None
    split: Split
    threshold: Fraction | None


@dataclass
class Bench:
    suite: list[Literal["models", "operators", "scaling", "all"]]
    out: str | None
    backbone: list[str]
    model: list[str]
    precision: list[Precision]
    batch_size: list[Count] | None
    checkpoint: list[str] | None
    split: Split
    scenes: Count | None
    scored: Whole
    rounds: Count
    seconds: NonNegative
    training: bool
    command: bool
    steps: Count | None
    sizes: list[Count]


def check_config(settings: dict[str, Any], schema: type) -> None:
    """Check a whole config, resolved and in plain dicts."""
    if isinstance(settings.get("data"), dict):  # this one is the run's, not the dataset's
        settings = settings | {"data": dict(settings["data"])}
        check("data.val_split", settings["data"].pop("val_split", "val"), Split)
    check("", settings, schema)
