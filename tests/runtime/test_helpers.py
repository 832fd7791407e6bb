import subprocess
import sys

START = "import os; from sparse_cmr3d.runtime.helpers import *; helpers = start_helpers(2)\n"


def run(code):
    """It returns only once every process that holds its output has ended."""
    command = sys.executable, "-c", START + code
    return subprocess.run(command, capture_output=True, text=True, timeout=60).stdout.split()


def test_helpers_do_not_outlive_their_parent():
    code = "print(submit(helpers, os.getpid).result() != os.getpid(), flush=True); os._exit(0)"
    assert run(code) == ["True"]


def test_the_work_goes_on_after_a_helper_is_killed():
    code = (
        "print(type(submit(helpers, os._exit, 1).exception()).__name__)\n"
        "print(submit(helpers, os.getpid).result() == os.getpid())"
    )
    assert run(code) == ["BrokenProcessPool", "True"]
