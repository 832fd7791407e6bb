import json

import numpy as np
import pytest

from sparse_cmr3d.io.labels import new_record, read_record
from sparse_cmr3d.review.draft import Draft, Labelled
from sparse_cmr3d.structures.frame import Frame

FRAMES = [
    Frame("-y", "ft", (4e6, 30, -2e5), 0.7),
    Frame("x", 0.27, (1, 2, 3), -0.3, vertical=(0.98, 0.1, -0.17)),
    Frame("z", "m", (11.57, 48.13, 520), 0.2, axis_scales=(74_400, 111_200, 1)),  # in degrees
]


@pytest.mark.parametrize("frame", FRAMES, ids=str)
def test_a_box_is_saved_to_a_tenth_of_a_millimetre_in_any_frame(tmp_path, frame):
    rng, path = np.random.default_rng(0), tmp_path / "room.json"
    boxes = rng.uniform(0.1, 3, (20, 7))
    detected = {row: Labelled("crate", tuple(box)) for row, box in enumerate(boxes)}
    Draft(new_record(path, frame), None, frame, detected).save(1, {}, keep=True)
    before = json.loads(path.read_bytes())["objects"]

    draft = Draft(read_record(path), path.read_bytes(), frame, {})
    reopened = np.array([each.box for each in draft.opened.values()])
    np.testing.assert_allclose(np.cos(reopened[:, 6] - boxes[:, 6]), 1, atol=1e-8)
    np.testing.assert_allclose(reopened[:, :6], boxes[:, :6], atol=1e-4)

    draft.save(1, {row: each._replace(label="box") for row, each in draft.opened.items()}, False)
    assert json.loads(path.read_bytes())["objects"] == [e | {"label": "box"} for e in before]
