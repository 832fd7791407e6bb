"""The "infos" pickles in which mmdetection3d lists an indoor dataset's scans and boxes."""

from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

import numpy as np

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.io.pickles import read_pickle


@dataclass(frozen=True)
class Info:
    points: Path  # float32 rows
    columns: int
    boxes: np.ndarray  # (K, 7): centre, full size and yaw, as stored
    labels: np.ndarray  # (K,)
    alignment: np.ndarray | None  # (4, 4), from the points to the boxes
    masks: tuple[Path, Path] | None  # each point's instance, and its class: int64
    is_old: bool  # the layout before version 1.1


def read_infos(path: Path, classes: int) -> list[Info]:
    stored = read_pickle(path)
    if isinstance(stored, list):
        return [_old_info(path.parent, entry) for entry in stored]
    categories = stored.get("metainfo", {}).get("categories", {})
    if (count := sum(label >= 0 for label in categories.values())) not in (0, classes):
        raise InputError(f"{path}: has {count} classes, and the benchmark {classes}")
    return [_info(path.parent, entry) for entry in stored["data_list"]]


def _info(root: Path, entry: dict) -> Info:
    objects = [one for one in entry.get("instances", []) if one["bbox_label_3d"] != -1]
    return Info(
        _file(root / "points", entry["lidar_points"]["lidar_path"]),
        int(entry["lidar_points"]["num_pts_feats"]),
        _boxes([one["bbox_3d"] for one in objects]),
        np.array([one["bbox_label_3d"] for one in objects], np.int64),
        _alignment(entry),
        _masks(root, entry),
        is_old=False,
    )


def _old_info(root: Path, entry: dict) -> Info:
    objects = entry.get("annos", {})
    return Info(
        _file(root / "points", entry["pts_path"]),
        int(entry["point_cloud"]["num_features"]),
        _boxes(objects.get("gt_boxes_upright_depth", [])),
        np.array(objects.get("class", []), np.int64),
        _alignment(objects),
        _masks(root, entry),
        is_old=True,
    )


def _file(folder: Path, stored: str) -> Path:
    return folder / PureWindowsPath(stored).name  # which takes either kind of slash


def _boxes(rows: list | np.ndarray) -> np.ndarray:
    boxes = np.zeros((len(rows), 7))
    for box, row in zip(boxes, rows, strict=True):
        box[: 7 if len(row) > 6 else 6] = row
    return boxes


def _alignment(entry: dict) -> np.ndarray | None:
    matrix = entry.get("axis_align_matrix")
    return None if matrix is None else np.array(matrix, float).reshape(4, 4)


def _masks(root: Path, entry: dict) -> tuple[Path, Path] | None:
    if not entry.get("pts_instance_mask_path") or not entry.get("pts_semantic_mask_path"):
        return None
    return (
        _file(root / "instance_mask", entry["pts_instance_mask_path"]),
        _file(root / "semantic_mask", entry["pts_semantic_mask_path"]),
    )
