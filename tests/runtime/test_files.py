import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from sparse_cmr3d.runtime.files import Taken, locked, replacing, writing


def save(files, owner, text):
    with writing(files, owner):
        for path in files:
            with replacing(path) as partial:
                partial.write_text(text)


@pytest.mark.parametrize("name", ["a.png", "é" * 125 + ".json", "a." + "b" * 253])
def test_a_run_replaces_only_its_own_unedited_output(tmp_path, name):
    files = [tmp_path / "first", tmp_path / "below" / name]
    save(files, "detect a", "1")
    save(files, "detect a", "2")
    with pytest.raises(Taken, match="first"):
        save(files, "detect b", "3")
    files[1].write_text("4")
    with pytest.raises(Taken, match="below"):
        save(files, "detect a", "5")
    assert [path.read_text() for path in files] == ["2", "4"]


def test_a_file_from_elsewhere_is_kept_and_a_moved_folder_stays_its_owners(tmp_path):
    save([tmp_path / "old/a"], "me", "1")
    folder = (tmp_path / "old").rename(tmp_path / "new")
    save([folder / "a"], "me", "2")
    (folder / "b").write_text("2")
    with pytest.raises(Taken):
        save([folder / "b"], "me", "3")


def test_a_failed_write_keeps_the_old_file_and_can_be_tried_again(tmp_path):
    path = tmp_path / "a"
    save([path], "me", "1")
    with pytest.raises(OSError, match="full"), writing([path], "me"), replacing(path) as partial:
        partial.write_text("half")
        raise OSError("full")
    assert [file.read_text() for file in tmp_path.iterdir() if file.is_file()] == ["1"]
    save([path], "me", "2")


def test_only_one_thread_writes_a_name(tmp_path):
    with writing([tmp_path / "a"], "me"), ThreadPoolExecutor(1) as other:
        save([tmp_path / "a"], "me", "the holder may")
        other.submit(save, [tmp_path / "b"], "me", "another name").result()
        with pytest.raises(Taken, match="another run is writing"):
            other.submit(save, [tmp_path / "a"], "me", "lost").result()


def test_a_lock_dies_with_its_process(tmp_path):
    code = (
        "import pathlib, sys; from sparse_cmr3d.runtime.files import locked\n"
        "with locked(pathlib.Path(sys.argv[1])): print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code, tmp_path], **pipes) as holder:
        holder.stdout.readline()
        with pytest.raises(Taken), locked(tmp_path):
            pass
        holder.kill()
    with locked(tmp_path):
        pass
