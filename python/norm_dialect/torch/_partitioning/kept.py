"""Keeps backward from computing again what may be computed only once.

A checkpoint or a memory budget lets the partitioner repeat any operator. That would
update running statistics twice, start a collective on some ranks alone, or change
the bits that a gradient compares.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import torch
from torch.fx import Graph, Node
from torch.utils.checkpoint import CheckpointPolicy

from .._call import library
from .._graph import CAST, insert, is_alias, value
from .._operators import OPERATORS
from .streams import get_context

aten = torch.ops.aten

# The partitioner heeds MUST_SAVE only on a single tensor that forward needs. This
# returns its input, and makes forward need the `others`.
library.define("keep(Tensor input, Tensor[] others) -> Tensor")
torch.library.register_fake("norm::keep", lambda x, _: torch.empty_like(x), lib=library)

_KEEP = torch.ops.norm.keep.default
_REPEATS = (CheckpointPolicy.MUST_RECOMPUTE, CheckpointPolicy.PREFER_RECOMPUTE)
# Their gradient goes to the elements that equal the result.
_SELECTIONS = (
    *(aten.amax.default, aten.amin.default, aten.max.default, aten.min.default),
    *(aten.median.default, aten.nanmedian.default),
    *(aten.scatter_reduce.two, aten.index_reduce.default),
)
# Any kernel computes these to the same bits.
_EXACT = (CAST, aten.abs.default, aten.gather.default, aten.index.Tensor)
_WITHOUT_UPDATE = {"running_mean": None, "running_var": None, "momentum": 0.0}


def _find_norms(graph: Graph) -> list[Node]:
    return [node for node in graph.nodes if node.target in OPERATORS]


def _drop_update(norm: Node) -> tuple[Any, ...] | None:
    """Returns the arguments without running statistics, if there are any."""
    kind = OPERATORS[norm.target]
    call = kind.bind(norm.args)
    return kind.unbind(call | _WITHOUT_UPDATE) if call.get("running_mean") else None


def split_updates(graph: Graph) -> None:
    """Leaves a BatchNorm only its running statistics, and a twin the rest.

    A checkpoint or a memory budget then repeats the twin in backward.
    """
    for norm in _find_norms(graph):
        if (arguments := _drop_update(norm)) is None:
            continue
        twin = insert(norm, norm.target, *arguments)
        twin.meta = norm.meta | twin.meta
        norm.append(twin)
        for result in list(norm.users):
            if result.args[1] < len(value(twin)):
                result.replace_input_with(norm, twin)
            else:
                result.meta.pop("recompute", None)
        norm.meta.pop("recompute", None)


def merge_updates(graph: Graph) -> None:
    """Undoes `split_updates` in the forward graph."""
    updates: dict[Any, Node] = {}
    for norm in _find_norms(graph):
        context = norm.target, get_context(norm)
        if arguments := _drop_update(norm):
            updates[context, arguments] = norm
        elif update := updates.pop((context, norm.args), None):
            norm.replace_all_uses_with(update)
            graph.erase_node(norm)


def _keep(before: Node, node: Node, others: Sequence[Node] = ()) -> Node:
    """Keeps backward from computing `node` again."""
    users, kept = list(node.users), insert(before, _KEEP, node, list(others))
    kept.meta["recompute"] = CheckpointPolicy.MUST_SAVE
    for user in users:
        user.replace_input_with(node, kept)
    return kept


def keep_collectives(graph: Graph) -> None:
    """Keeps a memory budget from repeating a collective, outside a checkpoint.

    Each rank would choose by its own batch size, and wait for the others in vain.
    """
    for norm in _find_norms(graph):
        kind = OPERATORS[norm.target]
        is_chosen = "recompute" in norm.meta or _drop_update(norm)
        if not kind.is_collective or "grad_output" in kind.names or is_chosen:
            continue
        statistics: list[Node] = []
        for result in sorted(norm.users, key=lambda node: node.args[1], reverse=True):
            others = statistics if result.args[1] == 0 else ()
            statistics.append(_keep(norm, result, others))
        for node in (*reversed(statistics), *norm.users):
            norm.append(node)


def _list_sources(node: Node) -> list[Node]:
    """Returns the tensors that `node` follows from exactly, the earliest first."""
    sources = [node]
    while is_alias(sources[0]) or sources[0].target in _EXACT:
        sources.insert(0, sources[0].args[0])
    return [source for source in sources if torch.is_tensor(value(source))]


def _is_repeated(node: Node) -> bool:
    """Whether a checkpoint repeats it. What a later checkpoint reads is saved."""
    own = node.meta.get("ac_graph_id", 0)
    return node.meta.get("recompute") in _REPEATS and all(
        user.meta.get("ac_graph_id", 0) <= own for user in node.users
    )


def keep_compared(graph: Graph) -> None:
    """Keeps backward from looking for a saved maximum in a tensor that it repeats.

    Another kernel may give that tensor other last bits, and then nothing is equal.
    """
    for test in graph.find_nodes(op="call_function", target=aten.eq.Tensor):
        for wanted, among in itertools.permutations(test.all_input_nodes, 2):
            selection = _list_sources(wanted)[0]
            if selection.target not in _SELECTIONS or _is_repeated(selection):
                continue
            # Inductor may leave out the rounding of a cast that it repeats.
            searched = min(_list_sources(among), key=lambda n: value(n).itemsize)
            if searched.op != "placeholder" and searched.target is not _KEEP:
                searched.append(_keep(searched, searched))


def release_kept(graph: Graph) -> None:
    """Undoes `keep_collectives` and `keep_compared` once the graph is partitioned."""
    for kept in graph.find_nodes(op="call_function", target=_KEEP):
        kept.replace_all_uses_with(kept.args[0])
        graph.erase_node(kept)
