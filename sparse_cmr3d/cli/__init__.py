"""The ``sparse-cmr3d`` command. Each tool is a module here with ``run(arguments) -> status``."""

import sys
from importlib import import_module

from sparse_cmr3d.errors import InputError

TOOLS = {
    "detect": "find and count the objects in scans",
    "train": "train a model",
    "eval": "score a model, or saved predictions",
    "bench": "time backbones, models and operators",
    "convert": "turn a VoteNet checkpoint into a model file",
}
USAGE = "usage: sparse-cmr3d TOOL [ARGUMENTS | --help]\n\n" + "\n".join(
    f"  {name:10}{purpose}" for name, purpose in TOOLS.items()
)


def run_tool(tool: str, arguments: list[str]) -> int:
    """Run a tool; a user's mistake comes out as one line and status 2."""
    try:
        return import_module(f"{__name__}.{tool}").run(arguments)
    except (InputError, OSError) as error:
        print("error:", " ".join(str(error).splitlines()), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def main() -> int:
    tool, *arguments = sys.argv[1:] or ["--help"]
    if tool in TOOLS:
        return run_tool(tool, arguments)
    if tool in ("-h", "--help"):
        print(USAGE)
        return 0
    print(f"error: no tool is called {tool!r}: choose from {', '.join(TOOLS)}", file=sys.stderr)
    return 2
