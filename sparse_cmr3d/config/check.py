"""Checking settings against their declared types, so that a slip is named before any work starts.

A node with a ``_target_`` is checked against that constructor's signature, which is thus the only
declaration that a head, backbone, loss or dataset needs.
"""

import inspect
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, is_dataclass
from difflib import get_close_matches
from functools import cache
from typing import Any

from pydantic import ConfigDict, PydanticUserError, TypeAdapter, ValidationError

from sparse_cmr3d.config.build import RESERVED, annotations, dataclass_in, locate
from sparse_cmr3d.errors import InputError


@dataclass(frozen=True)
class Target:
    """Annotates a node that always has this ``_target_``, and so does not name it."""

    name: str


def check(key: str, value: Any, annotation: Any = Any) -> None:
    """Raise `InputError` unless a setting, in plain dicts and lists, suits its annotation."""
    if isinstance(value, dict):
        marks = getattr(annotation, "__metadata__", ())
        implied = next((mark.name for mark in marks if isinstance(mark, Target)), None)
        name = value.get("_target_", implied)
        if target := locate(name) if name else dataclass_in(annotation):
            return _check_keywords(key, value, target)
    try:
        _adapter(annotation).validate_json(json.dumps(value), strict=True)
    except PydanticUserError:
        pass  # a type that YAML cannot hold, such as a tensor: the constructor judges
    except ValidationError as error:
        first = error.errors()[0]
        place = "".join(f"[{step}]" for step in first["loc"] if isinstance(step, int))
        given = "" if first["type"] == "missing" else f", not {json.dumps(first['input'])}"
        problem = first["msg"].removeprefix("Input ").replace("Field required", "is missing")
        raise InputError(f"{key}{place} {problem}{given}") from None


def unknown(key: str, known: Iterable[str]) -> InputError:
    known = list(known)
    close = get_close_matches(key, known, 1, 0.8) or [k for k in known if k.endswith(f".{key}")]
    hint = f": did you mean {close[0]}?" if close else ""
    return InputError(f"there is no setting {key!r}{hint}")


def _check_keywords(node: str, settings: dict[str, Any], target: Callable[..., Any]) -> None:
    try:
        parameters, hints = inspect.signature(target).parameters, annotations(target)
    except (TypeError, ValueError):  # compiled code declares nothing
        return
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    prefix = f"{node}." if node else ""
    for name, value in settings.items():
        if name in RESERVED or (name in parameters and value is parameters[name].default):
            continue
        if name not in parameters and not takes_any:
            raise unknown(f"{prefix}{name}", (prefix + each for each in parameters))
        check(f"{prefix}{name}", value, hints.get(name, Any))
    for name, parameter in parameters.items() if is_dataclass(target) else ():
        if name not in settings and parameter.default is parameter.empty:
            raise InputError(f"the setting {prefix}{name} is missing")


@cache
def _adapter(annotation: Any) -> TypeAdapter[Any]:
    config = None if dataclass_in(annotation) is annotation else ConfigDict(allow_inf_nan=False)
    return TypeAdapter(annotation, config=config)
