"""Checking each setting as it is given, so that a slip is named before any work starts."""

from difflib import get_close_matches
from typing import Any

from omegaconf import DictConfig, ListConfig, OmegaConf

from sparse_cmr3d.errors import InputError

# These take their value as typed: a path may hold spaces, commas or accents.
PATHS = {"out", "resume", "init", "checkpoint", "predictions", "data.root", "data.meshes"}
SPLITS = ("val", "train", "all")
CHOICES = {"precision": ("fp32", "bf16"), "split": SPLITS, "data.val_split": SPLITS}
# Whole numbers, by the last part of their key, and the least that each may be.
COUNTS = {
    **dict.fromkeys(("seed", "workers", "max_steps", "epochs"), 0),
    **dict.fromkeys(("batch_size", "eval_every", "points", "heading_bins", "proposals"), 1),
    **dict.fromkeys(("seeds", "towers", "width", "count", "always_kept", "nan_patience"), 1),
}
# Numbers that may also be null.
OPTIONAL = {"threshold", "clip", "max_steps", "workers", "heading_bins"}


def is_path(key: str) -> bool:
    return key.lstrip("+") in PATHS


def assign(config: DictConfig, key: str, value: Any, add: bool = False) -> None:
    """Set a dotted key, which must exist unless ``add``, to a value of the right kind."""
    known = _flatten(OmegaConf.to_container(config))
    if key not in known and not add:
        close = get_close_matches(key, known, 1) or [k for k in known if k.endswith(f".{key}")]
        hint = f": did you mean {close[0]}?" if close else ""
        raise InputError(f"there is no setting {key!r}{hint}")
    if wanted := _wanted(key, known.get(key), value):
        raise InputError(f"{key} must be {wanted}, not {value!r}")
    if is_path(key) and isinstance(value, str):
        value = value.replace("${", r"\${")
    OmegaConf.update(config, key, value, force_add=True)


def _flatten(tree: Any, prefix: str = "") -> dict[str, Any]:
    flat = {}
    for name, value in tree.items():
        flat[prefix + name] = value
        if isinstance(value, dict):
            flat |= _flatten(value, f"{prefix}{name}.")
    return flat


def _wanted(key: str, old: Any, new: Any) -> str | None:
    """What the value should have been, if it is not that."""
    name = key.rpartition(".")[2]
    if (new is None and (name in OPTIONAL or old is None)) or str(new).startswith("${"):
        return None
    if key in CHOICES:
        return None if new in CHOICES[key] else " or ".join(CHOICES[key])
    if name in COUNTS:
        fine = type(new) is int and new >= COUNTS[name]
        return None if fine else f"a whole number from {COUNTS[name]} up"
    if isinstance(old, bool):
        return None if isinstance(new, bool) else "true or false"
    if isinstance(old, int | float) or name in OPTIONAL:
        return None if type(new) in (int, float) and new >= 0 else "a number from 0 up"
    if isinstance(old, list):
        return None if isinstance(new, list | ListConfig) else f"a list such as {old}"
    if isinstance(old, dict):
        return None if new is None or isinstance(new, dict) else f"set by parts: {', '.join(old)}"
    return None
