import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest
import torch

from sparse_cmr3d.ops import dispatch
from sparse_cmr3d.ops.cpu import threads
from sparse_cmr3d.ops.cpu.threads import blocking_threads, run_parts, run_tasks, thread_count


@pytest.fixture(autouse=True)
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


@pytest.fixture(params=["torch's team", "blocking", "no OpenMP"])
def every_kind(request, monkeypatch):
    if request.param == "no OpenMP":
        monkeypatch.setattr(threads, "_in_torch", lambda name: None)
    with blocking_threads() if request.param == "blocking" else nullcontext():
        yield


def exit_code_of_fork(work):
    child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    child.start()
    child.join(20)
    child.kill()
    return child.exitcode


def test_parts_run_side_by_side_and_return_in_order(every_kind):
    both = threading.Barrier(2, timeout=20)
    assert run_parts(lambda part: (both.wait(), part)[1], 6) == list(range(6))
    assert thread_count() == 2


def test_tasks_run_side_by_side_with_the_callers_settings_and_share_its_threads(every_kind):
    def settings(_):
        both.wait()
        return thread_count(), torch.is_grad_enabled(), dispatch._forced.get(), run_parts(abs, 2)

    both = threading.Barrier(2, timeout=20)
    with torch.no_grad(), dispatch.backend("plain"):
        assert run_tasks(settings, 2) == [(1, False, "plain", [0, 1])] * 2
    assert thread_count() == 2


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_an_error_reaches_the_caller(every_kind, error):
    def work(part):
        if part == 1:
            raise error

    with pytest.raises(error):
        run_parts(work, 3)


def test_callers_in_several_threads_get_their_own_results(every_kind):
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(lambda n: run_parts(lambda part: n * part, 3), range(6)))
    assert found == [[0, n, 2 * n] for n in range(6)]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_worker_with_one_thread_works():
    def worker():
        torch.set_num_threads(1)
        assert run_parts(abs, 3) == [0, 1, 2]

    run_parts(abs, 2)
    assert exit_code_of_fork(worker) == 0


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_works_on_blocking_threads_whatever_its_parent_ran():
    def work():
        both = threading.Barrier(2, timeout=20)
        run_parts(lambda _: both.wait(), 2)
        ones = torch.ones(512, 512)
        assert (ones @ ones + ones).relu().mean() == 513

    work()
    blocking_threads()(work)()
    assert exit_code_of_fork(blocking_threads()(work)) == 0


@pytest.mark.skipif(not threads._in_torch("omp_set_num_threads"), reason="torch has no OpenMP")
def test_blocking_holds_for_this_thread_and_this_block_only():
    before = torch.__config__.parallel_info()
    with pytest.raises(KeyError), blocking_threads(), ThreadPoolExecutor(1) as pool:
        with blocking_threads():
            pass
        assert (torch.get_num_threads(), thread_count()) == (1, 2)
        assert pool.submit(torch.get_num_threads).result() == 2
        raise KeyError
    assert torch.__config__.parallel_info() == before
