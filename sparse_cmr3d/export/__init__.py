"""A model as one ONNX file, from points to boxes."""

from sparse_cmr3d.export.file import to_onnx

__all__ = ["to_onnx"]
