import os
import re
import sys
from importlib import import_module
from pathlib import Path

import pytest


@pytest.fixture(autouse=True, scope="session")
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def peer():
    """Imports another implementation to compare with. Only CI insists that it is installed."""
    return import_module if os.environ.get("REQUIRE_PEERS") else pytest.importorskip


@pytest.fixture
def save_examples(tmp_path, monkeypatch):
    """In a new working folder, saves the files that a page of the docs tells its reader to."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def save(page):
        for name, text in re.findall(r"as `(\S+)`:\n\n```\w+\n(.*?)```", page, re.DOTALL):
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)

    return save
