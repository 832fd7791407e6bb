"""Reading a scan from any of the formats that scanners write."""

import os
import platform
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.io.arrays import read_npy, read_npz
from sparse_cmr3d.io.e57 import read_e57
from sparse_cmr3d.io.gltf import read_gltf
from sparse_cmr3d.io.las import read_las
from sparse_cmr3d.io.obj import read_obj
from sparse_cmr3d.io.off import read_off
from sparse_cmr3d.io.pcd import read_pcd
from sparse_cmr3d.io.ply import read_ply
from sparse_cmr3d.io.ptx import read_ptx
from sparse_cmr3d.io.raw import holds_floats, read_raw
from sparse_cmr3d.io.stl import read_stl
from sparse_cmr3d.io.text import read_text
from sparse_cmr3d.structures.scan import Scan

READERS: dict[str, Callable[[Path], Scan]] = {
    ".ply": read_ply,
    ".pcd": read_pcd,
    ".las": read_las,
    ".laz": read_las,
    ".e57": read_e57,
    ".ptx": read_ptx,
    **dict.fromkeys(
        (".xyz", ".xyzn", ".xyzrgb", ".pts", ".asc", ".txt", ".csv", ".tsv"), read_text
    ),
    ".npy": read_npy,
    ".npz": read_npz,
    ".bin": read_raw,
    ".glb": read_gltf,
    ".gltf": read_gltf,
    ".obj": read_obj,
    ".stl": read_stl,
    ".off": read_off,
}
MAYBE_NOTES = (".txt", ".csv", ".tsv", ".asc", ".bin")  # as often about a scan as a scan
INVENTORY = ".objects.csv", ".rooms.csv", ".boxes.glb"  # how outputs of `detect` end
# What to give pip for each optional module.
PACKAGES = {
    "laspy": "'laspy[lazrs]' pyproj",
    "lazrs": "'laspy[lazrs]'",
    "pyproj": "pyproj",
    "pye57": "pye57",
    "lzf": "python-neo-lzf",
    "trimesh": "'trimesh>=4.6'",
    "DracoPy": "DracoPy",
}


def read_scan(path: str | Path, columns: int | None = None) -> Scan:
    """Read by the file's extension. Whatever is wrong with it is an `InputError` that names it.

    ``columns`` is the number of values to a point in a .bin file.
    """
    path = Path(path).expanduser()
    suffix = path.suffix.lower()
    try:
        if not path.is_file():
            raise InputError("is not a file" if path.exists() else "no such file")
        if suffix not in READERS:
            raise InputError(f"unknown format: scans end in {', '.join(READERS)}")
        if path.stat().st_size == 0:
            raise InputError("the file is empty")
        with np.errstate(all="ignore"):  # rows that are not finite are dropped
            return read_raw(path, columns) if suffix == ".bin" else READERS[suffix](path)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # each library has its own, and a Rust panic is no Exception
        if isinstance(error, ModuleNotFoundError) and error.name in PACKAGES:
            raise InputError(f"{path}: {_install_advice(error.name)}") from None
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        if isinstance(error, KeyError):
            cause = f"{cause} is missing or unknown"
        cause = cause.partition("; use `usecols`")[0]  # numpy's advice to programmers
        raise InputError(f"{path}: cannot be read as {suffix}: {cause}") from error


def _install_advice(module: str) -> str:
    advice = f"reading it needs {module}: pip install {PACKAGES[module]}"
    if module == "pye57" and sys.platform == "linux" and platform.machine() != "x86_64":
        advice += (
            f" (on Linux {platform.machine()} that builds it, with a C++ compiler and "
            "libxerces-c-dev; or export the scan as LAZ or PLY)"
        )
    return advice


def find_scans(folder: Path, passed_over: list[Path] | None = None) -> list[Path]:
    """The scans in a folder and its subfolders, without hidden files and `detect`'s outputs.

    The files that are in no format of scans are added to ``passed_over``.
    """
    if not folder.is_dir():
        return []
    scans = []
    for path, is_beside_gltf in _files_in(folder, {folder.resolve()}):
        suffix = path.suffix.lower()
        # Many things end in .bin: a glTF scene's buffers, labels, a camera's calibration.
        if suffix not in READERS or (suffix == ".bin" and (is_beside_gltf or _is_not_raw(path))):
            if passed_over is not None:
                passed_over.append(path)
        elif not is_output(path):
            scans.append(path)
    return scans


def _files_in(folder: Path, roots: set[Path]) -> Iterator[tuple[Path, bool]]:
    """Each file, and whether it lies beside a .gltf. Links are followed out of the ``roots``."""
    paths = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    has_gltf = any(path.suffix.lower() == ".gltf" for path in paths)
    for path in paths:
        if not path.is_dir() or not os.access(path, os.R_OK | os.X_OK):
            yield path, has_gltf
        elif not path.is_symlink():
            yield from _files_in(path, roots)
        elif not any(_are_nested(path.resolve(), root) for root in roots):
            roots.add(path.resolve())
            yield from _files_in(path, roots)


def _are_nested(first: Path, second: Path) -> bool:
    return first.is_relative_to(second) or second.is_relative_to(first)


def _is_not_raw(path: Path) -> bool:
    try:
        return not holds_floats(path)
    except OSError:
        return False  # reading it will say why


def is_output(path: Path) -> bool:
    """Whether `detect` wrote this file, which is in a format of scans."""
    if path.name.endswith(INVENTORY):
        return True
    if not path.name.endswith((".ply", ".csv")):
        return False
    try:
        with path.open("rb") as file:
            head = file.read(256)
    except OSError:
        return False
    if path.suffix == ".ply":
        return any(b"comment sparse-cmr3d " + kind in head for kind in (b"boxes", b"labelled"))
    return path.name.startswith("counts") and b"scan," in head[:8]
