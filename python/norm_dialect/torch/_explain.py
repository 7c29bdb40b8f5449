"""Reports what the backend does with a model."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch
from functorch.compile import make_boxed_func, min_cut_rematerialization_partition
from torch.fx import GraphModule

from ._backend import is_training, prepare_backward, split_options
from ._graph import value
from ._matching.match import take_norms
from ._options import Options
from ._partitioning.fuse import fuse_norms
from ._private import (
    V,
    aot_autograd,
    config,
    detect_fake_mode,
    remove_noop_ops,
    replace_random_passes,
    select_decomp_table,
)
from ._report import Report


class Interpreter:
    """The backend with eager PyTorch in the place of Inductor's code generation.

    The graphs are Inductor's, so the same norms are taken with the same neighbours.
    """

    def __init__(self, options: Options, report: Report):
        self._options, self._report = options, report

    def __call__(self, module: GraphModule, inputs: Sequence[Any]) -> Any:
        if not take_norms(module, self._options, self._report):
            return module
        trains = is_training(module, inputs)

        def fuse(part: GraphModule) -> GraphModule:
            fuse_norms(part.graph, self._options, trains, self._report)
            part.recompile()
            return part

        def infer(graph: GraphModule, _: Any) -> Any:
            remove_noop_ops(graph.graph)
            return make_boxed_func(fuse(graph))

        def partition(joint: GraphModule, *rest: Any, **named: Any) -> tuple[Any, ...]:
            # Backward is otherwise compiled only once it runs.
            remove_noop_ops(joint.graph)
            with V.set_fake_mode(detect_fake_mode([*map(value, joint.graph.nodes)])):
                replace_random_passes(joint)
            prepare_backward(self._options, joint.graph)
            parts = min_cut_rematerialization_partition(
                joint, *rest, compiler="inductor", **named
            )
            return tuple(map(fuse, parts))

        return aot_autograd(
            fw_compiler=lambda part, _: make_boxed_func(part),
            inference_compiler=infer,
            partition_fn=partition,
            decompositions=select_decomp_table(),
            keep_inference_input_mutations=True,
        )(module, inputs)


@contextlib.contextmanager
def _keeping_state(model: Any) -> Iterator[None]:
    buffers = list(model.buffers()) if isinstance(model, torch.nn.Module) else []
    saved = [buffer.clone() for buffer in buffers]
    devices = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
    torch.compiler.reset()
    try:
        with torch.random.fork_rng(devices):
            yield
    finally:
        torch.compiler.reset()
        with torch.no_grad():
            for buffer, old in zip(buffers, saved, strict=True):
                if not torch.equal(buffer, old):
                    buffer.copy_(old)


def explain(
    model: Callable[..., Any],
    *inputs: Any,
    options: Mapping[str, Any] | None = None,
    dynamic: bool | None = None,
    **named_inputs: Any,
) -> Report:
    """Prints which norms the backend takes, which it leaves and why.

    This runs the model once, and then restores its buffers and the random state.
    Like `torch._dynamo.explain`, it calls `torch.compiler.reset`. `options` and
    `dynamic` are those of `torch.compile`.
    """
    report = Report()
    ours, theirs = split_options(options)
    interpreter = Interpreter(ours, report)
    model = getattr(model, "_orig_mod", model)
    with _keeping_state(model), config.patch(theirs):
        run = torch.compile(model, backend=interpreter, dynamic=dynamic)
        run(*inputs, **named_inputs)
    print(report)
    return report
