import importlib.util
import subprocess
import sys

from numba.core import config

from sparse_cmr3d.ops.cpu.jit import on_compile

SOURCE = """
from sparse_cmr3d.ops.cpu.jit import helper, kernel

@helper
def twice(x):
    return 2 * x

@kernel(fastmath=True)
def odd(x):
    return twice(x) + 1
"""


def compilations_in_two_runs(folder):
    """Each run imports the kernel afresh, and calls it with two types."""
    (folder / "odd.py").write_text(SOURCE)
    told = []
    for run in range(2):
        spec = importlib.util.spec_from_file_location("odd", folder / "odd.py")
        module = sys.modules["odd"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        with on_compile(lambda run=run: told.append(run)):
            assert (module.odd(3), module.odd(0.25)) == (7, 1.5)
        del sys.modules["odd"]
    return told


def test_only_the_first_run_compiles_and_says_so_once(tmp_path):
    assert compilations_in_two_runs(tmp_path) == [0]


def test_kernels_work_where_no_cache_can_be_written(tmp_path, monkeypatch):
    # A file in the folder's place stops the root user too, as permissions would not.
    (tmp_path / "__pycache__").touch()
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "__pycache__"))
    monkeypatch.setattr(config, "CACHE_DIR", "")
    assert compilations_in_two_runs(tmp_path) == [0, 1]


def test_the_decorator_does_not_wait_for_torch():
    code = "import sys, sparse_cmr3d.ops.cpu.jit; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
