import numpy as np
import pytest

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.io import text
from sparse_cmr3d.io.read import read_scan

POINTS = np.array(
    [[1.25, -0.5, 0.75], [1234.5, 2.125, 0], [-3.5, 4.25, 1.5], [0.125, 7, 2.25], [7.5, 1, -1.375]]
)
COLORS = np.arange(15, dtype=np.uint8).reshape(5, 3) * 17


def rows(form):
    return "".join(form.format(*point, n=n) for n, point in enumerate(np.c_[POINTS, COLORS]))


TEXTS = {
    "spaces": rows("  {0}   {1} {2}\n"),
    "tabs": rows("{0}\t{1}\t{2}\t\n"),
    "commas and CRLF": rows("{0}, {1}, {2}, {3}, {4}, {5}\r\n"),
    "CR": rows("{0} {1} {2}\r"),
    "semicolons, decimal commas": "X;Y;Z\n" + rows("{0};{1};{2}\n").replace(".", ","),
    "spaces, decimal commas": rows("{0} {1} {2}\n").replace(".", ","),
    "quotes": rows('"{0}","{1}","{2}"\n').replace(".", ","),
    "blank lines": "\n\n" + rows("{0},{1},{2}\n\n,,\n"),
    "count lines": "5\n" + rows("1\n{0} {1} {2}\n"),
    "comments": "# 1 2 3\n" + rows("{0} {1} {2}\n// next\n"),
    "title and header": "Salle été\n\nid,Z (m),name,X (m),Y (m)\n" + rows("{n},{2},a,{0},{1}\n"),
    "CloudCompare": "//X Y Z R G B\n5\n" + rows("{0} {1} {2} {3} {4} {5}\n"),
    "point ids": rows("{n},{0},{1},{2}\n"),
    "pandas": ",0,1,2\n" + rows("{n},{0},{1},{2}\n"),
    "a label before the names": "# Columns: Z X Y\n" + rows("{2} {0} {1}\n"),
    "a sentence above": "# saved as x y z\n" + rows("{0} {1} {2} {3} {4} {5}\n"),
    "a surveyor's order": "Point,Northing,Easting,Elevation\n" + rows("P{n},{1},{0},{2}\n"),
    "scattered ids": rows("{4:.0f} {0} {1} {2}\n"),
    "a name of two words": "Point ID X Y Z\n" + rows("{n} {0} {1} {2}\n"),
    "a list in a comment": "# scanned, cleaned, merged, saved\n" + rows("{0} {1} {2}\n"),
    "exponents": rows("{0:+e} {1:E} {2}\n"),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("form", TEXTS)
def test_text_in_any_form_gives_the_same_points(tmp_path, form, encoding):
    (tmp_path / "a.txt").write_bytes(TEXTS[form].encode(encoding))
    np.testing.assert_array_equal(read_scan(tmp_path / "a.txt").points, POINTS)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("about 1,2,3\n4,5,6\n", "line 1: 'about 1' is not"),
        ("x;y;z\n1;2;3\n1.234,5;2;3\n", "line 3: '1.234,5' is not"),
        ("1,234;567;2,000\n", "'1,234' is ambiguous"),
        ("time,east,north,up\n1,2,3,4\n", "line 1: name three of the columns"),
        ("1 2 3\n" * 500 + "1 2\n", "line 501: expected x, y and z"),
        ("# CAMERA_ID, WIDTH, FX, FY\n1 640 500 500\n", "line 1: name three of the columns"),
        ("2\n1 2 3\n4 5 6\n3\n7 8 9\n", "cut short: it has 3 of its 5 points"),
        ("3\n1 2 3\n1\n4 5 6\n7 8 9\n1 1 1\n", "cut short"),
        ('"1,234.5",2,3\n', "written plainly.*line 1 is .*1,234.5"),
        ("Return strength X Y Z\n0.5 1 2 3\n", "line 1 has 5 words for 4 columns"),
        ("x y z\n", "has three numbers"),
        ("nan nan nan\n", "no finite points"),
    ],
)
def test_bad_text_names_the_line_and_the_value(tmp_path, monkeypatch, content, message):
    monkeypatch.setattr(text, "BLOCK", 100)
    (tmp_path / "a.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        read_scan(tmp_path / "a.csv")


def test_rows_that_are_not_finite_are_dropped_and_counted(tmp_path):
    (tmp_path / "a.csv").write_text(",2,3\nnan,1,2\n" + rows("{0},{1},{2}\n") + "1,-inf,2\n")
    found = read_scan(tmp_path / "a.csv")
    np.testing.assert_array_equal(found.points, POINTS)
    assert found.dropped == 3


def read(tmp_path, content, name="a.txt"):
    (tmp_path / name).write_text(content)
    return read_scan(tmp_path / name)


def test_colmap_names_its_columns_in_a_comment(tmp_path):
    scan = read(
        tmp_path,
        "# 3D point list with one line of data per point:\n"
        "#   POINT3D_ID, X, Y, Z, R, G, B, ERROR, TRACK[] as (IMAGE_ID, POINT2D_IDX)\n"
        "# Number of points: 2, mean track length: 1.5\n"
        "247 3.1386 1.6288 -0.0021 120 110 90 0.71 12 345 13 346\n"
        "9 1 2 3 4 5 6 0.2 1 2\n",
    )
    assert scan.points.tolist() == [[3.1386, 1.6288, -0.0021], [1, 2, 3]]
    assert scan.colors.tolist() == [[120, 110, 90], [4, 5, 6]]


@pytest.mark.parametrize(
    "extras",
    [
        "200 10 20 255",
        "200 10 20",
        "-7 200 10 20",
        "90 200 10 20",
        "0.5 200 10 20",
        "200 10 20 0.5",
        "0 -1 0 200 10 20",
        "200 10 20 0 1 0",
        "0.785 0.04 0.08",
    ],
)
def test_colour_is_found_among_other_columns(tmp_path, extras):
    scan = read(tmp_path, f"0 0 0 {extras}\n1 0 1 {extras}\n", "a.xyz")
    assert scan.colors.tolist() == [[200, 10, 20]] * 2


@pytest.mark.parametrize("place", [0, 3])
def test_a_byte_before_or_after_the_colours_is_told_from_them(tmp_path, place):
    rng = np.random.default_rng(0)
    colors = rng.integers(0, 200, (100, 1)) + rng.integers(0, 50, (100, 3))
    table = np.c_[rng.random((100, 3)), np.insert(colors, place, rng.integers(0, 255, 100), 1)]
    np.savetxt(tmp_path / "a.xyz", table)
    np.save(tmp_path / "a.npy", table)
    for path in tmp_path.iterdir():
        np.testing.assert_array_equal(read_scan(path).colors, colors)


def test_normals_and_empty_columns_are_no_colours(tmp_path):
    assert read(tmp_path, "x,y,z,r,g,b\n1,2,3,4,5,\n").colors is None
    assert read(tmp_path, "0 0 0 0 0 1\n1 0 1 0.6 0.8 0\n").colors is None


@pytest.mark.parametrize(
    ("header", "scale"),
    [
        ("X (mm),Y (mm),Z (mm)", (0.001,) * 3),
        ("x_m,y_m,z_ft", (1, 1, 0.3048)),
        ("X [cm],Y [cm],Z [cm]", (0.01,) * 3),
        ("X (local),Y (local),Z (local)", None),
    ],
)
def test_units_in_the_header_are_declared(tmp_path, header, scale):
    assert read(tmp_path, f"{header}\n1,2,3\n").scale == scale


def test_ptx_scans_are_posed_and_their_empty_cells_left_out(tmp_path):
    header = "2\n1\n10 0 1\n0 1 0\n-1 0 0\n0 0 1\n0 1 0 0\n-1 0 0 0\n0 0 1 0\n10 0 1 1\n"
    block = header + "0 0 0 0.5\n1 2 3 0.5 9 8 7\n"
    scan = read(tmp_path, block + block.replace("10 0", "20 0"), "a.ptx")
    assert scan.points.tolist() == [[8, 1, 4], [18, 1, 4]]
    assert scan.colors.tolist() == [[9, 8, 7]] * 2
    assert scan.kept.tolist() == [False, True] * 2


def test_a_time_stamp_before_x_is_passed_over_and_a_map_coordinate_is_not(tmp_path):
    timed = "".join(f"{1.7e9 + i / 7:.3f} 1.5 2.5 {i}.5\n" for i in range(6))
    assert read(tmp_path, timed).points[1].tolist() == [1.5, 2.5, 1.5]
    assert read(tmp_path, "3500000000.5 5400000000.5 2.5 9\n" * 6).points[0, 0] == 3500000000.5


def test_commas_as_both_separators_and_decimal_marks_are_refused(tmp_path):
    with pytest.raises(InputError, match="both separators and decimal marks"):
        read(tmp_path, "1,25,3,50,0,75\n2,05,3,10,0,70\n")


def test_a_text_ply_with_an_undeclared_column_is_refused(tmp_path):
    properties = "".join(f"property float {axis}\n" for axis in "xyz")
    content = f"ply\nformat ascii 1.0\nelement vertex 1\n{properties}end_header\n7 1 2 3\n"
    with pytest.raises(InputError, match="lists 3 properties of a vertex, and its rows have 4"):
        read(tmp_path, content, "a.ply")


@pytest.mark.parametrize("step", [0, 0.001])
def test_an_unnamed_label_or_clock_is_not_taken_for_x(tmp_path, step):
    points = np.random.default_rng(0).random((500, 3)).round(3)
    lines = [f"{1 + step * i:.3f} {x} {y} {z}\n" for i, (x, y, z) in enumerate(points)]
    with pytest.raises(InputError, match="column 1 is constant or rises evenly"):
        read(tmp_path, "".join(lines))
    assert np.array_equal(read(tmp_path, "".join(["time x y z\n", *lines])).points, points)
