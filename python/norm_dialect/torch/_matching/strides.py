"""Gives the results of norms, and of whole graphs, the strides that eager has.

Our operators keep the layout of their input. Eager's kernels each have a rule of
their own, which changes with the device, the type and the release, and which fake
tensors do not follow. So eager itself is asked, once for each layout.
"""

from __future__ import annotations

import functools
import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import torch
from torch.fx import Graph, Node

from .. import _layout
from .._call import PIN, RELAYOUT, library
from .._graph import insert, is_alias, value
from .spellings import FUNCTIONS, example

aten = torch.ops.aten

_FUNCTIONS = {f"{f.__module__}.{f.__name__}": f for f in FUNCTIONS}
# These address their operand's memory, and not its elements.
_STRIDED = (aten.as_strided.default, aten.as_strided_scatter.default)


@dataclass(frozen=True)
class _Example:
    sizes: tuple[Any, ...]
    strides: tuple[Any, ...]
    dtype: torch.dtype
    device: torch.device

    @staticmethod
    def of(tensor: torch.Tensor) -> _Example:
        sizes = tuple(map(_layout.hint, tensor.shape))
        strides = tuple(map(_layout.hint, tensor.stride()))
        return _Example(sizes, strides, tensor.dtype, tensor.device)

    def allocate(self) -> torch.Tensor:
        return torch.empty_strided(
            self.sizes, self.strides, dtype=self.dtype, device=self.device
        )


def describe_call(node: Node) -> tuple[str, list[Node]]:
    """Returns a call in Dynamo's graph as text, and the tensors that it reads."""
    tensors: list[Node] = []

    def describe(argument: Any) -> Any:
        if not isinstance(argument, Node):
            # A number that depends on data has no say in a layout.
            return argument.node.hint or 0
        if not isinstance(example(argument), torch.Tensor):
            return example(argument)
        tensors.append(argument)
        return {"tensor": len(tensors) - 1}

    name = f"{node.target.__module__}.{node.target.__name__}"
    return json.dumps([name, node.args, node.kwargs], default=describe), tensors


@functools.cache
def _ask_eager(
    call: str, examples: Sequence[_Example], device: str, autocast: torch.dtype | None
) -> list[int] | None:
    """Returns the memory order of the result, or None if eager has no result."""

    def allocate(entry: dict[str, Any]) -> Any:
        return examples[entry["tensor"]].allocate() if "tensor" in entry else entry

    def run() -> list[int]:
        name, arguments, named = json.loads(call, object_hook=allocate)
        with torch.autocast(device, autocast, enabled=autocast is not None):
            return _layout.exact_order(_FUNCTIONS[name](*arguments, **named))

    # All that traces the graph is local to this thread.
    with ThreadPoolExecutor(1) as pool:
        try:
            return pool.submit(run).result()
        except RuntimeError:
            # Inductor too takes more mixtures of types than eager does.
            return None


def _lay_out(output: torch.Tensor, order: list[int] | None) -> torch.Tensor:
    if order is None or _layout.is_dense(output, order):
        return output
    return RELAYOUT(output, order)


def _like_call(
    output: torch.Tensor, call: str, tensors: list[torch.Tensor]
) -> torch.Tensor:
    device, autocast = output.device.type, None
    if torch.is_autocast_enabled(device):
        autocast = torch.get_autocast_dtype(device)
    examples = tuple(map(_Example.of, tensors))
    return _lay_out(output, _ask_eager(call, examples, device, autocast))


def _like(output: torch.Tensor, original: torch.Tensor) -> torch.Tensor:
    return _lay_out(output, _layout.exact_order(original))


# These stand in Dynamo's graph, whose examples have the strides of fake tensors.
# They run when it is traced again, with the true strides of the norms before them.
library.define("like_call(Tensor output, str call, Tensor[] tensors) -> Tensor")
library.define("like(Tensor output, Tensor original) -> Tensor")
library.impl("like_call", _like_call, "CompositeImplicitAutograd")
library.impl("like", _like, "CompositeImplicitAutograd")

LIKE_CALL = torch.ops.norm.like_call.default
LIKE = torch.ops.norm.like.default


def _is_dense(node: Node) -> bool:
    return _layout.is_dense(value(node), _layout.exact_order(value(node)))


def _is_laid_out(node: Any) -> bool:
    tensor = value(node)
    is_strided = isinstance(tensor, torch.Tensor) and tensor.layout == torch.strided
    return is_strided and _layout.has_hints(tensor)


def _find_exposed(graph: Graph) -> list[Node]:
    """Returns the views that show the strides of their base."""
    output = graph.output_node()
    visible = output.meta.get("user_visible_output_idxs", ())
    nodes = [output.args[0][index] for index in visible]
    for target in _STRIDED:
        readers = graph.find_nodes(op="call_function", target=target)
        nodes += [reader.args[0] for reader in readers]
    return [node for node in nodes if _is_laid_out(node) and not _is_dense(node)]


def pin_bases(graph: Graph) -> None:
    """Makes Inductor store the base of each exposed view as it was traced.

    By itself it keeps only the order of a view's strides. If the base lies
    otherwise, as it may behind our calls, the view becomes a dense copy.
    """
    for base in _find_exposed(graph):
        while is_alias(base) and base.target is not RELAYOUT:
            base = base.args[0]
        is_fresh = base.op == "call_function" and _is_laid_out(base)
        is_pinned = PIN in (node.target for node in (base, *base.users))
        if is_fresh and not is_pinned and _is_dense(base):
            users = list(base.users)
            pinned = insert(base, PIN, base, _layout.exact_order(value(base)))
            base.append(pinned)
            for user in users:
                user.replace_input_with(base, pinned)
