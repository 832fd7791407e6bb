"""``sparse-cmr3d convert``."""

import hashlib
from argparse import ArgumentParser
from pathlib import Path
from typing import TYPE_CHECKING

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.runtime.files import check_free, writing

if TYPE_CHECKING:
    from sparse_cmr3d.model_file import ModelFile


def run(arguments: list[str]) -> int:
    parser = ArgumentParser("sparse-cmr3d convert", description="Read a VoteNet checkpoint.")
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument(
        "--mean-sizes", type=Path, metavar="FILE.npz", help="its size templates, for ScanNet"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.safetensors")
    options = parser.parse_args(arguments)
    if options.out.is_dir():
        raise InputError(f"{options.out}: --out must name a new file")
    # By content, since training overwrites its checkpoint: only the very same model is replaced.
    owner = f"convert {_digest(options.checkpoint)} {_digest(options.mean_sizes)}"
    check_free([options.out], owner)
    model = _convert(options.checkpoint, options.mean_sizes)
    with writing([options.out], owner):
        model.save(options.out)
    print(f"wrote {options.out}: a VoteNet for {len(model.classes)} classes")
    return 0


def _digest(path: Path | None) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path else ""


def _convert(checkpoint: Path, mean_sizes: Path | None) -> "ModelFile":
    from sparse_cmr3d.config.compose import compose
    from sparse_cmr3d.data.classes import SCANNET_CLASSES, SUNRGBD_CLASSES
    from sparse_cmr3d.io.votenet import SUNRGBD_MEAN_SIZES, read_mean_sizes, read_votenet
    from sparse_cmr3d.model_file import ModelFile

    weights = read_votenet(checkpoint)
    # The head's width tells the benchmark: 5, and 2 for each heading bin, and 5 for each class.
    benchmarks = {97: (SCANNET_CLASSES, 40_000), 79: (SUNRGBD_CLASSES, 20_000)}
    if (width := len(weights["head.centers.head.2.weight"])) not in benchmarks:
        raise InputError(f"{checkpoint} is not a VoteNet for ScanNet or SUN RGB-D")
    classes, points = benchmarks[width]
    oriented = classes == SUNRGBD_CLASSES
    if mean_sizes:
        sizes = read_mean_sizes(mean_sizes, len(classes))
    elif oriented:
        sizes = [list(SUNRGBD_MEAN_SIZES[name]) for name in classes]
    else:
        raise InputError(
            "a checkpoint for ScanNet holds no size templates: give --mean-sizes, "
            "such as VoteNet's scannet/meta_data/scannet_means.npz"
        )
    config = compose("model=votenet", f"input.points={points}")
    model = ModelFile.create(config, classes, sizes, oriented)
    try:
        model.network.load_state_dict(weights)
    except RuntimeError:
        raise InputError(f"{checkpoint}: its layers are not those of the usual VoteNet") from None
    return model
