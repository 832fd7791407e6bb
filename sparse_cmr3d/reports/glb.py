"""Boxes as binary glTF, for Blender and CAD: y up, in metres, with a named node for each object."""

import json
import struct
from pathlib import Path
from typing import Any

import numpy as np

from sparse_cmr3d.reports.inventory import Inventory
from sparse_cmr3d.reports.style import class_colors, printable
from sparse_cmr3d.reports.wireframe import TRIANGLES
from sparse_cmr3d.runtime.files import replacing
from sparse_cmr3d.structures.boxes import CORNERS
from sparse_cmr3d.structures.frame import Frame

Y_UP = Frame("y").axes  # rows: our x, y and z in glTF's axes
OPACITY = 0.6
# glTF's codes.
FLOAT, UNSIGNED_SHORT, VERTICES, INDICES = 5126, 5123, 34962, 34963


def save_glb(path: Path, inventory: Inventory) -> None:
    """Each node is a cube of side 1, scaled to its box. It keeps its place in the scan."""
    vertices = (np.array(CORNERS) / 2 @ Y_UP).astype("<f4").tobytes()
    indices = np.array(TRIANGLES, "<u2").tobytes()
    nodes, top = _nodes(inventory)
    classes = list(enumerate(inventory.found.classes))
    colors = class_colors(len(classes)) ** 2.2  # glTF's are linear
    cube = {"attributes": {"POSITION": 0}, "indices": 1}
    content = {
        "asset": {"version": "2.0", "generator": "sparse-cmr3d"},
        "scene": 0,
        "scenes": [{"nodes": top} if top else {}],
        **({"nodes": nodes} if nodes else {}),  # glTF allows no empty list
        "meshes": [
            {"name": printable(name), "primitives": [cube | {"material": label}]}
            for label, name in classes
        ],
        "materials": [
            {
                "name": printable(name),
                "alphaMode": "BLEND",
                "pbrMetallicRoughness": {
                    "baseColorFactor": [*colors[label], OPACITY],
                    "metallicFactor": 0,
                },
            }
            for label, name in classes
        ],
        "accessors": [
            {"bufferView": 0, "componentType": FLOAT, "count": len(CORNERS), "type": "VEC3"}
            | {"min": [-0.5] * 3, "max": [0.5] * 3},
            {"bufferView": 1, "componentType": UNSIGNED_SHORT, "type": "SCALAR"}
            | {"count": 3 * len(TRIANGLES)},
        ],
        "bufferViews": [
            {"buffer": 0, "byteOffset": start, "byteLength": len(data), "target": target}
            for start, data, target in ((0, vertices, VERTICES), (len(vertices), indices, INDICES))
        ],
        "buffers": [{"byteLength": len(vertices + indices)}],
    }
    text = json.dumps(content, separators=(",", ":")).encode()
    chunks = _chunk(b"JSON", text + b" " * (-len(text) % 4)) + _chunk(b"BIN\0", vertices + indices)
    with replacing(path) as partial:
        partial.write_bytes(struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks)


def _nodes(inventory: Inventory) -> tuple[list[dict[str, Any]], list[int]]:
    """The objects and, if there are several rooms, the groups that hold them; and the top nodes."""
    from scipy.spatial.transform import Rotation

    found, storeys, rooms, frame = inventory
    to_gltf = Frame(frame.up).axes.T @ Y_UP
    boxes = found.boxes.astype(float)
    centers = (boxes[:, :3] + frame.matrix @ frame.origin) @ frame.axes @ to_gltf
    walls = Rotation.from_matrix((Y_UP.T @ frame.axes @ to_gltf).T)
    nodes: list[dict[str, Any]] = [
        {
            "name": f"{printable(name)} {number}",
            "mesh": int(label),
            "translation": center.tolist(),
            "rotation": (walls * Rotation.from_rotvec((0, box[6], 0))).as_quat().tolist(),
            "scale": box[[3, 5, 4]].clip(min=1e-3).tolist(),
            "extras": {"id": int(number), "class": name, "score": round(float(score), 3)},
        }
        for number, name, label, score, center, box in zip(
            inventory.ids, inventory.names, found.labels, found.scores, centers, boxes, strict=True
        )
    ]
    for node, storey, room in zip(nodes, storeys.tolist(), rooms.tolist(), strict=True):
        node["extras"] |= {"storey": storey, "room": room}
    if len(np.unique(rooms)) < 2:
        return nodes, list(range(len(nodes)))

    top = []
    for storey in np.unique(storeys):
        first = len(nodes)
        for room in np.unique(rooms[storeys == storey]):
            members = np.flatnonzero(rooms == room).tolist()
            nodes.append({"name": f"room {room}", "children": members})
        top.append(len(nodes))
        nodes.append({"name": f"storey {storey}", "children": list(range(first, len(nodes)))})
    return nodes, top


def _chunk(kind: bytes, data: bytes) -> bytes:
    return struct.pack("<I4s", len(data), kind) + data
