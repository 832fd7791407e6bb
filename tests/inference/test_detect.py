import csv
import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from plyfile import PlyData
from scan_support import FURNITURE, TO_UP, lump_detector, room, save_ply, turn
from training_support import TINY

from sparse_cmr3d import Detector
from sparse_cmr3d.cli import detecting, run_tool
from sparse_cmr3d.config.compose import compose
from sparse_cmr3d.inference import outputs
from sparse_cmr3d.io.labels import read_record
from sparse_cmr3d.io.read import read_scan
from sparse_cmr3d.model_file import ModelFile
from sparse_cmr3d.reports import console, picture
from sparse_cmr3d.runtime.files import locked


def detect(*arguments):
    return run_tool("detect", list(map(str, arguments)))


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def content(path):
    return json.loads(path.read_text("utf-8"))


@pytest.fixture
def lumps(monkeypatch):
    monkeypatch.setattr(Detector, "load", lambda *_: lump_detector())


@pytest.fixture
def no_pictures(monkeypatch):
    monkeypatch.setattr(picture, "save_picture", lambda path, *_: path.write_bytes(b"a picture"))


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
    before = {path: path.read_bytes() for path in tmp_path.rglob("[!.]*.*")}

    assert detect(tmp_path, "--out", tmp_path, "--threshold", "0.999") == 0
    changed = {path.name for path in before if path.read_bytes() != before[path]}
    assert changed == {"a-2.json", "a-2.boxes.ply", "a-2.boxes.html", "counts-2.csv"}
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
    table = tmp_path / "counts.csv"
    table.write_bytes(table.read_bytes().replace(b"a,1", b"a,2"))
    assert save("a", "=b", "c") == "counts-3.csv"


@pytest.mark.parametrize("ending", [".json", ".boxes.png", ".boxes.html", ".labelled.ply"])
def test_an_edit_to_any_output_stays(tmp_path, lumps, no_pictures, ending):
    scan, out = save_ply(tmp_path / "a.ply", room()), tmp_path / "out"
    detect(scan, "--out", out, "--cloud")
    with (out / f"a{ending}").open("ab") as file:
        file.write(b" ")
    before = files_in(out)
    for _ in range(2):
        assert detect(scan, "--out", out, "--cloud", "--classes", "table") == 0
    assert before.items() < files_in(out).items()
    assert len(files_in(out)) == 2 * len(before)
    assert content(out / "a-2.json")["counts"] == {"table": 1}


def test_the_outputs_of_an_earlier_version_stay(tmp_path, lumps, no_pictures, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scans = [save_ply(tmp_path / name, room()).name for name in ("a.ply", "b.ply")]
    (out := tmp_path / "detections").mkdir()
    (out / "a.boxes.png").write_bytes(b"drawn on")
    (out / "counts.csv").write_text("scan,table,seat\na.ply,1,9\nb.ply,1,3\n")
    before = files_in(out)
    assert detect(*scans) == 0
    assert before.items() < files_in(out).items()
    assert {"a-2.json", "b.json", "counts-2.csv"} < files_in(out).keys()


def test_two_runs_at_once_keep_both_results(tmp_path, lumps, no_pictures):
    scan, out = save_ply(tmp_path / "a.ply", room()), tmp_path / "out"
    with locked(out, "a.json"), locked(out, "counts.csv"), ThreadPoolExecutor(1) as other:
        assert other.submit(detect, scan, "--out", out).result() == 0
        assert other.submit(outputs.save_counts, out, {}, []).result().name == "counts-2.csv"
    assert [path.name for path in out.glob("*.json")] == ["a-2.json"]


def test_long_names_work(tmp_path, lumps, no_pictures, capsys):
    for name in "a" * 240, "é" * 125 + "1", "é" * 125 + "2":
        save_ply(tmp_path / f"in/{name}.ply", room())
    out = tmp_path / "r/${x}"
    assert detect(tmp_path / ("b" * 300), tmp_path / "in", "--out", out, "--cloud") == 1
    assert len(capsys.readouterr().err.splitlines()) == 1
    assert {path.stem for path in out.glob("*.json")} == {"a" * 240, "é" * 120, "é" * 119 + "-2"}


def test_a_full_disk_is_one_line_and_loses_nothing(tmp_path, lumps, monkeypatch, capsys):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(picture, "save_picture", full)
    assert detect(save_ply(tmp_path / "a.ply", room()), "--out", tmp_path / "out") == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "a.ply: cannot be saved" in line
    assert len(content(tmp_path / "out/a.json")["objects"]) == 4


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


def test_a_rerun_leaves_no_outdated_file_of_its_own(tmp_path, lumps, no_pictures):
    scan, out = tmp_path / "a.ply", tmp_path / "out"
    save_ply(scan, np.vstack([room(), room() + np.array([5.1, 0, 0])]))
    assert detect(scan, "--out", out, "--cloud") == 0
    assert {"a.objects.csv", "a.boxes.glb", "a.storey0.png"} < files_in(out).keys()
    (out / "a.rooms.csv").write_text("edited")

    save_ply(scan, room())
    assert detect(scan, "--out", out, "--classes", "table") == 0
    kept = {"a.labelled.ply", "a.rooms.csv"}
    assert files_in(out).keys() == {f"a{ending}" for ending in outputs.ALWAYS} | kept
    assert set(PlyData.read(out / "a.labelled.ply")["vertex"]["instance"]) == {-1, 0}


def test_notes_do_not_take_their_scans_name(tmp_path, lumps, no_pictures):
    save_ply(tmp_path / "a.ply", room())
    (tmp_path / "a.csv").write_text("visited,by\nMonday,me\n")
    assert detect(tmp_path, "--out", tmp_path) == 1
    assert content(tmp_path / "a.json")["scan"] == "a.ply"


def test_an_empty_list_of_classes_is_refused(tmp_path, capsys):
    assert detect(tmp_path, "--classes", "") == 2
    assert "names no class" in capsys.readouterr().err
