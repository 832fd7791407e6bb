"""The dataset that a config names."""

from inspect import signature

from omegaconf import DictConfig, OmegaConf

from sparse_cmr3d.config.build import build, locate
from sparse_cmr3d.config.compose import plain
from sparse_cmr3d.data.scene import Scenes
from sparse_cmr3d.errors import InputError


def build_scenes(config: DictConfig, split: str, voxel: float | None = None) -> Scenes:
    """One split of ``config.data``. A dataset that prepares raw scans is told the ``voxel``."""
    for key in OmegaConf.missing_keys(config.data):
        raise InputError(f"this data needs {key}=DIR")
    settings = plain(config.data)
    settings.pop("val_split", None)
    if "_target_" in settings and "voxel" in signature(locate(settings["_target_"])).parameters:
        settings.setdefault("voxel", voxel)
    return build("data", settings, split=split)
