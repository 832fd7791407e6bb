"""Hydra configuration: load it as ``pkg://sparse_cmr3d.conf``."""
