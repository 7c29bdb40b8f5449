"""torch.compile as a peer. It compiles out of turn, and tunes in its turn."""

from collections.abc import Callable
from contextlib import ExitStack
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import torch
from torch._functorch import config as autograd_config
from torch._inductor.compile_fx import compile_fx

from bench import turns
from bench.peers import pytorch
from bench.peers.pytorch import Forward, Tensors
from bench.workloads import Workload

if find_spec("triton"):
    import triton

    # Coordinate descent compiles a kernel between any two timings.
    triton.compile = turns.device_unused()(triton.compile)


def compile_function(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    """`name` is that of a peer, or "norm" or "invariant" for our backend."""
    torch.compiler.reset()
    tuned = name == "inductor_tuned"
    options = {"coordinate_descent_tuning": tuned, "compile_threads": 1}
    out_of_turn = ExitStack()

    def backend(graph: torch.fx.GraphModule, inputs: list[torch.Tensor]) -> Any:
        with autograd_config.patch(force_non_lazy_backward_lowering=True):
            if name in ("norm", "invariant"):
                mode = {"norm.batch_invariant": name == "invariant"}
                ours = import_module("norm_dialect.torch").backend
                compiled = ours(graph, inputs, options=options | mode)
            else:
                compiled = compile_fx(graph, inputs, config_patches=options)
        out_of_turn.close()
        return compiled

    compiled = torch.compile(function, fullgraph=True, dynamic=False, backend=backend)
    is_first = True

    def run(*arguments: Any) -> Any:
        nonlocal is_first
        with out_of_turn:
            if is_first:
                out_of_turn.enter_context(turns.device_unused())
            is_first = False
            return compiled(*arguments)

    return run


def create(w: Workload, name: str) -> Forward:
    def forward(t: Tensors) -> Tensors:
        return pytorch.forward(w, t)

    return compile_function(forward, name)
