import csv
import json
import re
import subprocess
import sys

import numpy as np
import pytest
from detect_support import content, detect, files_in
from plyfile import PlyData
from scan_support import TO_UP, lump_detector, room, save_ply, turn
from training_support import TINY

from sparse_cmr3d import Detector
from sparse_cmr3d.cli import detecting, run_tool
from sparse_cmr3d.config.compose import compose
from sparse_cmr3d.io.labels import read_record
from sparse_cmr3d.io.read import read_scan
from sparse_cmr3d.model_file import ModelFile
from sparse_cmr3d.reports import console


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


def test_a_folder_search_names_what_it_passed_over(tmp_path, lumps, no_pictures, capsys):
    save_ply(tmp_path / "a.ply", room())
    for name in "z.rcp", *(f"{number}.jpg" for number in range(20)):
        (tmp_path / name).touch()
    for _ in range(2):
        assert detect(tmp_path, "--out", tmp_path, "--cloud", "--labelcloud") == 0
        printed = capsys.readouterr().out
        assert "passed over 21 files" in printed
        assert "z.rcp and 13 more" in printed
        assert "[1/" not in printed


@pytest.mark.parametrize("names", [["seat,Table"], ["seat", "table"]])
def test_classes_can_come_before_the_scans(tmp_path, lumps, no_pictures, names):
    scans = [save_ply(tmp_path / name, room()) for name in ("a.ply", "b.ply")]
    assert detect("--out", tmp_path / "both", "--classes", *names, scans[0]) == 0
    assert content(tmp_path / "both/a.json")["counts"] == {"seat": 3, "table": 1}
    assert detect("--out", tmp_path, "--classes", "seat", *scans) == 0
    rows = (tmp_path / "counts.csv").read_text().splitlines()
    assert rows == ["scan,seat", *(f"{scan},3" for scan in scans)]


def test_a_labelled_cloud_and_labelclouds_form_agree_with_the_json(tmp_path, lumps, no_pictures):
    points = room() @ (TO_UP["y"] @ turn(25)).T
    scan, out = save_ply(tmp_path / "a.ply", np.vstack([[np.nan] * 3, points])), tmp_path / "out"
    assert detect(scan, "--out", out, "--up", "y", "--units", 1, "--cloud", "--labelcloud") == 0
    cloud = PlyData.read(out / "a.labelled.ply")
    vertices = cloud["vertex"].data
    np.testing.assert_array_equal(vertices["y"], points[:, 1])
    for entry in content(out / "a.json")["objects"]:
        own = vertices[vertices["instance"] == entry["id"]]
        assert [own["x"].mean(), own["z"].mean()] == pytest.approx(entry["center"][::2], abs=0.06)
        assert f"label {own['label'][0]} {entry['label']}" in cloud.comments
    ours, theirs = read_record(out / "a.json"), read_record(out / "labelcloud/a.json")
    assert (len(ours.names), theirs.names, theirs.form) == (4, ours.names, "centroid_abs")
    np.testing.assert_allclose(theirs.boxes, ours.boxes, atol=1e-5)
    assert content(out / "labelcloud/_classes.json")["classes"][1]["name"] == "seat"


def test_a_log_shows_progress_on_large_scans(tmp_path, lumps, no_pictures, monkeypatch, capsys):
    for module, name in (detecting, "SMALL_FILE"), (detecting, "SMALL_SCAN"), (console, "PATIENCE"):
        monkeypatch.setattr(module, name, -1)
    assert detect(save_ply(tmp_path / "a.ply", room()), "--out", tmp_path) == 0
    shares = [int(share) for share in re.findall(r"(\d+)% done", capsys.readouterr().out)]
    assert (shares[0] < 50, shares[-1], shares) == (True, 100, sorted(shares))
    assert len(content(tmp_path / "a.json")["objects"]) == 4


def test_a_raw_file_takes_its_columns(tmp_path, lumps, no_pictures):
    np.pad(room(), [(0, 0), (0, 2)]).astype("<f4").tofile(scan := tmp_path / "a.bin")
    assert detect(scan, "--out", tmp_path, "--columns", 5) == 0
    assert content(tmp_path / "a.json")["counts"] == {"seat": 3, "table": 1}
    assert detect(scan, "--out", tmp_path, "--columns", 2) == 1


def test_an_estimated_scale_is_said_to_be_one(tmp_path, lumps, no_pictures, capsys):
    scan = save_ply(tmp_path / "a.ply", room() * 7)
    assert detect(scan, "--out", tmp_path, "--up", "z", "--units", "free") == 0
    assert "(estimated)" in capsys.readouterr().out.splitlines()[0]
    assert content(tmp_path / "a.json")["scale_estimated"] is True


def test_a_building_gets_an_inventory(tmp_path, lumps, capsys):
    points = np.vstack([room(seed=n) + np.array([0, 0, 2.8 * n]) for n in range(2)])
    scan = save_ply(tmp_path / "a.ply", points)
    assert detect(scan, "--out", tmp_path / "out", "--up", "z", "--units", "m") == 0
    objects = content(tmp_path / "out/a.json")["objects"]
    places = {(each["center"][2] > 2.8, each["storey"], each["room"]) for each in objects}
    assert places == {(0, 0, 0), (1, 1, 1)}
    with (tmp_path / "out/a.objects.csv").open() as file:
        listed = [(int(row["id"]), float(row["score"])) for row in csv.DictReader(file)]
    assert listed == [(entry["id"], entry["score"]) for entry in objects]
    assert {"a.rooms.csv", "a.boxes.glb", "a.storey1.png"} < files_in(tmp_path / "out").keys()
    assert "By room" in capsys.readouterr().out


def test_save_writes_what_detect_does(tmp_path, lumps, no_pictures):
    scan = save_ply(tmp_path / "a.ply", room())
    detect(scan, "--out", tmp_path / "cli")
    assert lump_detector()(scan).save(str(tmp_path / "py")) == tmp_path / "py/a.json"
    assert files_in(tmp_path / "py") == files_in(tmp_path / "cli")

    first, second = lump_detector()([room(seed=1), room(seed=2)])
    saved = [found.save(tmp_path).name for found in (first, second, first)]
    assert saved == ["scan.json", "scan-2.json", "scan.json"]
    assert content(first.save(tmp_path, "hall")) == first.to_dict()


def test_the_command_runs_with_helper_processes(tmp_path):
    model = tmp_path / "model.safetensors"
    ModelFile.create(compose(*TINY), "ab", [[1.0] * 3] * 2).save(model)
    scans = [tmp_path / "bad.ply", save_ply(tmp_path / "good.ply", room())]
    scans[0].write_text("nonsense")
    flags = "--checkpoint", model, "--threshold", "0", "--device", "cpu", "--out", tmp_path / "out"
    command = sys.executable, "-m", "sparse_cmr3d", "detect", *scans, *flags
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n"), "bad.ply" in done.stderr) == (1, 1, True)
    expected = Detector.load(model, "cpu")(scans[1], 0).to_dict()
    assert content(tmp_path / "out/good.json") == expected


def test_a_models_reader_is_known_before_it_is_opened(tmp_path):
    config = compose(*TINY, "input.voxel=0.05")
    ModelFile.create(config, "ab", [[1, 1, 1], [1, 1, 6]]).save(tmp_path / "model.safetensors")
    reader = detecting._early_reader(str(tmp_path), "z", "m")
    assert (reader, reader.voxel) == (Detector.load(tmp_path, "cpu").reader("z", "m"), 0.05)
    assert detecting._early_reader("pretrained") == Detector.pretrained("cpu").reader()

    # A class that is 6 m tall is seen whole.
    hall = reader(room((5, 4, 7), density=100))
    assert hall.scan.points[hall.tiles[0].rows, 2].max() > 6.9


def test_reading_and_saving_need_no_torch():
    code = (
        "import sys, sparse_cmr3d.cli.detecting as run, sparse_cmr3d.inference.reading\n"
        "run._get_ready_to_save(); sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    "flags",
    [("--threshold", "2"), ("--checkpoint", "absent"), ("--units", "km"), ("--classes", "yak")],
)
def test_a_wrong_flag_is_one_line(tmp_path, capsys, flags):
    assert detect(save_ply(tmp_path / "a.ply", room()), *flags, "--out", tmp_path / "out") == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert flags[1] in line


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


def test_an_empty_list_of_classes_is_refused(tmp_path, capsys):
    assert detect(tmp_path, "--classes", "") == 2
    assert "names no class" in capsys.readouterr().err
