"""Lets backward compute an activation's input again, where autograd would save it.

The gradient of a norm reads the norm's input and statistics anyway, and the
output follows from those. `norm::apply` stands for that in the joint graph.
"""

from __future__ import annotations

import operator

import torch
from torch.fx import Graph, Node
from torch.utils.checkpoint import CheckpointPolicy

from .. import _layout
from .._call import RELAYOUT
from .._emitting.nodes import WHOLE_VIEWS, find_formula
from .._graph import CAST, insert_copy, is_view, value
from .._kinds import Family
from .._operators import APPLY, OPERATORS
from .bias import has_bias, may_add_bias_apart, peel_bias
from .decompose import insert_apply
from .storage import CHANNELS_LAST
from .streams import get_context

aten = torch.ops.aten


def _find_forward(gradient: Node) -> Node | None:
    rstd = OPERATORS[gradient.target].bind(gradient.args).get("rstd")
    if rstd is None or rstd.target is not operator.getitem:
        return None
    return rstd.args[0] if rstd.args[0].target in OPERATORS else None


def _find_activations(norm: Node) -> set[Node]:
    """Returns the output, its views, and the elementwise functions of it alone."""
    found = {user for user in norm.users if user.args[1] == 0}
    pending, count = list(found), value(norm)[0].numel()
    is_row = OPERATORS[norm.target].family is Family.ROW
    while pending:
        for user in pending.pop().users:
            is_function = find_formula(user) and all(
                operand in found or _is_constant(operand)
                for operand in user.all_input_nodes
            )
            if (
                (is_function or (is_row and user.target in WHOLE_VIEWS))
                and user not in found
                and _layout.same(value(user).numel(), count)
            ):
                found.add(user)
                pending.append(user)
    return found


def _is_constant(node: Node) -> bool:
    return not node.all_input_nodes and find_formula(node) is not None


def _find_derivative(gradient: Node, backward: set[Node]) -> set[Node]:
    """Returns the elementwise nodes of backward that lead to `grad_output`.

    For a row it adds those beside them, such as the gradient of a gate.
    """
    is_row = OPERATORS[gradient.target].family is Family.ROW
    found, pending = set(), [gradient.args[0]]
    while pending:
        node = pending.pop()
        if node in backward and node not in found:
            found.add(node)
            if find_formula(node) or (is_row and node.target in WHOLE_VIEWS):
                pending += node.all_input_nodes
    beside = {user for node in found for user in node.users} if is_row else set()
    leading = {node for node in found if not found.isdisjoint(node.all_input_nodes)}
    return set(filter(find_formula, leading | beside))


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
            # A view in backward may take a size that is computed just before it.
            copies[node] = insert_copy(max(readers[0], node), node, arguments)
        return copies[node]

    for reader in readers:
        for operand in reader.all_input_nodes:
            reader.replace_input_with(operand, copy(operand))


def _moves_channels_last(node: Node) -> bool:
    if node.target is not aten.permute.default:
        return False
    return [axis % value(node).dim() for axis in node.args[1]] == CHANNELS_LAST


def _recompute_input(gradient: Node) -> None:
    """Has a tensor saved that exists anyway, where the norm reads a copy of it.

    Such a copy is a cast to a wider type, or a convolution's result plus its bias.
    A view with an image's channels last would become one: Inductor takes the second
    axis of what it saves for the channels, and stores that one last.
    """
    steps = [gradient.args[1]]
    while is_view(steps[-1]):
        steps.append(steps[-1].args[0])
    source, readers = steps[-1], {user for step in steps for user in step.users}
    is_ours = all(n.target in (APPLY, *OPERATORS) for n in readers.difference(steps))
    if any("recompute" in step.meta for step in steps):
        return
    if has_bias(source) and may_add_bias_apart(source) and is_ours:
        steps[-1] = peel_bias(source)
    elif source.target is not CAST or (
        value(source.args[0]).itemsize >= value(source).itemsize
    ):
        ends = [at + 1 for at, step in enumerate(steps) if _moves_channels_last(step)]
        del steps[max(ends, default=0) :]
    for step in steps:
        step.meta["recompute"] = CheckpointPolicy.MUST_RECOMPUTE


def find_backward(graph: Graph) -> set[Node]:
    """Returns the nodes that depend on the gradients of the outputs."""
    backward: set[Node] = set()
    for node in graph.nodes:
        is_seed = node.op == "placeholder" and "tangents" in node.target
        if is_seed or not backward.isdisjoint(node.all_input_nodes):
            backward.add(node)
    return backward


def recompute_activations(graph: Graph) -> None:
    """`graph` has both forward and backward."""
    backward = find_backward(graph)
    for gradient in sorted(node for node in backward if node.target in OPERATORS):
        if norm := _find_forward(gradient):
            _recompute(norm, gradient, backward)
        _recompute_input(gradient)
