import json
import re
import signal
import subprocess
import sys
from base64 import b64decode
from http.client import HTTPConnection
from urllib.parse import urlsplit

import numpy as np
import pytest
from review_support import Site, reviewing

from sparse_cmr3d.cli import run_tool
from sparse_cmr3d.errors import InputError
from sparse_cmr3d.review import session as session_module
from sparse_cmr3d.review.server import serve


def ask(address, path="", body=None, **headers):
    """The status and content of a response. A path that starts with a slash has no secret."""
    url = urlsplit(address)
    connection = HTTPConnection(url.hostname, url.port, timeout=300)
    headers = {"Content-Type": "application/json"} | headers
    path = path if path.startswith("/") else url.path + path
    method, content = ("GET", None) if body is None else ("POST", json.dumps(body))
    connection.request(method, path, content, headers)
    with connection.getresponse() as response:
        text, is_json = response.read().decode(), "json" in response.headers["Content-Type"]
    return response.status, json.loads(text) if is_json else text


def save(address, scene, changes, sequence=1, keep=False, **headers):
    body = {"sequence": sequence, "changes": changes, "keep": keep}
    return ask(address, f"drafts/{scene['draft']}/save", body, **headers)


def renamed(scene, row, label):
    return [scene["objects"][row]["id"], {"label": label, "box": scene["objects"][row]["box"]}]


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


def test_only_its_own_page_is_answered(site):
    site.label()
    before = site.labels.read_bytes()
    with reviewing(site) as (_, address):
        url, scene = urlsplit(address), ask(address, "scans/0", {})[1]
        assert url.hostname == "127.0.0.1"
        strangers = [
            {"Host": f"rebound.invalid:{url.port}"},
            {"Origin": "http://other.invalid"},
            {"Origin": f"http://127.0.0.1:{url.port + 1}"},
            {"Origin": "null"},
        ]
        for headers in strangers:
            assert ask(address, **headers)[0] in (400, 403)
            assert ask(address, "scans/0", {}, **headers)[0] in (400, 403)
            assert save(address, scene, [[0, None]], **headers)[0] in (400, 403)
        assert save(address, scene, [[0, None]], **{"Content-Type": "text/plain"})[0] == 415
        for path in "/", "/scans/0", f"{url.path[:-2]}/scans/0", "/room.json", "/%C3%A9/":
            status, text = ask(address, path, {})
            assert status == 403 and url.path.strip("/") not in text
        for path in "room.json", "../room.json", "scans/1", "scans/-1", "drafts/0/save":
            assert ask(address, path, {})[0] == 404
        assert site.labels.read_bytes() == before
        assert save(address, scene, [[0, None]], Origin=f"http://{url.netloc}")[0] == 200
        assert len(site.objects()) == 1


def test_a_bad_edit_changes_nothing(site):
    site.label()
    before, box = site.labels.read_bytes(), [0, 0, 0, 1, 1, 1, 0]
    bad = [{"label": " ", "box": box}, {"label": "a", "box": box[:6]}, {"label": "a"}, {}, 0, "a"]
    with reviewing(site) as (_, address):
        scene = ask(address, "scans/0", {})[1]
        for entry in [*bad, {"label": "a", "box": [float("nan")] * 7}]:
            assert save(address, scene, [[0, entry]])[0] == 400
    assert site.labels.read_bytes() == before


def test_a_late_save_does_not_undo_a_newer_and_a_second_tab_is_refused(site):
    site.label()
    with reviewing(site) as (_, address):
        first, second = (ask(address, "scans/0", {})[1] for _ in range(2))
        assert save(address, first, [renamed(first, 0, "newer")], sequence=2)[0] == 200
        assert save(address, first, [renamed(first, 0, "older")], sequence=1)[0] == 200
        assert save(address, second, [[0, None]])[0] == 409
    assert [entry["label"] for entry in site.objects()] == ["newer", "seat"]


def test_labels_that_appear_meanwhile_are_kept_and_an_undone_edit_leaves_no_file(site):
    with reviewing(site) as (_, address):
        scene = ask(address, "scans/0", {})[1]
        assert save(address, scene, [[0, None]]) == (200, {"labelled": True})
        assert save(address, scene, [], sequence=2) == (200, {"labelled": False})
        assert not site.labels.exists()
        theirs = site.label(1)
        assert save(address, scene, [], sequence=3, keep=True)[0] == 409
    assert site.objects() == theirs


def test_a_linked_label_file_stays_a_link_with_its_permissions(site, tmp_path):
    site.label()
    site.labels.symlink_to(target := site.labels.rename(tmp_path / "elsewhere"))
    target.chmod(0o640)
    with reviewing(site) as (_, address):
        save(address, ask(address, "scans/0", {})[1], [[0, None]])
    assert site.labels.is_symlink() and len(site.objects()) == 1
    assert target.stat().st_mode & 0o777 == 0o640


def test_an_id_too_long_for_javascript_is_kept(site):
    entries = [entry | {"id": 2**62 + row} for row, entry in enumerate(site.label())]
    site.labels.write_text(json.dumps({"objects": entries}))
    with reviewing(site) as (_, address):
        scene = ask(address, "scans/0", {})[1]
        assert scene["objects"][1]["id"] == str(2**62 + 1)
        save(address, scene, [renamed(scene, 1, "crate")])
    assert site.objects() == [entries[0], entries[1] | {"label": "crate"}]


def test_labelclouds_file_stays_labelclouds(site):
    x, y, z = site.in_file(np.array([1.6, 1.3, 0.375])).tolist()
    entry = {
        "name": "Table",
        "centroid": {"x": x, "y": y, "z": z},
        "dimensions": {"length": 1.6, "width": 0.8, "height": 0.75},
        "rotations": {"x": 0, "y": 0, "z": 20},
    }
    site.labels.write_text(json.dumps({"filename": "room.ply", "objects": [entry]}))
    with reviewing(site) as (_, address):
        scene = ask(address, "scans/0", {})[1]
        assert scene["suggestions"][0]["label"] == "Table"  # as the labels spell it
        scene["objects"][0]["box"][6] += np.radians(10)
        save(address, scene, [renamed(scene, 0, "desk")])
    [saved] = site.objects()
    assert saved["name"] == "desk" and saved["rotations"]["z"] == pytest.approx(30, abs=1e-3)
    assert saved["centroid"] == pytest.approx(entry["centroid"])


def test_a_broken_or_shared_label_file_is_refused(site):
    site.labels.write_text('{"objects": [')
    with reviewing(site) as (_, address):
        status, text = ask(address, "scans/0", {})
        assert status == 422 and "room.json: not valid JSON" in text
    with reviewing(site, site.scan.with_suffix(".xyz")) as (_, address):
        assert "room.ply and room.xyz would share room.json" in ask(address, "scans/0", {})[1]


def test_a_large_scan_is_thinned_evenly(site, monkeypatch):
    monkeypatch.setattr(session_module, "MAX_POINTS", 2000)
    with reviewing(site) as (_, address):
        scene = ask(address, "scans/0", {})[1]
    points = np.frombuffer(b64decode(scene["points"]), "<u2").reshape(-1, 3) * scene["step"]
    assert len(points) == 2000
    np.testing.assert_allclose(sorted(np.ptp(points[:500], axis=0)), [2.5, 4, 5], atol=0.15)


def test_a_port_in_use_is_named(site):
    with reviewing(site) as (session, address), pytest.raises(InputError, match="cannot listen"):
        serve(session, urlsplit(address).port)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing"], "no such file"),
        (["."], "holds no scans"),
        ([".", "--port", "70000"], "--port"),
    ],
)
def test_mistakes_on_the_command_line(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert run_tool("review", arguments) == 2
    assert message in capsys.readouterr().err


def test_the_tool_saves_an_edit_before_it_is_killed(site):
    site.label()
    site.scan.with_suffix(".txt").write_text("notes on the room")
    command = [sys.executable, "-m", "sparse_cmr3d", "review", site.scan.parent, "--no-browser"]
    with subprocess.Popen([*command, "--device", "cpu"], stdout=subprocess.PIPE, text=True) as tool:
        try:
            address = re.fullmatch(r"Review 1 scan at (\S+)\n", tool.stdout.readline())[1]
            scene = ask(address, "scans/0", {})[1]
            assert save(address, scene, [renamed(scene, 1, "pallet")])[0] == 200
        finally:
            tool.send_signal(signal.SIGKILL)
    with reviewing(site) as (_, address):
        scene = ask(address, "scans/0", {})[1]
        assert [entry["label"] for entry in scene["objects"]] == ["table", "pallet"]
        assert save(address, scene, [[0, None]])[0] == 200  # no lock was left behind
