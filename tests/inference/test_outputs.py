from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from detect_support import content, detect, files_in
from plyfile import PlyData
from scan_support import FURNITURE, room, save_ply

from sparse_cmr3d.inference import outputs
from sparse_cmr3d.reports import picture
from sparse_cmr3d.runtime.files import locked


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
