"""Rewrites the gradient of a rotation as the `cat` that the compiler knows.

Autograd puts the gradient of each slice into zeros, and adds those up.
"""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch.fx import Graph, Node

from .. import _layout
from .._emitting import nodes
from .._graph import insert, restore_layout, value

aten = torch.ops.aten


class _Scatter(NamedTuple):
    positions: range
    axis: int
    piece: Node


def _find_scatter(node: object) -> _Scatter | None:
    if not isinstance(node, Node) or node.target is not aten.slice_scatter.default:
        return None
    zeros, piece = node.args[:2]
    axis = nodes.get_axis(node, 2, value(node).dim())
    length = _layout.static(value(node).size(axis))
    if not length or len(node.all_input_nodes) > 2 or len(node.users) > 1:
        return None
    if not nodes.is_fill(zeros) or zeros.args[1] != 0:
        return None
    positions = range(length)[slice(*(nodes.get_argument(node, i) for i in (3, 4, 5)))]
    return _Scatter(positions, axis, piece)


def join_scatters(graph: Graph) -> None:
    for node in graph.find_nodes(op="call_function", target=aten.add.Tensor):
        found = sorted(
            filter(None, map(_find_scatter, node.args)),
            key=lambda each: each.positions.start,
        )
        if len(found) != 2 or node.kwargs:
            continue
        (front, back), total = found, value(node)
        is_alike = all(
            _layout.same_sizes(value(term).shape, total.shape)
            and value(each.piece).dtype == total.dtype
            for term, each in zip(node.args, found, strict=True)
        )
        middle, axis = back.positions.start, front.axis
        if (
            is_alike
            and axis == back.axis
            and front.positions == range(middle)
            and back.positions == range(middle, int(total.size(axis)))
        ):
            cat = insert(node, aten.cat.default, [front.piece, back.piece], axis)
            node.replace_all_uses_with(restore_layout(node, cat, node))
            for dead in (node, *node.args):
                graph.erase_node(dead)
