"""A room in any frame, a model with set answers, and a review of them on a port of its own."""

import json
from contextlib import contextmanager
from threading import Thread
from types import SimpleNamespace

import numpy as np
from scan_support import FURNITURE, LABELS, TO_UP, room, save_ply, turn

from sparse_cmr3d.review.server import serve
from sparse_cmr3d.review.session import Session
from sparse_cmr3d.structures.boxes import corners
from sparse_cmr3d.structures.detections import Detections

ASKEW = 20  # degrees between the walls and the file's axes
SCORES = np.array([0.9, 0.8, 0.3, 0.1])  # of the furniture; the model's threshold is 0.5


class Site:
    """The room of `scan_support` as a file with this axis up and these units."""

    def __init__(self, folder, up="z", units="m", density=150):
        self.up, self.units, self.scale = up, units, {"m": 1, "mm": 1000}[units]
        self.scan = save_ply(folder / "room.ply", self.in_file(room(density=density)))
        self.labels = self.scan.with_suffix(".json")

    def in_file(self, points):
        return self.scale * (points @ (TO_UP[self.up] @ turn(ASKEW)).T + (30, -12, 7))

    def box_in_file(self, box):
        return np.r_[self.in_file(box[:3]), self.scale * box[3:6], box[6] + np.radians(ASKEW)]

    def label(self, count=2):
        """Label the first pieces of furniture, with keys of the user's own."""
        objects = [
            {"label": name, "center": box[:3], "size": box[3:6], "yaw": box[6], "tag": f"A{row}"}
            for row, name in enumerate(LABELS[:count])
            for box in [self.box_in_file(FURNITURE[row]).tolist()]
        ]
        content = {"site": "Nord", "up": self.up, "units": self.units, "objects": objects}
        self.labels.write_text(json.dumps(content, indent=1))
        return objects

    def objects(self):
        return json.loads(self.labels.read_text("utf-8"))["objects"]

    def box(self, index):
        """A box of the label file, back in the room's own frame and in metres."""
        entry = self.objects()[index]
        center = (np.divide(entry["center"], self.scale) - (30, -12, 7)) @ TO_UP[self.up]
        yaw = entry["yaw"] - np.radians(ASKEW)
        return np.r_[center @ turn(ASKEW), np.divide(entry["size"], self.scale), yaw]


class SetDetector:
    """Finds a site's furniture with `SCORES`."""

    classes = ("table", "seat")
    voxel = None
    model = SimpleNamespace(threshold=0.5)

    def __init__(self, site):
        self.site = site

    def search(self, scan, threshold):
        boxes = np.array([self.site.box_in_file(box) for box in FURNITURE])
        table = np.eye(2)[[0, 1, 1, 1]] * SCORES[:, None]
        found = Detections(scan.frame.boxes_to_model(boxes), SCORES, table, self.classes)
        return found.select(threshold < SCORES)


def assert_fits(box, expected, tolerance=0.04):
    """Each corner is at one of the expected box's, whichever way the two face."""
    ours, theirs = corners(np.array([box, expected], float))
    assert np.linalg.norm(ours[:, None] - theirs, axis=2).min(1).max() < tolerance, box


@contextmanager
def reviewing(site, *other_scans):
    """Yields the session and its address."""
    session = Session([site.scan, *other_scans], SetDetector(site), up=site.up, units=site.units)
    server, address = serve(session)
    thread = Thread(target=server.serve_forever, args=(0.02,))
    thread.start()
    try:
        yield session, address
    finally:
        server.shutdown()
        thread.join()
        session.close()
