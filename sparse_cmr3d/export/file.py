"""Tracing a model with the plain operators, and translating the trace to ONNX."""

import json
import traceback
from pathlib import Path

import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass, InlinePass, RemoveUnusedNodesPass
from onnxscript.optimizer import fold_constants
from torch.export import Dim, ExportedProgram

from sparse_cmr3d import __version__
from sparse_cmr3d.errors import InputError, check_fraction
from sparse_cmr3d.export.pipeline import Pipeline
from sparse_cmr3d.export.translations import OPSET, TRANSLATIONS
from sparse_cmr3d.model_file import ModelFile
from sparse_cmr3d.ops.dispatch import backend


def to_onnx(model: ModelFile, threshold: float | None = None) -> bytes:
    """The file's content. It lists the objects above the threshold, by default the model's own."""
    threshold = check_fraction(model.threshold if threshold is None else threshold)
    try:
        program = torch.onnx.export(
            _trace(Pipeline(model, threshold), 6 if model.preprocess.color else 3),
            input_names=["points"],
            output_names=["boxes", "scores", "labels"],
            opset_version=OPSET,
            custom_translation_table=TRANSLATIONS,
            optimize=False,  # its rewriting takes `x + 1e-8` for `x`
            verbose=False,
        )
    except (RuntimeError, TypeError) as error:
        raise InputError(f"the model cannot be exported: {_cause(error)}") from error
    assert program is not None
    file = program.model
    InlinePass()(file)
    fold_constants(file)
    RemoveUnusedNodesPass()(file)
    ClearMetadataAndDocStringPass()(file)  # stack traces, with the paths of the exporting machine
    for values, length in ((file.graph.inputs, "N"), (file.graph.outputs, "K")):
        for value in values:
            assert value.shape is not None
            value.shape = type(value.shape)([length, *value.shape[1:]])
    file.producer_name, file.producer_version = "sparse_cmr3d", __version__
    file.metadata_props.update(classes=json.dumps(model.classes), threshold=str(threshold))
    return program.model_proto.SerializeToString()


def _trace(pipeline: Pipeline, columns: int) -> ExportedProgram:
    """A trace runs on shapes alone, so the example's values do not matter."""
    with backend("plain"), torch.no_grad():
        example = (torch.empty(1000, columns),)
        return torch.export.export(pipeline.eval(), example, dynamic_shapes=({0: Dim.DYNAMIC},))


def _cause(error: BaseException) -> str:
    """The first line of the error behind it all, and the last line outside torch that led to it."""
    while error.__cause__:
        error = error.__cause__
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if "torch" not in Path(frame.filename).parts]
    place = f" (at `{own[-1].line}`, {own[-1].filename}:{own[-1].lineno})" if own else ""
    return str(error).strip().partition("\n")[0] + place
