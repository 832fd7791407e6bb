import csv
import json
import struct

import numpy as np
import pytest
from building_support import detections, room, scan, wall
from matplotlib.path import Path as Outline
from PIL import Image
from rich.console import Console

from sparse_cmr3d.reports.glb import save_glb
from sparse_cmr3d.reports.inventory import Inventory, rooms_table, save_objects_csv, save_rooms_csv
from sparse_cmr3d.reports.plan import draw_plan, save_plan
from sparse_cmr3d.reports.walls import strokes
from sparse_cmr3d.scans.building import Building
from sparse_cmr3d.structures.boxes import corners, turned
from sparse_cmr3d.structures.frame import Frame

CLASSES = "chair", "=SUM(A1)", '[red]$x^2$ "é", b'
BOXES = [
    (1, 2, 0.4, 0.5, 0.6, 0.8, 0),
    (3, 2, 0.4, 1.6, 0.8, 0.75, -np.pi / 2),
    (8, 2, 0.4, 0.5, 0.6, 0.8, 0.5),
    (2, 2, 3.4, 0.5, 0.6, 0.8, 3),
    (4, 3, 3.4, 1.0, 0.4, 0.8, 0),
]
FOUND = detections(BOXES, [0, 1, 0, 0, 2], [0.9, 0.8, 0.7, 0.6, 0.5], CLASSES)
INVENTORY = Inventory(FOUND, np.array([0, 0, 0, 1, 1]), np.array([0, 0, 1, 2, 2]), Frame())
EMPTY = Inventory(detections([]), np.zeros(0, int), np.zeros(0, int), Frame())


def read_csv(path):
    return list(csv.reader(path.read_text("utf-8").splitlines()))


def test_objects_are_listed_where_the_scan_has_them_and_sized_in_metres(tmp_path):
    frame = Frame("y", "mm", origin=(1000, 0, 0))
    save_objects_csv(tmp_path / "objects.csv", INVENTORY._replace(frame=frame))
    header, *rows = read_csv(tmp_path / "objects.csv")
    assert ",".join(header) == "id,class,score,storey,room,x,y,z,dx_m,dy_m,dz_m,heading_deg"
    assert ",".join(rows[1]) == "1,'=SUM(A1),0.8,0,0,4000.0,400.0,-2000.0,1.6,0.8,0.75,270.0"
    assert rows[4][:5] == ["4", CLASSES[2], "0.5", "1", "2"]


def test_counts_by_room_add_up(tmp_path):
    save_rooms_csv(tmp_path / "rooms.csv", INVENTORY)
    header, *rows = read_csv(tmp_path / "rooms.csv")
    assert header == ["storey", "room", "chair", "'=SUM(A1)", CLASSES[2], "total"]
    assert [" ".join(row) for row in rows] == [
        "0 0 1 1 0 2",
        "0 1 1 0 0 1",
        "0 total 2 1 0 3",
        "1 2 1 0 1 2",
        "1 total 1 0 1 2",
        "total total 3 1 1 5",
    ]


def test_the_terminal_table_shows_names_as_they_are():
    console = Console(width=120)
    with console.capture() as captured:
        console.print(rooms_table("[bold]house", INVENTORY))
    lines = [" ".join(line.split()) for line in captured.get().splitlines()]
    assert lines[0] == "[bold]house"
    assert f"1 2 2 1 chair, 1 {CLASSES[2]}" in lines
    assert f"total 5 3 chair, 1 =SUM(A1), 1 {CLASSES[2]}" in lines


@pytest.mark.parametrize(
    ("frame", "to_gltf"),
    [
        (Frame(), [[1, 0, 0], [0, 0, 1], [0, -1, 0]]),
        (Frame("y", "cm", (30, -140, 7), turn=0.4), np.eye(3) / 100),
        (Frame("y", vertical=(0.1, 1, 0), turn=-1), np.eye(3)),
        (Frame(origin=(5e5, 4e6, 90), turn=2), [[1, 0, 0], [0, 0, 1], [0, -1, 0]]),
    ],
)
def test_the_glb_lies_over_the_scan_with_y_up_in_metres(tmp_path, frame, to_gltf):
    trimesh = pytest.importorskip("trimesh")
    save_glb(tmp_path / "a.glb", INVENTORY._replace(frame=frame))
    scene = trimesh.load(tmp_path / "a.glb")
    names = [f"{CLASSES[label]} {row}" for row, label in enumerate(FOUND.labels)]
    assert sorted(scene.graph.nodes_geometry) == sorted(names)
    expected = frame.to_file(corners(FOUND.boxes.astype(float))) @ np.transpose(to_gltf)
    for name, outline in zip(names, expected, strict=True):
        matrix, geometry = scene.graph[name]
        cube = scene.geometry[geometry]
        assert cube.volume == pytest.approx(1)  # so its faces point outwards
        vertices = trimesh.transform_points(cube.vertices, matrix)
        np.testing.assert_allclose(vertices, outline, atol=1e-4, rtol=0)
    parents = scene.graph.transforms.parents
    assert (parents[names[3]], parents["room 2"]) == ("room 2", "storey 1")


@pytest.mark.parametrize("inventory", [INVENTORY, EMPTY])
def test_the_glb_is_well_formed(tmp_path, inventory):
    save_glb(tmp_path / "a.glb", inventory)
    data = (tmp_path / "a.glb").read_bytes()
    assert struct.unpack_from("<4sII", data) == (b"glTF", 2, len(data))
    (length,) = struct.unpack_from("<I", data, 12)
    assert length % 4 == len(data) % 4 == 0
    assert b"[]" not in data[20 : 20 + length]
    nodes = json.loads(data[20 : 20 + length]).get("nodes", [])
    assert [node["extras"]["room"] for node in nodes if "mesh" in node] == inventory.rooms.tolist()


def test_a_plan_labels_its_own_rooms_and_objects(tmp_path):
    building = Building(scan(room(), room(5.12, 0, 10, 4), room(floor=3)))
    lower, upper = (
        {text.get_text() for text in draw_plan(INVENTORY, building, storey, "$a$").texts}
        for storey in (0, 1)
    )
    assert {"$a$, storey 0", "Room 0", "Room 1", "0", "1", "2", "=SUM(A1)"} <= lower
    assert {"Room 2", "3", "4", CLASSES[2]} <= upper
    assert not {"Room 2", "4"} & lower

    save_plan(tmp_path / "plan.png", INVENTORY, building, 0, "house")
    pixels = np.asarray(Image.open(tmp_path / "plan.png"))
    assert 0.01 < np.mean((pixels == (0x3E, 0x4C, 0x59)).all(2)) < 0.15  # the walls


def test_nothing_found_and_no_room_seen_is_still_written(tmp_path):
    save_objects_csv(tmp_path / "objects.csv", EMPTY)
    save_rooms_csv(tmp_path / "rooms.csv", EMPTY)
    assert len(read_csv(tmp_path / "objects.csv")) == 1
    assert read_csv(tmp_path / "rooms.csv")[1] == ["total", "total", "0"]
    figure = draw_plan(EMPTY, Building(scan(wall(0, 0, 4, 0, 0, 2.5))), 0, "wall")
    assert any("0 objects" in text.get_text() for text in figure.texts)


def test_strokes_follow_the_walls_of_two_wings_and_leave_the_doorway_open():
    line = np.c_[np.arange(0, 6, 0.02), np.zeros((300, 2))]
    with_door = line[np.abs(line[:, 0] - 3) > 0.45]
    points = np.vstack([with_door, turned(line, np.radians(30)) + np.array([8, 0, 0])])[:, :2]
    cells = (np.unique(np.floor(points / 0.08), axis=0) + 0.5) * 0.08
    rectangles, is_left = strokes(cells, 0.08)
    assert len(rectangles) == 3
    assert is_left.mean() < 0.1
    covered = [Outline(corners).contains_points([*points, (3, 0)]) for corners in rectangles]
    assert np.any(covered, 0)[:-1].mean() > 0.95
    assert not np.any(covered, 0)[-1]
