import subprocess
import sys

import numpy as np
import pytest

from sparse_cmr3d.reports.page import save_page
from sparse_cmr3d.reports.style import class_colors
from sparse_cmr3d.structures.detections import Detections

NAMES = ("</script><b>a", "$x é")
TITLE = "<script>alert(1)</script> $x_$ 椅子"
RED, GREEN, BLUE = np.eye(3)
BOXES = np.array([[0, 0, 0.5, 1.5, 1.5, 1, 0.5], [0, 0, 0.3, 0.5, 0.5, 0.6, 0]])
CORNER = np.array([[1.5, -1.5, 0.3, 0.5, 0.5, 0.6, 0]])  # right behind the near walls


def detections(boxes, labels):
    scores = np.eye(2)[labels] * 0.87
    return Detections(np.float32(boxes).reshape(-1, 7), scores.max(1), scores, NAMES)


def room(count=2500):
    """A green floor, a red ceiling, and blue walls on the two sides nearest to the eye."""
    points = np.random.default_rng(0).uniform([-2, -2, 0], [2, 2, 2.5], (4, count, 3))
    points[0, :, 2], points[1, :, 2], points[2, :, 0], points[3, :, 1] = 0, 2.5, 2, -2
    return points.reshape(-1, 3), np.repeat([GREEN, RED, BLUE, BLUE], count, 0)


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "room.html"
    points, colors = room()
    points[0] = 10_000
    save_page(path, points, detections(np.r_[BOXES, CORNER], [0, 1, 1]), TITLE, colors)
    return path.as_uri()


def share(picture, color):
    """How much of a picture is of one pure colour, however shaded."""
    return np.mean((picture @ color > 80) & ((picture * (1 - color)).max(-1) < 10))


def test_ceiling_and_near_walls_are_cut_away_and_colours_are_the_legends(visit, address):
    tab = visit(address)
    assert [url for url in tab.requests if not url.startswith("data:")] == [address]
    assert tab.page.title() == tab.page.text_content("h1") == TITLE
    assert max(share(tab.picture(), color) for color in (RED, GREEN, BLUE)) == 0

    tab.keys("c")
    opened = tab.picture()
    assert share(opened, GREEN) > 0.05
    assert share(opened, RED) == 0
    tab.keys("w")
    walled = tab.picture()
    assert share(walled, BLUE) > 4 * share(opened, BLUE)  # they were cut to knee height
    x, y = tab.pixel([1.75, -1.75, 0.3]).round().astype(int)  # an edge of the box in the corner
    assert np.abs(walled[y, x - 1 : x + 2] - 255 * class_colors(2)[1]).max(1).min() < 40


@pytest.mark.parametrize("size", ["desktop", "phone"])
def test_picking_filtering_and_moving_the_view(visit, address, size):
    tab = visit(address, size)
    assert tab.listed() == [NAMES[0], NAMES[1], NAMES[1]]
    assert tab.page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    for expected in "#1", "#0":  # the inner box, then the one around it
        tab.tap(tab.pixel([0, 0, 0.1]))
        assert tab.selected() == [expected]
    tab.click(".row[data-id='2']")
    assert tab.selected() == ["#2"]

    tab.click("#legend button >> nth=0")
    assert tab.listed() == [NAMES[1]] * 2
    tab.click("#legend button >> nth=0")
    tab.page.fill("#filter", "#0")
    assert tab.listed() == [NAMES[0]]

    def metre(axis):
        return tab.pixel(np.eye(3)[axis]) - tab.pixel([0, 0, 0])

    before, middle = metre(0), tab.pixel([0, 0, 0])
    tab.drag((middle, middle + np.array([60, 0])))
    assert np.linalg.norm(metre(0) - before) > 5

    tab.click("#plan")
    scale = metre(0)[0]
    np.testing.assert_allclose([metre(1), metre(2)], [[0, -scale], [0, 0]], atol=1e-6)
    middle, step = tab.pixel([0, 0, 0]), np.array([30, 0])
    if size == "phone":
        tab.drag((middle - step, middle - 2 * step), (middle + step, middle + 2 * step))
    else:
        tab.page.mouse.move(*middle)
        tab.page.mouse.wheel(0, -600 * np.log(2))
    tab.page.wait_for_function(f"Math.abs(viewer.camera.scale / {scale} - 2) < 0.02")
    np.testing.assert_allclose(tab.pixel([0, 0, 0]), middle, atol=2)


def test_storeys_are_shown_one_at_a_time(visit, tmp_path):
    points, _ = room(1000)
    lift = np.array([0, 0, 3, 0, 0, 0, 0])
    found = detections(np.r_[BOXES, CORNER + lift], [0, 0, 1])
    places = {"floors": (0, 3), "storeys": np.array([0, 0, 1]), "rooms": np.array([0, 0, 1])}
    colors = np.repeat([GREEN, BLUE], len(points), 0)
    save_page(tmp_path / "a.html", np.r_[points, points + lift[:3]], found, "a", colors, **places)
    tab = visit((tmp_path / "a.html").as_uri())
    tab.keys("c")
    assert tab.listed() == [NAMES[0]] * 2
    assert share(picture := tab.picture(), GREEN) > share(picture, BLUE) == 0
    tab.click("text=Storey 1 (1)")
    assert tab.listed() == [NAMES[1]]
    assert share(picture := tab.picture(), BLUE) > share(picture, GREEN) == 0

    tab.keys("/", *"room 0", "Enter")  # a search looks downstairs too
    assert tab.selected() == ["#0"]
    assert tab.page.text_content("#storeys [aria-pressed=true]") == "Storey 0 (2)"


def test_an_empty_scan_opens(visit, tmp_path):
    save_page(tmp_path / "a.html", np.zeros((0, 3)), detections([], []), "a")
    assert visit((tmp_path / "a.html").as_uri()).page.text_content("#facts") == "0 objects"


def test_writing_a_page_needs_no_heavy_import():
    script = "import sys, sparse_cmr3d.reports.page; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"torch", "numba", "scipy", "matplotlib"} & set(modules)
