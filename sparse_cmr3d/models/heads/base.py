"""What a head is: features in, scored boxes out."""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

from torch import Tensor, nn

from sparse_cmr3d.losses import Criterion
from sparse_cmr3d.structures.detections import Prediction, Votes
from sparse_cmr3d.structures.features import Scale


class HeadSpec(NamedTuple):
    """All that a head is told of its backbone and of the data."""

    width: int  # of the seeds
    scales: Sequence[Scale]  # of the levels, the finest first
    mean_sizes: Sequence[Sequence[float]]  # (classes, 3)
    oriented: bool  # the data's boxes have a yaw

    @property
    def classes(self) -> int:
        return len(self.mean_sizes)


class Head(nn.Module):
    """`forward` takes `Seeds`, or a list of `Level`, and returns a record of the head's own.

    A part of it whose outputs depend on the classes may have a method ``output_names(classes)``,
    which gives, for the name of each such linear layer, what each of its rows means. Fine-tuning
    then keeps the rows that still apply.

    A head with `views` may have a method ``join(outputs)``, which makes one batch's output of
    those of its scenes. A CPU then runs the views side by side.
    """

    loss: ClassVar[type[Criterion]]
    takes_levels: ClassVar[bool] = False

    def __init__(self, spec: HeadSpec) -> None:
        super().__init__()
        self.spec, self.oriented = spec, spec.oriented

    def predictions(self, output: Any) -> list[Prediction]:
        """Scored boxes, one set for each stage of refinement. The last is the result."""
        raise NotImplementedError

    def views(self, points: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        """The batch that inference runs for B scenes: they themselves, unless it wants copies."""
        return points, features

    def merge_views(self, output: Any) -> Any:
        """The output for those `views`, as one for the B scenes."""
        return output

    def votes(self, output: Any) -> Votes | None:
        """What tells an object's points from the rest of its box, if the head has learned that."""
        return None

    def switches(self) -> dict[str, float | bool]:
        """Its settings that go beyond its paper, which a table of scores should own up to."""
        return {}

    def parts(self) -> dict[str, list[nn.Module]]:
        """The modules that a benchmark times, by name. Each runs once a scan."""
        return {"head": [self]}
