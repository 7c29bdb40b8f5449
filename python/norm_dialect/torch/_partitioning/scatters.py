"""Rewrites two slices that fill a tensor as the `cat` that the compiler knows.

Autograd puts the gradient of each slice of a rotation into zeros, and adds those up.
A model may also write the halves of a rotation into an empty tensor.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import torch
from torch.fx import Graph, Node

from .. import _layout
from .._emitting import nodes
from .._graph import CAST, erase, insert, restore_layout, value

aten = torch.ops.aten


class _Scatter(NamedTuple):
    positions: range
    axis: int
    node: Node


def _find_scatter(node: object) -> _Scatter | None:
    if not isinstance(node, Node) or node.target is not aten.slice_scatter.default:
        return None
    axis = nodes.get_axis(node, 2, value(node).dim())
    length = _layout.static(value(node).size(axis))
    if not length or len(node.all_input_nodes) > 2:
        return None
    bounds: list[Any] = [nodes.get_argument(node, index) for index in (3, 4, 5)]
    return _Scatter(range(length)[slice(*bounds)], axis, node)


def _is_sum(node: object) -> bool:
    """Whether it adds two tensors of its own shape and type."""
    if not isinstance(node, Node) or node.target is not aten.add.Tensor or node.kwargs:
        return False
    total = value(node)
    terms = [*filter(torch.is_tensor, map(value, node.all_input_nodes))]
    return len(terms) == 2 and all(
        _layout.same_sizes(term.shape, total.shape) and term.dtype == total.dtype
        for term in terms
    )


def _is_into_zeros(scatter: _Scatter) -> bool:
    zeros = scatter.node.args[0]
    return len(scatter.node.users) == 1 and nodes.is_fill(zeros) and zeros.args[1] == 0


def _get_piece(before: Node, scatter: _Scatter) -> Node:
    """Drops what an assignment reads of the tensor that it overwrites."""
    piece, dtype = scatter.node.args[1], value(scatter.node).dtype
    if piece.target is aten.copy.default and _layout.same_sizes(
        value(piece).shape, value(piece.args[1]).shape
    ):
        is_local = value(piece).device == value(piece.args[1]).device
        piece = piece.args[1] if is_local else piece
    return piece if value(piece).dtype == dtype else insert(before, CAST, piece, dtype)


def _join(before: Node, scatters: list[_Scatter]) -> Node | None:
    """Returns the whole tensor, if they are its halves or its pairs."""
    if len(scatters) != 2 or scatters[0].axis != scatters[1].axis:
        return None
    front, back = sorted(scatters, key=lambda each: each.positions.start)
    axis, shape = front.axis, [*map(_layout.static, value(before).shape)]
    whole, middle = range(shape[axis] or 0), len(front.positions)
    positions = front.positions, back.positions
    are_pairs = positions == (whole[::2], whole[1::2]) and len(whole) % 2 == 0
    are_halves = positions == (whole[:middle], whole[middle:])
    # A reshape can find one size by itself.
    if not (are_halves or (are_pairs and shape.count(None) < 2)):
        return None
    pieces = [_get_piece(before, each) for each in (front, back)]
    if are_halves:
        return insert(before, aten.cat.default, pieces, axis)
    pieces = [insert(before, aten.unsqueeze.default, p, axis + 1) for p in pieces]
    pairs = insert(before, aten.cat.default, pieces, axis + 1)
    sizes = [-1 if size is None else size for size in shape]
    return insert(before, aten.reshape.default, pairs, sizes)


def _join_sum(node: Node) -> Node | None:
    """A third term may come between the two, since each adds 0 where it is not."""
    inner = [term for term in node.args if _is_sum(term) and len(term.users) == 1]
    terms = [term for term in node.args if term not in inner[:1]]
    terms += inner[0].args if inner else ()
    found = [*filter(_is_into_zeros, filter(None, map(_find_scatter, terms)))]
    if new := _join(node, found):
        for term in terms:
            if term not in (each.node for each in found):
                new = insert(node, aten.add.Tensor, term, new)
    return new


def join_scatters(graph: Graph) -> None:
    for node in list(graph.nodes):
        if _is_sum(node):
            new = _join_sum(node)
        elif outer := _find_scatter(node):
            new = _join(node, [outer, *filter(None, [_find_scatter(node.args[0])])])
        else:
            continue
        if new:
            node.replace_all_uses_with(restore_layout(node, new, node))
            erase(node)
