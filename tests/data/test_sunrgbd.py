import pickle

import numpy as np
import pytest
import torch

from sparse_cmr3d.data.sunrgbd import SunRGBD
from sparse_cmr3d.errors import InputError
from sparse_cmr3d.ops import points_in_boxes

# A 2 x 0.4 x 1 box, its long side 30 degrees clockwise from x, as the export writes it.
ROW = [0, 3, 0, 1, 0.2, 0.5, np.pi / 6, 3]
ALONG, MIRRORED = [0.78, 3 - 0.45, 0.4], [0.78, 3 + 0.45, 0.4]


def frame(folder, name, rows=(ROW,)):
    folder.mkdir(exist_ok=True)
    np.savez_compressed(folder / f"{name}_pc.npz", pc=np.c_[[ALONG, MIRRORED], np.eye(2, 3)])
    np.save(folder / f"{name}_bbox.npy", np.reshape(rows, (-1, 8)))


@pytest.fixture
def root(tmp_path):
    frame(tmp_path / "v1_train", "005051")
    frame(tmp_path / "v1_train", "005052", rows=())
    frame(tmp_path / "v1_val", "000001")
    return tmp_path


def test_half_sizes_and_clockwise_turns_are_converted(root):
    scenes = SunRGBD(root, "train")
    scene = scenes[0]
    np.testing.assert_allclose(scene.boxes, [[0, 3, 0, 2, 0.4, 1, -np.pi / 6]], rtol=1e-6)
    inside = points_in_boxes(torch.tensor(scene.points), torch.tensor(scene.boxes))
    assert inside[:, 0].tolist() == [True, False]
    assert scenes.classes[scene.labels[0]] == "chair"
    assert scene.colors.tolist() == [[1, 0, 0], [0, 1, 0]]
    assert scenes[1].boxes.shape == (0, 7)


@pytest.mark.parametrize("inner", ["", "v1_train", "v1_val"])
def test_the_splits_are_found_from_the_parent_or_from_either_folder(root, inner):
    sizes = [len(SunRGBD(root / inner, split)) for split in ("train", "val", "all")]
    assert sizes == [2, 1, 3]


def test_two_exports_are_not_mixed(root):
    frame(root / "v2_train", "005051")
    with pytest.raises(InputError, match="v1_train, v2_train"):
        SunRGBD(root, "train")
    assert len(SunRGBD(root / "v2_train", "train")) == 1


def test_faults_are_named_when_the_dataset_opens(root):
    frame(root / "v1_val", "000002", [[*ROW[:7], 10]])
    with pytest.raises(InputError, match=r"000002_bbox\.npy: box 0 has the unknown class id 10"):
        SunRGBD(root, "val")
    cloud = root / "v1_train/005052_pc.npz"
    cloud.write_bytes(cloud.read_bytes()[:-30])
    with pytest.raises(InputError, match=r"005052_pc\.npz: truncated"):
        SunRGBD(root, "train")
    with pytest.raises(InputError, match="no SUN RGB-D val split"):
        (root / "empty").mkdir()
        SunRGBD(root / "empty", "val")


@pytest.mark.parametrize(("version", "yaw"), [("0.18", 1), ("1.0", -1), ("1.1", -1)])
def test_mmdetection3d_exports_give_one_yaw_whatever_their_version(tmp_path, version, yaw):
    (tmp_path / "points").mkdir()
    side = np.linspace([0, 3, 0, 1, 0.5, 0], [*ALONG, 1, 0.5, 0], 50, dtype="f4")
    side.tofile(tmp_path / "points/000001.bin")
    box = [0, 3, 0, 2, 0.4, 1, yaw * np.pi / 6]
    objects = {"gt_boxes_upright_depth": np.array([box]), "class": np.array([3])}
    infos = [
        {"point_cloud": {"num_features": 6}, "pts_path": "points/000001.bin", "annos": objects}
    ]
    if version == "1.1":
        entry = {"lidar_points": {"num_pts_feats": 6, "lidar_path": "000001.bin"}}
        infos = {"data_list": [entry | {"instances": [{"bbox_3d": box, "bbox_label_3d": 3}]}]}
    (tmp_path / "sunrgbd_infos_val.pkl").write_bytes(pickle.dumps(infos))
    scene = SunRGBD(tmp_path, "val")[0]
    np.testing.assert_allclose(scene.boxes, [[0, 3, 0, 2, 0.4, 1, -np.pi / 6]], rtol=1e-6)
    assert (scene.labels.tolist(), scene.colors[0].tolist()) == ([3], [1, 0.5, 0])
    with pytest.raises(InputError, match=r"sunrgbd_infos_train\.pkl: no such file"):
        SunRGBD(tmp_path, "train")
