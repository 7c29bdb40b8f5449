"""Makes one norm of those whose outputs a `cat` joins, so that what follows fuses.

The `cat` moves before the norm, which reads the pieces where they lie. The weights
become a tensor that changes along the joined axis.
"""

from __future__ import annotations

import operator

import torch
from torch.fx import Graph, Node

from .. import _layout
from .._call import RELAYOUT
from .._emitting import nodes
from .._graph import CAST, erase, insert, restore_layout, value
from .._kinds import KINDS
from .memory import is_in_memory, needs_memory
from .streams import get_context

aten = torch.ops.aten

MERGED = "norm_merged"
"""In the `meta` of such a norm: the nodes that it stands for."""

_KIND = KINDS["rms_norm"]
# The weights are read once for each head. With fewer, that would be a pass of its own.
_MIN_REUSE = 4


def _find_norm(piece: Node) -> Node | None:
    """Returns the norm of a stored tensor, if `piece` is all that is read of it."""
    if piece.target is RELAYOUT and len(piece.users) == 1:
        piece = piece.args[0]
    if piece.target is not operator.getitem or piece.args[1] or len(piece.users) > 1:
        return None
    norm = piece.args[0]
    if norm.target is not _KIND.operator or len(norm.users) > 1:
        return None
    return norm if norm.args[1] and is_in_memory(norm.args[0]) else None


def _describe(norm: Node) -> object:
    return (
        [value(each).dtype for each in norm.args[:2]],
        norm.args[2:],
        get_context(norm),
    )


def _merge(cat: Node, norms: list[Node], axis: int) -> None:
    call, rank = _KIND.bind(norms[0].args), value(cat).dim()
    x = insert(cat, aten.cat.default, [norm.args[0] for norm in norms], axis)
    tables = []
    for norm in norms:
        shape = [value(norm.args[0]).size(axis), *[1] * (rank - axis - 2), -1]
        tables.append(insert(cat, aten.expand.default, norm.args[1], shape))
    weights = insert(cat, aten.cat.default, tables, 0)
    wide = _KIND.compute_type({name: value(each) for name, each in call.items()})
    bare = call | {"input": x, "weight": None, "dtype": wide}
    merged = insert(cat, _KIND.operator, *_KIND.unbind(bare))
    merged.meta = norms[0].meta | merged.meta | {MERGED: norms}
    y = insert(cat, aten.mul.Tensor, insert(cat, operator.getitem, merged, 0), weights)
    if value(y).dtype != call["dtype"]:
        y = insert(cat, CAST, y, call["dtype"])
    cat.replace_all_uses_with(restore_layout(cat, y, cat))
    erase(cat)


def merge_norms(graph: Graph) -> None:
    cats = graph.find_nodes(op="call_function", target=aten.cat.default)
    for cat in filter(nodes.is_static_concat, cats):
        norms = [*filter(None, map(_find_norm, cat.args[0]))]
        if len({*norms}) < len(cat.args[0]) or any(map(needs_memory, cat.users)):
            continue
        whole, call = value(cat), _KIND.bind(norms[0].args)
        axis = nodes.get_axis(cat, 1, whole.dim())
        table = whole.size(axis) * whole.size(-1)
        if (
            call["dims"] == 1
            and axis < whole.dim() - 1
            and (_layout.hint(whole.numel() // table) or 0) >= _MIN_REUSE
            and all(_describe(norm) == _describe(norms[0]) for norm in norms)
            and get_context(cat) == get_context(norms[0])
        ):
            _merge(cat, norms, axis)
