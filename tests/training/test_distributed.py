"""Two processes on gloo, against one."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from training_support import FEW_ROOMS, TINY, Blocks, parts

from sparse_cmr3d.cli import run_tool
from sparse_cmr3d.runtime.distributed import joined, rank
from sparse_cmr3d.training.run import Run

TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
TWO = [*TORCHRUN, "--nproc-per-node=2", __file__]
ENVIRONMENT = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
SETTINGS = [*TINY, *FEW_ROOMS, "train.epochs=4", "train.save_minutes=0"]


def first_step(backbone):
    """The losses, gradients and batch norm statistics of four scenes, one without objects."""
    _, step, batches = parts(Blocks((5, 0, 2, 1)), "train.batch_size=4", f"backbone={backbone}")
    values = step(batches(0)[1], 0.0, 0.1)
    gradients = torch.cat([p.grad.flatten() for p in step.parameters])
    spoiled = batches(1)[1]
    if rank() == 1:
        spoiled.features.fill_(torch.nan)
    statistics = torch.cat([buffer.flatten() for buffer in step.statistics])
    return values, gradients, statistics, step(spoiled, 0.0, 0.1)[0]


def score(run, out):
    return run_tool("eval", [f"checkpoint={run}", *FEW_ROOMS, "device=cpu", f"out={out}"])


def job(folder):
    """What each of the two processes does."""
    with joined(torch.device("cpu")):
        if rank() == 1:
            (folder / "pid").write_text(str(os.getpid()))
        results = [first_step(backbone) for backbone in ("pointnet2", "sparse")]
        torch.save(results, folder / f"rank{rank()}.pt")
        assert run_tool("train", [*SETTINGS, "train.batch_size=3", f"out={folder / 'odd'}"]) == 2
        assert run_tool("train", [*SETTINGS, "train.epochs=1", f"out={folder / 'whole'}"]) == 0
        assert score(folder / "whole", folder / "scored") == 0
        run_tool("train", [*SETTINGS, "train.epochs=999", f"out={folder / 'killed'}"])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Runs the job, and kills its second process once the last run is under way."""
    folder = tmp_path_factory.mktemp("job")
    run = Run(folder / "killed")
    with subprocess.Popen([*TWO, folder], env=ENVIRONMENT) as launcher:
        try:
            while not (run.has_weights and run.load().step >= 2):
                assert launcher.poll() is None
                time.sleep(0.2)
            os.kill(int((folder / "pid").read_text()), signal.SIGKILL)
            assert launcher.wait(60) != 0
        finally:
            launcher.terminate()
    return folder


@pytest.mark.parametrize(("index", "backbone"), [(0, "pointnet2"), (1, "sparse")])
def test_two_processes_take_the_step_of_one(folder, index, backbone):
    values, gradients, statistics, _ = first_step(backbone)
    for number in range(2):
        found = torch.load(folder / f"rank{number}.pt")[index]
        torch.testing.assert_close(found[0], values, atol=1e-4, rtol=2e-3)
        assert (found[1] - gradients).norm() < 1e-2 * gradients.norm()
        torch.testing.assert_close(found[2], statistics, atol=1e-4, rtol=1e-3)
        assert found[3].isnan()  # both skipped the step that only one had spoiled


def test_two_processes_score_as_one(folder, tmp_path):
    assert score(folder / "whole", tmp_path) == 0
    two, one = (
        {path.name: json.loads(path.read_text()) for path in place.rglob("*.json")}
        for place in (folder / "scored", tmp_path)
    )
    assert two.keys() == one.keys() and len(two) == 3 + 1
    assert two.pop("metrics.json") == one.pop("metrics.json")
    for name in one:
        ours, theirs = ([box["center"] for box in side[name]["objects"]] for side in (two, one))
        assert ours and np.allclose(ours, theirs, atol=1e-4)
    assert len(list((folder / "whole").glob("events.*"))) == 1


def test_a_killed_job_resumes_in_one_process(folder):
    run = Run(folder / "killed")
    end = run.load().step + 2
    assert run_tool("train", [f"resume={run.folder}", f"train.max_steps={end}"]) == 0
    assert run.load().step == end


if __name__ == "__main__":
    job(Path(sys.argv[1]))
