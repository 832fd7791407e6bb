"""glTF 2 scenes, as .gltf or .glb. The standard lays down metres, and y up."""

import base64
import json
import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import numpy as np

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.structures.colors import as_colors
from sparse_cmr3d.structures.scan import Scan, check_count, check_whole

DRACO, INSTANCING = "KHR_draco_mesh_compression", "EXT_mesh_gpu_instancing"
# These families of extensions change no shape.
LOOKS = ("KHR_materials_", "KHR_texture_", "EXT_texture_", "KHR_lights_", "KHR_techniques_")
KNOWN = (DRACO, INSTANCING, "KHR_mesh_quantization", *LOOKS)
COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4}
POINTS, TRIANGLES, STRIP, FAN = 0, 4, 5, 6


@dataclass(frozen=True)
class Part:
    points: np.ndarray
    colors: np.ndarray | None
    faces: np.ndarray


def read_gltf(path: Path) -> Scan:
    """Every point and triangle of the default scene, each where its node places it."""
    asset = Asset(path)
    placed = [
        (primitive, poses)
        for mesh, poses in asset.placed_meshes()
        for primitive in mesh["primitives"]
        if primitive.get("mode", TRIANGLES) in (POINTS, TRIANGLES, STRIP, FAN)
        and "POSITION" in primitive["attributes"]
    ]
    accessors = asset.json.get("accessors")
    check_count(
        sum(accessors[one["attributes"]["POSITION"]]["count"] * len(at) for one, at in placed)
    )
    points, colors, faces = [np.empty((0, 3))], [], [np.empty((0, 3), np.int64)]
    count = loose = 0
    for primitive, poses in placed:
        part = asset.part(primitive)
        for pose in poses:
            points.append(part.points @ pose[:3, :3].T + pose[:3, 3])
            faces.append(part.faces + count)
            colors += [] if part.colors is None else [part.colors]
            count += len(part.points)
            loose += 0 if len(part.faces) else len(part.points)
    colored = 0 < count == sum(map(len, colors))
    # A cloud may come with a few small meshes, such as its cameras: it is still a cloud.
    is_mesh = loose < count / 2
    scan = Scan.of(
        np.vstack(points),
        np.vstack(colors) if colored else None,
        np.vstack(faces) if is_mesh else None,
    )
    return replace(scan, up="y", scale=(1.0, 1.0, 1.0))


class Asset:
    def __init__(self, path: Path) -> None:
        self._folder = path.parent
        text, self._binary = _chunks(path.read_bytes())
        self.json = json.loads(text.decode("utf-8-sig", "replace"))
        if not str(self.json.get("asset", {}).get("version")).startswith("2"):
            raise InputError("is not glTF 2")
        for name in self.json.get("extensionsRequired", []):
            if not name.startswith(KNOWN):
                raise InputError(
                    f"needs the extension {name}, which is not read: export without it"
                )
        self._buffer = cache(self._read_buffer)

    def placed_meshes(self) -> Iterator[tuple[dict, np.ndarray]]:
        """Each node's mesh, with the (copies, 4, 4) poses that it is drawn in."""
        nodes = self.json.get("nodes", [])
        if self.json.get("scenes"):
            roots = self._item("scenes", self.json.get("scene", 0)).get("nodes", [])
        else:
            children = {child for node in nodes for child in node.get("children", [])}
            roots = [index for index in range(len(nodes)) if index not in children]
        if not nodes:
            yield from ((mesh, np.eye(4)[None]) for mesh in self.json.get("meshes", []))
        waiting, seen = [(index, np.eye(4)) for index in reversed(roots)], set()
        while waiting:
            index, parent = waiting.pop()
            if index in seen:
                raise InputError(f"its node {index} is in the scene twice, or inside itself")
            seen.add(index)
            node = self._item("nodes", index)
            pose = parent @ _poses(node)[0]
            waiting += [(child, pose) for child in reversed(node.get("children", []))]
            if "mesh" in node:
                copies = node.get("extensions", {}).get(INSTANCING, {}).get("attributes", {})
                steps = {name.lower(): self._numbers(at) for name, at in copies.items()}
                yield self._item("meshes", node["mesh"]), pose @ _poses(steps)

    def part(self, primitive: dict) -> Part:
        attributes, mode = primitive["attributes"], primitive.get("mode", TRIANGLES)
        wanted = [name for name in ("POSITION", "COLOR_0") if name in attributes]
        corners, decoded = None, {}
        if draco := primitive.get("extensions", {}).get(DRACO):
            import DracoPy

            mesh = DracoPy.decode(bytes(self._view(draco["bufferView"])))
            for name in draco["attributes"].keys() & wanted:
                decoded[name] = mesh.get_attribute_by_unique_id(draco["attributes"][name])["data"]
            if mode != POINTS:
                corners, mode = mesh.faces, TRIANGLES
        elif "indices" in primitive:
            corners = self._numbers(primitive["indices"])
        values = {name: self._numbers(attributes[name], decoded.get(name)) for name in wanted}
        points = values["POSITION"].astype(float)
        corners = np.arange(len(points)) if corners is None else np.ravel(corners).astype(np.int64)
        if len(corners) and corners.max() >= len(points):
            raise InputError("a face refers to a vertex that does not exist")
        colors = as_colors(values["COLOR_0"][:, :3]) if "COLOR_0" in values else None
        if mode == POINTS and "indices" in primitive:
            points, colors = points[corners], None if colors is None else colors[corners]
        return Part(points, colors, _faces(corners, mode))

    def _item(self, kind: str, index: Any) -> dict:
        if not (isinstance(index, int) and 0 <= index < len(self.json.get(kind, []))):
            raise InputError(f"refers to {kind}[{index!r}], which it does not have")
        return self.json[kind][index]

    def _numbers(self, index: int, values: np.ndarray | None = None) -> np.ndarray:
        """An accessor's (count, width) values; those given, if they were stored compressed."""
        accessor = self._item("accessors", index)
        shape = accessor["count"], WIDTHS[accessor["type"]]
        dtype = np.dtype(COMPONENTS[accessor["componentType"]])
        if values is None and "bufferView" in accessor:
            values = self._array(accessor, shape, dtype)
        if sparse := accessor.get("sparse"):
            check_count(shape[0])
            values = np.zeros(shape, dtype) if values is None else values.copy()
            kind = np.dtype(COMPONENTS[sparse["indices"]["componentType"]])
            rows = self._array(sparse["indices"], (sparse["count"], 1), kind)[:, 0]
            values[rows] = self._array(sparse["values"], (len(rows), shape[1]), dtype)
        if values is None:
            used = ", ".join(self.json.get("extensionsUsed", [])) or "none"
            raise InputError(f"its accessor {index} has no data (extensions used: {used})")
        if accessor.get("normalized") and values.dtype.kind in "iu":
            return np.maximum(values / np.iinfo(dtype).max, -1)
        return values

    def _array(self, place: dict, shape: tuple[int, int], dtype: np.dtype) -> np.ndarray:
        data, start = self._view(place["bufferView"]), place.get("byteOffset", 0)
        size = shape[1] * dtype.itemsize
        stride = self._item("bufferViews", place["bufferView"]).get("byteStride") or size
        check_whole(max(0, (len(data) - start - size) // stride + 1), shape[0], "values")
        return np.ndarray(shape, dtype, data, start, (stride, dtype.itemsize))

    def _view(self, index: int) -> memoryview:
        view = self._item("bufferViews", index)
        data, start = self._buffer(view["buffer"]), view.get("byteOffset", 0)
        check_whole(len(data), start + view["byteLength"], "bytes")
        return data[start : start + view["byteLength"]]

    def _read_buffer(self, index: int) -> memoryview:
        uri = self._item("buffers", index).get("uri")
        if uri is None:
            return self._binary
        if uri.startswith("data:"):
            return memoryview(base64.b64decode(uri.partition(",")[2]))
        file = self._folder / unquote(uri)
        if urlsplit(uri).scheme or not file.is_file():
            raise InputError(f"its data is in {uri[:200]}, which is not a file beside it")
        return memoryview(file.read_bytes())


def _chunks(data: bytes) -> tuple[bytes, memoryview]:
    """A file's JSON, and its own binary buffer."""
    if not data.startswith(b"glTF"):
        return data, memoryview(b"")
    _, version, size, length = struct.unpack_from("<4I", data)
    if version != 2:
        raise InputError("is not glTF 2")
    check_whole(len(data), size, "bytes")
    return data[20 : 20 + length], memoryview(data)[28 + length :]


def _poses(node: dict) -> np.ndarray:
    """(copies, 4, 4) from a matrix, or from one or several scales, rotations and translations."""
    from scipy.spatial.transform import Rotation

    if "matrix" in node:
        return np.reshape(node["matrix"], (1, 4, 4)).astype(float).mT
    quaternions = np.array(node.get("rotation", (0, 0, 0, 1)), float, ndmin=2)
    scales = np.reshape(node.get("scale", (1, 1, 1)), (-1, 1, 3))
    linear = Rotation.from_quat(quaternions).as_matrix() * scales
    shifts = np.reshape(node.get("translation", (0, 0, 0)), (-1, 3))
    poses = np.tile(np.eye(4), (max(len(linear), len(shifts)), 1, 1))
    poses[:, :3, :3], poses[:, :3, 3] = linear, shifts
    return poses


def _faces(corners: np.ndarray, mode: int) -> np.ndarray:
    if mode == POINTS:
        return np.empty((0, 3), np.int64)
    if mode == TRIANGLES:
        return corners[: len(corners) // 3 * 3].reshape(-1, 3)
    first = corners[:-2] if mode == STRIP else corners[:1].repeat(len(corners[2:]))
    return np.stack([first, corners[1:-1], corners[2:]], 1)
