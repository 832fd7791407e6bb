"""Training losses."""

from sparse_cmr3d.losses.criterion import Criterion
from sparse_cmr3d.losses.votenet import VoteNetLoss

__all__ = ["Criterion", "VoteNetLoss"]
