"""Raw float32 values, a point after another, as KITTI and mmdetection3d keep them in .bin files."""

from numbers import Integral
from pathlib import Path

import numpy as np

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.structures.scan import Scan

WIDTHS = range(2, 17)  # the numbers of columns that are tried
BINS = 8


def read_raw(path: Path, columns: int | None = None) -> Scan:
    """There is no header: unless it is given, the number of columns is found from the values."""
    if not holds_floats(path):
        raise InputError("does not hold float32 coordinates")
    values = np.memmap(path, "<f4", "r")
    if columns is None:
        columns = _count_columns(values)
    elif not isinstance(columns, Integral) or columns < 3:
        raise InputError(f"columns is a whole number from 3, not {columns!r}")
    if len(values) % columns:
        raise InputError(f"is cut short: its {len(values):,} values do not fill rows of {columns}")
    return Scan.from_array(values.reshape(-1, columns))


def holds_floats(path: Path) -> bool:
    """Integers, doubles and text, read as float32, are mostly far too large or too small."""
    count, spare = divmod(path.stat().st_size, 4)
    if spare or count < 3:
        return False
    sizes = np.abs(_sample(np.memmap(path, "<f4", "r"))[1])
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    return len(sizes) > 0 and np.mean((sizes > 1e-12) & (sizes < 1e12)) > 0.85


def _sample(values: np.ndarray, count: int = 20_000) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    places = np.sort(rng.choice(len(values), min(count, len(values)), replace=False))
    return places, np.array(values[places])


def _count_columns(values: np.ndarray) -> int:
    """The width at which a value's column says the most about its size, by a penalised G-test.

    Its multiples say no more, and pay a larger penalty.
    """
    places, some = _sample(values)
    some = np.nan_to_num(some).astype(float)
    bins = np.searchsorted(np.quantile(some, np.arange(1, BINS) / BINS), some)
    scores = {}
    for width in WIDTHS:
        seen = np.bincount(places % width * BINS + bins, minlength=width * BINS).reshape(width, -1)
        expected = seen.sum(1, keepdims=True) * seen.sum(0) / len(some)
        statistic = 2 * np.sum(seen[seen > 0] * np.log(seen[seen > 0] / expected[seen > 0]))
        scores[width] = statistic - 3 * (width - 1) * (BINS - 1)
    best = max(scores, key=scores.__getitem__)
    close = [width for width, score in scores.items() if score >= 0.85 * scores[best]]
    is_clear = scores[best] > 30 and all(width % close[0] == 0 for width in close)
    # A lidar's rings can favour a multiple slightly; but a multiple of 3 may be x y z r g b.
    if is_clear and (close[0] > 3 or close[0] == best == 3):
        return close[0]
    fitting = ", ".join(str(width) for width in WIDTHS[1:] if len(values) % width == 0)
    raise InputError(
        f"its {len(values):,} values do not show how many make a point ({fitting or 'over 16'} "
        "would fit): give --columns, or columns= in Python"
    )
