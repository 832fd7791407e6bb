import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from sparse_cmr3d.ops.cpu import threads
from sparse_cmr3d.ops.cpu.threads import run_parts


@pytest.fixture(autouse=True, params=["torch's team", "no OpenMP"])
def two_threads(request, monkeypatch):
    if request.param == "no OpenMP":
        monkeypatch.setattr(threads, "_openmp", lambda: None)
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


def test_parts_run_side_by_side_and_return_in_order():
    both = threading.Barrier(2, timeout=20)
    assert run_parts(lambda part: (both.wait(), part)[1], 6) == list(range(6))
    assert torch.get_num_threads() == 2


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_an_error_reaches_the_caller(error):
    def work(part):
        if part == 1:
            raise error

    with pytest.raises(error):
        run_parts(work, 3)


def test_callers_in_several_threads_get_their_own_results():
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(lambda n: run_parts(lambda part: n * part, 3), range(6)))
    assert found == [[0, n, 2 * n] for n in range(6)]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_worker_with_one_thread_works():
    def worker():
        torch.set_num_threads(1)
        assert run_parts(abs, 3) == [0, 1, 2]

    run_parts(abs, 2)
    child = multiprocessing.get_context("fork").Process(target=worker, daemon=True)
    child.start()
    child.join(20)
    assert child.exitcode == 0
