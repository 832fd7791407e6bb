import os
import shutil
from importlib import import_module

import pytest
from browser_support import SIZES, Tab

FLAGS = [
    "--enable-unsafe-swiftshader",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
]


@pytest.fixture(scope="session")
def browser():
    required = os.environ.get("REQUIRE_PEERS")
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        (pytest.fail if required else pytest.skip)("needs Chromium")
    api = (import_module if required else pytest.importorskip)("playwright.sync_api")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture(scope="session")
def _tabs():
    return {}


@pytest.fixture
def visit(browser, _tabs):
    """Opens an address at a desktop's or a phone's size. Tabs are reused, since they are costly."""

    def visit(url, size="desktop"):
        if size not in _tabs or _tabs[size].page.is_closed():
            _tabs[size] = Tab(browser.new_page(**SIZES[size]), touch=size == "phone")
        return _tabs[size].open(url)

    yield visit
    faults = [tab.faults.pop() for tab in _tabs.values() for _ in range(len(tab.faults))]
    assert not faults
