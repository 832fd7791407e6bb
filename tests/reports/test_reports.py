import csv

import numpy as np
import pytest
from PIL import Image
from plyfile import PlyData
from rich.console import Console

from sparse_cmr3d.reports.canvas import pixels_of
from sparse_cmr3d.reports.cloud import finer
from sparse_cmr3d.reports.picture import draw, save_picture
from sparse_cmr3d.reports.style import class_colors
from sparse_cmr3d.reports.tables import counts_table, save_counts_csv
from sparse_cmr3d.reports.wireframe import save_boxes_ply
from sparse_cmr3d.scans.level import prepare
from sparse_cmr3d.structures.boxes import corners
from sparse_cmr3d.structures.detections import Detections
from sparse_cmr3d.structures.frame import Frame

NAMES = ("</script><b>a", "=$\\frac{$ [red] é")
TITLE = "<script>alert(1)</script> $x_$ 椅子"
RED, GREEN, BLUE = np.eye(3)


def detections(boxes, labels=(0, 1)):
    scores = np.eye(2)[list(labels)] * 0.87
    return Detections(np.reshape(boxes, (-1, 7)).astype(np.float32), scores.max(1), scores, NAMES)


FOUND = detections([[0, 0, 0.75, 1.5, 1.5, 1.5, 0.5], [-1.5, 1.5, 0.3, 0.6, 0.5, 0.6, 0]])
NOTHING = detections([], ())


def room(count):
    """A green floor, a red ceiling, and blue walls on the two sides nearest to the eye."""
    rng = np.random.default_rng(0)
    points = rng.uniform([-2, -2, 0], [2, 2, 2.5], (4, count, 3))
    points[0, :, 2], points[1, :, 2], points[2, :, 0], points[3, :, 1] = 0, 2.5, 2, -2
    return points.reshape(-1, 3), np.repeat([GREEN, RED, BLUE, BLUE], count, 0)


def share(image, color):
    """How much of an image is mostly of one primary colour."""
    image = np.asarray(image, int)[..., :3]
    return np.mean(image @ color - (image * (1 - color)).max(-1) > 50)


def test_neither_ceiling_nor_near_walls_nor_a_stray_hide_the_room():
    points, colors = room(5000)
    points[0] = 10_000
    image = pixels_of(draw(points, NOTHING, "room", colors))
    assert share(image, RED) == 0
    assert share(image, GREEN) > 0.2 > 0.06 > share(image, BLUE)


def test_a_picture_names_each_box_and_keeps_names_as_text(tmp_path, recwarn):
    points, _ = room(500)
    texts = [text.get_text() for text in draw(points, FOUND, TITLE).texts]
    assert {TITLE, *NAMES, *(f"{name} 0.87" for name in NAMES)} <= set(texts)
    save_picture(tmp_path / "room.png", points, FOUND, TITLE + "\udcff")
    used = {color for _, color in Image.open(tmp_path / "room.png").getcolors(1 << 24)}
    assert {tuple(color) for color in (255 * class_colors(2)).round()} <= used
    assert not [warning for warning in recwarn if "Glyph" in str(warning.message)]


def test_the_labels_of_a_floor_do_not_cover_each_other():
    rng = np.random.default_rng(0)
    boxes = np.c_[rng.uniform(0, (20, 3, 1), (120, 3)), np.full((120, 3), 0.5), np.zeros(120)]
    found = detections(boxes, np.arange(120) % 2)
    figure = draw(rng.uniform(0, (20, 3, 0), (5000, 3)), found, "floor")
    labels = [text.get_window_extent() for text in figure.texts if text.get_ha() == "center"]
    assert len(labels) > 40
    assert all(label.count_overlaps(labels) == 1 for label in labels)


@pytest.mark.parametrize("count", [0, 1])
def test_next_to_nothing_can_be_shown(tmp_path, count):
    save_picture(tmp_path / "a.png", np.ones((count, 3)), NOTHING, "a")
    save_boxes_ply(tmp_path / "a.ply", np.zeros((0, 8, 3)), NOTHING)
    assert Image.open(tmp_path / "a.png").size == (1500, 900)
    assert PlyData.read(tmp_path / "a.ply")["face"].count == 0


def test_a_dense_scan_is_shown_in_more_detail_but_without_its_strays():
    points = np.vstack([room(40_000)[0], [[50, 50, 1]]])
    scan = prepare(np.hstack([points, np.full_like(points, 200)]), "z", "m", voxel=0.04)
    shown, colors = finer(scan)
    assert len(shown) > 2 * len(scan.points)
    assert np.ptp(shown, axis=0) == pytest.approx([4, 4, 2.5], abs=0.1)
    np.testing.assert_allclose(colors, 200 / 255, atol=0.01)


def test_every_class_has_its_own_colour():
    assert len(np.unique((255 * class_colors(200)).round(), axis=0)) == 200


def test_the_box_mesh_is_a_solid_bar_along_each_edge_in_the_files_frame(tmp_path):
    frame = Frame("y", "mm", (4.1e8, 2e4, -5.6e9), 0.6)
    save_boxes_ply(tmp_path / "boxes.ply", frame.to_file(corners(FOUND.boxes)), FOUND)
    mesh = PlyData.read(tmp_path / "boxes.ply")
    vertices = frame.to_model(np.column_stack([mesh["vertex"][axis] for axis in "xyz"]))
    triangles = vertices[np.stack(mesh["face"]["vertex_indices"])].reshape(2, -1, 3, 3)
    for box, own in zip(FOUND.boxes, triangles, strict=True):
        # Signed volume: right only if every bar is closed and faces outwards.
        volume = np.linalg.det(own).sum() / 6
        assert volume == pytest.approx(4 * (box[3:6] + 0.015).sum() * 0.015**2, rel=1e-3)
        distances = np.linalg.norm(own.reshape(-1, 1, 3) - corners(box[None]), axis=2).min(1)
        np.testing.assert_allclose(distances, 0.0075 * np.sqrt(3), rtol=1e-3)
    assert mesh["vertex"]["red"][[0, -1]].tolist() == (255 * class_colors(2)[:, 0]).round().tolist()


def test_the_counts_table_keeps_names_as_text():
    console = Console(record=True)
    console.print(counts_table("[bold]a\x1b[2J", {NAMES[1]: 1200, ":smile:": 3}))
    text = console.export_text()
    assert all(part in text for part in ("[bold]a", NAMES[1], ":smile:", "1,203"))
    assert "\x1b" not in text


def test_the_csv_holds_no_formula(tmp_path):
    counts = {"=1+1": {NAMES[1]: 2}, 'café, "2"': {NAMES[0]: 1}}
    save_counts_csv(tmp_path / "counts.csv", counts, NAMES)
    with (tmp_path / "counts.csv").open(encoding="utf-8", newline="") as file:
        assert list(csv.reader(file)) == [
            ["scan", NAMES[0], f"'{NAMES[1]}"],
            ["'=1+1", "0", "2"],
            ['café, "2"', "1", "0"],
        ]
