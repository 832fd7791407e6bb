"""Writing several files so that a full disk leaves all the old ones."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from sparse_cmr3d.runtime.files import HIDDEN, locked, writing


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """An empty folder on the same disk as ``folder``, gone after the block."""
    (folder / HIDDEN).mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder / HIDDEN) as stage:
        yield Path(stage)


def publish(stage: Path, folder: Path, owner: str) -> None:
    """Move all the files under ``stage`` to ``folder``, or none if one would replace another's."""
    names = [path.relative_to(stage) for path in sorted(stage.rglob("*")) if path.is_file()]
    names = [name for name in names if HIDDEN not in name.parts]
    with locked(folder), writing([folder / name for name in names], owner):
        for name in names:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (stage / name).replace(folder / name)
