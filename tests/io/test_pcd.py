import struct

import pytest

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.io.read import read_scan

FIELDS = "FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\n"
SIZE = "WIDTH 2\nHEIGHT 1\nPOINTS 2\n"
ROWS = "DATA ascii\n1 2 3\n4 5 6\n"
PADDED = "FIELDS x y z _ i _\nSIZE 4 4 4 1 4 1\nTYPE F F F U F U\n"


def read(tmp_path, text, data=b""):
    (tmp_path / "a.pcd").write_bytes(text.encode() + data)
    return read_scan(tmp_path / "a.pcd")


FILES = {
    "no COUNT": [f"VERSION 0.7\n{FIELDS}{SIZE}{ROWS}"],
    "spaces after the rows": [f"{FIELDS}COUNT 1 1 1\n{SIZE}{ROWS}".replace("\n", " \r\n")],
    "version .5": [f"# .PCD v.5 é\nVERSION .5\n{FIELDS}COUNT 1 1 1\n{SIZE}{ROWS}"],
    "the oldest": [f"COLUMNS x y z\nPOINTS 2\n{ROWS}"],
    "no POINTS": [f"{FIELDS}WIDTH 1\nHEIGHT 2\n{ROWS}"],
    "a field of several": [
        f"FIELDS h x y z\nCOUNT 2 1 1 1\n{SIZE}DATA ascii\n9 9 1 2 3\n9 9 4 5 6\n"
    ],
    "padding of none": [
        f"{PADDED}COUNT 1 1 1 0 1 0\n{SIZE}DATA binary\n",
        struct.pack("<8f", 1, 2, 3, 9, 4, 5, 6, 9),
    ],
    "padding": [
        f"{PADDED}COUNT 1 1 1 4 1 12\n{SIZE}DATA binary\n",
        struct.pack("<" + "3f4xf12x" * 2, 1, 2, 3, 9, 4, 5, 6, 9),
    ],
    "padding that text leaves out": [
        f"{PADDED}COUNT 1 1 1 4 1 12\n{SIZE}DATA ascii\n1 2 3 9\n4 5 6 9\n"
    ],
    "compressed": [  # one literal run of 24 bytes
        f"{FIELDS}{SIZE}DATA binary_compressed\n",
        struct.pack("<IIB6f", 25, 24, 23, 1, 4, 2, 5, 3, 6),
    ],
}


@pytest.mark.parametrize("name", FILES)
def test_headers_as_they_are_written(tmp_path, name):
    assert read(tmp_path, *FILES[name]).points.tolist() == [[1, 2, 3], [4, 5, 6]]


@pytest.mark.parametrize("value", [0xFFC80A14, struct.unpack("<f", bytes([20, 10, 200, 0]))[0]])
def test_a_packed_colour_in_text_is_an_integer_or_a_float(tmp_path, value):
    scan = read(tmp_path, f"FIELDS x y z rgb\nPOINTS 1\nDATA ascii\n1 2 3 {value}\n")
    assert scan.colors.tolist() == [[200, 10, 20]]


def test_a_false_count_is_refused(tmp_path):
    with pytest.raises(InputError, match="2 of its 150,000,000 points"):
        read(tmp_path, f"{FIELDS}POINTS 150000000\n{ROWS}")
