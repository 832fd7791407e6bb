"""E57 files: every scan in the file, each moved by its pose. The standard lays down metres."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.structures.colors import as_colors
from sparse_cmr3d.structures.scan import CHUNK, Scan, check_count, check_whole

POSITIONS = {
    "cartesian": ("cartesianX", "cartesianY", "cartesianZ"),
    "spherical": ("sphericalRange", "sphericalAzimuth", "sphericalElevation"),
}
COLORS = ("colorRed", "colorGreen", "colorBlue")


def read_e57(path: Path) -> Scan:
    from pye57 import libe57

    file = libe57.ImageFile(str(path), "r")
    try:
        root = file.root()
        scans = root["data3D"] if root.isDefined("data3D") else []
        scans = [scans[index] for index in range(len(scans))]
        scans = [scan for scan in scans if scan["points"].childCount()]
        count = sum(scan["points"].childCount() for scan in scans)
        check_count(count)
        colored = all(_fields(scan) >= set(COLORS) for scan in scans)
        points, colors = np.empty((count, 3)), np.empty((count * colored, 3), np.uint16)
        valid, end = np.ones(count, bool), 0
        for scan in scans:
            rows = slice(end, end := end + scan["points"].childCount())
            _read_scan(file, scan, points[rows], colors[rows], valid[rows])
    finally:
        file.close()
    return replace(Scan.of(points, as_colors(colors), valid=valid), scale=(1.0, 1.0, 1.0))


def _fields(scan: Any) -> set[str]:
    from pye57 import libe57, utils

    return set(utils.get_fields(libe57.StructureNode(scan["points"].prototype())))


def _read_scan(
    file: Any, scan: Any, points: np.ndarray, colors: np.ndarray, valid: np.ndarray
) -> None:
    """Fill one scan's rows. ``colors`` has none if they are not wanted."""
    from pye57 import libe57

    fields = _fields(scan)
    system = next((name for name, axes in POSITIONS.items() if fields >= set(axes)), None)
    if system is None:
        raise InputError("one of its scans has neither cartesian nor spherical coordinates")
    state = f"{system}InvalidState"
    names = [*POSITIONS[system], *(COLORS if len(colors) else ()), *({state} & fields)]
    values = np.empty((len(names), min(len(points), CHUNK)))
    buffers = libe57.VectorSourceDestBuffer()
    for name, row in zip(names, values, strict=True):
        buffers.append(libe57.SourceDestBuffer(file, name, row, len(row), True, True))
    rotation, translation = _pose(scan)
    brightest = _brightest(scan) if len(colors) else 0
    # Where the limit is unstated, or is that of 16 bits, the values tell: they may have only 8.
    factor = 255 / brightest if 0 < brightest < 2**15 else 1
    reader, end = scan["points"].reader(buffers), 0
    try:
        while end < len(points) and (count := reader.read()):
            rows, chunk = slice(end, end := end + count), values[:, :count]
            xyz = _cartesian(*chunk[:3]) if system == "spherical" else chunk[:3].T
            points[rows] = xyz @ rotation.T + translation
            if len(colors):
                colors[rows] = np.nan_to_num(chunk[3:6].T * factor).round()
            if state in fields:
                valid[rows] = chunk[-1] == 0
    finally:
        reader.close()
    check_whole(end, len(points))


def _cartesian(distance: np.ndarray, azimuth: np.ndarray, elevation: np.ndarray) -> np.ndarray:
    level = distance * np.cos(elevation)
    return np.stack(
        [level * np.cos(azimuth), level * np.sin(azimuth), distance * np.sin(elevation)], 1
    )


def _pose(scan: Any) -> tuple[np.ndarray, np.ndarray]:
    """Fields come in any order, and a quaternion of zeros stands for no rotation."""
    from scipy.spatial.transform import Rotation

    quaternion = [_number(scan, f"pose/rotation/{name}") for name in "xyzw"]
    rotation = Rotation.from_quat(quaternion).as_matrix() if any(quaternion) else np.eye(3)
    return rotation, np.array([_number(scan, f"pose/translation/{name}") for name in "xyz"])


def _brightest(scan: Any) -> float:
    from pye57 import libe57, utils

    red = utils.get_node(libe57.StructureNode(scan["points"].prototype()), "colorRed")
    limit = max(_number(scan, f"colorLimits/{name}Maximum") for name in COLORS)
    # Some programs write the brightest colour that occurs as the limit.
    return 255 if 1 < (limit := limit or red.maximum()) < 255 else limit


def _number(node: Any, path: str) -> float:
    """0 where the file leaves it out."""
    for name in path.split("/"):
        if not node.isDefined(name):
            return 0.0
        node = node[name]
    return float(node.scaledValue() if hasattr(node, "scaledValue") else node.value())
