"""What the readers of the public datasets share: errors that name the file at fault."""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from sparse_cmr3d.errors import InputError

# What numpy, json and zipfile raise for a file that is missing, cut short or something else.
DAMAGE = (OSError, EOFError, ValueError, LookupError, TypeError, BadZipFile, zlib.error)


@contextmanager
def reading(path: Path, *also: type[Exception]) -> Iterator[None]:
    """Turn a failure to read ``path`` into an `InputError`."""
    damage = DAMAGE + also
    try:
        yield
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error
    except KeyError as error:
        raise InputError(f"{path}: an entry is missing: {error}") from error
    except damage as error:
        raise InputError(f"{path}: truncated or damaged ({error})") from error


def existing_folder(root: str | Path) -> Path:
    folder = Path(root).expanduser()
    if not folder.is_dir():
        raise InputError(f"{folder}: data.root is not a folder")
    return folder


def parts_of(split: str) -> tuple[str, ...]:
    """The published splits that ``split`` stands for."""
    if split not in ("train", "val", "all"):
        raise InputError(f"the split is train, val or all, not {split!r}")
    return ("train", "val") if split == "all" else (split,)


def open_array(path: Path, *shape: int | None) -> np.ndarray:
    """Map a .npy file, which checks its length without reading it. None in ``shape``: any size."""
    with reading(path):
        array = np.asarray(np.lib.format.open_memmap(path, mode="r"))
    if array.ndim != len(shape) or any(
        want not in (None, size) for want, size in zip(shape, array.shape, strict=True)
    ):
        wanted = " x ".join("N" if size is None else str(size) for size in shape)
        raise InputError(f"{path}: expected {wanted} values, found shape {array.shape}")
    return array


def finite(values: np.ndarray, path: Path) -> np.ndarray:
    """A contiguous float32 copy of values that must hold no NaN or infinity."""
    values = np.array(values, np.float32, order="C")
    if not np.isfinite(values).all():
        raise InputError(f"{path}: holds values that are not finite")
    return values


def class_indices(ids: np.ndarray, known: Sequence[int], path: Path) -> np.ndarray:
    """(K,) the place of each box's class id in ``known``."""
    same = ids[:, None] == np.array(known)
    for box in np.flatnonzero(~same.any(1)):
        raise InputError(f"{path}: box {box} has the unknown class id {ids[box]:g}")
    return same.argmax(1)
