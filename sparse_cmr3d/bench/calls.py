"""Timing the calls that users make: `Detector`, and the ``detect`` command."""

import subprocess
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import numpy as np
import torch

from sparse_cmr3d.bench.measure import Job, each_of, interleave
from sparse_cmr3d.bench.plan import Case, Loaded
from sparse_cmr3d.data.scene import Scene
from sparse_cmr3d.errors import InputError
from sparse_cmr3d.inference.detector import Detector


def detector_job(case: Case, scenes: Loaded, device: torch.device) -> Job | None:
    """From each scene's array to its listed objects, the frame's estimate included.

    A scene whose frame it cannot tell is left out; None if that leaves none.
    """
    detector, calls = Detector(case.model, device, case.config.precision), []
    for scene in scenes.scenes:
        call = partial(detector, _array(scene))
        try:
            call()
        except InputError:
            continue
        calls.append(call)
    return each_of(calls, device) if calls else None


def command_seconds(
    cases: Sequence[Case], scene: Scene, device: torch.device, rounds: int
) -> dict[str, float]:
    """The median time of a new process that reads one scan, and writes all its outputs."""
    with TemporaryDirectory() as folder:
        scan = Path(folder, "scan.npy")
        np.save(scan, _array(scene))
        jobs = {}
        for number, case in enumerate(cases):
            case.model.save(model := Path(folder, f"{number}.safetensors"))
            network = case.model.network
            modules = {type(part).__module__ for part in (network.backbone, network.head)}
            arguments = [
                *(f"--import={name}" for name in modules if not name.startswith("sparse_cmr3d.")),
                *(str(scan), f"--checkpoint={model}", "--up=z", "--units=m"),
                *(f"--device={device}", f"--precision={case.config.precision}"),
            ]
            jobs[case.name] = each_of([partial(_detect, arguments, folder)], device)
        return {name: float(np.median(times)) for name, times in interleave(jobs, rounds).items()}


def _detect(arguments: list[str], folder: str) -> None:
    command = [sys.executable, "-m", "sparse_cmr3d", "detect", *arguments]
    done = subprocess.run(
        [*command, f"--out={mkdtemp(dir=folder)}"], capture_output=True, text=True
    )
    if done.returncode:
        raise InputError(f"detect failed, so give command=false: {done.stderr.strip()}")


def _array(scene: Scene) -> np.ndarray:
    return scene.points if scene.colors is None else np.hstack([scene.points, 255 * scene.colors])
