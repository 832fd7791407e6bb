import pytest
from scan_support import lump_detector

from sparse_cmr3d import Detector
from sparse_cmr3d.reports import picture


@pytest.fixture
def lumps(monkeypatch):
    monkeypatch.setattr(Detector, "load", lambda *_: lump_detector())


@pytest.fixture
def no_pictures(monkeypatch):
    monkeypatch.setattr(picture, "save_picture", lambda path, *_: path.write_bytes(b"a picture"))
