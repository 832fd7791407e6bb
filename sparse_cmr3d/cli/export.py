"""``sparse-cmr3d export``."""

import logging
import sys
import warnings
from argparse import ArgumentParser
from contextlib import redirect_stderr
from importlib.util import find_spec
from io import StringIO
from pathlib import Path

from sparse_cmr3d.errors import InputError, check_fraction
from sparse_cmr3d.runtime.files import check_free, replacing, writing


def run(arguments: list[str]) -> int:
    parser = ArgumentParser(
        "sparse-cmr3d export", description="Write a model as one ONNX file, from points to boxes."
    )
    parser.add_argument(
        "--checkpoint",
        default="pretrained",
        metavar="FILE",
        help="a model file or a run's folder (default: the built-in model)",
    )
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.onnx")
    parser.add_argument(
        "--threshold", type=float, help="list the objects that score more (default: the model's)"
    )
    options = parser.parse_args(arguments)
    if options.out.suffix != ".onnx" or options.out.is_dir():
        raise InputError(f"{options.out}: --out must name a .onnx file")
    if options.threshold is not None:
        check_fraction(options.threshold)
    if not find_spec("onnxscript"):
        raise InputError("export needs onnxscript: pip install onnxscript")
    source = options.checkpoint
    owner = f"export {source if source == 'pretrained' else Path(source).expanduser().resolve()}"
    check_free([options.out], owner)

    from sparse_cmr3d.export import to_onnx
    from sparse_cmr3d.model_file import ModelFile

    model = ModelFile.load(source)
    print("Tracing the model, which takes up to a minute.", file=sys.stderr)
    # torch warns of its own deprecations and of torchvision's absence, and dumps a failed trace.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), redirect_stderr(StringIO()):
        content = to_onnx(model, options.threshold)
    with writing([options.out], owner), replacing(options.out) as partial:
        partial.write_bytes(content)
    columns = "x, y, z and colour" if model.preprocess.color else "x, y and z"
    print(f"wrote {options.out}: it takes {columns}, and finds {len(model.classes)} classes")
    return 0
