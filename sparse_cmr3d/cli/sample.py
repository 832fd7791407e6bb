"""``sparse-cmr3d sample``."""

from argparse import ArgumentParser
from pathlib import Path

from sparse_cmr3d.errors import InputError


def run(arguments: list[str]) -> int:
    parser = ArgumentParser("sparse-cmr3d sample", description="Save a simulated room as a scan.")
    parser.add_argument("out", type=Path, metavar="FILE.ply")
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="as for train")
    parser.add_argument("--room", type=int, default=0, help="its place in the validation split")
    parser.add_argument(
        "--storeys", type=int, metavar="N", help="a building, with --room as its seed; 1 is a flat"
    )
    options = parser.parse_intermixed_args(arguments)
    if options.out.suffix != ".ply" or options.out.exists():
        raise InputError(f"{options.out}: name a new .ply file")

    import numpy as np
    from plyfile import PlyData, PlyElement

    from sparse_cmr3d.config.compose import compose
    from sparse_cmr3d.data.build import build_scenes
    from sparse_cmr3d.data.rooms.buildings import Buildings
    from sparse_cmr3d.runtime.files import replacing

    needed = [] if options.storeys is None else ["data.oriented=true"]
    scenes = build_scenes(compose(*needed, *options.overrides), "val")
    if not 0 <= options.room < len(scenes):
        raise InputError(f"--room must be from 0 to {len(scenes) - 1}")
    if options.storeys is None:
        scene = scenes[options.room]
    else:
        scene = Buildings(scenes).make(options.room, options.storeys).scene
    fields = dict(zip("xyz", scene.points.T, strict=True))
    if scene.colors is not None:
        channels = (255 * scene.colors.T).round().astype(np.uint8)
        fields |= zip(("red", "green", "blue"), channels, strict=True)
    dtype = np.dtype([(name, values.dtype) for name, values in fields.items()])
    vertices = np.rec.fromarrays(list(fields.values()), dtype)
    with replacing(options.out) as partial:
        PlyData([PlyElement.describe(vertices, "vertex")]).write(partial)
    print(f"wrote {options.out}: {scene.name}, with {len(scene.boxes)} labelled objects")
    return 0
