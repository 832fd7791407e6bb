"""The Point Cloud Library's PCD files, of any version: text, binary and compressed."""

import io
import struct
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO

import numpy as np

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.structures.scan import MAX_POINTS, Scan, check_count, check_whole

MOST_COMPRESSION = 100  # LZF shrinks nothing by more than 88 times


def read_pcd(path: Path) -> Scan:
    with path.open("rb") as file:
        header = _header(file)
        dtype, count = _dtype(header), _count(header)
        check_count(count)
        if not count:
            raise InputError("has no points")
        match " ".join(header["DATA"]).lower():
            case "ascii":
                table = _read_text(file, dtype, count)
            case "binary":
                stored = (path.stat().st_size - file.tell()) // dtype.itemsize
                check_whole(stored, count)
                table = np.memmap(file, dtype, "r", file.tell(), count)
            case "binary_compressed":
                table = _read_compressed(file, dtype, count)
            case other:
                raise InputError(f"its DATA is {other!r}, not ascii, binary or binary_compressed")
    return Scan.from_fields(table)


def _header(file: BinaryIO) -> dict[str, list[str]]:
    header = {}
    for line in islice(iter(lambda: file.readline(1 << 16), b""), 1000):
        key, *values = line.decode("utf-8-sig", "replace").split() or [""]
        header[key.upper().replace("COLUMNS", "FIELDS")] = values
        if "DATA" in header and "FIELDS" in header:
            return header
    raise InputError("has no header with a FIELDS line and a DATA line")


def _count(header: dict[str, list[str]]) -> int:
    if "POINTS" in header:
        return int(header["POINTS"][0])
    return int(header.get("WIDTH", "0")[0]) * int(header.get("HEIGHT", "1")[0])


def _dtype(header: dict[str, list[str]]) -> np.dtype:
    """Of one point. Padding, which is named "_" and may come several times, is numbered."""
    names = header["FIELDS"]
    defaults = {"TYPE": "F", "SIZE": "4", "COUNT": "1"}
    lines = [header.get(key, [default] * len(names)) for key, default in defaults.items()]
    if any(len(line) != len(names) for line in lines):
        raise InputError(f"its TYPE, SIZE and COUNT do not all describe {len(names)} fields")
    fields = []
    for place, (name, kind, size, count) in enumerate(zip(names, *lines, strict=True)):
        if int(count):
            unique = f"_ {place}" if name == "_" or name in names[:place] else name
            fields.append((unique, f"<{kind.lower()}{size}", () if count == "1" else (int(count),)))
    return np.dtype(fields)


def _without_padding(dtype: np.dtype) -> list[tuple]:
    return [(name, dtype[name]) for name in dtype.names or () if not name.startswith("_ ")]


def _read_text(file: BinaryIO, dtype: np.dtype, count: int) -> np.ndarray:
    with io.TextIOWrapper(file, "latin-1") as text:
        lines = filter(lambda line: line.strip("\0\x1a \t\n"), text)
        first = next(lines, "")
        check_whole(count if first else 0, count)
        values = np.loadtxt(chain([first], islice(lines, MAX_POINTS)), ndmin=2)
    check_whole(len(values), count)
    if len(values) > count:
        raise InputError(f"holds {len(values):,} points, and its header lists {count:,}")
    # PCL writes no padding in text, and other programs do.
    for fields in _without_padding(dtype), [(name, dtype[name]) for name in dtype.names or ()]:
        starts = np.cumsum([0, *(int(np.prod(kind.shape)) for _, kind in fields)])
        if starts[-1] == values.shape[1]:
            break
    else:
        raise InputError(f"its rows have {values.shape[1]} numbers, and its fields {starts[-1]}")
    columns = {name: values[:, start] for (name, _), start in zip(fields, starts, strict=False)}
    for name in columns.keys() & {"rgb", "rgba"}:
        # Four bytes, as an integer or as the float that has the same bits; PCL calls both "F".
        whole = (columns[name] % 1 == 0).all() and np.abs(columns[name]).max() < 2**32
        packed = columns[name].astype("i8").astype("u4") if whole else columns[name].astype("f4")
        columns[name] = packed
    return np.rec.fromarrays(
        list(columns.values()), [(name, one.dtype) for name, one in columns.items()]
    )


def _read_compressed(file: BinaryIO, dtype: np.dtype, count: int) -> np.ndarray:
    """One LZF block, which holds the fields one after another."""
    import lzf

    stored, size = struct.unpack("<II", file.read(8))
    block = file.read(stored)
    check_whole(len(block), stored, "compressed bytes")
    if size != count * dtype.itemsize:
        dtype = np.dtype(_without_padding(dtype))
    sound = size == count * dtype.itemsize and size <= MOST_COMPRESSION * stored
    data = lzf.decompress(block, size) if sound else None
    if data is None or len(data) != size:
        raise InputError(f"its compressed data is not that of {count:,} points")
    table, start = np.empty(count, dtype), 0
    for name in dtype.names or ():
        table[name] = np.frombuffer(data, dtype[name], count, start)
        start += count * dtype[name].itemsize
    return table
