"""Reads and edits ATen graphs."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from typing import Any

import torch
from torch.fx import GraphModule, Node

from . import _layout
from ._call import RELAYOUT

CAST = torch.ops.prims.convert_element_type.default


def value(node: Any) -> Any:
    return node.meta.get("val") if isinstance(node, Node) else node


def walk(module: GraphModule) -> Iterator[Node]:
    """Yields the nodes of a graph and of its parts, such as checkpoints."""
    for part in module.modules():
        if isinstance(part, GraphModule):
            yield from part.graph.nodes


def is_view(node: Node) -> bool:
    return node.target is RELAYOUT or getattr(node.target, "is_view", False)


def is_alias(node: Node) -> bool:
    """Whether `node` is a view, or one of several that an operator returns."""
    return is_view(node.args[0] if node.target is operator.getitem else node)


def insert(before: Node, target: Any, *arguments: Any, **named: Any) -> Node:
    """The new node has the annotations of `before`, and so its context."""
    with before.graph.inserting_before(before):
        node = before.graph.call_function(target, arguments, named)
    node.meta["val"] = target(*torch.fx.map_arg(arguments, value), **named)
    if "custom" in before.meta:
        node.meta["custom"] = dict(before.meta["custom"])
    return node


def erase(node: Node) -> None:
    """Erases `node`, which nothing reads, and all that was computed for it alone."""
    operands = node.all_input_nodes
    node.graph.erase_node(node)
    for operand in sorted(operands, reverse=True):
        is_kept = operand._erased or operand.users or operand.is_impure()
        # A method of a tensor may write to it, and still pass for pure.
        if not (is_kept or str(operand.target).endswith("_")):
            erase(operand)


def restore_layout(before: Node, new: Node, old: Node) -> Node:
    """Returns `new` with the strides that the users of `old` were traced with."""
    order = _layout.exact_order(value(old))
    if _layout.is_dense(value(new), order):
        return new
    return insert(before, RELAYOUT, new, order)
