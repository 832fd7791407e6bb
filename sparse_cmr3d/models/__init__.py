"""Backbones, voting branches, context modules and the cascade.

Model files name their parts by the names below, so these names and their keywords are a format.
"""

from sparse_cmr3d.models.backbone import Backbone, Seeds
from sparse_cmr3d.models.cascade import Stage
from sparse_cmr3d.models.foreground import ForegroundSeeds
from sparse_cmr3d.models.network import Network, Output
from sparse_cmr3d.models.pointnet2 import PointNet2
from sparse_cmr3d.models.sparse import SparseUNet
from sparse_cmr3d.models.voting import Voting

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
