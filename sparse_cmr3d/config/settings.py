"""Checking each setting as it is given, so that a slip is named before any work starts."""

from difflib import get_close_matches
from math import inf
from typing import Any

from omegaconf import DictConfig, OmegaConf

from sparse_cmr3d.errors import InputError

# These take their value as typed: a path may hold spaces, commas or accents.
PATHS = {"out", "resume", "init", "checkpoint", "predictions", "data.root", "data.meshes"}
SPLITS = ("val", "train", "all")
CHOICES = {"precision": ("fp32", "bf16"), "split": SPLITS, "data.val_split": SPLITS}
# Whole numbers, by their key or its last part, and the least that each may be.
COUNTS = {
    **dict.fromkeys(("seed", "sweep.seeds", "workers", "max_steps", "epochs"), 0),
    **dict.fromkeys(("batch_size", "eval_every", "points", "heading_bins", "proposals"), 1),
    **dict.fromkeys(("seeds", "towers", "width", "count", "always_kept", "nan_patience"), 1),
    **dict.fromkeys(("neighbors", "groups", "centers", "widths"), 1),
}
# Other numbers are from 0 up. These also have a most.
MOST = {
    **dict.fromkeys(("threshold", "thresholds", "flip", "drop", "scale", "warmup", "momentum"), 1),
    "floor_percentile": 100,
}
# The weights of a negative and a positive.
PAIRS = {"objectness_weights", "objectness_classes", "flag_classes", "match_classes"}
# These may also be null.
OPTIONAL = {"threshold", "clip", "max_steps", "workers", "heading_bins", "augment", "choose"}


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
    name = key if key in COUNTS else key.rpartition(".")[2]
    if (new is None and (name in OPTIONAL or old is None)) or str(new).startswith("${"):
        return None
    if key in CHOICES:
        return None if new in CHOICES[key] else " or ".join(CHOICES[key])
    if isinstance(old, dict):
        return None if isinstance(new, dict) else f"set by parts: {', '.join(old)}"
    if isinstance(old, list):
        fine = isinstance(new, list) and (len(new) == 2 or name not in PAIRS)
        if not fine or (name in COUNTS and not new):
            return f"a list such as {old}"
        wrong = (_wanted(key, old[0] if old else None, item) for item in new)
        return next((f"a list, each entry {wanted}" for wanted in wrong if wanted), None)
    if name in COUNTS:
        fine = type(new) is int and new >= COUNTS[name]
        return None if fine else f"a whole number from {COUNTS[name]} up"
    if isinstance(old, bool):
        return None if isinstance(new, bool) else "true or false"
    if isinstance(old, int | float) or name in ("threshold", "thresholds", "clip"):
        fine = type(new) in (int, float) and 0 <= new <= MOST.get(name, inf)
        return None if fine else "a number from 0 " + (f"to {MOST[name]}" if name in MOST else "up")
    return None
