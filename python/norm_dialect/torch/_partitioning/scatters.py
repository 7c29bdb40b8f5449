"""Rewrites the gradient of a rotation as the `cat` that the compiler knows.

Autograd puts the gradient of each slice into zeros, and adds those up.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import torch
from torch.fx import Graph, Node

from .. import _layout
from .._emitting import nodes
from .._graph import insert, restore_layout, value

aten = torch.ops.aten


class _Scatter(NamedTuple):
    positions: range
    axis: int
    node: Node


def _find_scatter(node: object) -> _Scatter | None:
    if not isinstance(node, Node) or node.target is not aten.slice_scatter.default:
        return None
    zeros = node.args[0]
    axis = nodes.get_axis(node, 2, value(node).dim())
    length = _layout.static(value(node).size(axis))
    if not length or len(node.all_input_nodes) > 2 or len(node.users) > 1:
        return None
    if not nodes.is_fill(zeros) or zeros.args[1] != 0:
        return None
    bounds: list[Any] = [nodes.get_argument(node, index) for index in (3, 4, 5)]
    return _Scatter(range(length)[slice(*bounds)], axis, node)


def _is_sum(node: object) -> bool:
    """Whether it adds two tensors of its own shape and type."""
    if not isinstance(node, Node) or node.target is not aten.add.Tensor or node.kwargs:
        return False
    total = value(node)
    return len(node.all_input_nodes) == 2 and all(
        _layout.same_sizes(term.shape, total.shape) and term.dtype == total.dtype
        for term in map(value, node.args)
    )


def _are_halves(front: _Scatter, back: _Scatter) -> bool:
    middle, whole = back.positions.start, value(front.node)
    return (
        front.axis == back.axis
        and front.positions == range(middle)
        and back.positions == range(middle, int(whole.size(front.axis)))
        and all(value(each.node.args[1]).dtype == whole.dtype for each in (front, back))
    )


def join_scatters(graph: Graph) -> None:
    """A third term may come between the two, since each adds 0 where it is not."""
    sums = graph.find_nodes(op="call_function", target=aten.add.Tensor)
    for node in filter(_is_sum, sums):
        inner = [term for term in node.args if _is_sum(term) and len(term.users) == 1]
        terms = [term for term in node.args if term not in inner[:1]]
        terms += inner[0].args if inner else ()
        found = [*filter(None, map(_find_scatter, terms))]
        found.sort(key=lambda each: each.positions.start)
        if len(found) != 2 or not _are_halves(*found):
            continue
        scatters = [each.node for each in found]
        pieces = [scatter.args[1] for scatter in scatters]
        new = insert(node, aten.cat.default, pieces, found[0].axis)
        for term in set(terms).difference(scatters):
            new = insert(node, aten.add.Tensor, term, new)
        node.replace_all_uses_with(restore_layout(node, new, node))
        for dead in (node, *inner[:1], *scatters):
            graph.erase_node(dead)
