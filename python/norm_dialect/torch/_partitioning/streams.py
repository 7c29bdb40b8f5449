"""The streams and memory pools of an ATen graph."""

from __future__ import annotations

import operator
from typing import Any

from torch.fx import Graph, Node

from .._operators import OPERATORS

# The annotations by which Inductor places a node's kernel and its buffers.
_CONTEXT = ("stream", "mempool", "mempool_device")


def get_context(node: Node) -> tuple[Any, ...]:
    """Identifies the stream that `node` runs on, and its memory pool."""
    return tuple(map(node.meta.get("custom", {}).get, _CONTEXT))


def _is_barrier(node: Node) -> bool:
    """A barrier's arguments: the nodes it waits for, an event, what it passes on."""
    return getattr(node.target, "__name__", "") == "control_deps"


def is_synchronization(node: Node) -> bool:
    """Whether `node` orders streams, so that no work may move across it."""
    return _is_barrier(node) or getattr(node.target, "namespace", "") == "streams"


def _stop_waiting(node: Node) -> None:
    for barrier in list(filter(_is_barrier, node.users)):
        if others := tuple(other for other in barrier.args[0] if other is not node):
            barrier.update_arg(0, others)


def _is_only_awaited(node: Node) -> bool:
    source = node.args[0] if node.target is operator.getitem else node
    if node.op != "call_function" or node.is_impure() or is_synchronization(source):
        return False
    return all(_is_barrier(user) and node not in user.args for user in node.users)


def trim_barriers(graph: Graph) -> None:
    """Leaves a norm no users but its results, and drops what only barriers keep.

    A barrier waits for every node that was traced on its stream, even a dead one.
    """
    if not any(map(_is_barrier, graph.nodes)):
        return
    for node in graph.nodes:
        if node.target in OPERATORS:
            _stop_waiting(node)
    for node in reversed(graph.nodes):
        if _is_only_awaited(node):
            _stop_waiting(node)
            if not node.users:
                graph.erase_node(node)
