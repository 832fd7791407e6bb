"""Each kind of edit, made as a person would make it, and what is then in the label file."""

import json
import shutil
from contextlib import ExitStack

import numpy as np
import pytest
from plyfile import PlyData
from review_support import Site, assert_fits, reviewing
from scan_support import FURNITURE

TABLE, SEAT, NEAR_MISS, UNSEEN = FURNITURE


class Review:
    def __init__(self, tab, site, session):
        self.tab, self.site, self.session, self.page = tab, site, session, tab.page

    def pixel(self, point):
        """Of a point in the room's own frame."""
        _, draft = next(reversed(self.session.drafts.values()))
        return self.tab.pixel(draft.frame.to_model(self.site.in_file(np.array(point, float))))

    def drag(self, start, end):
        self.tab.drag((self.pixel(start), self.pixel(end)))

    def saved(self, count=None):
        """The objects in the file, once the page says that they are there."""
        if count is not None:
            self.page.wait_for_selector(f"#facts:text-is('{count} objects')", state="attached")
        self.page.wait_for_selector("#status:has-text('Saved in')")
        return self.site.objects()

    def box(self, index, count=None):
        self.saved(count)
        return self.site.box(index)


@pytest.fixture
def review(visit):
    with ExitStack() as stack:

        def review(site, *others, size="desktop"):
            session, address = stack.enter_context(reviewing(site, *others))
            return Review(visit(address, size), site, session)

        yield review


@pytest.mark.parametrize(
    ("size", "up", "units"), [("desktop", "y", "mm"), ("phone", "y", "m"), ("phone", "z", "mm")]
)
def test_every_edit_by_mouse_and_by_touch(review, tmp_path, size, up, units):
    site = Site(tmp_path, up, units)
    table, seat = site.label()
    original = site.labels.read_bytes()
    editor = review(site, size=size)
    tab, page = editor.tab, editor.page
    assert tab.listed() == ["table", "seat"]

    tab.tap(editor.pixel(TABLE[:3]))
    assert tab.selected() == ["#0"]
    editor.drag((1.6, 1.3, 0.75), (1.6, 1.3, 1.15))  # the handle on its top
    np.testing.assert_allclose(editor.box(0), [1.6, 1.3, 0.575, 1.6, 0.8, 1.15, 0], atol=0.02)

    tab.click("#plan")
    editor.drag(TABLE[:3], (2.1, 1.5, 0.375))
    editor.drag((2.9, 1.5, 0), (3.3, 1.5, 0))  # the handle on its front
    np.testing.assert_allclose(editor.box(0), [2.3, 1.5, 0.575, 2, 0.8, 1.15, 0], atol=0.02)
    arm = 1 + 36 / page.evaluate("viewer.camera.scale")
    editor.drag((2.3 + arm, 1.5, 0), (3.3, 2.5, 0))  # the round handle
    assert np.degrees(editor.box(0)[6]) == pytest.approx(45, abs=1)

    tab.click("#label")
    tab.keys(*"Werkbank 2", "Enter")
    page.fill("#width", "0.9")
    tab.keys("Enter")
    assert editor.box(0)[4] == pytest.approx(0.9)
    changed, untouched = editor.saved()
    assert (changed["label"], changed["tag"], untouched) == ("Werkbank 2", "A0", seat)

    tab.click("#add")
    tab.tap(editor.pixel((3.9, 1.6, 0.45)))
    assert_fits(editor.box(2, count=3), UNSEEN, 0.08)
    tab.click("#add")
    editor.drag((2.1, 2.5, 0), (3.1, 3.4, 0))
    assert_fits(editor.box(3, count=4), NEAR_MISS, 0.08)
    assert [entry["label"] for entry in editor.saved()[2:]] == ["Werkbank 2"] * 2

    tab.click(".row[data-id='1']")
    tab.click("#delete")
    assert [entry.get("tag") for entry in editor.saved()] == ["A0", None, None]
    assert json.loads(site.labels.read_bytes())["site"] == "Nord"

    for _ in range(3):
        tab.click("#undo")
    assert editor.saved() == [changed, seat]
    while page.is_enabled("#undo"):
        tab.click("#undo")
    assert editor.saved() == [table, seat]
    assert site.labels.read_bytes() == original
    tab.click("#redo")
    assert editor.box(0)[5] == pytest.approx(1.15, abs=0.02)


def test_every_edit_by_keyboard(review, tmp_path):
    site = Site(tmp_path, "y", "mm")
    table, _ = site.label()
    editor = review(site)
    tab = editor.tab
    tab.keys("p", "j", "j", "k")
    before = editor.pixel(TABLE[:3])
    tab.keys("ArrowRight", "ArrowRight", "ArrowUp", "PageUp")
    step = editor.pixel(editor.box(0)[:3]) - before
    np.testing.assert_allclose(
        step / editor.page.evaluate("viewer.camera.scale"), [0.04, -0.02], atol=1e-3
    )
    assert editor.box(0)[2] == pytest.approx(0.395, abs=1e-3)
    assert editor.saved()[0] == table | {"center": editor.saved()[0]["center"]}

    tab.keys("Shift+PageUp", "Shift+ArrowRight", "Shift+ArrowUp", "q", "q", "Shift+E")
    np.testing.assert_allclose(editor.box(0)[3:], [1.62, 0.82, 0.77, np.radians(9)], atol=2e-4)
    tab.keys("t")
    np.testing.assert_allclose(editor.box(0)[3:], [0.82, 1.62, 0.77, np.radians(99)], atol=1e-4)

    tab.keys("r", *"desk", "Escape")
    assert tab.listed() == ["table", "seat"]
    tab.keys("r", *" SEAT ", "Enter", "j", "Delete")  # a class keeps its one spelling
    assert [(entry["label"], entry["tag"]) for entry in editor.saved()] == [("seat", "A0")]
    tab.keys("Control+z")
    assert len(editor.saved()) == 2
    tab.keys("Control+Shift+Z")
    assert len(editor.saved()) == 1

    tab.keys("a")
    middle = tab.pixel(editor.page.evaluate("viewer.camera.target"))
    across, down = ((editor.pixel(NEAR_MISS[:3]) - middle) / 20).round().astype(int)
    tab.keys(*["ArrowRight" if across > 0 else "ArrowLeft"] * abs(across))
    tab.keys(*["ArrowDown" if down > 0 else "ArrowUp"] * abs(down), "Enter")
    assert_fits(editor.box(1, count=2), NEAR_MISS, 0.08)


@pytest.mark.parametrize("size", ["desktop", "phone"])
def test_detections_near_misses_and_the_next_scan(review, tmp_path, size):
    site = Site(tmp_path, "y", "mm")
    editor = review(site, shutil.copy(site.scan, tmp_path / "second.ply"), size=size)
    tab, page = editor.tab, editor.page
    assert tab.listed() == ["table", "seat"]
    tab.click("#next")
    page.wait_for_selector("body[data-ready]")
    tab.click("#previous")
    tab.ready()
    assert not list(tmp_path.glob("*.json"))  # looking labels nothing

    page.fill("#threshold", "0.25")
    assert tab.listed() == ["table", "seat", "seat"]
    tab.click(".row.suggested")
    tab.click("#accept")
    np.testing.assert_allclose([editor.box(row) for row in range(3)], FURNITURE[:3], atol=1e-3)
    tab.click("#delete")
    tab.keys(*"[[[[")  # what was deleted is not suggested again
    tab.click("#accept-all")
    np.testing.assert_allclose(editor.box(2, count=3), UNSEEN, atol=1e-3)
    assert [entry["id"] for entry in editor.saved()] == [0, 1, 3]

    tab.click("#done")
    page.wait_for_selector("#status:has-text('Detected')")
    tab.click("#done")
    page.wait_for_selector("#notice:has-text('All have labels')")
    second = json.loads((tmp_path / "second.json").read_bytes())
    assert (second["up"], second["units"], second["counts"]) == ("y", "mm", {"table": 1, "seat": 1})


def test_edits_outlive_the_tab_and_never_replace_another_persons(review, visit, tmp_path):
    site = Site(tmp_path)
    site.label(3)
    with reviewing(site) as (session, address):
        tab = visit(address)
        tab.keys("j", "Delete", "j", "Delete")
        tab.page.reload()  # at once
        editor = Review(tab.ready(), site, session)
        assert [entry["tag"] for entry in editor.saved()] == ["A2"]

        tab.keys("j", "Delete")
        tab.page.close()  # at once
        editor = Review(tab := visit(address), site, session)
        assert editor.saved(0) == []

        site.label(2)
        theirs = site.labels.read_bytes()
        tab.keys(*"[[[", "j", "Enter")
        assert "changed by someone else" in tab.page.text_content("#alarm:visible")
        assert tab.page.is_disabled("#add")
        tab.click("#reopen")
        assert len(editor.saved(2)) == 2
    tab.keys("j", "Delete")
    assert "is not running" in tab.page.text_content("#alarm:visible")
    assert site.labels.read_bytes() == theirs


def test_a_scan_of_five_million_points(review, tmp_path):
    site = Site(tmp_path, density=69_000)
    assert len(PlyData.read(site.scan)["vertex"]) > 5_000_000
    editor = review(site)
    editor.tab.keys("a")
    editor.tab.tap(editor.pixel((3.9, 1.6, 0.45)))
    assert_fits(editor.box(2, count=3), UNSEEN)
    site.scan.unlink()


def test_a_scan_that_cannot_be_opened_says_why_and_stops_no_other(review, tmp_path):
    site, broken = Site(tmp_path), tmp_path / "<b>broken.ply"
    broken.write_text("not a scan")
    tab = review(site, broken).tab
    tab.keys("n")
    assert "<b>broken.ply" in tab.page.text_content("#alarm:visible")
    tab.keys("j", "p", "f", "a", "b")
    assert tab.ready().listed() == ["table", "seat"]
