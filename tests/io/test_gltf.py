import base64
import json

import DracoPy
import numpy as np
import pytest
import trimesh

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.io.read import read_scan

SQUARE = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], "<f4")
POSITIONS = {"bufferView": 0, "count": 4, "type": "VEC3", "componentType": 5126}


def read(tmp_path, *blocks, primitive=None, **changes):
    """One cloud of four points, but for the changes. Each block is a buffer and a view."""
    blocks = [bytes(block) for block in blocks or [SQUARE]]
    prefix = "data:application/octet-stream;base64,"
    asset = {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [
            {"primitives": [{"attributes": {"POSITION": 0}, "mode": 0} | (primitive or {})]}
        ],
        "accessors": [POSITIONS],
        "bufferViews": [{"buffer": at, "byteLength": len(one)} for at, one in enumerate(blocks)],
        "buffers": [{"uri": prefix + base64.b64encode(one).decode()} for one in blocks],
    }
    (tmp_path / "a.gltf").write_text(json.dumps(asset | changes))
    return read_scan(tmp_path / "a.gltf")


def test_metres_and_y_up_are_declared(tmp_path):
    trimesh.PointCloud(SQUARE).export(tmp_path / "a.glb")
    scan = read_scan(tmp_path / "a.glb")
    assert (scan.up, scan.scale, scan.points.tolist()) == ("y", (1, 1, 1), SQUARE.tolist())


def test_nodes_place_their_meshes_in_the_default_scene(tmp_path):
    quarter_turn = [0, 0, 0.5**0.5, 0.5**0.5]
    nodes = [
        {"matrix": [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 5, 1], "children": [1, 2]},
        {"mesh": 0, "scale": [2, 1, 1], "rotation": quarter_turn, "translation": [10, 0, 0]},
        {"mesh": 0},
        {"mesh": 0},
    ]
    scan = read(tmp_path, nodes=nodes, scenes=[{"nodes": [3]}, {"nodes": [0]}], scene=1)
    x, y, z = SQUARE.T
    expected = np.vstack([np.c_[10 - y, 2 * x, z + 5], np.c_[x, y, z + 5]])
    np.testing.assert_allclose(scan.points, expected, atol=1e-9)


def test_instances_are_each_placed(tmp_path):
    copies = {"EXT_mesh_gpu_instancing": {"attributes": {"TRANSLATION": 0}}}
    scan = read(tmp_path, nodes=[{"mesh": 0, "extensions": copies}])
    np.testing.assert_array_equal(scan.points, (SQUARE[:, None] + SQUARE).reshape(-1, 3))


@pytest.mark.parametrize(
    ("mode", "faces"), [(4, [[0, 1, 2]]), (5, [[0, 1, 2], [1, 2, 3]]), (6, [[0, 1, 2], [0, 2, 3]])]
)
def test_triangles_strips_and_fans(tmp_path, mode, faces):
    assert read(tmp_path, primitive={"mode": mode}).faces.tolist() == faces


def test_a_cloud_with_a_small_mesh_beside_it_is_a_cloud(tmp_path):
    cloud = trimesh.PointCloud(np.random.default_rng(0).random((100, 3)))
    trimesh.Scene([cloud, trimesh.creation.box()]).export(tmp_path / "a.glb")
    assert read_scan(tmp_path / "a.glb").faces is None


def test_quantized_interleaved_and_sparse_values(tmp_path):
    sparse = {
        "count": 1,
        "indices": {"bufferView": 1, "componentType": 5121},
        "values": {"bufferView": 2},
    }
    scan = read(
        tmp_path,
        np.c_[SQUARE * 65535, [9] * 4].astype("<u2"),
        bytes([3]),
        np.array([0, 0, 13107], "<u2"),
        accessors=[POSITIONS | {"componentType": 5123, "normalized": True, "sparse": sparse}],
        bufferViews=[
            {"buffer": 0, "byteLength": 32, "byteStride": 8},
            {"buffer": 1, "byteLength": 1},
            {"buffer": 2, "byteLength": 6},
        ],
        extensionsRequired=["KHR_mesh_quantization", "KHR_materials_unlit"],
    )
    np.testing.assert_allclose(scan.points, [*SQUARE[:3], [0, 0, 0.2]])


def test_draco_is_decoded(tmp_path):
    colors = (SQUARE * 200).astype("u1")
    block = DracoPy.encode(SQUARE, np.array([[0, 1, 2], [0, 2, 3]]), colors=colors)
    ids = {one["attribute_type"]: one["unique_id"] for one in DracoPy.decode(block).attributes}
    draco = {"bufferView": 0, "attributes": {"POSITION": ids[0], "COLOR_0": ids[2]}}
    scan = read(
        tmp_path,
        block,
        primitive={
            "mode": 4,
            "attributes": {"POSITION": 0, "COLOR_0": 1},
            "extensions": {"KHR_draco_mesh_compression": draco},
        },
        accessors=[
            {"count": 4, "type": "VEC3", "componentType": 5126},
            {"count": 4, "type": "VEC3", "componentType": 5121, "normalized": True},
        ],
        extensionsRequired=["KHR_draco_mesh_compression"],
    )
    assert trimesh.Trimesh(scan.points, scan.faces).area == pytest.approx(1, 1e-3)
    np.testing.assert_allclose(scan.colors, scan.points * 200, atol=0.1)


def test_a_buffer_beside_the_file(tmp_path):
    SQUARE.tofile(tmp_path / "my room.bin")
    assert read(tmp_path, buffers=[{"uri": "my%20room.bin"}]).points.tolist() == SQUARE.tolist()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"extensionsRequired": ["EXT_meshopt_compression"]}, "extension EXT_meshopt_compression"),
        ({"accessors": [{"count": 4, "type": "VEC3", "componentType": 5126}]}, "has no data"),
        ({"accessors": [POSITIONS | {"count": 100_000_000}]}, "4 of its 100,000,000 values"),
        ({"buffers": [{"uri": "gone.bin"}]}, "gone.bin, which is not a file"),
        ({"nodes": [{"mesh": 0, "children": [0]}]}, "inside itself"),
        ({"asset": {"version": "1.0"}}, "not glTF 2"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, **changes)
