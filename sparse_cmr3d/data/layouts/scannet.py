"""A ScanNet scan as downloaded, and as the .npy files of VoteNet's script."""

import csv
import json
import re
from pathlib import Path

import numpy as np
from plyfile import PlyData, PlyParseError

from sparse_cmr3d.data.cache import Arrays, cached
from sparse_cmr3d.data.classes import SCANNET_NYU40
from sparse_cmr3d.data.layouts.base import align, box_instances, match_instances
from sparse_cmr3d.data.reading import class_indices, finite, open_array, reading
from sparse_cmr3d.data.scene import Scene
from sparse_cmr3d.errors import InputError

VERTICES = "_vert.npy"
MESH = "_vh_clean_2.ply"
NYU40_IDS = tuple(SCANNET_NYU40.values())


class ExportedScan:
    """VoteNet's export, or mmdetection3d's, whose points are not yet aligned with its boxes."""

    def __init__(self, folder: Path, name: str) -> None:
        self.name = name
        self._vertices, self._instances, self._semantics, matrix, aligned_boxes, boxes = (
            folder / f"{name}{suffix}"
            for suffix in (
                VERTICES,
                "_ins_label.npy",
                "_sem_label.npy",
                "_axis_align_matrix.npy",
                "_aligned_bbox.npy",
                "_bbox.npy",
            )
        )
        self._alignment = None
        if aligned_boxes.exists():
            boxes, self._alignment = aligned_boxes, np.array(open_array(matrix, 4, 4))
        rows = finite(open_array(boxes, None, 7), boxes)
        self.boxes = np.pad(rows[:, :6], ((0, 0), (0, 1)))
        self.labels = class_indices(rows[:, 6], NYU40_IDS, boxes)
        self._open()

    def load(self) -> Scene:
        vertices, ids, semantics = self._open()
        points = finite(align(vertices[:, :3], self._alignment), self._vertices)
        instances = match_instances(points, ids, semantics, NYU40_IDS, self)
        colors = np.divide(vertices[:, 3:], 255, dtype=np.float32)
        return Scene(self.name, points, self.boxes.copy(), self.labels.copy(), instances, colors)

    def _open(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        vertices = open_array(self._vertices, None, 6)
        if len(vertices) == 0:
            raise InputError(f"{self._vertices}: holds no points")
        count = len(vertices)
        return vertices, open_array(self._instances, count), open_array(self._semantics, count)


class DownloadedScan:
    """A scan as ScanNet serves it. Its boxes and instances are derived once, and cached."""

    def __init__(self, folder: Path, name: str, label_table: Path) -> None:
        self.name = name
        self._mesh = folder / f"{name}{MESH}"
        self._segments = folder / f"{name}_vh_clean_2.0.010000.segs.json"
        self._groups = folder / f"{name}.aggregation.json"
        self._info = folder / f"{name}.txt"
        self._label_table = label_table
        annotation = self._annotation()
        self.boxes, self.labels = annotation["boxes"], annotation["labels"]

    def load(self) -> Scene:
        points, colors = self._read_mesh()
        instances = self._annotation()["instances"]
        return Scene(self.name, points, self.boxes.copy(), self.labels.copy(), instances, colors)

    def _annotation(self) -> Arrays:
        sources = (self._mesh, self._segments, self._groups, self._info, self._label_table)
        return cached("scannet-1", sources, self._derive)

    def _read_mesh(self) -> tuple[np.ndarray, np.ndarray]:
        alignment = read_alignment(self._info)
        with reading(self._mesh, PlyParseError):
            # Told that the faces are triangles, plyfile maps them instead of parsing each one.
            mesh = PlyData.read(self._mesh, known_list_len={"face": {"vertex_indices": 3}})
            xyz = np.column_stack([mesh["vertex"][axis] for axis in "xyz"])
            rgb = np.column_stack([mesh["vertex"][band] for band in ("red", "green", "blue")])
        return finite(align(xyz, alignment), self._mesh), np.divide(rgb, 255, dtype=np.float32)

    def _derive(self) -> Arrays:
        points, _ = self._read_mesh()
        with reading(self._segments):
            segments = np.array(json.loads(self._segments.read_bytes())["segIndices"], np.int64)
        if len(segments) != len(points):
            raise InputError(
                f"{self._segments}: {len(segments):,} entries for {len(points):,} vertices"
            )
        with reading(self._label_table), self._label_table.open(encoding="utf-8-sig") as file:
            rows = csv.DictReader(file, delimiter="\t")
            nyu40 = {row["raw_category"]: int(row["nyu40id"]) for row in rows}
        with reading(self._groups):
            groups = json.loads(self._groups.read_bytes())["segGroups"]
            names = [group["label"] for group in groups]
            # Some scans list a segment in two groups: the later one has it.
            owners = {part: i for i, group in enumerate(groups) for part in group["segments"]}
        for name in names:
            if name not in nyu40:
                raise InputError(f"{self._groups}: label {name!r} is not in {self._label_table}")

        # One more group, the last, holds the points that are in none.
        parts, part_of_point = np.unique(segments, return_inverse=True)
        ids = np.array([owners.get(part, len(names)) for part in parts.tolist()])[part_of_point]
        class_ids = np.array([*(nyu40[name] for name in names), 0])
        return box_instances(points, ids, class_ids[ids], NYU40_IDS)


def read_alignment(info: Path) -> np.ndarray:
    """(4, 4) from a scan's <id>.txt."""
    with reading(info):
        line = re.search(r"axisAlignment\s*=(.*)", info.read_text("utf-8-sig"))
        if line is None:
            raise InputError(f"{info}: has no axisAlignment")
        return np.array(line[1].split(), float).reshape(4, 4)
