"""Turns a PyTorch module into linalg or TOSA with torch-mlir."""

import re
from importlib.metadata import version
from typing import Any

import torch
from torch_mlir import fx
from torch_mlir.extras.fx_decomp_util import get_decomposition_table

from bench.models.zoo import Model

DIALECTS = {"linalg": "linalg-on-tensors", "tosa": "tosa"}
# torch.export takes an extent of 1 for a constant.
DYNAMIC_BATCH = 2


def producer() -> str:
    return f"torch-mlir {version('torch-mlir')} with PyTorch {torch.__version__}"


def export(model: Model, dialect: str, batch: int | None) -> Any:
    """Returns the MLIR module. `batch` is None for a dynamic one."""
    # The importer looks for buffers in the state dictionary.
    for layer in model.module.modules():
        layer._non_persistent_buffers_set.clear()
    inputs = model.inputs(batch or DYNAMIC_BATCH)
    shapes = torch.export.ShapesCollection()
    if batch is None:
        for tensor in inputs:
            if tensor.shape[:1] == (DYNAMIC_BATCH,):
                shapes[tensor] = {0: torch.export.Dim.DYNAMIC}
    # PyTorch's decomposition of GroupNorm imports only with static shapes.
    # torch-mlir has one of its own.
    table = {
        op: rule
        for op, rule in get_decomposition_table().items()
        if batch or op != torch.ops.aten.native_group_norm.default
    }
    with torch.no_grad():
        program = torch.export.export(model.module, inputs, dynamic_shapes=shapes)
        return fx.export_and_import(
            program, output_type=DIALECTS[dialect], decomposition_table=table
        )


def to_text(module: Any, *, weights: bool) -> str:
    """Without `weights`, only the integer constants keep their data."""
    text = str(module)
    if not weights:
        text = re.sub(r'\n +torch_tensor_[\w.]*float\w*: "0x\w*",?', "", text)
    return re.sub(r",(\n +}\n)", r"\1", text)
