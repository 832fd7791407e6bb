"""PLY files: point clouds, meshes and Gaussian splats, binary and text."""

import io
import mmap
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path

import numpy as np

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.io.polygons import triangulate
from sparse_cmr3d.structures.scan import Scan, check_count, check_whole, positions

BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"}
TYPES |= {"float": "f4", "double": "f8"}  # the other names, such as float32, are numpy's own
MOST_SPARE = 256  # bytes after the last row
CORNER_LISTS = ("vertex_indices", "vertex_index")

# An element's plain properties by name, and its list of corners: their numbers, and all of them.
Rows = tuple[np.ndarray, np.ndarray, np.ndarray]
NO_CORNERS = np.empty(0, int), np.empty(0, int)


@dataclass(frozen=True)
class Property:
    name: str
    dtype: np.dtype
    length: np.dtype | None = None  # the type of a list's length


@dataclass(frozen=True)
class Element:
    name: str
    count: int
    properties: list[Property] = field(default_factory=list)

    def check(self, found: int) -> None:
        check_whole(found, self.count, "points" if self.name == "vertex" else f"{self.name}s")


def read_ply(path: Path) -> Scan:
    with path.open("rb") as file:
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        is_text, elements, start = _header(data)
        check_count(sum(element.count for element in elements if element.name == "vertex"))
        file.seek(start)
        lines = filter(str.strip, io.TextIOWrapper(file, "latin-1"))
        rows: dict[str, Rows] = {}
        for element in elements:
            if is_text:
                rows[element.name] = _read_text(element, lines)
            else:
                rows[element.name], start = _read_binary(element, data, start)
        if rows and (_is_row(next(lines, "")) if is_text else _has_data(data, start)):
            raise InputError("holds more than its header lists: correct its counts and types")
    if "vertex" not in rows:
        raise InputError("has no points")
    vertices, faces = rows["vertex"][0], None
    if "face" in rows:
        faces = triangulate(positions(vertices), *rows["face"][1:])
    return Scan.from_fields(vertices, faces)


def _is_row(line: str) -> bool:
    return re.match(r"\s*[-+.\d]\S*\s+\S+\s+\S", line) is not None


def _has_data(data: mmap.mmap, start: int) -> bool:
    """Some programs end a file with padding, or with a few bytes of their own."""
    return len(data[start : start + (1 << 16)].strip(b"\0 \t\r\n")) > MOST_SPARE


def _header(data: mmap.mmap) -> tuple[bool, list[Element], int]:
    """Whether the rows are text, the elements that have any, and the offset of the first."""
    head = data[: 1 << 20].decode("latin-1")  # comments come in any encoding
    start = re.match(r"(?:\xef\xbb\xbf)?\s*ply[ \t]*(\r\n|\r|\n)", head, re.IGNORECASE)
    if not start:
        raise InputError("does not begin with 'ply'")
    # The first byte of a binary row may be a line feed: only a header of CRLFs ends with two bytes.
    newline = r"\r" if start[1] == "\r" else r"\r?\n"
    end = re.search(rf"[\r\n][ \t]*end_header[ \t]*({newline}|$)", head)
    if not end:
        raise InputError("is cut short: its header has no end")
    order, elements = "", []
    for line in re.split(r"[\r\n]", head[: end.start()]):
        match line.split():
            case ["format", name, *_] if name in BYTE_ORDERS:
                order = BYTE_ORDERS[name]
            case ["element", name, count] if order and count.isdecimal():
                elements.append(Element(name, int(count)))
            case ["property", "list", length, kind, name] if elements:
                _add(elements[-1], Property(name, _dtype(kind, order), _dtype(length, order)))
            case ["property", kind, *names] if elements and names and kind != "list":
                _add(elements[-1], Property("_".join(names), _dtype(kind, order)))
            case ["format" | "element" | "property", *_]:
                raise InputError(f"its header has a bad line: {line[:60]!r}")
    filled = [element for element in elements if element.count and element.properties]
    return order == "=", filled, end.end()


def _dtype(name: str, order: str) -> np.dtype:
    if name not in TYPES and not re.fullmatch(r"u?int(8|16|32|64)|float(16|32|64)", name):
        raise InputError(f"its header has the unknown type {name[:30]!r}")
    return np.dtype(order + np.dtype(TYPES.get(name, name)).str[1:])


def _add(element: Element, new: Property) -> None:
    if any(new.name == other.name for other in element.properties):  # PCL names all padding "_"
        new = replace(new, name=f"{new.name} {len(element.properties)}")
    element.properties.append(new)


def _read_binary(element: Element, data: mmap.mmap, start: int) -> tuple[Rows, int]:
    """The rows, and the offset of their end. They are mapped if all are laid out alike."""
    plain = [(one.name, one.dtype) for one in element.properties if one.length is None]
    first, end = next(_binary_rows(element, data, start))
    fitting = min(element.count, (len(data) - start) // (end - start))
    least = sum(
        (one.dtype if one.length is None else one.length).itemsize for one in element.properties
    )
    if least * element.count > len(data) - start:
        element.check(fitting)

    layout: list[tuple] = []
    for one, values in zip(element.properties, first, strict=True):
        if one.length is None:
            layout.append((one.name, one.dtype))
        else:
            layout += [(f"length of {one.name}", one.length), (one.name, one.dtype, (len(values),))]
    table = np.frombuffer(data, np.dtype(layout), fitting, start)
    lists = [one.name for one in element.properties if one.length is not None]
    if all((table[f"length of {name}"] == table[name].shape[1]).all() for name in lists):
        element.check(fitting)
        corners = NO_CORNERS
        for name in set(lists) & set(CORNER_LISTS):
            corners = table[f"length of {name}"], table[name].ravel()
        return (table, *corners), start + table.nbytes

    rows, ends = zip(*_binary_rows(element, data, start), strict=True)
    return _gather(element, list(rows), plain), ends[-1]


def _binary_rows(element: Element, data: mmap.mmap, at: int) -> Iterator[tuple[list[tuple], int]]:
    """Each row's values, property by property, and the offset of its end."""

    def take(dtype: np.dtype, count: int) -> tuple:
        nonlocal at
        start, at = at, at + count * dtype.itemsize
        if not start <= at <= len(data):
            element.check(found)
        code = dtype.char.replace("l", "q").replace("L", "Q") if dtype.itemsize == 8 else dtype.char
        return struct.unpack_from(f"{dtype.str[0].replace('|', '=')}{count}{code}", data, start)

    for found in range(element.count):  # noqa: B007
        row = [
            take(one.dtype, 1 if one.length is None else int(take(one.length, 1)[0]))
            for one in element.properties
        ]
        yield row, at


def _read_text(element: Element, lines: Iterator[str]) -> Rows:
    # Doubles keep the digits of map coordinates that the header calls "float".
    plain = [
        (one.name, np.dtype("f8") if one.name.lower() in "xyz" else _text_dtype(one))
        for one in element.properties
        if one.length is None
    ]
    block = islice(lines, element.count)
    first = next(block, "")
    if not first:
        element.check(0)
    if len(plain) == len(element.properties):
        if element.name == "vertex" and len(first.split()) > len(plain):
            raise InputError(
                f"its header lists {len(plain)} properties of a vertex, and its rows have "
                f"{len(first.split())}: add the others to the header"
            )
        table = np.loadtxt(chain([first], block), plain, usecols=range(len(plain)), ndmin=1)
        element.check(len(table))
        return table, *NO_CORNERS
    listed = [first, *block]
    element.check(len(listed))
    if element.name == "face" and element.properties[0].name in CORNER_LISTS:
        with suppress(ValueError):
            table = np.loadtxt(listed, np.int64, usecols=range(4), ndmin=2)
            if (table[:, 0] == 3).all():
                return table, table[:, 0], table[:, 1:].ravel()
    return _read_lists(element, listed, plain if element.name == "vertex" else [])


def _read_lists(element: Element, lines: list[str], plain: list[tuple[str, np.dtype]]) -> Rows:
    rows: list[list] = []
    for line in lines:
        words, at, row = line.split(), 0, []
        for one in element.properties:
            length = 1
            if one.length is not None:
                length, at = int(words[at]) if at < len(words) else 0, at + 1
            row.append(words[at : at + length])
            at += length
            is_corners = one.name in CORNER_LISTS and element.name == "face"
            if at > len(words) and (one.length is None or is_corners):
                element.check(len(rows))
            if is_corners:
                break
        rows.append(row)
    return _gather(element, rows, plain)


def _text_dtype(one: Property) -> np.dtype:
    """Floats take "255.0" too, but would round a colour that is packed into an integer."""
    return one.dtype if one.name in ("rgb", "rgba") else np.dtype("f4")


def _gather(element: Element, rows: list, plain: list[tuple[str, np.dtype]]) -> Rows:
    """From each row's values, property by property."""
    table, corners = np.empty(len(rows), plain), NO_CORNERS
    for column, one in enumerate(element.properties):
        if one.name in dict(plain):
            table[one.name] = np.array([row[column][0] for row in rows], float)
        elif one.name in CORNER_LISTS:
            lists = [row[column] for row in rows]
            corners = np.array(list(map(len, lists))), np.array(list(chain(*lists)), np.int64)
    return table, *corners
