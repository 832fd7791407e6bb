"""Backbones, voting branches, context modules and the cascade.

Model files name their parts by the names below, so these names and their keywords are a format.
"""

from sparse_cmr3d.models.backbones.base import Backbone, Seeds
from sparse_cmr3d.models.backbones.pointnet2 import PointNet2
from sparse_cmr3d.models.backbones.sparse import SparseUNet
from sparse_cmr3d.models.heads.cascade import Stage
from sparse_cmr3d.models.heads.foreground import ForegroundSeeds
from sparse_cmr3d.models.heads.voting import Voting
from sparse_cmr3d.models.network import Network, Output

__all__ = [
    "Backbone",
    "ForegroundSeeds",
    "Network",
    "Output",
    "PointNet2",
    "Seeds",
    "SparseUNet",
    "Stage",
    "Voting",
]
