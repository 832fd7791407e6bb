"""Writing files without losing any.

A run replaces only its own unedited output, and two runs cannot write one place at once. The locks,
and a stamp of who wrote what, are in a hidden folder beside the outputs. Deleting it is safe: the
outputs then count as the user's.
"""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from sparse_cmr3d.errors import InputError

HIDDEN = ".sparse-cmr3d"


class Taken(InputError):
    """Writing here would lose something."""


@contextmanager
def replacing(path: str | os.PathLike) -> Iterator[Path]:
    """Yield a temporary path to write; it takes the place of ``path`` once it is complete."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{os.urandom(8).hex()}{path.suffix[:16]}")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def locked(folder: Path, name: str = "") -> Iterator[None]:
    """Keep other runs from a folder, or from one name in it, or raise `Taken`.

    The thread that holds a lock may take it again. It ends with its process, however that ends.
    """
    path = _hidden(folder.resolve(), name.casefold()).with_suffix(".lock")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(path, is_singleton=True).acquire(blocking=False)
    except Timeout:
        raise Taken(f"{folder / name}: another run is writing it") from None
    with held:
        yield


@contextmanager
def writing(files: Sequence[Path], owner: str) -> Iterator[None]:
    """Write these files in the block, as `check_free` allows, while the first is locked.

    Do the slow work before it: whatever the files hold at its end is taken for the owner's.
    """
    with locked(files[0].parent, files[0].name):
        check_free(files, owner)
        try:
            yield
        finally:
            for path in files:
                # Without its stamp a file is kept, so a full disk here loses nothing.
                with suppress(OSError):
                    stamp, entry = _stamp(path, owner), _hidden(path.parent, path.name)
                    entry.parent.mkdir(exist_ok=True)
                    entry.write_bytes(stamp)


def check_free(files: Sequence[Path], owner: str) -> None:
    """Raise `Taken` unless each file is absent, or is just as ``owner`` wrote it.

    The owner names the tool and its input, as in ``f"detect {scan.resolve()}"``.
    """
    for path in files:
        if os.path.lexists(path) and not is_own(path, owner):
            raise Taken(f"{path} was edited, or is another run's: move it, or write elsewhere")


def is_own(path: Path, owner: str) -> bool:
    """Whether the file is just as ``owner`` wrote it."""
    try:
        return _hidden(path.parent, path.name).read_bytes() == _stamp(path, owner)
    except OSError:
        return False


def _stamp(path: Path, owner: str) -> bytes:
    with path.open("rb") as file:
        return f"{_digest(owner)} {hashlib.file_digest(file, 'sha256').hexdigest()}\n".encode()


def _hidden(folder: Path, name: str) -> Path:
    return folder / HIDDEN / _digest(name)


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:24]
