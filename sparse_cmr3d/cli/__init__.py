"""The ``sparse-cmr3d`` command. Each tool is a module here with ``run(arguments) -> status``."""

import atexit
import os
import sys
from argparse import ArgumentParser
from importlib import import_module
from pathlib import Path

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.runtime.memory import keep_freed_memory

TOOLS = {
    "detect": "find and count the objects in scans",
    "review": "correct a scan's boxes in a browser",
    "train": "train a model",
    "eval": "score a model, or saved predictions",
    "bench": "time backbones, models and operators",
    "sample": "save a simulated room as a scan to try",
    "export": "write a model as an ONNX file",
    "convert": "turn a VoteNet checkpoint into a model file",
}
USAGE = "usage: sparse-cmr3d TOOL [--import MODULE] [ARGUMENTS | --help]\n\n" + "\n".join(
    f"  {name:10}{purpose}" for name, purpose in TOOLS.items()
)


def run_tool(tool: str, arguments: list[str]) -> int:
    """Run a tool; a user's mistake comes out as one line and status 2."""
    common = ArgumentParser(f"sparse-cmr3d {tool}", add_help=False, allow_abbrev=False)
    common.add_argument("--import", dest="modules", action="append", default=[])
    options, arguments = common.parse_known_args(arguments)
    keep_freed_memory(of_any_size=tool in ("train", "bench"))
    try:
        for module in options.modules:
            _import_users(module)
        return import_module(f"{__name__}.{tool}").run(arguments)
    except (InputError, OSError) as error:
        complain(error)
        return 2
    except KeyboardInterrupt:
        return 130


def complain(message: object) -> None:
    print("error:", " ".join(str(message).splitlines()), file=sys.stderr)


def _import_users(module: str) -> None:
    """Import the module that defines a user's backbone, from the current folder if it is there."""
    sys.path.append(str(Path.cwd()))
    try:
        import_module(module)
    except ImportError as error:
        raise InputError(f"cannot import {module}: {error}") from None


def main() -> int:
    tool, *arguments = sys.argv[1:] or ["--help"]
    if tool in TOOLS:
        return run_tool(tool, arguments)
    if tool in ("-h", "--help"):
        print(USAGE)
        return 0
    complain(f"no tool is called {tool!r}: choose from {', '.join(TOOLS)}")
    return 2


def command() -> int:
    """`main`, for a process that ends with it. Unloading torch takes a tenth of a short run."""
    statuses: list[int] = []

    @atexit.register  # first, so that it runs after every other handler
    def skip_teardown() -> None:
        if statuses and sys.argv[1:2] == ["detect"]:
            sys.stdout.flush()
            os._exit(statuses[0])

    statuses.append(main())
    return statuses[0]
