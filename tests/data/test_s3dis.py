import pickle

import numpy as np
import pytest

from sparse_cmr3d.config.compose import compose
from sparse_cmr3d.data.build import build_scenes
from sparse_cmr3d.data.s3dis import S3DIS
from sparse_cmr3d.errors import InputError

# Two corners of a chair, and a point of the floor inside its box.
ARRAYS = {
    "points": np.array([[0, 0, 0, 255, 0, 0], [1, 1, 1, 0, 0, 0], [0.5, 0.5, 0, 0, 0, 0]], "f4"),
    "instance_mask": np.array([2, 2, 1]),
    "semantic_mask": np.array([8, 8, 1]),
}


@pytest.fixture
def root(tmp_path):
    for area in 1, 2, 5:
        name = f"Area_{area}_office_1.bin"
        for folder, array in ARRAYS.items():
            (tmp_path / folder).mkdir(exist_ok=True)
            array.tofile(tmp_path / folder / name)
        entry = {
            "lidar_points": {"num_pts_feats": 6, "lidar_path": name},
            "instances": [{"bbox_3d": [0.5, 0.5, 0.5, 1, 1, 1], "bbox_label_3d": np.int64(1)}],
            "pts_instance_mask_path": name,
            "pts_semantic_mask_path": name,
        }
        (tmp_path / f"s3dis_infos_Area_{area}.pkl").write_bytes(
            pickle.dumps({"data_list": [entry]})
        )
    return tmp_path


def test_a_room_has_its_boxes_instances_and_colours(root):
    scenes = build_scenes(compose("data=s3dis", f"data.root={root}"), "val")
    scene = scenes[0]
    assert (len(scenes), scene.name) == (1, "Area_5_office_1")
    assert scene.boxes.tolist() == [[0.5, 0.5, 0.5, 1, 1, 1, 0]]
    assert scenes.classes[scene.labels[0]] == "chair"
    assert scene.instances.tolist() == [0, 0, -1]
    assert scene.colors[0].tolist() == [1, 0, 0]


def test_one_area_is_held_out(root):
    assert "2 rooms of area 1, 2" in S3DIS(root, "train").description
    assert "2 rooms of area 2, 5" in S3DIS(root, "train", val_area=1).description
    assert len(S3DIS(root, "all")) == 3
    with pytest.raises(InputError, match="no room of Area_6"):
        S3DIS(root, "val", val_area=6)
