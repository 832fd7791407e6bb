import os
from importlib import import_module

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
