"""Scans saved as text: a point to a row, with or without a header or count lines."""

import csv
import json
import re
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.structures.scan import MAX_POINTS, Scan, as_colors, check_count, check_whole

HEAD = 200  # lines that the layout is judged from
BLOCK = 1 << 20  # characters parsed at a time
# None is any run of spaces. It comes before the comma, which may be a decimal mark.
SEPARATORS = (";", "\t", "|", None, ",")
NUMBER = re.compile(r"[-+]?((\d+\.?|\d*[.,]\d+)(e[-+]?\d+)?|nan|inf(inity)?)", re.IGNORECASE)
COMMENT = re.compile(r"\s*(//|#(?!N/A|[A-Z/0]+[!?]))")  # "#REF!" is a spreadsheet's bad cell
MISSING = ("", "na", "n/a", "#n/a", "null", "none", "-nan(ind)", "1.#qnan")
COORDINATES = (("x", "easting"), ("y", "northing"), ("z", "elevation"))
COLORS = (("r", "red"), ("g", "green"), ("b", "blue"))


@dataclass(frozen=True)
class Layout:
    start: int  # lines before the first point
    separator: str | None
    columns: tuple[int, ...]  # x, y, z, and then the colours if there are any
    header: str | None


def read_text(path: Path) -> Scan:
    with path.open("rb") as raw:
        encoding = json.detect_encoding(raw.read(4))
        if path.stat().st_size > len("0 0 0\n") * MAX_POINTS:
            check_count(sum(block.count(b"\n") for block in iter(partial(raw.read, BLOCK), b"")))
    with path.open(encoding=encoding, errors="replace") as file:
        head = list(islice(file, HEAD))
        layout = _find_layout(head)
        sample = (_split(line[:4096], layout.separator) for line in head[layout.start :])
        _check_commas([field for row in sample for field in row[: max(layout.columns[:3]) + 1]])
        # A PTS file says how many points follow.
        counts = [int(line) for line in head[: layout.start] if line.strip().isdecimal()]
        promised = counts[-1] if counts and path.suffix.lower() == ".pts" else 0
        check_count(promised)
        points, colors = [], []
        lines, number = head[layout.start :], layout.start + 1
        while lines:
            table = _parse(lines, number, layout)
            points.append(table[:, :3].copy())
            colors.append(table[:, 3:].astype(np.float32))
            number += len(lines)
            lines = file.readlines(BLOCK)
    check_whole(sum(map(len, points)), promised)
    colored = len(layout.columns) > 3
    return Scan.of(np.vstack(points), as_colors(np.vstack(colors)) if colored else None)


def _split(line: str, separator: str | None) -> list[str]:
    fields = line.split() if separator is None else next(csv.reader([line], delimiter=separator))
    return [field.strip().strip('"') for field in fields]


def _numbers(fields: list[str]) -> int:
    return sum(NUMBER.fullmatch(field) is not None for field in fields)


def _find_layout(head: list[str]) -> Layout:
    """The separator that makes points of the most lines, and the columns that hold x, y and z."""
    head = [line[:4096].replace("\N{MINUS SIGN}", "-") for line in head]
    rows = {
        separator: [
            index
            for index, line in enumerate(head)
            if not COMMENT.match(line) and _numbers(_split(line, separator)) >= 3
        ]
        for separator in SEPARATORS
    }
    separator = max(SEPARATORS, key=lambda separator: len(rows[separator]))
    if not rows[separator]:
        raise InputError(f"none of its first {HEAD} lines has three numbers: x, y and z")
    table = [_split(head[index], separator) for index in rows[separator]]
    first = rows[separator][0]
    # A first row with a gap or a mistake in it is still a row, and not a title.
    while first and not COMMENT.match(head[first - 1]):
        fields = _split(head[first - 1], separator)
        if len(fields) != len(table[0]) or not _numbers(fields):
            break
        first -= 1

    titles = [index for index in range(first) if re.search(r"[^\W\d]", head[index])]
    for index in reversed(titles):
        names = _column_names(head[index], separator)
        if columns := _named(names, COORDINATES):
            # R and pandas can leave the column of row names out of the header.
            shift = int(len(table[0]) == len(names) + 1 and _counts_rows(table))
            columns = tuple(shift + column for column in columns + _named(names, COLORS))
            return Layout(first, separator, columns, head[index])
    if titles and separator and len(_split(head[titles[-1]], separator)) == len(table[0]) > 3:
        names = [name for name in _split(head[titles[-1]], separator) if name]
        if len(names) > 3 and not all(re.fullmatch(r"[a-z]\d+", name, re.I) for name in names):
            raise InputError(f"line {titles[-1] + 1}: name three of the columns x, y and z")
    numbered = [field for field in table[0] if field]
    if len(table) > 1 and numbered == [str(column) for column in range(len(numbered))]:
        first, table = rows[separator][1], table[1:]  # pandas numbers the columns with no name
    return Layout(first, separator, _unnamed(table), None)


def _check_commas(fields: list[str]) -> None:
    """Among numbers like 567, is 1,234 one and a bit, or over a thousand?"""
    marked = [field for field in fields if "," in field]
    grouped = marked and all(re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", field) for field in marked)
    if grouped and any(re.fullmatch(r"-?\d{3}", field) for field in fields):
        raise InputError(f"{marked[0]!r} is ambiguous: save it with no thousands separators")


def _column_names(line: str, separator: str | None) -> list[str]:
    """Lower case, without units or prefixes: "//X (m)" and "position.x" are both "x"."""
    line = re.sub(r"\s*(\(.*?\)|\[.*?\])", "", line.lower()).lstrip("#/ ")
    decoration = r"^(pos|position|points?|coords?|cartesian)[ ._]?|[ ._](m|mm|cm|coord\w*)$"
    return [re.sub(decoration, "", name) for name in _split(line, separator)]


def _named(names: list[str], wanted: tuple[tuple[str, str], ...]) -> tuple[int, ...]:
    found = [[index for index, name in enumerate(names) if name in known] for known in wanted]
    return tuple(columns[0] for columns in found) if all(found) else ()


def _counts_rows(table: list[list[str]]) -> bool:
    """Whether the first column numbers the rows."""
    ids = [row[0] for row in table]
    counted = ids[0].isdecimal() and ids == [str(int(ids[0]) + row) for row in range(len(ids))]
    return counted and len(ids) > 3


def _unnamed(table: list[list[str]]) -> tuple[int, ...]:
    """x, y and z come first, after a point's id if any. Colour follows them, or an intensity."""
    width = min(map(len, table))
    x = int(width > 3 and (_counts_rows(table) or not any(_numbers(row[:1]) for row in table)))
    for red in (x + 4, x + 3) if width == x + 7 else (x + 3,):
        fields = [field for row in table for field in row[red : red + 3]]
        if width >= red + 3 and all(re.fullmatch(r"\d{1,3}([.,]0*)?", field) for field in fields):
            return x, x + 1, x + 2, red, red + 1, red + 2
    return x, x + 1, x + 2


def _parse(lines: list[str], number: int, layout: Layout) -> np.ndarray:
    """Lines, the first of which has this number -> (rows, columns)."""
    plain = lines if layout.separator == "," else [line.replace(",", ".") for line in lines]
    if plain[0].strip():  # or numpy may find no row, and warn
        try:
            return np.loadtxt(
                plain, float, None, layout.separator, usecols=layout.columns, quotechar='"', ndmin=2
            )
        except ValueError:
            pass
    rows = (_parse_line(line, at, layout) for at, line in enumerate(lines, number))
    return np.array([row for row in rows if row]).reshape(-1, len(layout.columns))


def _parse_line(line: str, number: int, layout: Layout) -> list[float]:
    """The slow way, for a block that holds more than points. Empty for a line that is no point."""
    fields = _split(line.replace("\N{MINUS SIGN}", "-"), layout.separator)
    text = "".join(fields).strip("\x1a")
    is_count = len(fields) == 1 and text.isdecimal()
    if not text or is_count or COMMENT.match(line) or line == layout.header:
        return []
    if len(fields) <= max(layout.columns[:3]):
        raise InputError(f"line {number}: expected x, y and z, not {line.strip()[:60]!r}")
    row = []
    for column in layout.columns:
        field = fields[column] if column < len(fields) else ""
        if NUMBER.fullmatch(field):
            row.append(float(field.replace(",", ".")))
        elif field.lower() in MISSING:
            row.append(np.nan)
        else:
            raise InputError(f"line {number}: {field[:30]!r} is not a plain number")
    return row
