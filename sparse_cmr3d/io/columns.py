"""Finding the columns of a scan saved as text."""

import csv
import re
from dataclasses import dataclass

import numpy as np

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.structures.colors import find_colors
from sparse_cmr3d.structures.frame import UNITS
from sparse_cmr3d.structures.scan import MANY_COLUMNS

# None is any run of spaces. It comes before the comma, which may be a decimal mark.
SEPARATORS = (";", "\t", "|", None, ",")
COMMENT = re.compile(r"\s*(//|%|#(?!N/A|[A-Z/0]+[!?]))")  # "#REF!" is a spreadsheet's bad cell
COORDINATES = (("x", "easting", "east"), ("y", "northing", "north"), ("z", "elevation", "height"))
COLORS = (("r", "red", "rf"), ("g", "green", "gf"), ("b", "blue", "bf"))
EPOCH = 1e9  # seconds: a time stamp is larger, and a map coordinate has another of its size
SPELLINGS = {
    "m": "metre meter metres meters",
    "cm": "centimetre centimeter centimetres centimeters",
    "mm": "millimetre millimeter millimetres millimeters",
    "ft": "foot feet usft ftus usfeet ussurveyfoot ussurveyfeet",  # 2 in a million apart
    "in": "inch inches",
}
UNIT_NAMES = UNITS | {name: UNITS[unit] for unit in SPELLINGS for name in SPELLINGS[unit].split()}

Table = list[list[str]]


@dataclass(frozen=True)
class Layout:
    start: int  # lines before the first point
    separator: str | None
    columns: tuple[int, ...]  # x, y, z, and then the colours if there are any
    header: str | None = None
    scale: tuple[float, float, float] | None = None  # from names such as "X (mm)"


def split(line: str, separator: str | None) -> list[str]:
    fields = line.split() if separator is None else next(csv.reader([line], delimiter=separator))
    return [field.strip().strip('"') for field in fields]


def number(field: str) -> float | None:
    try:
        return float(re.sub(r",(?=\d)", ".", field).replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return None


def find_layout(head: list[str]) -> Layout:
    """From a file's first lines."""
    head = [line[:4096] for line in head]
    rows = {separator: _point_lines(head, separator) for separator in SEPARATORS}
    separator = max(SEPARATORS, key=lambda separator: len(rows[separator]))
    if not rows[separator]:
        line = next((line for line in head if re.search(r"\d.*\d", line)), "".join(head[:1]))
        raise InputError(
            f"no line at its start has three numbers, written plainly, for x, y and z: "
            f"line {head.index(line) + 1 if head else 1} is {line.strip()[:60]!r}"
        )
    table = [split(head[index], separator) for index in rows[separator]]
    if len(table) <= 9 and len(table[0]) >= MANY_COLUMNS:
        raise InputError(f"has {len(table)} long lines of numbers: save one point to a line")
    first = rows[separator][0]
    # A first row with a gap or a mistake in it is still a row, and not a title.
    while first and not COMMENT.match(head[first - 1]):
        fields = split(head[first - 1], separator)
        if len(fields) != len(table[0]) or not _numbers(fields):
            break
        first -= 1

    layout = _from_header(head[:first], separator, table)
    if layout is None:
        numbered = [field for field in table[0] if field]
        if len(table) > 1 and numbered == [str(column) for column in range(len(numbered))]:
            first, table = rows[separator][1], table[1:]  # pandas numbers the columns with no name
        layout = Layout(first, separator, _unnamed(table))
    if separator == "," and layout.header is None:
        _check_split_numbers(table)
    _check_commas([field for row in table for field in row[: max(layout.columns[:3]) + 1]])
    return layout


def _numbers(fields: list[str]) -> int:
    return sum(number(field) is not None for field in fields)


def _point_lines(head: list[str], separator: str | None) -> list[int]:
    return [
        index
        for index, line in enumerate(head)
        if not COMMENT.match(line) and _numbers(split(line, separator)) >= 3
    ]


def _from_header(titles: list[str], separator: str | None, table: Table) -> Layout | None:
    """From the last line above the points that names x, y and z."""
    width, unknown = len(table[0]), None
    worded = [index for index, line in enumerate(titles) if re.search(r"[^\W\d]", line)]
    for index in reversed(worded):
        line = titles[index]
        # A comment may list the names with commas, whatever separates the numbers.
        listed = separator is None and line.count(",") >= 2
        names, units = _names(line, "," if listed else separator)
        if axes := _named(names, COORDINATES):
            # R and pandas can leave the column of row names out of the header.
            shift = int(width == len(names) + 1 and _is_id(table))
            if separator is None and not listed and min(axes) and len(names) + shift != width:
                if width == 3 or COMMENT.match(line) or _is_id(table):
                    continue  # a sentence such as "points as x y z", or a name such as "Point ID"
                raise InputError(
                    f"line {index + 1} has {len(names)} words for {width} columns: "
                    "give each column a name of one word"
                )
            columns = tuple(shift + column for column in axes + _named(names, COLORS))
            x, y, z = (units[axis] for axis in axes)
            return Layout(
                len(titles), separator, columns, line, (x, y, z) if x and y and z else None
            )
        words = [name for name in names if name]
        is_header = index == worded[-1] and separator and len(names) == width
        is_list = listed and names[0].endswith("_id")  # as in COLMAP's files of cameras
        if (is_header or is_list) and len(words) > 3:
            unknown = None if all(re.fullmatch(r"[a-z]\d+", word) for word in words) else index
    if unknown is not None:
        raise InputError(f"line {unknown + 1}: name three of the columns x, y and z")
    return None


def _names(line: str, separator: str | None) -> tuple[list[str], list[float | None]]:
    """Bare names and their units: "//X (m)", "x_m" and "position.x" are all "x"."""
    line = re.sub(r"^[#/%\s]*([a-z ]+:\s)?", "", line.lower())
    line = re.sub(r"\s*[(\[](.*?)[)\]]", _as_suffix, line)
    names, units = [], []
    for field in split(line, separator):
        suffix = re.search(rf"[ ._/]({'|'.join(UNIT_NAMES)})$", field)
        decoration = (
            r"^(position|pos|points?|coords?|cartesian|field|p(?=[xyz]$))[ ._:]?|[ ._-]?coord\w*$"
        )
        names.append(re.sub(decoration, "", field[: suffix.start()] if suffix else field))
        units.append(UNIT_NAMES[suffix[1]] if suffix else None)
    return names, units


def _as_suffix(note: re.Match[str]) -> str:
    """Of a note in brackets, which is no column, only a unit is kept."""
    name = re.sub(r"[\W_]", "", note[1])
    return f"_{name}" if name in UNIT_NAMES else ""


def _named(names: list[str], wanted: tuple[tuple[str, ...], ...]) -> tuple[int, ...]:
    found = [[names.index(name) for name in known if name in names] for known in wanted]
    return tuple(columns[0] for columns in found) if all(found) else ()


def _is_id(table: Table, width: int = 1) -> bool:
    """Whether the first columns count the rows, or give each whole numbers of its own."""
    ids = np.array([[_whole(field) for field in (row + [""] * width)[:width]] for row in table])
    if len(ids) <= 3 or (ids < 0).any():
        return False
    counted = width == 1 and (np.diff(ids[:, 0]) == 1).all()
    fractions = all(
        any((number(field) or 0) % 1 for row in table for field in row[column : column + 1])
        for column in range(width, width + 3)
    )
    return bool(counted or (fractions and len(np.unique(ids, axis=0)) == len(ids)))


def _whole(field: str) -> float:
    """-1 if it is no whole number. numpy saves 7 as 7.0e+00."""
    value = number(field)
    return value if value is not None and value.is_integer() else -1


def _unnamed(table: Table) -> tuple[int, ...]:
    """x, y and z come first, after a point's id, name or time, or FARO's row and column."""
    width = min(map(len, table))
    firsts = [number(row[0]) for row in table]
    is_time = all(value is not None and value > EPOCH for value in firsts) and all(
        abs(number(field) or 0) < EPOCH / 1000 for row in table for field in row[1:3]
    )
    x = int(width > 3 and (_is_id(table) or is_time or all(value is None for value in firsts)))
    if all("".join(row[:2]).isdecimal() for row in table) and _is_id(table, 2):
        x = 2
    extras = np.array([[number(field) for field in row[x + 3 : width]] for row in table], float)
    red = find_colors(extras, usual=int(width == x + 7))  # PTS has intensity, then colour
    return (x, x + 1, x + 2, *(() if red is None else range(x + 3 + red, x + 6 + red)))


def _check_split_numbers(table: Table) -> None:
    """In "1,05,2,5,0,75" every second comma is a decimal mark, which the 05 gives away."""
    if all(len(row) >= 6 and "." not in "".join(row) for row in table):
        padded = (re.fullmatch(r"0\d+", field) for row in table for field in row[1:6:2])
        if any(padded) and not any(re.fullmatch(r"-?0\d+", row[0]) for row in table):
            raise InputError(
                "its commas seem to be both separators and decimal marks: "
                "save it with decimal points, or with semicolons between the columns"
            )


def _check_commas(fields: list[str]) -> None:
    """Among numbers like 567, is 1,234 one and a bit, or over a thousand?"""
    marked = [field for field in fields if "," in field]
    grouped = marked and all(re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", field) for field in marked)
    if grouped and any(re.fullmatch(r"-?\d{3}", field) for field in fields):
        raise InputError(f"{marked[0]!r} is ambiguous: save it with no thousands separators")
