import time
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy.spatial import cKDTree

from sparse_cmr3d.bench.measure import interleave, peak_megabytes
from sparse_cmr3d.bench.models import Training
from sparse_cmr3d.bench.parts import Stopwatch
from sparse_cmr3d.bench.scaling import tiled
from sparse_cmr3d.data.preprocess import Sample

CPU = torch.device("cpu")


def test_jobs_warm_up_then_take_turns():
    order = []

    def job(name):
        return lambda: order.append(name) or [len(order)]

    times = interleave({"a": job("a"), "b": job("b")}, rounds=3)
    assert "".join(order) == "ab" + "ab" + "ba" + "ab"
    assert times["a"].tolist() == [3, 6, 7]


def test_quick_jobs_get_more_turns():
    times = interleave({"a": lambda: [0.25], "b": lambda: [0.25]}, rounds=1, seconds=2)
    assert [len(own) for own in times.values()] == [8, 8]


@pytest.mark.parametrize("device", ["cpu", *["cuda"] * torch.cuda.is_available()])
def test_peak_memory_owes_nothing_to_earlier_work(device):
    def work(megabytes):
        return lambda: [torch.ones(2**14, device=device) for _ in range(16 * megabytes)]

    peaks = [peak_megabytes(work(size), torch.device(device)) for size in (120, 40, 40)]
    if peaks[0] is None:
        pytest.skip("this system has no peak to read")
    assert peaks == pytest.approx([120, 40, 40], rel=0.2)


def slow_batch(_):
    time.sleep(0.05)
    return [], None


def test_a_training_turn_cannot_outrun_its_loader():
    class Idle(SimpleNamespace):
        def __call__(self, *_):
            pass

    training = Training.__new__(Training)
    training.step, training.batches = Idle(device=CPU), slow_batch
    # Two workers make a batch every 25 ms; a full queue would give these four in no time.
    assert training.turn(workers=2, steps=4)[0] > 0.012


def test_context_is_taken_out_of_voting(monkeypatch):
    clock = iter([0, 1, 3, 10, 20, 25])
    monkeypatch.setattr(
        "sparse_cmr3d.bench.parts.time", SimpleNamespace(perf_counter=clock.__next__)
    )
    watch = Stopwatch(CPU)
    watch.timed("voting", watch.timed("context", lambda: None))()
    watch.timed("voting", lambda: None)()
    assert watch.read() == {"context": 2, "voting": 13}


@pytest.mark.parametrize("count", [1000, 2000, 21_000])
def test_tiling_keeps_the_density(count):
    points = np.random.default_rng(0).random((2000, 3), np.float32) * np.float32([6, 4, 0.01])
    tiles, heights = tiled(Sample(points, points[:, 2:], np.arange(2000)), count)

    def spacing(cloud):
        return cKDTree(cloud).query(cloud, 2)[0][:, 1].mean()

    assert len(np.unique(tiles, axis=0)) == count
    assert spacing(tiles) == pytest.approx(spacing(points), rel=0.05)
    np.testing.assert_array_equal(heights, tiles[:, 2:])
