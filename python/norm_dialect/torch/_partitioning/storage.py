"""Predicts how Inductor will lay out the tensors of a graph.

The graph has eager's strides, but Inductor may run the convolutions channels-last,
and what follows them then lies otherwise. A wrong guess costs a copy.
"""

from __future__ import annotations

import torch
from torch.fx import Graph, Node

from .. import _layout
from .._call import RELAYOUT
from .._emitting.nodes import RESHAPES, find_formula
from .._graph import value
from .._private import GraphLowering

aten = torch.ops.aten

CHANNELS_LAST = [0, 2, 3, 1]
# How many nodes back a convolution or a call is looked for.
_MAX_DEPTH = 12


class Storage:
    def __init__(self, graph: Graph, trains: bool):
        self.channels_last = GraphLowering.decide_layout_opt(
            graph.owning_module, is_inference=not trains
        )

    def predict(self, node: Node, depth: int = _MAX_DEPTH) -> torch.Tensor:
        """Returns the example with the strides that Inductor will really have."""
        traced = value(node)
        if node.target is RELAYOUT:
            return self.predict(node.args[0], depth)
        if not (self.channels_last and depth):
            return traced
        if node.target is aten.convolution.default and traced.dim() == 4:
            return _layout.empty(traced, traced.shape, CHANNELS_LAST, traced.dtype)
        if (source := _find_source(node)) is None:
            return traced
        stored = self.predict(source, depth - 1)
        if _layout.same_strides(stored, value(source)):
            return traced
        if node.target is aten.permute.default:
            return stored.permute(node.args[1])
        if node.target in RESHAPES:
            return stored.reshape(traced.shape)
        order = _layout.memory_order(stored)
        return _layout.empty(traced, traced.shape, order, traced.dtype)


def _find_source(node: Node) -> Node | None:
    """Returns the operand whose layout `node` follows."""
    if node.target is aten.permute.default or node.target in RESHAPES:
        return node.args[0]
    for operand in node.all_input_nodes if find_formula(node) else ():
        if _layout.same_sizes(value(operand).shape, value(node).shape):
            return operand
    return None
