"""OBJ, OFF and STL, and the triangles of polygons."""

import struct

import numpy as np
import pytest
import trimesh

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.io.polygons import triangulate
from sparse_cmr3d.io.read import read_scan


def read(path, content):
    path.write_bytes(content.encode("cp1252") if isinstance(content, str) else content)
    return read_scan(path)


def test_obj_keeps_its_vertices_in_order_and_counts_back_from_each_face(tmp_path):
    scan = read(
        tmp_path / "a.obj",
        "# Küche\r\nv 0 0 0\r\n v\t1 0 0 # a corner\r\nv 0 1 \\\r\n0\r\nvt 0 0\r\nvn 0 0 1\r\n"
        "usemtl a\r\nf -3/1/1 -2/1/1 -1/1/1\r\no next\r\nv 5 0 0\r\nv 6 0 0 1.0\r\nv 5 1 0\r\n"
        "usemtl b\r\nf -1//1 -2//1 4//1\r\nl 1 2\r\n",
    )
    assert scan.points[:, 0].tolist() == [0, 1, 0, 5, 6, 5]
    assert scan.faces.tolist() == [[0, 1, 2], [5, 4, 3]]


@pytest.mark.parametrize("header", ["OFF\n# a square\n4 1 0", "OFF4 1 0", "OFF 4 1 0"])
def test_off_headers(tmp_path, header):
    scan = read(tmp_path / "a.off", f"{header}\n0 0 0\n1 0 0\n1 1 0\n0 1 0\n4 0 1 2 3 255 0 0\n")
    assert scan.faces.tolist() == [[0, 1, 2], [0, 2, 3]]


@pytest.mark.parametrize("kind", ["stl", "stl_ascii"])
def test_stl_whole_and_cut_short(tmp_path, kind):
    data = trimesh.creation.box([1, 2, 4]).export(file_type=kind)
    data = data.encode() if kind == "stl_ascii" else b"solid" + data[5:]
    scan = read(tmp_path / "a.stl", data)
    assert trimesh.Trimesh(scan.points, scan.faces).area == 28
    with pytest.raises(InputError, match="cut short"):
        read(tmp_path / "a.stl", data[:-60])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.off", "OFF\n3 4000000000 0\n0 0 0\n1 0 0\n0 1 0\n3 0 1 2\n"),
        ("a.stl", struct.pack("<80xI50x", 4_000_000_000)),
    ],
)
def test_a_false_face_count_is_refused(tmp_path, name, content):
    with pytest.raises(InputError, match="1 of its 4,000,000,000"):
        read(tmp_path / name, content)


@pytest.mark.parametrize("seed", range(10))
def test_triangles_cover_a_concave_polygon_exactly(seed):
    rng = np.random.default_rng(seed)
    size = rng.integers(4, 14)
    star = rng.uniform(0.1, 1, size) * np.exp(2j * np.pi * np.arange(size) / size)
    area = (star.conj() * np.roll(star, -1)).imag.sum() / 2
    points = np.c_[star.real, star.imag, np.zeros(size)] @ np.linalg.qr(rng.normal(size=(3, 3)))[0]
    faces = triangulate(points, np.array([size]), np.arange(size))
    assert trimesh.Trimesh(points, faces).area == pytest.approx(area)


def test_an_l_shaped_floor_stays_an_l():
    points = np.array([[2, 1, 0], [1, 1, 0], [1, 2, 0], [0, 2, 0], [0, 0, 0], [2, 0, 0.0]])
    assert trimesh.Trimesh(points, triangulate(points, np.array([6]), np.arange(6))).area == 3
