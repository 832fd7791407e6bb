"""``python -m sparse_cmr3d``: the same as ``sparse-cmr3d``, in a form that `torchrun` can start."""

import sys

from sparse_cmr3d.cli import command

if __name__ == "__main__":
    sys.exit(command())
