"""``sparse-cmr3d convert``."""

from argparse import ArgumentParser
from pathlib import Path

from sparse_cmr3d.errors import InputError


def run(arguments: list[str]) -> int:
    parser = ArgumentParser("sparse-cmr3d convert", description="Read a VoteNet checkpoint.")
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("--mean-sizes", type=Path, metavar="FILE.npz", help="its size templates")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.safetensors")
    options = parser.parse_args(arguments)
    if options.out.is_dir() or options.out.resolve() == options.checkpoint.resolve():
        raise InputError(f"{options.out}: --out must name a new file")

    from sparse_cmr3d.io.votenet import convert_votenet

    model = convert_votenet(options.checkpoint, options.mean_sizes)
    model.save(options.out)
    print(f"wrote {options.out}: a VoteNet for {len(model.classes)} classes")
    return 0
