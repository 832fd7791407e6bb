"""One `Detector` on a GPU, shared by threads and given scans of many sizes."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from sparse_cmr3d import Detector
from sparse_cmr3d.data.rooms import Rooms
from sparse_cmr3d.runtime.graphs import Graphed

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture(scope="module")
def scans():
    rooms = Rooms("val")
    return [rooms[index].points for index in range(12)]


def test_threads_on_streams_of_their_own_get_their_own_results():
    graphed = Graphed(lambda x: x @ x, torch.device("cuda", 0))

    def square(value):
        with torch.cuda.stream(torch.cuda.Stream()):
            return graphed(torch.eye(1024, device="cuda") * value).diagonal().mean().item()

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(square, range(96))) == pytest.approx([n * n for n in range(96)])


def test_threads_and_batches_count_as_one_scan_at_a_time_does(scans):
    def count(scan):
        return detector(scan, up="z", units="m").counts()

    detector = Detector.pretrained("cuda")
    with ThreadPoolExecutor(4) as threads:  # first, so that they also race to record
        shared = list(threads.map(count, scans * 8))
    alone = list(map(count, scans))
    assert shared == alone * 8
    batched = [found.counts() for found in detector(scans * 4, up="z", units="m")]
    # A larger product may be summed in another order, which can tip a score over the threshold.
    assert np.mean([a == b for a, b in zip(batched, alone * 4, strict=True)]) > 0.9


def test_scans_of_many_sizes_share_a_few_recordings(scans):
    def recordings():
        for scan in scans * 3:
            detector(scan, up="z", units="m")
        return [graphed.recording[0] for graphed in detector.predictor._by_shape.values()]

    detector = Detector.pretrained("cuda")
    first = recordings()
    assert len(first) <= 5
    assert recordings() == first
