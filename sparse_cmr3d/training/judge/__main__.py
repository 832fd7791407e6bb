"""Train the judge on simulated rooms. The file that ships had the default sizes."""

from argparse import ArgumentParser
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
from safetensors.numpy import save

from sparse_cmr3d.data.rooms import Rooms
from sparse_cmr3d.training.judge.examples import examples
from sparse_cmr3d.training.judge.network import train

ROOM_POINTS = 26_000


def main(arguments: list[str] | None = None) -> None:
    parser = ArgumentParser("python -m sparse_cmr3d.training.judge", description=__doc__)
    parser.add_argument("out", type=Path, help="a new .safetensors file")
    parser.add_argument("--meshes", help="a folder of furniture for the simulator")
    parser.add_argument("--rooms", type=int, default=3000)
    parser.add_argument("--views", type=int, default=150_000)
    parser.add_argument("--steps", type=int, default=8000)
    options = parser.parse_args(arguments)
    if options.out.exists() or not options.out.parent.is_dir():
        parser.error(f"{options.out} must be a new file, in a folder that exists")

    rng, report = np.random.default_rng(0), partial(print, flush=True)
    scenes = Rooms("train", options.rooms, meshes=options.meshes, points=ROOM_POINTS, sensors="all")
    report(f"Making {scenes.description}")
    scans = (scenes[index].points.astype(np.float16) for index in range(len(scenes)))
    rooms = [points[rng.random(len(points)) < ROOM_POINTS / len(points)] for points in scans]
    report(f"Drawing {options.views:,} views")
    views = list(islice(examples(rng, rooms), options.views))
    del rooms
    weights = train(views, options.steps, report).export()
    with options.out.open("xb") as file:
        file.write(save(weights))


if __name__ == "__main__":
    main()
