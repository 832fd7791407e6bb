import json
import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from plyfile import PlyData, PlyElement

from sparse_cmr3d.data.cache import cache_folder, cached
from sparse_cmr3d.data.scannet import ScanNet
from sparse_cmr3d.errors import InputError

# One scan, aligned: a wall, two chairs with a lamp between them, a table, and unlabelled points.
GROUPS = [("wall", 1), ("chair", 5), ("lamp", 35), ("office chair", 5), ("coffee table", 7)]
CENTERS = np.array([[0, 3, 1], [1, 0, 0.5], [2, 0, 1], [3, 0, 0.5], [1, 2, 0.25], [-2, 0, 0]])
SIZES = np.array(
    [[6, 0.1, 2], [0.5, 0.6, 1], [0.2, 0.2, 2], [0.7, 0.6, 1], [1, 0.8, 0.5], [1, 1, 1]]
)
SHARES = np.array([[-0.5, -0.5, -0.5], [0.5, 0.5, 0.5], [0.1, -0.2, 0.3], [0, 0.4, -0.1]])
POINTS = (CENTERS[:, None] + SIZES[:, None] * SHARES).reshape(-1, 3)
COLORS = np.arange(POINTS.size).reshape(-1, 3) * 3
BOXES = np.c_[CENTERS, SIZES][[1, 3, 4]]
INSTANCES = np.repeat([-1, 0, -1, 1, 2, -1], 4)
ALIGNMENT = np.array([[0.6, 0.8, 0, -5], [-0.8, 0.6, 0, 2], [0, 0, 1, -0.1], [0, 0, 0, 1]])
UNALIGNED = (POINTS - ALIGNMENT[:3, 3]) @ ALIGNMENT[:3, :3]


def export(folder, name, points=POINTS, boxes="bbox", rows=slice(None)):
    folder.mkdir(parents=True, exist_ok=True)
    semantics = np.repeat([*(nyu40 for _, nyu40 in GROUPS), 0], 4)
    np.save(folder / f"{name}_vert.npy", np.c_[points, COLORS][rows].astype(np.float32))
    np.save(folder / f"{name}_ins_label.npy", np.repeat(np.uint32([1, 2, 3, 4, 5, 0]), 4)[rows])
    np.save(folder / f"{name}_sem_label.npy", semantics.astype(np.uint32)[rows])
    np.save(folder / f"{name}_{boxes}.npy", np.c_[BOXES, [5, 5, 7]])


def votenet(root, name):
    export(root / "scannet_train_detection_data", name)


def mmdetection3d(root, name):
    export(root / "scannet_instance_data", name, UNALIGNED, "aligned_bbox")
    np.save(root / "scannet_instance_data" / f"{name}_axis_align_matrix.npy", ALIGNMENT)


def download(root, name):
    folder = root / "scans" / name
    folder.mkdir(parents=True)
    columns = [*UNALIGNED.T.astype("f4"), *COLORS.T.astype("u1")]
    vertices = np.rec.fromarrays(columns, names="x,y,z,red,green,blue")
    faces = np.array([([0, 1, 2],), ([1, 2, 3],)], [("vertex_indices", "i4", 3)])
    elements = [PlyElement.describe(vertices, "vertex"), PlyElement.describe(faces, "face")]
    PlyData(elements).write(folder / f"{name}_vh_clean_2.ply")
    segments = {"segIndices": (np.arange(len(POINTS)) // 2 * 7).tolist()}
    (folder / f"{name}_vh_clean_2.0.010000.segs.json").write_text(json.dumps(segments))
    groups = [{"label": g[0], "segments": [14 * i, 14 * i + 7]} for i, g in enumerate(GROUPS)]
    # As in some real scans, every group is listed twice.
    (folder / f"{name}.aggregation.json").write_text(json.dumps({"segGroups": groups * 2}))
    matrix = " ".join(map(str, ALIGNMENT.flat))
    (folder / f"{name}.txt").write_text(f"axisAlignment = {matrix}\ncolorHeight = 968\n")


IDS = np.repeat([1, 2, 3, 4, 5, 0], 4)


def final_export(root, name, old=False):
    nyu40 = np.repeat([*(nyu40 for _, nyu40 in GROUPS), 0], 4)
    arrays = {"points": np.c_[UNALIGNED, COLORS].astype("f4"), "instance_mask": IDS}
    for folder, array in (arrays | {"semantic_mask": nyu40}).items():
        (root / folder).mkdir(exist_ok=True)
        array.tofile(root / folder / f"{name}.bin")
    labels = np.array([2, 2, 4])
    entry = {
        f"pts_{kind}_mask_path": f"{kind}_mask/" * old + f"{name}.bin"
        for kind in ("instance", "semantic")
    }
    if old:
        entry["point_cloud"], entry["pts_path"] = {"num_features": 6}, f"points/{name}.bin"
        entry["annos"] = {
            "gt_boxes_upright_depth": BOXES,
            "class": labels,
            "axis_align_matrix": ALIGNMENT,
        }
    else:
        entry["lidar_points"] = {"num_pts_feats": 6, "lidar_path": f"{name}.bin"}
        entry["instances"] = [
            {"bbox_3d": box.tolist(), "bbox_label_3d": label}
            for box, label in zip([*BOXES, BOXES[0]], [*labels, -1], strict=True)
        ]
        entry["axis_align_matrix"] = ALIGNMENT.tolist()
    infos = [entry] if old else {"metainfo": {}, "data_list": [entry]}
    (root / "scannet_infos_train.pkl").write_bytes(pickle.dumps(infos, 2 if old else 5))


def old_final_export(root, name):
    final_export(root, name, old=True)


def pointcept(root, name, old=False):
    segments = np.repeat([0, 4, -1, 4, 6, -1], 4)
    arrays = {"coord": UNALIGNED.astype("f4"), "color": COLORS.astype("u1")}
    (folder := root / "train" / ("" if old else name)).mkdir(parents=True)
    if old:
        torch.save(
            arrays | {"instance_gt": IDS - 1, "semantic_gt20": segments}, folder / f"{name}.pth"
        )
    else:
        for key, array in (arrays | {"instance": IDS - 1, "segment20": segments}).items():
            np.save(folder / key, array)
    (info := root / "scans" / name).mkdir(parents=True)
    (info / f"{name}.txt").write_text(f"axisAlignment = {' '.join(map(str, ALIGNMENT.flat))}")


def old_pointcept(root, name):
    pointcept(root, name, old=True)


LAYOUTS = {votenet: "scannet_train_detection_data", mmdetection3d: "scannet_instance_data"}
LAYOUTS |= {download: "scans", final_export: "points", old_final_export: "points"}
LAYOUTS |= {pointcept: "train", old_pointcept: "train"}


@pytest.fixture
def root(tmp_path):
    meta = tmp_path / "scannet" / "meta_data"
    meta.mkdir(parents=True)
    (meta / "scannetv2_train.txt").write_bytes(b"\xef\xbb\xbfa_00\r\nb_00\r\nc_00\r\n\r\n")
    (meta / "scannetv2_val.txt").write_text("d_00\n")
    rows = "".join(f"{i}\t{name}\t{nyu40}\n" for i, (name, nyu40) in enumerate(GROUPS))
    (meta / "scannetv2-labels.combined.tsv").write_text(f"id\traw_category\tnyu40id\n{rows}")
    return meta.parent


@pytest.mark.parametrize("inner", [False, True])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_scene(root, layout, inner):
    layout(root, "a_00")
    scenes = ScanNet(root / LAYOUTS[layout] if inner else root, "train")
    scene = scenes[0]
    assert scene.name == scenes.name(0) == "a_00"
    np.testing.assert_allclose(scene.points, POINTS, atol=1e-5)
    np.testing.assert_allclose(scene.boxes, np.c_[BOXES, [0, 0, 0]], atol=1e-5)
    np.testing.assert_allclose(scene.colors, COLORS / 255, atol=1e-6)
    assert [scenes.classes[label] for label in scene.labels] == ["chair", "chair", "table"]
    assert scene.instances.tolist() == INSTANCES.tolist()
    assert scene.points.dtype == scene.boxes.dtype == scene.colors.dtype == np.float32
    np.testing.assert_array_equal(scenes.objects(0)[0], scene.boxes)


def test_pointcept_without_scannets_alignment_is_aligned_by_its_walls(tmp_path):
    rng = np.random.default_rng(0)
    walls = rng.uniform([-3, -2, 0], [3, 2, 2.5], (2000, 3))
    walls[:1000, 0], walls[1000:, 1] = 3, -2
    table = CENTERS[4] + SIZES[4] * np.array(np.meshgrid(*[[-0.5, 0.5]] * 3)).reshape(3, -1).T
    points, is_table = np.vstack([walls, table]) @ ALIGNMENT[:3, :3] + 9, np.arange(2008) >= 2000
    (folder := tmp_path / "val" / "a_00").mkdir(parents=True)
    arrays = {
        "coord": points,
        "color": points * 0,
        "instance": is_table * 1,
        "segment20": is_table * 6,
    }
    for name, array in arrays.items():
        np.save(folder / name, array)
    scenes = ScanNet(tmp_path, "val")
    np.testing.assert_allclose(np.sort(scenes[0].boxes[0, 3:6]), [0.5, 0.8, 1], atol=0.01)
    assert "1 of the split's 312 scans (1 aligned by their walls" in scenes.description


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_a_pickle_runs_no_code(root):
    (root / "scannet_infos_val.pkl").write_bytes(pickle.dumps([Trap(root / "ran")]))
    with pytest.raises(InputError, match=r"scannet_infos_val\.pkl: would run \w+\.mkdir"):
        ScanNet(root, "val")
    assert not (root / "ran").exists()


@pytest.mark.parametrize(
    ("layout", "name"),
    [
        (final_export, "points/a_00.bin"),
        (final_export, "instance_mask/a_00.bin"),
        (final_export, "scannet_infos_train.pkl"),
        (pointcept, "train/a_00/color.npy"),
        (old_pointcept, "train/a_00.pth"),
    ],
)
def test_an_export_that_is_cut_short_is_named(root, layout, name):
    layout(root, "a_00")
    (root / name).write_bytes((root / name).read_bytes()[:-24])
    assert name in refusal(root) and "truncated" in refusal(root)


def test_an_instance_lost_in_thinning_leaves_the_others_their_boxes(root):
    export(root, "a_00", rows=INSTANCES != 0)
    scene = ScanNet(root, "train")[0]
    assert len(scene.boxes) == 3
    assert scene.instances.tolist() == INSTANCES[INSTANCES != 0].tolist()


def test_a_scan_without_boxes(root):
    export(root, "a_00")
    np.save(root / "a_00_bbox.npy", np.zeros((0, 7)))
    scene = ScanNet(root, "train")[0]
    assert scene.boxes.shape == (0, 7) and (scene.instances == -1).all()


def test_a_split_is_its_scans_that_are_present_and_says_so(root):
    for name in ("c_00", "a_00", "d_00", "unlisted"):
        votenet(root, name)
    train, val, every = (ScanNet(root, split) for split in ("train", "val", "all"))
    assert [train.name(0), train.name(1), val.name(0)] == ["a_00", "c_00", "d_00"]
    assert (len(train), len(val), len(every)) == (2, 1, 3)
    assert "2 of the split's 3 scans" in train.description
    assert "of the split's" not in val.description


def test_only_all_does_without_the_split_lists(tmp_path):
    votenet(tmp_path / "data", "a_00")
    assert len(ScanNet(tmp_path / "data", "all")) == 1
    with pytest.raises(InputError, match=r"scannetv2_train\.txt is missing"):
        ScanNet(tmp_path / "data", "train")


def refusal(root, split="train"):
    with pytest.raises(InputError) as caught:
        ScanNet(root, split)
    assert "\n" not in str(caught.value)
    return str(caught.value)


def test_a_wrong_root_or_split_is_named(root):
    assert f"{root / 'nowhere'}: data.root is not a folder" in refusal(root / "nowhere")
    assert f"{root}: no ScanNet scans" in refusal(root)
    votenet(root, "a_00")
    assert f"{root}: the val split is empty" in refusal(root, "val")
    assert "not 'test'" in refusal(root, "test")


@pytest.mark.parametrize("layout", [votenet, mmdetection3d, download])
def test_any_truncated_or_missing_file_is_named_when_the_dataset_opens(root, layout):
    layout(root, "a_00")
    ScanNet(root, "train")
    for path in sorted(root.rglob("a_00*.*")):
        whole = path.read_bytes()
        for length in (0, 20, len(whole) // 2, len(whole) - (40 if path.suffix == ".txt" else 1)):
            path.write_bytes(whole[:length])
            assert refusal(root).startswith(f"{path}: ")
        path.unlink()
        assert str(root) in refusal(root)
        path.write_bytes(whole)


def test_an_unknown_label_is_named(root):
    export(root, "a_00")
    np.save(root / "a_00_bbox.npy", np.c_[BOXES, [5, 2, 7]])
    assert refusal(root) == f"{root / 'a_00_bbox.npy'}: box 1 has the unknown class id 2"
    download(root, "d_00")
    groups = root / "scans/d_00/d_00.aggregation.json"
    groups.write_text(groups.read_text().replace("lamp", "lump"))
    assert refusal(root, "val").startswith(f"{groups}: label 'lump' is not in")


def test_a_download_is_read_again_when_it_changes_and_is_never_written_to(root):
    download(root, "a_00")
    files = sorted(root.rglob("*"))
    assert len(ScanNet(root, "train")[0].boxes) == 3
    groups = root / "scans/a_00/a_00.aggregation.json"
    groups.write_text(groups.read_text().replace("lamp", "chair"))
    assert len(ScanNet(root, "train")[0].boxes) == 4
    assert sorted(root.rglob("*")) == files


class Derivation:
    def __init__(self, folder):
        self.source, self.calls = folder / "source.txt", 0
        self.source.write_text("1")

    def __call__(self):
        return int(cached("test", [self.source], self.derive)["value"][-1])

    def derive(self):
        self.calls += 1
        return {"value": np.full(1000, int(self.source.read_text()))}


@pytest.fixture
def derivation(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return Derivation(tmp_path)


def test_the_cache_derives_once_for_each_version_of_its_source(derivation):
    assert (derivation(), derivation(), derivation.calls) == (1, 1, 1)
    derivation.source.write_text("2")
    os.utime(derivation.source, (0, 0))
    assert (derivation(), derivation(), derivation.calls) == (2, 2, 2)
    assert len(list(cache_folder().rglob("*.npz"))) == 1


def test_a_damaged_cache_entry_is_replaced(derivation):
    derivation()
    (entry,) = cache_folder().rglob("*.npz")
    entry.write_bytes(entry.read_bytes()[:100])
    assert (derivation(), derivation(), derivation.calls) == (1, 1, 2)


def test_a_cache_that_cannot_be_written_is_done_without(derivation, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(derivation.source))
    assert (derivation(), derivation(), derivation.calls) == (1, 1, 2)


def test_workers_can_share_the_cache(derivation):
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: derivation(), range(16))) == {1}
