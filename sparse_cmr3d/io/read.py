"""Reading a scan from any of the formats that scanners write."""

import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.io.ply import read_ply
from sparse_cmr3d.io.text import read_text
from sparse_cmr3d.structures.scan import CHUNK, Scan, as_colors, check_count, check_whole

EXTRAS = {"pypcd4": "pcd", "laspy": "las", "lazrs": "las", "pye57": "e57", "trimesh": "mesh"}
POINT_ARRAYS = ("points", "xyz", "pc", "point_cloud", "vertices", "coords", "coord")


def read_scan(path: Path) -> Scan:
    """Read by the file's extension. Whatever is wrong with it is an `InputError` that names it."""
    suffix = path.suffix.lower()
    try:
        if not path.is_file():
            raise InputError("is not a file" if path.exists() else "no such file")
        if suffix not in READERS:
            raise InputError(f"unknown format: scans end in {', '.join(READERS)}")
        if path.stat().st_size == 0:
            raise InputError("the file is empty")
        return READERS[suffix](path)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except Exception as error:  # each library has exceptions of its own for a damaged file
        if isinstance(error, ModuleNotFoundError) and error.name in EXTRAS:
            install = f"pip install 'sparse-cmr3d[{EXTRAS[error.name]}]'"
            raise InputError(f"{path}: {suffix} files need {error.name}: {install}") from None
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise InputError(f"{path}: cannot be read as {suffix}: {cause}") from error


def find_scans(folder: Path, passed_over: list[Path] | None = None) -> list[Path]:
    """The scans in a folder and its subfolders, without hidden files and `detect`'s outputs.

    The files that are in no format of scans are added to ``passed_over``.
    """
    scans = []
    for path in sorted(folder.rglob("*")):
        if any(part.startswith(".") for part in path.relative_to(folder).parts) or path.is_dir():
            continue
        if path.suffix.lower() not in READERS:
            if passed_over is not None:
                passed_over.append(path)
        elif not is_output(path):
            scans.append(path)
    return scans


def is_output(path: Path) -> bool:
    """Whether `detect` wrote this PLY of boxes or table of counts."""
    if not path.name.endswith((".ply", ".csv")):
        return False
    try:
        with path.open("rb") as file:
            head = file.read(256)
    except OSError:
        return False
    if path.suffix == ".ply":
        return b"comment sparse-cmr3d boxes" in head
    return path.name.startswith("counts") and b"scan," in head[:8]


def _read_npy(path: Path) -> Scan:
    return Scan.from_array(np.lib.format.open_memmap(path, "r"))


def _read_npz(path: Path) -> Scan:
    with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
        shapes = {name: _stored_shape(arrays, name) for name in arrays.files}
        names = [name for name in POINT_ARRAYS if name in shapes][:1]
        names = names or [name for name, shape in shapes.items() if len(shape) > 1]
        if shapes.keys() >= set("xyz"):
            check_count(int(np.prod(shapes["x"])))
            return Scan.of(np.stack([arrays[name].ravel() for name in "xyz"], 1))
        if len(names) != 1:
            raise InputError(f"holds {', '.join(shapes)}: name the array of points 'points'")
        check_count(max(shapes[names[0]], default=0))
        scan = Scan.from_array(arrays[names[0]])
        for name in "colors", "rgb":
            if len(shapes[names[0]]) == 2 and shapes.get(name) == (shapes[names[0]][0], 3):
                return Scan.of(arrays[names[0]][:, :3], as_colors(arrays[name]))
        return scan


def _stored_shape(arrays: Any, name: str) -> tuple[int, ...]:
    with arrays.zip.open(f"{name}.npy") as file:
        if np.lib.format.read_magic(file) == (1, 0):
            return np.lib.format.read_array_header_1_0(file)[0]
        return np.lib.format.read_array_header_2_0(file)[0]


def _read_pcd(path: Path) -> Scan:
    from pypcd4 import MetaData, PointCloud

    with path.open(encoding="latin-1") as file:
        lines = itertools.islice(file, 100)
        header = list(itertools.takewhile(lambda line: not line.startswith("DATA"), lines))
    count = MetaData.parse_header(header).points
    check_count(count)
    table = PointCloud.from_path(path).pc_data.reshape(-1)
    check_whole(len(table), count)
    return Scan.from_fields(table)


def _read_las(path: Path) -> Scan:
    import laspy

    if path.suffix.lower() == ".laz":
        import lazrs  # noqa: F401

    with laspy.open(path) as file:
        count = file.header.point_count
        check_count(count)
        colored = "red" in file.header.point_format.dimension_names
        points, colors = np.empty((count, 3)), np.empty((count * colored, 3), np.uint16)
        end = 0
        for chunk in file.chunk_iterator(CHUNK):
            start, end = end, end + len(chunk)
            points[start:end] = np.stack([chunk.x, chunk.y, chunk.z], 1)
            if colored:
                colors[start:end] = np.stack([chunk.red, chunk.green, chunk.blue], 1)
    check_whole(end, count)
    return Scan.of(points, as_colors(colors))


def _read_e57(path: Path) -> Scan:
    """Every scan in the file, each moved by its pose."""
    from pye57 import E57

    with E57(str(path)) as file:
        headers = [file.get_header(index) for index in range(file.scan_count)]
        count = sum(header.point_count for header in headers)
        check_count(count)
        colored = all(map(_has_byte_colors, headers))
        points, colors = np.empty((count, 3)), np.empty((count * colored, 3), np.uint8)
        end = 0
        for index in (index for index, header in enumerate(headers) if header.point_count):
            fields = file.read_scan(index, colors=colored, ignore_missing_fields=True)
            start, end = end, end + len(fields["cartesianX"])
            for column, (axis, color) in enumerate(
                zip("XYZ", ("Red", "Green", "Blue"), strict=True)
            ):
                points[start:end, column] = fields[f"cartesian{axis}"]
                if colored:
                    colors[start:end, column] = fields[f"color{color}"]
    return Scan.of(points[:end], colors[:end] if colored else None)


def _has_byte_colors(header: Any) -> bool:
    """pye57 reads colours into bytes, and fails on wider ones."""
    from pye57 import libe57
    from pye57.utils import get_node

    fields = libe57.StructureNode(header.points.prototype())
    return "colorRed" in header.point_fields and 1 < get_node(fields, "colorRed").maximum() <= 255


def _read_mesh(path: Path) -> Scan:
    """Every part of the scene, each where the scene places it."""
    import trimesh

    scene = trimesh.load_scene(path, process=False, skip_materials=True)
    parts = [
        (scene.geometry[name], pose)
        for pose, name in (scene.graph[node] for node in scene.graph.nodes_geometry)
    ]
    check_count(sum(len(part.vertices) for part, _ in parts))
    points, faces, colors = [np.empty((0, 3))], [np.empty((0, 3), int)], []
    start = 0
    for part, pose in parts:
        points.append(trimesh.transform_points(part.vertices, pose))
        faces.append(np.reshape(getattr(part, "faces", faces[0]), (-1, 3)) + start)
        if getattr(getattr(part, "visual", None), "kind", None) == "vertex":
            colors.append(part.visual.vertex_colors[:, :3])
        start += len(part.vertices)
    colored = 0 < start == sum(map(len, colors))
    return Scan.of(np.vstack(points), np.vstack(colors) if colored else None, np.vstack(faces))


READERS: dict[str, Callable[[Path], Scan]] = {
    ".ply": read_ply,
    ".pcd": _read_pcd,
    ".las": _read_las,
    ".laz": _read_las,
    ".e57": _read_e57,
    ".xyz": read_text,
    ".pts": read_text,
    ".txt": read_text,
    ".csv": read_text,
    ".npy": _read_npy,
    ".npz": _read_npz,
    ".obj": _read_mesh,
    ".glb": _read_mesh,
}
