"""The JSON of labelCloud (github.com/ch-sa/labelCloud).

It has three forms: ``centroid_abs`` (angles in degrees), ``centroid_rel`` (radians) and
``vertices``. A box may turn about all three axes, and the file does not say which is up. Here such
a box is (4, 3): its centre, then its length, width and height as vectors.
"""

import json
import math
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.io.fields import are_numbers, triple
from sparse_cmr3d.structures.frame import Frame

DEGREES, RADIANS, VERTICES = "centroid_abs", "centroid_rel", "vertices"
SETTINGS = "_classes.json"
DIMENSIONS = "length", "width", "height"
CORNERS = np.array(
    [(x, y, z) for z in (-0.5, 0.5) for x, y in np.array([(-1, -1), (-1, 1), (1, 1), (1, -1)]) / 2]
)


def form_of(path: Path, content: dict[str, Any]) -> str | None:
    """Which of labelCloud's forms a file has; None if it is not labelCloud's."""
    entries = [entry for entry in content["objects"] if isinstance(entry, dict)]
    if any("center" in entry for entry in entries):
        return None
    if any("vertices" in entry for entry in entries):
        return VERTICES
    if not any("centroid" in entry for entry in entries) and (entries or "filename" not in content):
        return None
    turns = [entry["rotations"] for entry in entries if isinstance(entry.get("rotations"), dict)]
    angles = np.array([a for turn in turns for a in turn.values() if are_numbers([a])], float)
    if (abs(angles) > math.pi + 0.01).any():
        return DEGREES
    for form in content.get("format"), _configured_form(path):
        if form in (DEGREES, RADIANS) or (form == VERTICES and not entries):
            return form
    # Its degrees are never negative, and its keys and dial turn a box by half degrees.
    if (angles < 0).any():
        return RADIANS
    for form, halves in (DEGREES, 2 * angles), (RADIANS, 2 * np.degrees(angles)):
        if np.allclose(halves, halves.round(), 0, 1e-4):
            return form
    raise InputError(
        f"its rotations, at most {angles.max():g}, could be degrees or radians: put labelCloud's "
        f'{SETTINGS} beside it, or add "format": "{DEGREES}" (degrees) or "{RADIANS}" (radians)'
    )


def _configured_form(path: Path) -> str | None:
    with suppress(OSError, ValueError, LookupError, TypeError):
        return json.loads(path.with_name(SETTINGS).read_bytes())["format"]
    return None


def read_box(entry: dict[str, Any], form: str) -> np.ndarray:
    if form == VERTICES:
        return _from_vertices(entry.get("vertices"))
    center, size = triple(entry, "centroid", "xyz"), triple(entry, "dimensions", DIMENSIONS)
    if min(size) < 0:
        raise InputError('"dimensions" cannot be below zero')
    angles = np.array(triple(entry, "rotations", "xyz"))
    x, y, z = np.radians(angles) if form == DEGREES else angles
    return np.vstack([center, (_turn(2, z) @ _turn(1, y) @ _turn(0, x) * size).T])


def _from_vertices(rows: Any) -> np.ndarray:
    if isinstance(rows, list) and len(rows) == 8:
        vertices = np.array([triple({"vertices": row}, "vertices") for row in rows], float)
        center = vertices.mean(0)
        sides = CORNERS.T @ (vertices - center) / 2
        skew = np.abs(np.triu(sides @ sides.T, 1)).max()
        error = np.abs(center + CORNERS @ sides - vertices).max()
        if error <= 0.02 * np.abs(sides).max() and skew <= 0.02 * np.abs(sides).max() ** 2:
            return np.vstack([center, sides])
    raise InputError('"vertices" must be the eight corners of a box, in labelCloud\'s order')


def upright(box: np.ndarray, frame: Frame) -> list[float]:
    """The box as `Frame` describes it. One that leans becomes the upright box round it."""
    sides = box[1:] @ frame.matrix.T
    lengths = np.linalg.norm(sides, axis=1).clip(min=1e-12)
    stands_on_end = np.argmax(np.abs(sides[:, 2]) / lengths) == 0
    x, y, _ = sides[int(stands_on_end)]
    yaw = math.atan2(y, x)
    size = np.abs(sides @ _turn(2, yaw)).sum(0) / frame.box_scales
    return [*box[0].tolist(), *size.tolist(), math.remainder(yaw + frame.turn, math.tau)]


def box_keys(box: Sequence[float], frame: Frame, form: str) -> dict[str, Any]:
    """labelCloud's keys for the seven numbers that `Frame` describes."""
    axes = frame.axes.T @ _turn(2, box[6] - frame.turn)  # one to a column
    if form == VERTICES:
        return {"vertices": (box[:3] + CORNERS * box[3:6] @ axes.T).round(8).tolist()}
    z = math.atan2(axes[1, 0], axes[0, 0])
    rest = _turn(2, -z) @ axes
    angles = np.arctan2([-rest[1, 2], -rest[2, 0]], [rest[1, 1], rest[0, 0]])
    angles = np.append(angles, z)
    angles = np.degrees(angles).round(6) % 360 if form == DEGREES else angles.round(8) + 0.0
    return {
        "centroid": dict(zip("xyz", box[:3], strict=True)),
        "dimensions": dict(zip(DIMENSIONS, box[3:6], strict=True)),
        "rotations": dict(zip("xyz", angles.tolist(), strict=True)),
    }


def from_ours(content: dict[str, Any], frame: Frame, scan: Path) -> dict[str, Any]:
    """A file in our own JSON form, as labelCloud would save it."""
    objects = [
        {"name": each["label"]}
        | box_keys([*each["center"], *each["size"], each["yaw"]], frame, DEGREES)
        for each in content["objects"]
    ]
    header = {"folder": scan.parent.name, "filename": scan.name, "path": str(scan)}
    return header | {"format": DEGREES} | frame.to_dict() | {"objects": objects}


def settings(colors: dict[str, str]) -> dict[str, Any]:
    """The content of `SETTINGS`, from each class's colour as ``#rrggbb``."""
    classes = [{"name": n, "id": i, "color": c} for i, (n, c) in enumerate(colors.items())]
    return {"classes": classes, "default": 0, "type": "object_detection", "format": DEGREES}


def _turn(axis: int, angle: float) -> np.ndarray:
    cos, sin = math.cos(angle), math.sin(angle)
    return np.roll([[1, 0, 0], [0, cos, -sin], [0, sin, cos]], (axis, axis), (0, 1))
