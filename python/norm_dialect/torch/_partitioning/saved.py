"""Keeps backward from reading what may have changed since forward.

The partitioner saves an input of the graph by reference, and autograd refuses to
run backward once that has been written to. So backward may read only the inputs
that eager's does.
"""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import torch
from torch.fx import Graph, Node

from .._graph import insert, value
from .._kinds import Family
from .._operators import APPLY, OPERATORS
from .bias import PEELED
from .streams import get_context

aten = torch.ops.aten


def _find_readers(norm: Node) -> list[Node]:
    """Returns the nodes of backward that read the statistics of `norm`."""
    statistics = (result for result in norm.users if result.args[1] != 0)
    users = {user for result in statistics for user in result.users}
    return sorted(user for user in users if user.target in (APPLY, *OPERATORS))


def _find_unsaved(norm: Node) -> Iterator[Node]:
    """Yields the parameters that our backward reads, and eager's does not."""
    kind = OPERATORS[norm.target]
    call = kind.bind(norm.args)
    names = [] if kind.family is Family.ROW else ["bias"]
    # Eager's InstanceNorm saves a copy of its weight.
    if kind.family is Family.GROUP and call["groups"] == value(call["input"]).size(1):
        names.append("weight")
    read = {node for reader in _find_readers(norm) for node in reader.all_input_nodes}
    return (call[name] for name in names if call.get(name) in read)


def _list_unsaved(graph: Graph) -> Iterator[tuple[Node, list[Node]]]:
    """Yields each parameter that only our backward reads, with its readers in order."""
    for node in graph.nodes:
        if node.target in OPERATORS:
            for parameter in _find_unsaved(node):
                yield parameter, [node, *_find_readers(node)]
        elif column := node.meta.pop(PEELED, None):
            yield column.args[0], [column]


def copy_parameters(graph: Graph) -> None:
    """Lets forward and backward read copies, which one kernel makes together."""
    batches: dict[Any, dict[Node, list[Node]]] = defaultdict(dict)
    for parameter, readers in _list_unsaved(graph):
        since = None if parameter.op == "placeholder" else parameter
        key = value(parameter).device, get_context(readers[0]), since
        batches[key].setdefault(parameter, []).extend(readers)
    for batch in batches.values():
        first = min(map(min, batch.values()))
        # Inductor would drop a clone.
        copies = insert(first, aten._foreach_mul.Scalar, list(batch), 1)
        for index, (parameter, readers) in enumerate(batch.items()):
            copy = insert(first, operator.getitem, copies, index)
            for reader in readers:
                reader.replace_input_with(parameter, copy)
