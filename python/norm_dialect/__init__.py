"""A compiler for normalization layers, and a backend for `torch.compile`.

`compile` needs only numpy, and jaxlib for StableHLO. The functions for PyTorch
import it when used.
"""

from __future__ import annotations

from importlib import import_module
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from ._compiler import CompileError
from ._function import Function, compile
from ._stablehlo import stablehlo_to_linalg

if TYPE_CHECKING:
    from .torch import (
        SyncBatchNorm,
        convert_sync_batchnorm,
        explain,
        inductor_options,
        patch,
        unpatch,
    )

__all__ = [
    "CompileError",
    "Function",
    "SyncBatchNorm",
    "compile",
    "convert_sync_batchnorm",
    "explain",
    "inductor_options",
    "patch",
    "stablehlo_to_linalg",
    "unpatch",
]
__version__ = version("norm-dialect")


def __getattr__(name: str) -> Any:
    if name in ("functional", "nn"):
        return import_module(f".{name}", __name__)
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from . import torch

    return getattr(torch, name)
