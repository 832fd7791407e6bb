"""The dataset that a config names."""

from omegaconf import DictConfig, OmegaConf

from sparse_cmr3d.config.compose import build, plain
from sparse_cmr3d.data.scene import Scenes
from sparse_cmr3d.errors import InputError


def build_scenes(config: DictConfig, split: str) -> Scenes:
    """One split of ``config.data``."""
    for key in OmegaConf.missing_keys(config.data):
        raise InputError(f"this data needs {key}=DIR")
    settings = plain(config.data)
    settings.pop("val_split", None)
    return build("data", settings, split=split)
