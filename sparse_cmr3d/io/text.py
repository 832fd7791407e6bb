"""Scans saved as text: a point to a row, with or without a header or count lines."""

import json
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice, pairwise
from pathlib import Path
from typing import TextIO

import numpy as np

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.io.columns import COMMENT, Layout, find_layout, number, split
from sparse_cmr3d.structures.colors import as_colors
from sparse_cmr3d.structures.scan import MAX_POINTS, Scan, check_count, check_whole

HEAD = 200  # lines that the layout is judged from
BLOCK = 1 << 20  # characters parsed at a time
MISSING = ("", "na", "n/a", "#n/a", "null", "none", "-nan(ind)", "1.#qnan")

Counts = list[tuple[int, int]]  # for each count line: the points before it, and its count


def open_text(path: Path) -> TextIO:
    """Only names and comments can be in a code page, so what does not decode is replaced."""
    with path.open("rb") as file:
        return path.open(encoding=json.detect_encoding(file.read(4)), errors="replace")


def read_text(path: Path) -> Scan:
    if path.stat().st_size > len("0 0 0\n") * MAX_POINTS:
        with path.open("rb") as raw:
            check_count(sum(block.count(b"\n") for block in iter(partial(raw.read, BLOCK), b"")))
    with open_text(path) as file:
        head = list(islice(file, HEAD))
        layout = find_layout(head)
        above = [line.strip() for line in head[: layout.start] if line.strip()]
        counts = [(0, int(line)) for line in above[-1:] if line.isdecimal()]
        check_count(sum(count for _, count in counts))
        points, colors, found = [], [], 0
        lines, line_number = head[layout.start :], layout.start + 1
        while lines:
            table, more = _parse(lines, line_number, layout)
            points.append(table[:, :3].copy())
            colors.append(table[:, 3:].astype(np.float32))
            counts += [(found + before, count) for before, count in more]
            found, line_number = found + len(table), line_number + len(lines)
            lines = file.readlines(BLOCK)
    for (start, count), (end, _) in pairwise([*counts, (found, 0)]):
        check_whole(end, start + count)
    if layout.header is None and len(split(head[layout.start], layout.separator)) > 3:
        _check_x(np.concatenate([part[:, 0] for part in points]), layout.columns[0])
    rgb = np.vstack(colors)
    colored = rgb.size and not np.isnan(rgb).all(0).any()
    return replace(
        Scan.of(np.vstack(points), as_colors(rgb) if colored else None), scale=layout.scale
    )


def _check_x(x: np.ndarray, column: int) -> None:
    """A label or a clock in an unnamed column would pass for x, but no room's x is so regular."""
    if len(x) > HEAD and np.abs(x - np.linspace(x[0], x[-1], len(x))).max() <= 1e-4 * np.ptp(x):
        raise InputError(
            f"column {column + 1} is constant or rises evenly, so it is hardly x: "
            "add a first line that names the columns, such as 'time x y z'"
        )


def _parse(lines: list[str], first_number: int, layout: Layout) -> tuple[np.ndarray, Counts]:
    """(rows, columns), and the count lines among them."""
    plain = lines if layout.separator == "," else [line.replace(",", ".") for line in lines]
    if plain[0].strip():  # or numpy may find no row, and warn
        with suppress(ValueError):  # unless the block holds more than points
            table = np.loadtxt(
                plain, float, None, layout.separator, usecols=layout.columns, quotechar='"', ndmin=2
            )
            return table, []
    rows: list[list[float]] = []
    counts = []
    for line_number, line in enumerate(lines, first_number):
        fields = split(line, layout.separator)
        text = "".join(fields).strip("\x1a")
        if len(fields) == 1 and text.isdecimal():
            counts.append((len(rows), int(text)))
        elif text and not COMMENT.match(line) and line != layout.header:
            if len(fields) <= max(layout.columns[:3]):
                raise InputError(
                    f"line {line_number}: expected x, y and z, not {line.strip()[:60]!r}"
                )
            rows.append([_value(fields[at : at + 1], line_number) for at in layout.columns])
    return np.array(rows).reshape(-1, len(layout.columns)), counts


def _value(cell: list[str], line_number: int) -> float:
    field = "".join(cell)
    value = number(field)
    if value is None and field.lower() not in MISSING:
        raise InputError(f"line {line_number}: {field[:30]!r} is not a plain number")
    return np.nan if value is None else value
