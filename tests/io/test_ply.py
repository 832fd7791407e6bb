import struct

import numpy as np
import pytest

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.io.read import read_scan

XYZ = "property float x\nproperty float y\nproperty float z\n"
CORNERS = "property list uchar int vertex_indices\n"
SQUARE = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0], [np.nan, 0, 0]], "<f4")


def read(tmp_path, header, body, encoding="utf-8", newline="\n"):
    form = "ascii" if isinstance(body, str) else "binary_little_endian"
    header = f"ply\nformat {form} 1.0\n{header}end_header\n".replace("\n", newline)
    body = body.replace("\n", newline).encode() if isinstance(body, str) else body
    (tmp_path / "a.ply").write_bytes(header.encode(encoding) + body)
    return read_scan(tmp_path / "a.ply")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("body", ["1 2 3\n", struct.pack("<3f", 1, 2, 3)])
def test_comments_come_in_any_encoding(tmp_path, encoding, newline, body):
    header = f"comment TextureFile Küche Å….jpg, before end_header\nelement vertex 1\n{XYZ}"
    assert read(tmp_path, header, body, encoding, newline).points.tolist() == [[1, 2, 3]]


@pytest.mark.parametrize(
    "body", [struct.pack("<3fI4xfI12x", 1, 2, 3, 4, 1, 12), "1 2 3 2 0 0 1 1 0\n"]
)
def test_pcls_padding_is_skipped(tmp_path, body):
    padding = "property list uint uchar _\n"
    header = f"element vertex 1\n{XYZ}{padding}property float intensity\n{padding}element face 0\n"
    assert read(tmp_path, header, body).points.tolist() == [[1, 2, 3]]


@pytest.mark.parametrize("as_text", [False, True])
def test_polygons_become_triangles_between_finite_points(tmp_path, as_text):
    header = (
        f"element camera 1\nproperty short k\nelement vertex 5\n{XYZ}"
        f"element face 2\nproperty uchar flags\n{CORNERS}property float quality\n"
    )
    body = (
        b"\n\0"
        + SQUARE.tobytes()
        + struct.pack("<2B3if2B4if", 9, 3, 0, 1, 4, 0, 9, 4, 0, 1, 2, 3, 0)
    )
    if as_text:
        body = "10\n0 0 0\n1 0 0\n1 1 0\n0 1 0\nnan 0 0\n9 3 0 1 4 0\n9 4 0 1 2 3 0\n"
    assert read(tmp_path, header, body).faces.tolist() == [[0, 1, 2], [0, 2, 3]]


@pytest.mark.parametrize("count", [8, 4_000_000_000])
@pytest.mark.parametrize(
    "body",
    [
        "0 0 0\n1 0 0\n1 1 0\n" + "3 0 1 2\n" * 3,
        SQUARE[:3].tobytes() + struct.pack("<B3i", 3, 0, 1, 2) * 3,
    ],
)
def test_missing_faces_are_refused(tmp_path, count, body):
    with pytest.raises(InputError, match=f"cut short: it has 3 of its {count:,} faces"):
        read(tmp_path, f"element vertex 3\n{XYZ}element face {count}\n{CORNERS}", body)


def test_splats_have_colour_and_the_transparent_ones_are_left_out(tmp_path):
    names = "f_dc_0", "f_dc_1", "f_dc_2", "opacity"
    header = f"element vertex 3\n{XYZ}" + "".join(f"property float {name}\n" for name in names)
    rows = [[1, 2, 3, 9, -9, 1, 4], [4, 5, 6, 0, 0, 0, -5], [7, 8, 9, -1, -1, -1, -0.5]]
    scan = read(tmp_path, header, np.array(rows, "<f4").tobytes())
    assert scan.points.tolist() == [[1, 2, 3], [7, 8, 9]]
    assert scan.colors.tolist() == [[255, 0, 199], [56, 56, 56]]
    assert (scan.kept.tolist(), scan.dropped) == ([True, False, True], 0)


def test_a_last_face_that_is_cut_short_is_refused(tmp_path):
    header = f"element vertex 3\n{XYZ}element face 2\n{CORNERS}"
    with pytest.raises(InputError, match="1 of its 2 faces"):
        read(tmp_path, header, "0 0 0\n1 0 0\n1 1 0\n3 0 1 2\n3 0")
