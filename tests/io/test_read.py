import sys

import laspy
import numpy as np
import pytest
import trimesh
from plyfile import PlyData, PlyElement
from pypcd4 import Encoding, PointCloud

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.io.arrays import as_array
from sparse_cmr3d.io.read import READERS, find_scans, read_scan
from sparse_cmr3d.structures import scan

POINTS = np.array(
    [[1.25, -0.5, 0.75], [1234.5, 2.125, 0], [-3.5, 4.25, 1.5], [0.125, 7, 2.25], [7.5, 1, -1.375]]
)
COLORS = np.arange(15, dtype=np.uint8).reshape(5, 3) * 17
PTX = "5\n1\n0 0 0\n1 0 0\n0 1 0\n0 0 1\n1 0 0 0\n0 1 0 0\n0 0 1 0\n0 0 0 1\n"
MAP = POINTS + np.array([512345.678, 5412345.678, 300])


def rows(form, points=POINTS):
    return "".join(
        form.format(*point, *color, n=n)
        for n, (point, color) in enumerate(zip(points.tolist(), COLORS, strict=True))
    )


def write_ply(path, points=POINTS, faces=(), **options):
    columns = [COLORS[:, 2], points[:, 2], points[:, 0], -points[:, 0], *COLORS.T[:2], points[:, 1]]
    vertices = np.rec.fromarrays(columns, names="blue,z,x,quality,red,green,y")
    polygons = np.empty(len(faces), [("vertex_indices", object)])
    for row, face in enumerate(faces):
        polygons["vertex_indices"][row] = np.array(face, np.int32)
    elements = [PlyElement.describe(vertices, "vertex"), PlyElement.describe(polygons, "face")]
    PlyData(elements, **options).write(path)


def write_las(path, points=POINTS):
    las = laspy.create(point_format=2)
    las.header.offsets, las.header.scales = points.min(0), [0.001] * 3
    las.x, las.y, las.z = points.T
    las.red, las.green, las.blue = COLORS.T.astype(np.uint16) * 257
    las.write(path)


def write_pcd(path, encoding=Encoding.BINARY):
    packed = PointCloud.encode_rgb(COLORS)
    PointCloud.from_xyzrgb_points(np.c_[POINTS, packed].astype("f4")).save(path, encoding)


def write_e57(path):
    pye57 = pytest.importorskip("pye57")
    names = ["cartesianX", "cartesianY", "cartesianZ", "colorRed", "colorGreen", "colorBlue"]
    fields = dict(zip(names, [*POINTS.T.copy(), *COLORS.T.copy()], strict=True))
    with pye57.E57(str(path), "w") as file:
        file.write_scan_raw(fields)


WRITERS = {
    "a.ply": write_ply,
    "BIG.PLY": lambda path: write_ply(path, faces=[(0, 1, 2)], byte_order=">"),
    "text.ply": lambda path: write_ply(path, faces=[(0, 1, 2)], text=True),
    "a.pcd": write_pcd,
    "packed.pcd": lambda path: write_pcd(path, Encoding.BINARY_COMPRESSED),
    "a.las": write_las,
    "a.laz": write_las,
    "a.e57": write_e57,
    "a.npy": lambda path: np.save(path, np.c_[POINTS, COLORS]),
    "a.npz": lambda path: np.savez(path, normals=-POINTS, points=POINTS, colors=COLORS / 255),
    "a.pts": lambda path: path.write_text("5\n" + rows("{0} {1} {2} -99 {3} {4} {5}\n")),
    "a.ptx": lambda path: path.write_text(PTX + rows("{0} {1} {2} 0.5 {3} {4} {5}\n")),
    "a.off": lambda path: path.write_text("COFF\n5 0 0\n" + rows("{0} {1} {2} {3} {4} {5} 255\n")),
    "a.obj": lambda path: trimesh.PointCloud(POINTS, COLORS).export(path),
    "a.glb": lambda path: trimesh.PointCloud(POINTS, COLORS).export(path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_its_points_and_colours(tmp_path, name):
    WRITERS[name](tmp_path / name)
    found = read_scan(tmp_path / name)
    np.testing.assert_allclose(found.points, POINTS, atol=1e-6)
    np.testing.assert_array_equal(found.colors, COLORS)


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_past_the_limit_is_refused(tmp_path, name, monkeypatch):
    WRITERS[name](tmp_path / name)
    monkeypatch.setattr(scan, "MAX_POINTS", 4)
    with pytest.raises(InputError, match="has 5 points; the limit is 4"):
        read_scan(tmp_path / name)


def test_the_limit_is_read_from_the_header(tmp_path):
    fields = "".join(f"property float {axis}\n" for axis in "xyz")
    header = f"ply\nformat binary_little_endian 1.0\nelement vertex 900000000\n{fields}end_header\n"
    (tmp_path / "a.ply").write_text(header)
    with pytest.raises(InputError, match="900,000,000 points; the limit is 200,000,000"):
        read_scan(tmp_path / "a.ply")


@pytest.mark.parametrize("name", [name for name in WRITERS if name != "a.obj"])
def test_a_file_cut_short_is_named_and_left_alone(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path)
    path.write_bytes(path.read_bytes()[:-60])
    with pytest.raises(InputError, match=name) as error:
        read_scan(path)
    assert "\n" not in str(error.value)
    assert path.exists()


@pytest.mark.parametrize("suffix", READERS)
def test_junk_is_no_scan(tmp_path, suffix):
    path = tmp_path / f"junk{suffix}"
    path.write_bytes(b"\x80\x00junk\xff\n" * 30)
    with pytest.raises(InputError, match="junk"):
        read_scan(path)


def test_map_coordinates_keep_their_millimetres(tmp_path):
    write_las(tmp_path / "a.las", MAP)
    fields = "".join(f"property float {axis}\n" for axis in "xyz")
    header = f"ply\nformat ascii 1.0\nelement vertex 5\n{fields}end_header\n"
    (tmp_path / "a.ply").write_text(header + rows("{0} {1} {2}\n", MAP))
    for path in tmp_path.iterdir():
        np.testing.assert_allclose(read_scan(path).points, MAP, atol=1e-6, rtol=0)


def test_a_missing_library_names_its_install_command(tmp_path, monkeypatch):
    write_las(tmp_path / "a.las")
    monkeypatch.setitem(sys.modules, "laspy", None)
    with pytest.raises(InputError, match=r"pip install 'laspy\[lazrs\]'"):
        read_scan(tmp_path / "a.las")


def test_a_pickle_is_not_opened(tmp_path):
    np.save(tmp_path / "a.npy", POINTS.astype(object))
    np.savez(tmp_path / "a.npz", points=POINTS.astype(object))
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match="bject"):
            read_scan(path)


@pytest.mark.parametrize("name", ["a.obj", "a.glb", "a.ply", "a.stl"])
def test_a_mesh_keeps_its_faces_and_its_place(tmp_path, name):
    scene = trimesh.Scene()
    pose = trimesh.transformations.translation_matrix([10, 0, 0])
    scene.add_geometry(trimesh.creation.box([1, 2, 4]), transform=pose)
    scene.export(tmp_path / name)
    found = read_scan(tmp_path / name)
    mesh = trimesh.Trimesh(found.points, found.faces)
    assert (mesh.area, mesh.bounds.tolist()) == (28, [[9.5, -1, -2], [10.5, 1, 2]])


def test_linux_on_arm_is_told_what_pye57_takes(tmp_path, monkeypatch):
    (tmp_path / "a.e57").write_bytes(b"ASTM-E57")
    monkeypatch.setitem(sys.modules, "pye57", None)
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setattr("platform.machine", lambda: "aarch64")
    with pytest.raises(InputError, match=r"pip install pye57 .*compiler.*LAZ"):
        read_scan(tmp_path / "a.e57")


def test_a_folder_search_says_what_it_passed_over(tmp_path):
    (tmp_path / "scene").mkdir()
    for name in "a.ply", "a.objects.csv", "a.boxes.glb", "b.rcp", ".c.ply", "scene/s.gltf":
        (tmp_path / name).write_text("x")
    (tmp_path / "a.labelled.ply").write_text("ply\ncomment sparse-cmr3d labelled\n")
    for name in "points.bin", "scene/s.bin":
        POINTS.astype("f4").tofile(tmp_path / name)
    np.arange(30).tofile(tmp_path / "labels.bin")
    passed = []
    assert [path.name for path in find_scans(tmp_path, passed)] == ["a.ply", "points.bin", "s.gltf"]
    assert [path.name for path in passed] == ["b.rcp", "labels.bin", "s.bin"]


def test_a_folder_search_follows_each_link_once(tmp_path):
    for name in "scans/a.ply", "scans/old/b.ply", "disk/c.ply", "outside.ply":
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("x")
    for link, target in ("more", "disk"), ("same", "disk"), ("again", "scans/old"), ("up", ""):
        (tmp_path / "scans" / link).symlink_to(tmp_path / target)
    found = [path.relative_to(tmp_path).as_posix() for path in find_scans(tmp_path / "scans")]
    assert found == ["scans/a.ply", "scans/more/c.ply", "scans/old/b.ply"]


def test_an_array_with_its_coordinates_first_is_turned_or_refused():
    points = np.random.default_rng(0).random((400, 3))
    np.testing.assert_array_equal(scan.Scan.from_array(points.T[None]).points, points)
    assert len(scan.Scan.from_array(np.ones((2000, 131))).points) == 2000  # with features
    for shape in (4, 3, 400), (3, 120, 160), (480, 640), (640, 480):
        with pytest.raises(InputError, match="not rows of x, y and z"):
            scan.Scan.from_array(np.ones(shape))


def test_a_masked_array_and_a_table_keep_their_meaning():
    masked = scan.Scan.from_array(as_array(np.ma.masked_greater(POINTS, 1000)))
    assert masked.to_rows(np.arange(4)).tolist() == [0, -1, 1, 2, 3]
    pandas = pytest.importorskip("pandas")
    table = pandas.DataFrame(
        {"name": list("abcde")} | dict(zip("ZYX", POINTS.T[::-1], strict=True))
    )
    np.testing.assert_array_equal(scan.Scan.from_array(as_array(table)).points, POINTS)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig", "cp1252"])
def test_every_text_format_takes_the_same_encodings(tmp_path, encoding):
    texts = {
        "a.off": "OFF # é\n5 0 0\n" + rows("{} {} {}\n"),
        "a.obj": "# é\n" + rows("v {} {} {}\n"),
        "a.ptx": PTX + rows("{} {} {} 0.5\n"),
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text, encoding, newline="\r\n")
        np.testing.assert_array_equal(read_scan(tmp_path / name).points, POINTS)


MANY = np.random.default_rng(0).random((120, 3)).round(3)
PLY = "ply\nformat {} 1.0\nelement vertex {}\n" + "".join(f"property float {a}\n" for a in "xyz")
PLY += "end_header\n"


def many(form):
    return "".join(form.format(*point, n=n) for n, point in enumerate(MANY.tolist()))


@pytest.mark.parametrize(
    "text",
    [
        many("{n:e} {} {} {}\n"),
        many("7 {n} {} {} {} 10 20 30\n"),
        many("{n} 7 {} {} {}\n"),
        "time px py pz\n" + many("0.5 {} {} {}\n"),
        "%time,field.x,field.y,field.z\n" + many("0.5,{},{},{}\n"),
    ],
    ids=lambda text: text[:12],
)
def test_columns_before_x_are_passed_over(tmp_path, text):
    (tmp_path / "a.txt").write_text(text)
    np.testing.assert_array_equal(read_scan(tmp_path / "a.txt").points, MANY)


@pytest.mark.parametrize("feet", ["US ft", "ftUS", "U.S. survey feet"])
def test_units_are_read_as_people_spell_them(tmp_path, feet):
    header = f"Easting (meter),Northing [Millimetres],Elevation ({feet})\n"
    (tmp_path / "a.csv").write_text(header + many("{},{},{}\n"))
    assert read_scan(tmp_path / "a.csv").scale == (1, 0.001, 0.3048)


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.ply", (PLY.format("ascii", 50) + many("{} {} {}\n")).encode(), "more than"),
        ("a.ply", PLY.format("binary_little_endian", 120).encode() + MANY.tobytes(), "more than"),
        ("a.pcd", ("FIELDS x y z\nPOINTS 50\nDATA ascii\n" + many("{} {} {}\n")).encode(), "120"),
        ("a.txt", "\n".join(many(f"{{{axis}}} ") for axis in range(3)).encode(), "to a line"),
    ],
    ids=["text ply", "doubles", "pcd", "transposed"],
)
def test_a_file_that_would_be_read_in_part_is_refused(tmp_path, name, data, message):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(InputError, match=message):
        read_scan(tmp_path / name)


def test_padding_may_follow_a_plys_rows(tmp_path):
    data = PLY.format("binary_little_endian", 5).encode() + POINTS.astype("<f4").tobytes()
    (tmp_path / "a.ply").write_bytes(data + b"\n" + bytes(4000))
    np.testing.assert_array_equal(read_scan(tmp_path / "a.ply").points, POINTS)


def test_an_archives_colours_go_with_its_points_in_any_layout(tmp_path):
    for arrays in (
        dict(zip("xyz", POINTS.T, strict=True)) | {"rgb": COLORS},
        {"points": POINTS[:, None], "colors": COLORS[:, None]},
        {"points": POINTS, "colors": np.c_[COLORS, [255] * 5]},
    ):
        np.savez(tmp_path / "a.npz", **arrays)
        np.testing.assert_array_equal(read_scan(tmp_path / "a.npz").colors, COLORS)
