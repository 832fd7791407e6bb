"""What an evaluation found: its figures, its table, its pictures and its files."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import RenderableType

from sparse_cmr3d.data.classes import match_classes
from sparse_cmr3d.data.scene import Scenes
from sparse_cmr3d.inference.suppression import Protocol
from sparse_cmr3d.metrics.scores import Outcome, Scores
from sparse_cmr3d.reports.tables import metrics_table
from sparse_cmr3d.runtime import distributed
from sparse_cmr3d.runtime.files import check_free, replacing
from sparse_cmr3d.runtime.staging import publish, staged
from sparse_cmr3d.training.predictions import FOLDER, Source, write_predictions

if TYPE_CHECKING:
    from matplotlib.figure import Figure

METRICS, REPORT = "metrics.json", "report"
WORST_SCENES = 4


class Evaluation:
    """``stages`` holds each stage's outcome in every scene, the final boxes last."""

    def __init__(
        self,
        scenes: Scenes,
        stages: Sequence[Sequence[Outcome]],
        predicted_classes: tuple[str, ...],
        protocol: Protocol | None,  # None: the boxes came from elsewhere, already suppressed
        threshold: float,
        sources: Sequence[Source] = (),  # none: the boxes were read from files
        seconds: float | None = None,  # the network's, on the median scene
        about: Mapping[str, Any] | None = None,  # more for `metrics`, such as the "model"
    ) -> None:
        self.seconds, self.about = seconds, dict(about or {})
        self.scenes, self.sources, self.predicted_classes = scenes, sources, predicted_classes
        self.protocol, self.threshold = protocol, threshold
        self.stages = [Scores(outcomes, scenes.classes, threshold) for outcomes in stages]
        self.final = self.stages[-1]

    @property
    def metrics(self) -> dict[str, Any]:
        """The content of metrics.json."""
        names = ["proposals", *(f"stage {number}" for number in range(1, len(self.stages)))]
        ours, theirs = self.scenes.classes, self.predicted_classes
        matches = match_classes(theirs, ours)
        return {
            **self.about,
            "data": self.scenes.description,
            "scenes": len(self.scenes),
            "protocol": asdict(self.protocol) if self.protocol else None,
            "threshold": self.threshold,
            **self.final.means,
            "F1": self.final.f1,
            "classes_not_in_model": [name for i, name in enumerate(ours) if i not in matches],
            "classes_not_in_data": [name for i, name in enumerate(theirs) if matches[i] is None],
            "per_class": self.final.per_class,
            "per_stage": {
                name if len(names) > 1 else "final": stage.means | {"per_class": stage.per_class}
                for name, stage in zip(names, self.stages, strict=True)
            },
        }

    def scalars(self) -> dict[str, float]:
        """The final means and the earlier stages' mAP, flat and without nulls, for a log."""
        figures = dict(self.final.means)
        for name, stage in list(self.metrics["per_stage"].items())[:-1]:
            figures |= {f"{key}/{name}": stage[key] for key in ("mAP@0.25", "mAP@0.5")}
        return {key: value for key, value in figures.items() if value is not None}

    def table(self) -> RenderableType:
        return metrics_table(self.metrics)

    def best_threshold(self, error: str = "RMSE") -> float:
        """The objectness threshold at which the mean of one of the counting errors is lowest."""
        return self.final.best_threshold(error)

    def at_threshold(self, threshold: float) -> "Evaluation":
        """The same boxes, counted above another threshold."""
        stages = [stage.outcomes for stage in self.stages]
        rest = self.protocol, threshold, self.sources, self.seconds, self.about
        return Evaluation(self.scenes, stages, self.predicted_classes, *rest)

    def picture(self, indices: Sequence[int] = (0,)) -> "Figure":
        """Truth beside the counted boxes, one row for each of the scenes at ``indices``."""
        from sparse_cmr3d.reports.evaluation import draw_comparison

        final = self.final
        return draw_comparison(
            [(self.scenes[i], final.counted_in(i), final.pairs(i)) for i in indices]
        )

    def save(
        self, out: str | Path, predictions: bool = True, report: bool = True, owner: str = ""
    ) -> None:
        """Write metrics.json, predictions/ and report/. Under `torchrun`, only rank 0 writes.

        It replaces only unedited files of the same ``owner``: by default, of the same figures.
        """
        if distributed.rank() == 0:
            out = Path(out).expanduser()
            with staged(out) as stage:
                self.write(stage, predictions, report)
                publish(stage, out, owner or json.dumps(self.metrics))

    def write(self, out: Path, predictions: bool, report: bool) -> None:
        """`save`, into a folder that is known to be empty."""
        with replacing(out / METRICS) as partial:
            partial.write_text(json.dumps(self.metrics, indent=2, allow_nan=False) + "\n")
        # Boxes that were read from files are not written again, perhaps over those files.
        if predictions and self.protocol and self.sources:
            outcomes = self.final.outcomes
            write_predictions(out, self.sources, outcomes, self.protocol, self.threshold)
        if report:
            from sparse_cmr3d.reports.evaluation import save_report

            ranked = sorted(range(len(self.scenes)), key=lambda i: -sum(self.final.mistakes(i)))
            worst = self.picture(ranked[:WORST_SCENES])
            save_report(out / REPORT, self.metrics, self.final, worst)


def check_out(out: Path, owner: str, predicted: Scenes | None = None) -> None:
    """Refuse, before the work, a folder in which `Evaluation.save` would be refused after it."""
    names = map(predicted.name, range(len(predicted))) if predicted else ()
    boxes = [out / FOLDER / f"{name}.json" for name in names] if (out / FOLDER).exists() else []
    check_free([out / METRICS, out / REPORT / "index.html", *boxes], owner)
