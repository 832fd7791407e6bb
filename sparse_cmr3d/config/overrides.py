"""The ``key=value`` words of a command line."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf

from sparse_cmr3d.config.check import unknown
from sparse_cmr3d.config.schema import PATHS
from sparse_cmr3d.errors import InputError

GROUPS = ("model", "backbone", "seeds", "data", "recipe", "protocol", "experiment", "row")
HYDRAS_OUT = ("hydra.run.dir", "hydra.sweep.dir")


def key_of(text: str) -> str:
    return text.partition("=")[0].lstrip("+~")


def choices_in(overrides: Sequence[str]) -> list[str]:
    """The overrides that choose from a group."""
    return [text.lstrip("+") for text in overrides if key_of(text) in GROUPS]


def for_hydra(overrides: Sequence[str]) -> list[str]:
    """The same overrides in Hydra's grammar, each of them readable."""
    spelt: list[str] = []
    for text in overrides:
        key, equals, value = text.partition("=")
        if key_of(text) in GROUPS:  # every group is among the defaults already
            text = text.lstrip("+")
        elif key in HYDRAS_OUT:
            text = f"out={value}"
        elif equals and key_of(text) in PATHS and value[:1] not in "'\"" and value != "null":
            text = f"{key}={quoted(value)}"
        if text == "experiment=null":  # the default, which Hydra cannot be told
            spelt = [earlier for earlier in spelt if key_of(earlier) != "experiment"]
            continue
        parsed = parse(text)
        single = not (parsed.is_sweep_override() or parsed.is_delete())
        if key_of(text) in GROUPS and single and not isinstance(parsed.value(), str):
            raise InputError(f"{text}: name one of the group's configs")
        spelt.append(text)
    return spelt


def quoted(text: str) -> str:
    """An override's value that means just this text."""
    return QuotedString(escaped(text), Quote.single).with_quotes()


def escaped(value: Any) -> Any:
    """Plain data, in which OmegaConf will find no reference."""
    if isinstance(value, dict):
        return {key: escaped(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(escaped, value))
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", value) if isinstance(value, str) else value


def parse(text: str) -> Override:
    try:
        return OverridesParser.create().parse_override(text)
    except HydraException:
        raise InputError(f"cannot read {text!r}: settings are written key=value") from None


def swept(text: str) -> list[str]:
    """``seed=0,1`` is ``seed=0`` and ``seed=1``. Any other override is itself."""
    parsed = parse(text)
    if not (parsed.is_sweep_override() and parsed.is_discrete_sweep()):
        return [text]
    return [f"{parsed.get_key_element()}={value}" for value in parsed.sweep_string_iterator()]


def override(config: DictConfig, overrides: Sequence[str]) -> DictConfig:
    """Change values in a config that is already composed. ``+key=value`` may add a key."""
    for text in for_hydra(overrides):
        parsed, known = parse(text), dict(flatten(OmegaConf.to_container(config)))
        if parsed.is_sweep_override() or parsed.is_delete():
            raise InputError(f"{text}: give one value")
        if parsed.key_or_group not in known and not text.startswith("+"):
            raise unknown(parsed.key_or_group, known)
        OmegaConf.update(config, parsed.key_or_group, parsed.value(), force_add=True)
    return config


def flatten(tree: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every dotted key in nested dicts, with its value."""
    for name, value in tree.items():
        yield f"{prefix}{name}", value
        if isinstance(value, dict):
            yield from flatten(value, f"{prefix}{name}.")
