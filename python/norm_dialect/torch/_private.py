"""All that the backend takes from PyTorch's private modules.

Any release may move these, so no other file imports one.
"""

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._guards import detect_fake_mode
from torch._inductor import config, inductor_prims, ir, lowering
from torch._inductor.custom_graph_pass import CustomGraphPass
from torch._inductor.decomposition import select_decomp_table
from torch._inductor.fx_passes.post_grad import remove_noop_ops
from torch._inductor.fx_passes.replace_random import replace_random_passes
from torch._inductor.graph import GraphLowering
from torch._inductor.virtualized import V
from torch._subclasses import FakeTensor
from torch._subclasses.fake_tensor import unset_fake_temporarily

__all__ = [
    "CustomGraphPass",
    "FakeTensor",
    "GraphLowering",
    "V",
    "aot_autograd",
    "config",
    "detect_fake_mode",
    "inductor_prims",
    "ir",
    "lowering",
    "remove_noop_ops",
    "replace_random_passes",
    "select_decomp_table",
    "unset_fake_temporarily",
]

EXTENSION_PATH = torch._C.__file__
AUTOGRAD_FUNCTIONS = torch._C._autograd
Inductor = torch._TorchCompileInductorWrapper
RecordFunction = torch._C._profiler._RecordFunctionFast


def is_under_transform() -> bool:
    return torch._C._functorch.peek_interpreter_stack() is not None


def find_process_group(name: str) -> object:
    return torch.distributed.distributed_c10d._resolve_process_group(name)


def reset_cuda_graphs() -> None:
    from torch._inductor.cudagraph_trees import reset_cudagraph_trees

    reset_cudagraph_trees()
