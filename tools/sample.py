"""The same as ``sparse-cmr3d sample``."""

import sys

from sparse_cmr3d.cli import run_tool

if __name__ == "__main__":
    sys.exit(run_tool("sample", sys.argv[1:]))
