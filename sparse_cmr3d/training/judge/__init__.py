"""Training the network that judges a scan's frame: ``python -m sparse_cmr3d.training.judge``."""
