import csv
import json

import numpy as np
import pytest
from scan_support import FURNITURE, TO_UP, lump_detector, room, save_ply, turn
from training_support import TINY

from sparse_cmr3d import Detector
from sparse_cmr3d.cli import run_tool
from sparse_cmr3d.config.compose import compose
from sparse_cmr3d.inference import outputs
from sparse_cmr3d.io.read import read_scan
from sparse_cmr3d.model_file import ModelFile


def detect(*arguments):
    return run_tool("detect", list(map(str, arguments)))


def content(path):
    return json.loads(path.read_text("utf-8"))


@pytest.fixture
def lumps(monkeypatch):
    monkeypatch.setattr(Detector, "load", lambda *_: lump_detector())


@pytest.fixture
def no_pictures(monkeypatch):
    for name in "save_picture", "save_page":
        monkeypatch.setattr(outputs, name, lambda *_: None)


def test_every_output_is_written_in_the_scans_frame(tmp_path, lumps, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name, points = "=1+1 <script>[red]été $x", room() @ TO_UP["-y"].T * 1000
    save_ply(tmp_path / f"{name}.ply", np.vstack([points, [np.nan] * 3]))
    (tmp_path / "few.xyz").write_text("1 2 3\n4 5 6\n")
    assert detect(f"{name}.ply", "--up", "-y", "few.xyz") == 0

    printed, out = capsys.readouterr().out, tmp_path / "detections"
    assert f"{name}.ply: {len(points):,} points (1 more not finite); -y up, in mm" in printed
    record = content(out / f"{name}.json")
    assert [record[key] for key in ("points", "dropped", "up")] == [len(points), 1, "-y"]
    assert record["counts"] == {"seat": 3, "table": 1}
    table = next(box for box in record["objects"] if box["label"] == "table")
    assert table["center"] + table["size"] == pytest.approx(
        [1600, -375, 1300, 1600, 800, 750], abs=40
    )
    bars = read_scan(out / f"{name}.boxes.ply").points
    assert bars.min(0) == pytest.approx([800, -750, 900], abs=40)
    assert (out / f"{name}.boxes.png").read_bytes().startswith(b"\x89PNG")
    assert "<script>[red]" not in (out / f"{name}.boxes.html").read_text("utf-8")
    with (out / "counts.csv").open(encoding="utf-8") as file:
        assert list(csv.reader(file))[1:] == [[f"'{name}.ply", "1", "3"], ["few.xyz", "0", "0"]]


def test_a_bad_file_is_reported_and_the_rest_go_on(tmp_path, lumps, no_pictures, capsys):
    save_ply(tmp_path / "in/good.ply", room())
    (tmp_path / "in/bad.ply").write_text("ply\nnonsense")
    assert detect(tmp_path / "in", tmp_path / "absent.ply", "--out", tmp_path / "out") == 1
    errors = capsys.readouterr().err.splitlines()
    assert ["absent.ply" in errors[0], "bad.ply" in errors[1], len(errors)] == [True, True, 2]
    assert len(content(tmp_path / "out/good.json")["objects"]) == 4


def test_scans_of_one_name_never_overwrite_each_other(tmp_path, lumps, no_pictures):
    names, out = ["a/room", "b/room", "b/room-2", "c/room"], tmp_path / "out"
    for count, name in enumerate(names, 1):
        save_ply(tmp_path / f"{name}.ply", room(furniture=FURNITURE[:count]))
    for folders in "ab", "c", "ba":
        assert detect(*(tmp_path / folder for folder in folders), "--out", out) == 0
    found = {path.stem: len(content(path)["objects"]) for path in out.glob("*.json")}
    assert found == {"room": 1, "room-3": 2, "room-2": 3, "room-4": 4}


def test_the_users_files_are_never_replaced(tmp_path, lumps, no_pictures):
    save_ply(tmp_path / "a.ply", room())
    save_ply(tmp_path / "val/b.ply", room())
    save_ply(tmp_path / "a.boxes.ply", room())
    np.savetxt(tmp_path / "counts.csv", room(), delimiter=",")
    assert detect(tmp_path, "--out", tmp_path) == 0
    assert (tmp_path / "val/b.json").exists()
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}

    assert detect(tmp_path, "--out", tmp_path, "--threshold", "0.999") == 0
    changed = {path.name for path in before if path.read_bytes() != before[path]}
    assert changed == {"a-2.json", "a-2.boxes.ply", "counts-2.csv"}
    assert content(tmp_path / "val/b-2.json")["objects"] == []
    assert len((tmp_path / "counts-2.csv").read_text().splitlines()) == 5


def test_a_table_of_counts_is_replaced_only_if_it_loses_no_row_or_column(tmp_path):
    def save(*scans):
        return outputs.save_counts(tmp_path, {scan: {"seat": 1} for scan in scans}, ["seat"]).name

    assert [save("a", "=b"), save("=b", "a", "c"), save("d", "e")] == [
        "counts.csv",
        "counts.csv",
        "counts-2.csv",
    ]
    (tmp_path / "counts.csv").write_text("scan,seat,checked by hand\na,1,yes\n")
    assert save("a", "=b", "c") == "counts-3.csv"


def test_a_corrected_file_elsewhere_is_kept(tmp_path, lumps, no_pictures):
    scan, record = save_ply(tmp_path / "a.ply", room()), tmp_path / "out/a.json"
    detect(scan, "--out", record.parent)
    record.write_text(corrected := record.read_text().replace("seat", "stool"))
    detect(scan, "--out", record.parent)
    assert record.read_text() == corrected
    assert content(record.with_stem("a-2"))["counts"] == {"seat": 3, "table": 1}


@pytest.mark.parametrize("flags", [("--threshold", "2"), ("--checkpoint", "absent.safetensors")])
def test_a_wrong_flag_is_one_line(tmp_path, capsys, flags):
    assert detect(save_ply(tmp_path / "a.ply", room()), *flags, "--out", tmp_path / "out") == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert flags[1] in line


@pytest.mark.parametrize("count", [300, 5000])
def test_a_network_runs_on_a_sparse_scan(count):
    config = compose(*TINY, "input.points=6000")
    found = Detector(ModelFile.create(config, "ab", [[1.5] * 3] * 2), "cpu")(room()[:count], 0.0)
    assert (found.points, found.frame.up, found.frame.units) == (count, "z", "m")
    assert len(found) > 0
    assert np.abs(found.boxes[:, :3] - [2.5, 2, 1.25]).max() < 4


def test_the_loop_closes(tmp_path, no_pictures):
    """Detect, correct the labels, fine-tune, detect again."""
    scans, first, run = tmp_path / "scans", tmp_path / "first.safetensors", tmp_path / "run"
    for seed in range(3):
        save_ply(scans / f"room{seed}.ply", room(seed=seed) @ (TO_UP["y"] @ turn(25)).T * 100)
    ModelFile.create(compose(*TINY), "abc", [[1.0] * 3] * 3).save(first)
    assert detect(scans, "--out", scans, "--checkpoint", first, "--threshold", 0) == 0

    for path in scans.glob("*.json"):
        record = content(path)
        record["objects"] = record["objects"][:4]
        for box, label in zip(record["objects"], ["crate", "pallet"] * 2, strict=True):
            box["label"] = label
        path.write_text(json.dumps(record))
    data = "data=folder", f"data.root={scans}"
    steps = "recipe=fast", "train.max_steps=2", "train.batch_size=2", "device=cpu"
    assert run_tool("train", [*data, *steps, f"init={first}", f"out={run}"]) == 0

    model, out = ModelFile.load(run), tmp_path / "again"
    assert (model.classes, model.oriented) == (("crate", "pallet"), False)
    assert detect(scans, "--out", out, "--checkpoint", run, "--threshold", 0) == 0
    labels = {label for path in out.glob("*.json") for label in content(path)["counts"]}
    assert labels and labels <= {"crate", "pallet"}
    assert run_tool("eval", [f"predictions={out}", *data, "split=all"]) == 0
