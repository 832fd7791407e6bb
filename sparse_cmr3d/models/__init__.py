"""Backbones, heads, and the network that joins one of each.

Model files name their parts by the names below, so these names and their keywords are a format.
"""

from sparse_cmr3d.models.backbones.base import Backbone
from sparse_cmr3d.models.backbones.pointnet2 import PointNet2
from sparse_cmr3d.models.backbones.sparse import SparseUNet
from sparse_cmr3d.models.heads.base import Head, HeadSpec
from sparse_cmr3d.models.heads.dense import DenseHead
from sparse_cmr3d.models.heads.voting.cascade import Stage
from sparse_cmr3d.models.heads.voting.foreground import ForegroundSeeds
from sparse_cmr3d.models.heads.voting.head import VotingHead
from sparse_cmr3d.models.heads.voting.voting import Voting
from sparse_cmr3d.models.layers.context import GCM, HCM, PCM
from sparse_cmr3d.models.network import Network
from sparse_cmr3d.structures.detections import Prediction
from sparse_cmr3d.structures.features import Level, Scale, Seeds

__all__ = [
    "GCM",
    "HCM",
    "PCM",
    "Backbone",
    "DenseHead",
    "ForegroundSeeds",
    "Head",
    "HeadSpec",
    "Level",
    "Network",
    "PointNet2",
    "Prediction",
    "Scale",
    "Seeds",
    "SparseUNet",
    "Stage",
    "Voting",
    "VotingHead",
]
