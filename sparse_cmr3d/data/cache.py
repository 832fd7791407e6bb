"""Arrays that are slow to derive from a dataset's files, kept in the user's cache folder."""

import hashlib
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from sparse_cmr3d.data.reading import DAMAGE, reading
from sparse_cmr3d.runtime.files import replacing

Arrays = dict[str, np.ndarray]


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sparse_cmr3d"


def cached(kind: str, sources: Sequence[Path], derive: Callable[[], Arrays]) -> Arrays:
    """What ``derive()`` returns, computed again only when one of ``sources`` has changed.

    ``kind`` names the derivation: change it when ``derive`` changes. Nothing is written beside
    the sources, and an entry appears whole or not at all, so any number of processes may share it.
    """
    name = hashlib.sha256(b"\0".join(bytes(source.resolve()) for source in sources)).hexdigest()
    entry = cache_folder() / kind / f"{name[:32]}.npz"
    stamp = np.array([_stamp(source) for source in sources])
    with suppress(*DAMAGE), entry.open("rb") as file, np.load(file) as stored:
        if np.array_equal(stored["_stamp"], stamp):
            return {key: stored[key] for key in stored if key != "_stamp"}
    arrays = derive()
    # A cache that cannot be written only costs time.
    with suppress(OSError), replacing(entry) as partial:
        np.savez_compressed(partial, allow_pickle=False, _stamp=stamp, **arrays)
    return arrays


def _stamp(source: Path) -> tuple[int, int, int]:
    with reading(source):
        status = source.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns
