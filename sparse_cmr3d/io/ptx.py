"""Leica's PTX: a grid of points for each scanner position, in the scanner's own frame."""

from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.io.text import open_text
from sparse_cmr3d.structures.colors import as_colors
from sparse_cmr3d.structures.scan import Scan, check_count, check_whole


def read_ptx(path: Path) -> Scan:
    points, colors, valid = [np.empty((0, 3))], [], [np.empty(0, bool)]
    with open_text(path) as file:
        lines = filter(str.strip, file)
        while header := list(islice(lines, 10)):
            if [len(line.split()) for line in header] != [1, 1, 3, 3, 3, 3, 4, 4, 4, 4]:
                raise InputError(f"scan {len(points)} lacks its 10 lines of size and pose")
            count = int(header[0]) * int(header[1])
            check_count(sum(map(len, points)) + count)
            table = _rows(lines, count)
            pose = np.loadtxt(header[6:])  # for row vectors
            points.append(table[:, :3] @ pose[:3, :3] + pose[3, :3])
            valid.append(
                np.count_nonzero(table[:, :3], 1) > 0
            )  # 0 0 0 is a direction with no return
            if table.shape[1] >= 7:
                colors.append(table[:, 4:7].astype(np.float32))
    colored = len(colors) == len(points) - 1 > 0
    rgb = as_colors(np.vstack(colors)) if colored else None
    return Scan.of(np.vstack(points), rgb, valid=np.concatenate(valid))


def _rows(lines: Iterator[str], count: int) -> np.ndarray:
    """x, y, z, intensity and perhaps colour, which some programs leave out of an empty cell."""
    block = islice(lines, count)
    first = list(islice(block, 100_000))
    if not first:
        check_whole(0, count)
        return np.empty((0, 7))
    width = 7 if max(len(line.split()) for line in first) >= 7 else 3
    rows = (f"{line.rstrip()} 0 0 0" if width == 7 else line for line in chain(first, block))
    table = np.loadtxt(rows, usecols=range(width), ndmin=2)
    check_whole(len(table), count)
    return table
