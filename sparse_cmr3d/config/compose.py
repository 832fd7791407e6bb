"""From overrides to a checked config, through Hydra."""

import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import JobRuntime
from hydra.errors import HydraException, MissingConfigException
from hydra.version import VersionBase
from omegaconf import DictConfig, ListConfig, OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from sparse_cmr3d.config import schema
from sparse_cmr3d.config.check import unknown
from sparse_cmr3d.config.overrides import (
    choices_in,
    escaped,
    flatten,
    for_hydra,
    key_of,
    quoted,
    swept,
)
from sparse_cmr3d.errors import InputError

PACKAGE, VERSION_BASE = "sparse_cmr3d.conf", "1.3"
_composing = threading.RLock()  # Hydra's state is the process's


@dataclass(frozen=True)
class Source:
    """The primary config, and a folder of the user's own configs: Hydra's two flags."""

    name: str = "config"
    folder: Path | None = None

    def compose(self, overrides: Sequence[str], kind: type = schema.Train) -> DictConfig:
        """The config of one run, resolved and checked."""
        return self.compose_spelt(for_hydra(overrides), kind)

    def compose_spelt(self, overrides: Sequence[str], kind: type = schema.Train) -> DictConfig:
        """`compose` for overrides that are in Hydra's grammar already."""
        with self._initialized():
            config = self.load(overrides)
            config.hydra.job.num = config.hydra.job.id = 0
            HydraConfig.instance().set_config(config)
            with open_dict(config):
                job = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
            return checked(job, kind)

    def load(self, overrides: Sequence[str]) -> DictConfig:
        """The config as Hydra has it: unchecked, and with its ``hydra`` node."""
        with self._initialized() as search, self.explaining(overrides):
            return hydra.compose(self.name, [*overrides, *search], return_hydra_config=True)

    def options(self, group: str) -> list[str]:
        with self._initialized() as search:
            loader = GlobalHydra.instance().config_loader()
            return loader.get_group_options(group, config_name=self.name, overrides=search)

    @contextmanager
    def explaining(self, overrides: Sequence[str]) -> Iterator[None]:
        """Turn Hydra's failure to compose these overrides into one line."""
        try:
            yield
        except MissingConfigException as error:
            options = f": choose from {', '.join(error.options)}" if error.options else ""
            raise InputError(f"no config {error.missing_cfg_file}{options}") from None
        except YAMLError as error:
            raise InputError(str(error)) from None
        except (HydraException, OmegaConfBaseException) as error:
            raise self._cause(error, overrides) from None

    def _cause(self, error: Exception, overrides: Sequence[str]) -> InputError:
        lines = f"{error}\n{error.__cause__ or ''}".strip().splitlines()
        choices = [swept(text)[0] for text in choices_in(overrides)]
        for text in overrides:
            if len(swept(text)) > 1 and f"'{text}'" in lines[0]:
                return InputError(f"{text}: give one value, or --multirun to run with each")
            if lines[0].startswith(f"Could not override '{key_of(text)}'") and text not in choices:
                known = dict(flatten(OmegaConf.to_container(self.load(choices))))
                return unknown(key_of(text), known)
        return InputError(" ".join(lines[:2]))

    @contextmanager
    def _initialized(self) -> Iterator[list[str]]:
        """Yields the override that adds the other of the package's and the user's configs."""
        if self.folder and not self.folder.is_dir():
            raise InputError(f"{self.folder}: no such config folder")
        folder = self.folder and self.folder.resolve()
        with _composing, own_hydra():
            # The primary config must be on the path that Hydra starts with.
            if folder and (folder / self.name).with_suffix(".yaml").is_file():
                hydra.initialize_config_dir(str(folder), version_base=VERSION_BASE)
                yield [f"hydra.searchpath=[pkg://{PACKAGE}]"]
            else:
                hydra.initialize_config_module(PACKAGE, version_base=VERSION_BASE)
                yield [f"hydra.searchpath=[{quoted(f'file://{folder}')}]"] if folder else []


def compose(*overrides: str, folder: Path | None = None) -> DictConfig:
    """The training config that a command line describes. ``folder`` holds further config groups."""
    return Source(folder=folder).compose(overrides)


def checked(config: DictConfig, kind: type = schema.Train) -> DictConfig:
    """A copy with every reference resolved, if its settings suit the schema ``kind``.

    A top-level key of the user's own has done its work once a reference to it is resolved.
    """
    own = set(re.findall(r"\$\{(\w+)", OmegaConf.to_yaml(config))) - {f.name for f in fields(kind)}
    settings = {key: value for key, value in plain(config).items() if key not in own}
    schema.check_config(settings, kind)
    return OmegaConf.create(escaped(settings))


def plain(config: DictConfig | ListConfig) -> Any:
    """Ordinary dicts and lists, with every reference resolved."""
    try:
        return OmegaConf.to_container(config, resolve=True)
    except OmegaConfBaseException as error:
        raise InputError(f"{error.full_key}: {str(error).splitlines()[0]}") from None


@contextmanager
def own_hydra() -> Iterator[None]:
    """Set aside the state of a caller who uses Hydra too, and put it back."""
    runtime, base, job = GlobalHydra.instance(), VersionBase.instance(), HydraConfig.instance()
    state, name = (runtime.hydra, base.version_base, job.cfg), JobRuntime().get("name")
    runtime.clear()
    try:
        yield
    finally:
        runtime.hydra, base.version_base, job.cfg = state
        JobRuntime().set("name", name)
