"""From settings to objects, by Hydra's ``_target_`` and ``_partial_``.

Opening a model file comes this way, so Hydra itself, which is slow to import, is not used.
"""

from collections.abc import Callable, Iterator, Mapping, MutableSequence
from contextlib import contextmanager
from dataclasses import is_dataclass
from functools import partial
from pkgutil import resolve_name
from typing import Any, get_args, get_type_hints

from sparse_cmr3d.errors import InputError

RESERVED = ("_target_", "_partial_", "_convert_")


def build(part: str, settings: Mapping[Any, Any], /, *arguments: Any, **keywords: Any) -> Any:
    """Call the ``_target_`` of a part's settings, with further arguments."""
    if "_target_" not in settings:
        raise InputError(f"{part} needs a _target_, the class to build")
    with explained(part):
        return bind(locate(settings["_target_"]), settings)(*arguments, **keywords)


def bind(target: Callable[..., Any], settings: Mapping[Any, Any]) -> Callable[..., Any]:
    """``target`` with its settings built. Where it takes a dataclass, a mapping becomes one."""
    hints = annotations(target) if any(isinstance(v, Mapping) for v in settings.values()) else {}
    keys = (key for key in settings if key not in RESERVED)
    return partial(target, **{key: _built(settings[key], hints.get(key)) for key in keys})


def locate(name: str) -> Any:
    try:
        return resolve_name(name)
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        advice = "for a module in the current folder, give --import MODULE"
        raise InputError(f"cannot find {name} ({error}): {advice}") from None


def annotations(target: Callable[..., Any]) -> dict[str, Any]:
    """The declared type of each parameter that has one."""
    function = target.__init__ if isinstance(target, type) else target  # type: ignore[misc]
    try:
        return get_type_hints(target if is_dataclass(target) else function, include_extras=True)
    except NameError:  # they name what only a type checker imports
        return {}


def dataclass_in(annotation: Any) -> Any:
    """The dataclass of an annotation such as ``Weights | None``, if it has one."""
    kinds = (annotation, *get_args(annotation))
    return next((kind for kind in kinds if isinstance(kind, type) and is_dataclass(kind)), None)


@contextmanager
def explained(part: str) -> Iterator[None]:
    """Turn the failure to build a part from its settings into one line."""
    try:
        yield
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(f"{part}: {str(error).splitlines()[0]}") from error


def _built(value: Any, annotation: Any = None) -> Any:
    if isinstance(value, MutableSequence):
        return [_built(item) for item in value]
    if not isinstance(value, Mapping):
        return value
    if "_target_" in value:
        call = bind(locate(value["_target_"]), value)
        return call if value.get("_partial_") else call()
    return bind(dataclass_in(annotation) or dict, value)()
