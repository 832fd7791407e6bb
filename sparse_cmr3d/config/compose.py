"""From command-line overrides to a config, and from a config to objects."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException, MissingConfigException
from hydra.types import RunMode
from hydra.utils import instantiate
from omegaconf import DictConfig, ListConfig, OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException

from sparse_cmr3d.config.settings import assign, is_path
from sparse_cmr3d.errors import InputError

GROUPS = ("model", "backbone", "seeds", "data", "recipe", "protocol", "experiment")


def compose(*overrides: str, name: str = "config", folder: Path | None = None) -> DictConfig:
    """The config that a command line describes. ``folder`` holds further config groups."""
    choices, values = split(overrides)
    return override(choose(choices, name, folder), values)


def split(overrides: Sequence[str]) -> tuple[list[str], list[str]]:
    """The overrides that choose from a group, and those that set a value."""
    choices = [text for text in overrides if text.partition("=")[0].lstrip("+") in GROUPS]
    return [text.lstrip("+") for text in choices], [t for t in overrides if t not in choices]


def choose(choices: Sequence[str], name: str = "config", folder: Path | None = None) -> DictConfig:
    """The defaults under a choice of groups."""
    # Hydra's public entry points would replace the global state of a caller who uses Hydra too.
    search = create_config_search_path("pkg://sparse_cmr3d.conf")
    if folder is not None:
        if not folder.is_dir():
            raise InputError(f"{folder}: no such config folder")
        search.prepend("user", f"file://{folder.resolve()}", "schema")
    if "experiment=null" in choices:  # the default, which Hydra cannot be told
        choices = [text for text in choices if not text.startswith("experiment=")]
    try:
        config = ConfigLoaderImpl(search).load_configuration(name, list(choices), RunMode.RUN)
    except MissingConfigException as error:
        options = ", ".join(error.options or [])
        raise InputError(f"no config {error.missing_cfg_file}: choose from {options}") from None
    except (HydraException, OmegaConfBaseException, ValueError) as error:
        raise InputError(f"{' '.join(choices)}: {str(error).splitlines()[0]}") from None
    with open_dict(config):
        del config.hydra
    return config


def parse(text: str) -> Override:
    try:
        return OverridesParser.create().parse_override(text)
    except HydraException:
        raise InputError(f"cannot read {text!r}: settings are written key=value") from None


def override(config: DictConfig, values: Sequence[str]) -> DictConfig:
    """Apply ``key=value`` overrides in place. ``+key=value`` may add a key."""
    for text in values:
        key, equals, value = text.partition("=")
        if equals and is_path(key) and value[:1] not in "'\"" and value != "null":
            assign(config, key.lstrip("+"), value, add=key.startswith("+"))
            continue
        parsed = parse(text)
        if parsed.is_sweep_override() or parsed.is_delete():
            raise InputError(f"{text}: give one value, or --multirun to train with each")
        assign(config, parsed.key_or_group, parsed.value(), add=key.startswith("+"))
    for text in values:
        if "${" in text:  # a reference, which must lead somewhere
            with explained(text):
                OmegaConf.select(config, text.partition("=")[0].lstrip("+"))
    return config


def plain(config: DictConfig | ListConfig) -> Any:
    """Ordinary dicts and lists, with every reference resolved."""
    with explained("config"):
        return OmegaConf.to_container(config, resolve=True, throw_on_missing=True)


@contextmanager
def explained(part: str) -> Iterator[None]:
    """Turn the failure to build a part from its settings into one line."""
    try:
        yield
    except (HydraException, OmegaConfBaseException, TypeError, ValueError) as error:
        cause: BaseException = error
        while cause.__cause__ is not None and not isinstance(cause, InputError):
            cause = cause.__cause__
        if isinstance(cause, InputError):
            raise cause from None
        raise InputError(f"{part}: {str(cause).splitlines()[0]}") from error


def build(part: str, settings: Any, **keywords: Any) -> Any:
    """Call the ``_target_`` of a part's settings, with further keywords."""
    with explained(part):
        return instantiate(settings, _partial_=True, _convert_="all")(**keywords)
