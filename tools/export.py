"""The same as ``sparse-cmr3d export``."""

import sys

from sparse_cmr3d.cli import run_tool

if __name__ == "__main__":
    sys.exit(run_tool("export", sys.argv[1:]))
