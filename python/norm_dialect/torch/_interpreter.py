"""The backend without Inductor's code generation."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from functorch.compile import make_boxed_func, min_cut_rematerialization_partition
from torch.fx import GraphModule

from ._backend import prepare_backward
from ._graph import value
from ._matching.match import take_norms
from ._matching.placements import UNEVEN
from ._matching.spellings import example
from ._options import Options
from ._partitioning.fuse import fuse_norms
from ._private import (
    V,
    aot_autograd,
    detect_fake_mode,
    remove_noop_ops,
    replace_random_passes,
    select_decomp_table,
)
from ._report import Report, Taken, describe_tensor
from ._sharded import normalize_shards


class Interpreter:
    """The backend with eager PyTorch in the place of Inductor's code generation.

    The graphs are Inductor's, so the same norms are taken with the same neighbours.
    """

    def __init__(
        self,
        options: Options,
        report: Report,
        check: Callable[..., None] = lambda *graphs: None,
    ):
        """`check` sees the forward graph, and any backward one, after fusion."""
        self._options, self._report, self._check = options, report, check

    def __call__(self, module: GraphModule, inputs: Sequence[Any]) -> Any:
        if not take_norms(module, self._options, self._report):
            return module
        if any(UNEVEN in node.meta for node in module.graph.nodes):
            for norm in module.graph.find_nodes(
                op="call_function", target=normalize_shards
            ):
                x = describe_tensor(example(norm.args[2]))
                self._report.add(Taken(f"sync_{norm.args[0]}", "", x, (), "", ()))
            return module

        def fuse(part: GraphModule) -> GraphModule:
            fuse_norms(part.graph, self._options, self._report)
            part.recompile()
            return part

        def infer(graph: GraphModule, _: Any) -> Any:
            remove_noop_ops(graph.graph)
            self._check(fuse(graph).graph)
            return make_boxed_func(graph)

        def partition(joint: GraphModule, *rest: Any, **named: Any) -> tuple[Any, ...]:
            # Backward is otherwise compiled only once it runs.
            remove_noop_ops(joint.graph)
            with V.set_fake_mode(detect_fake_mode([*map(value, joint.graph.nodes)])):
                replace_random_passes(joint)
            prepare_backward(self._options, joint.graph)
            parts = min_cut_rematerialization_partition(
                joint, *rest, compiler="inductor", **named
            )
            forward, backward = map(fuse, parts)
            self._check(forward.graph, backward.graph)
            return forward, backward

        return aot_autograd(
            fw_compiler=lambda part, _: make_boxed_func(part),
            inference_compiler=infer,
            partition_fn=partition,
            decompositions=select_decomp_table(),
            keep_inference_input_mutations=True,
        )(module, inputs)
