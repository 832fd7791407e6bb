"""Training losses."""

from sparse_cmr3d.losses.criterion import Criterion
from sparse_cmr3d.losses.dense import DenseLoss
from sparse_cmr3d.losses.terms import Term, mean
from sparse_cmr3d.losses.votenet import VoteNetLoss
from sparse_cmr3d.losses.voting import VotingLoss

__all__ = ["Criterion", "DenseLoss", "Term", "VoteNetLoss", "VotingLoss", "mean"]
