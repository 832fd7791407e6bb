"""The suite that times each operator beside its plain version and the installed peers."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from importlib.util import find_spec
from multiprocessing import get_context
from unittest.mock import patch

import numpy as np
import torch

from sparse_cmr3d.bench.contests import CONTESTS, MINKOWSKI, Call, Contest
from sparse_cmr3d.bench.measure import Job, each_of, interleave
from sparse_cmr3d.bench.plan import Loaded, Plan
from sparse_cmr3d.data.preprocess import Preprocess
from sparse_cmr3d.ops import backend
from sparse_cmr3d.runtime.memory import keep_freed_memory

SCENES = 3
OURS, PASSIVE = "ours", f"{MINKOWSKI}, passive"


@dataclass(frozen=True)
class OperatorResult:
    operator: str
    version: str
    difference: float  # from our answer, on the worst scene
    median_ms: float | None  # None: the answers disagree, so it was not timed


def run(plan: Plan, say: Callable[[str], None]) -> list[OperatorResult]:
    device, settings, rng = plan.device, plan.settings, np.random.default_rng(0)
    scenes = Loaded(plan.loaded, settings.scenes or SCENES)
    draw = Preprocess(plan.cases[0].model.preprocess.points)
    clouds = np.stack([draw(scene.points, None, rng).points for scene in scenes.scenes])[:, None]
    results = []
    with _passive_process(clouds) as passive:
        for operator, prepare in CONTESTS.items():
            say(operator)
            contests = [prepare(torch.from_numpy(points).to(device)) for points in clouds]
            entries = [_entrants(contest, device) for contest in contests]
            calls = {version: [entry[version] for entry in entries] for version in entries[0]}
            differences = _differences(contests, calls)
            jobs = {
                version: each_of(calls[version], device)
                for version in calls
                if differences[version] <= contests[0].tolerance
            }
            if MINKOWSKI in jobs:
                jobs[PASSIVE], differences[PASSIVE] = passive(operator), differences[MINKOWSKI]
            times = interleave(jobs, settings.rounds, settings.seconds)
            for version, difference in differences.items():
                median = 1000 * float(np.median(times[version])) if version in times else None
                results.append(OperatorResult(operator, version, difference, median))
    return results


def _entrants(contest: Contest, device: torch.device) -> dict[str, Call]:
    def plain() -> object:
        with backend("plain"):
            return contest.ours()

    peers = contest.peers if device.type == "cpu" else {}
    return {OURS: contest.ours, "plain": plain} | {n: peers[n] for n in peers if find_spec(n)}


def _differences(contests: list[Contest], calls: dict[str, list[Call]]) -> dict[str, float]:
    ours = [call() for call in calls[OURS]]
    return {
        version: float(
            np.max(
                [c.difference(o, call()) for c, o, call in zip(contests, ours, own, strict=True)]
            )
        )
        for version, own in calls.items()
    }


@contextmanager
def _passive_process(clouds: np.ndarray) -> Iterator[Callable[[str], Job]]:
    """Gives MinkowskiEngine's jobs in a process whose idle threads sleep, where it can be faster.

    OpenMP reads that setting only as a process starts, which this one does at its first job.
    """
    with ProcessPoolExecutor(1, get_context("spawn"), _settle, (clouds,)) as pool:

        def turn(operator: str) -> list[float]:
            with patch.dict(os.environ, OMP_WAIT_POLICY="PASSIVE"):
                return pool.submit(_passive_turn, operator).result()

        yield lambda operator: partial(turn, operator)


_clouds: list[np.ndarray] = []  # the passive process's


def _settle(clouds: np.ndarray) -> None:
    keep_freed_memory()
    _clouds.extend(clouds)


def _passive_turn(operator: str) -> list[float]:
    return _passive_job(operator)()


@lru_cache(1)
def _passive_job(operator: str) -> Job:
    contests = [CONTESTS[operator](torch.from_numpy(points)) for points in _clouds]
    return each_of([contest.peers[MINKOWSKI] for contest in contests], torch.device("cpu"))
