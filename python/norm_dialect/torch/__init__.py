"""The backend of `torch.compile`. Importing this defines `torch.ops.norm`.

A graph passes through two stages:

1. In Dynamo's graph, where norms are still whole, `_matching` replaces each by an
   operator of `_operators`, which has a gradient.
2. In the forward and the backward graph that reach Inductor, `_partitioning`
   replaces each operator and its neighbours by one `norm::call` of an MLIR
   function, which `_emitting` writes. It hands back those that Inductor runs faster.

At the end, `_launch` turns each call into a line of Inductor's code. `_eager` runs
both stages on a single layer, which it traces itself.

PyTorch has by stage 2 applied autocast and autograd, removed mutation and fixed
every stride, so that stage sees only pure functions of known layouts.
"""

import torch

if torch.__version__ < (2, 11):
    raise ImportError(f"norm_dialect needs PyTorch 2.11, not {torch.__version__}")

from ._backend import backend, inductor_options
from ._eager.patch import patch, unpatch
from ._explain import explain
from ._report import Report
from ._sync import SyncBatchNorm, convert_sync_batchnorm

__all__ = [
    "Report",
    "SyncBatchNorm",
    "backend",
    "convert_sync_batchnorm",
    "explain",
    "inductor_options",
    "patch",
    "unpatch",
]
