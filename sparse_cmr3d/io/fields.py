"""Checked values from a JSON object."""

import json
from collections.abc import Collection, Sequence
from typing import Any

from sparse_cmr3d.errors import InputError


def are_numbers(values: Collection[Any]) -> bool:
    return set(map(type, values)) <= {int, float} and all(abs(value) < 1e30 for value in values)


def number(entry: dict[str, Any], key: str) -> float | None:
    """None if the key is absent."""
    value = entry.get(key)
    if value is not None and not are_numbers([value]):
        raise InputError(f'"{key}" must be a number, not {as_json(value)}')
    return value


def triple(entry: dict[str, Any], key: str, parts: Sequence[str] = ()) -> list[float]:
    """Three numbers: a list, or else an object with the keys in ``parts``."""
    given = values = entry.get(key)
    if given is None:
        raise InputError(f'has no "{key}"')
    if parts:
        values = [given.get(part) for part in parts] if isinstance(given, dict) else None
    if not (isinstance(values, list) and len(values) == 3 and are_numbers(values)):
        named = f" named {', '.join(parts)}" if parts else ""
        raise InputError(f'"{key}" must be three finite numbers{named}, not {as_json(given)}')
    return values


def check_spelling(entry: dict[str, Any], known: Collection[str]) -> None:
    """Other keys are the user's own, but a misspelt "yaw" would silently read as 0."""
    for key in entry:
        if key not in known and key.strip().lower() in known:
            raise InputError(f'write "{key}" as "{key.strip().lower()}"')


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
