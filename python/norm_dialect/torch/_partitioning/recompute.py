"""Lets backward compute an activation's input again, where autograd would save it.

The gradient of a norm reads the norm's input and statistics anyway, and the
output follows from those. `norm::apply` stands for that in the joint graph.
"""

from __future__ import annotations

import operator

import torch
from torch.fx import Graph, Node

from .. import _layout
from .._call import RELAYOUT
from .._emitting.nodes import find_formula
from .._graph import insert, value
from .._operators import OPERATORS
from .decompose import insert_apply
from .streams import get_context

# Marks the nodes whose result `emulate_precision_casts` rounds.
_ROUNDS = "low_precision_pointwise_barrier"


def _find_forward(gradient: Node) -> Node | None:
    rstd = OPERATORS[gradient.target].bind(gradient.args).get("rstd")
    if rstd is None or rstd.target is not operator.getitem:
        return None
    return rstd.args[0] if rstd.args[0].target in OPERATORS else None


def _find_activations(norm: Node) -> set[Node]:
    """Returns the output, and the elementwise functions of it alone."""
    found = {user for user in norm.users if user.args[1] == 0}
    pending, shape = list(found), value(norm)[0].shape
    while pending:
        for user in pending.pop().users:
            is_function = find_formula(user) and all(
                operand in found or _is_constant(operand)
                for operand in user.all_input_nodes
            )
            if (
                is_function
                and user not in found
                and _layout.same_sizes(value(user).shape, shape)
            ):
                found.add(user)
                pending.append(user)
    return found


def _is_constant(node: Node) -> bool:
    return not node.all_input_nodes and find_formula(node) is not None


def _find_derivative(gradient: Node, backward: set[Node]) -> set[Node]:
    """Returns the elementwise nodes of backward that lead to `grad_output`."""
    found, pending = set(), [gradient.args[0]]
    while pending:
        node = pending.pop()
        if node in backward and node not in found and find_formula(node):
            found.add(node)
            pending += node.all_input_nodes
    return found


def _recompute(norm: Node, gradient: Node, backward: set[Node]) -> None:
    saved = OPERATORS[gradient.target].bind(gradient.args)
    activations = _find_activations(norm)
    readers = sorted(
        node
        for node in _find_derivative(gradient, backward)
        if not activations.isdisjoint(node.all_input_nodes)
    )
    contexts = set(map(get_context, (norm, gradient, *readers)))
    if not readers or len(contexts) > 1:
        return

    output = insert_apply(readers[0], norm, saved.get("mean"), saved["rstd"])
    output.meta["partitioner_tag"] = "must_be_in_backward"
    copies: dict[Node, Node] = {}

    def copy(node: Node) -> Node:
        if node not in activations:
            return node
        if node.target is operator.getitem:
            return output
        if node.target is RELAYOUT:
            return copy(node.args[0])
        if node not in copies:
            arguments = torch.fx.map_arg(node.args, copy)
            copies[node] = insert(readers[0], node.target, *arguments, **node.kwargs)
            copies[node].meta[_ROUNDS] = node.meta.get(_ROUNDS, False)
        return copies[node]

    for reader in readers:
        for operand in reader.all_input_nodes:
            reader.replace_input_with(operand, copy(operand))


def recompute_activations(graph: Graph) -> None:
    """`graph` has both forward and backward."""
    backward: set[Node] = set()
    for node in graph.nodes:
        is_seed = node.op == "placeholder" and "tangents" in node.target
        if is_seed or not backward.isdisjoint(node.all_input_nodes):
            backward.add(node)
    for gradient in sorted(node for node in backward if node.target in OPERATORS):
        if norm := _find_forward(gradient):
            _recompute(norm, gradient, backward)
