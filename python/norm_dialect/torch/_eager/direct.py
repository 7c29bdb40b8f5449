"""Runs the graphs of a trace without AOTAutograd's wrappers.

Those serve aliases, subclasses and much else that a norm layer seldom has, and cost
the host several times what its launches do.
"""

from __future__ import annotations

import copy
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node

from .._call import CALL, RELAYOUT, Program
from .._graph import is_alias, value
from .._launch import is_update, load
from .._private import DisableAutocast, get_bare_apply, get_storage_key
from .loose import Loose

aten = torch.ops.aten

Run = Callable[..., Sequence[Any]]

_VIEWS = (aten.view.default, aten._unsafe_view.default)


def refuse_second_derivative(_: Any = None) -> None:
    if torch.is_grad_enabled():
        raise NotImplementedError(
            "a norm on norm_dialect's kernels has no second derivative, as "
            "create_graph=True asks for; norm_dialect.unpatch restores PyTorch's"
        )


def _find(graph: Graph, target: Any) -> list[Node]:
    return graph.find_nodes(op="call_function", target=target)


def _make_launch(call: Node, updated: dict[int, int]) -> Run:
    """Returns `norm::call`, but with the `updated` results in their arguments."""
    text, device = call.args[0], value(call)[0].device
    launch = load(text, device.index or 0)
    strides = [each.stride() for each in call.meta["eager_input_vals"][0][1]]
    sources = [
        updated[index]
        if index in updated
        else functools.partial(
            torch.empty_strided, y.shape, y.stride(), dtype=y.dtype, device=device
        )
        for index, y in enumerate(value(call))
    ]
    get_strides, ordinal = torch.Tensor.stride, device.index

    def update_in_place(*arguments: torch.Tensor) -> Sequence[torch.Tensor]:
        is_selected = ordinal is None or torch.cuda.current_device() == ordinal
        if is_selected and [*map(get_strides, arguments)] == strides:
            results = [arguments[s] if isinstance(s, int) else s() for s in sources]
            launch((), *arguments, *results)
            torch.autograd.graph.increment_version([results[at] for at in updated])
            return results
        results = CALL(text, arguments)
        for result, argument in updated.items():
            arguments[argument].copy_(results[result])
        return results

    return update_in_place


def _update_in_place(graph: Graph) -> None:
    """Saves the copies into running statistics and counters."""
    for call in _find(graph, CALL):
        text, arguments = call.args
        pairs = Program.decode(text).updates
        updated = {r: a for a, r in pairs if is_update(call, a, r)}
        sizes = [n for each in arguments for n in value(each).shape]
        if updated and all(isinstance(size, int) for size in sizes):
            for result in [user for user in call.users if user.args[1] in updated]:
                graph.erase_node(*result.users)
                graph.erase_node(result)
            call.target, call.args = _make_launch(call, updated), tuple(arguments)
    for store in _find(graph, aten.copy_.default):
        old, new = store.args
        if (
            new.target is aten.add.Tensor
            and new.args[0] is old
            and isinstance(new.args[1], int)
            and value(new).dtype == value(old).dtype
            and len(new.users) == 1
        ):
            store.op, store.target = "call_method", "add_"
            store.args, store.kwargs = new.args, new.kwargs
            graph.erase_node(new)


def _clone_parameters(graph: Graph) -> None:
    """The operator that `copy_parameters` chose pays off only for many tensors."""
    for copies in _find(graph, aten._foreach_mul.Scalar):
        tensors, factor = copies.args
        if factor == 1 and all(value(each).is_floating_point() for each in tensors):
            for each in list(copies.users):
                each.op, each.target = "call_method", "clone"
                each.args = (tensors[each.args[1]],)
            graph.erase_node(copies)


def _loosen(graph: Graph, count: int) -> list[int] | None:
    """Drops the copy that ends a graph with one result, and returns its order."""
    output = graph.output_node()
    result, *saved = output.args[0]
    if count > 1 or result.target is not RELAYOUT:
        return None
    if len(result.users) > 1 or result in saved:
        return None
    source, order = result.args
    output.replace_input_with(result, source)
    graph.erase_node(result)
    return list(order)


def _detach_views(graph: Graph) -> None:
    """A function's view may not be written to, and a saved one keeps its base."""
    output = graph.output_node()
    for node in output.all_input_nodes:
        if node.op == "call_function" and is_alias(node):
            with graph.inserting_before(output):
                output.replace_input_with(node, graph.call_method("detach", (node,)))


def _write(graph: Graph) -> Run:
    return GraphModule(torch.nn.Module(), graph).forward


def _train(forward: Graph, backward: Graph, count: int, wanted: list[bool]) -> Run:
    """`wanted` tells which of the call's tensors require a gradient."""
    # A gradient may have any strides.
    for node in [node for view in _VIEWS for node in _find(backward, view)]:
        node.target = aten.reshape.default
    output = backward.output_node()
    output.args = ((None, *itertools.compress(output.args[0], wanted)),)
    taken = backward.find_nodes(op="placeholder")
    sizes = sum(not torch.is_tensor(value(node)) for node in taken)
    end = len(forward.output_node().args[0]) - sizes
    run_forward, run_backward = _write(forward), _write(backward)

    class Norm(torch.autograd.Function):  # type: ignore[misc]
        @staticmethod
        def forward(context: Any, tensors: Sequence[torch.Tensor], *_: Any) -> Any:
            with DisableAutocast():
                values = run_forward(*tensors)
            context.save_for_backward(*values[count:end])
            if sizes:
                context.sizes = values[end:]
            return values[:count]

        @staticmethod
        def backward(context: Any, *grads: torch.Tensor) -> Any:
            refuse_second_derivative()
            known = context.sizes if sizes else ()
            with DisableAutocast():
                return run_backward(*known, *context.saved_tensors, *grads)

    apply = get_bare_apply(Norm)
    return lambda *tensors: apply(tensors, *itertools.compress(tensors, wanted))


def _infer(forward: Run, *tensors: torch.Tensor) -> Sequence[Any]:
    with DisableAutocast():
        return forward(*tensors)


def _is_plain(graphs: Sequence[Graph], fakes: Sequence[Any], count: int) -> bool:
    """Whether the graphs take the call's tensors, and give `count` new ones."""
    forward, *backward = graphs
    inputs, outputs = (
        forward.find_nodes(op="placeholder"),
        forward.output_node().args[0],
    )
    nodes = [node for graph in graphs for node in graph.nodes]
    if len(inputs) != len(fakes) or any(
        node.op == "get_attr" or "as_strided" in str(node.target) for node in nodes
    ):
        return False
    results = {get_storage_key(value(node)) for node in outputs[:count]}
    if len(results - {get_storage_key(value(node)) for node in inputs}) != count:
        return False
    if not backward:
        trains = torch.is_grad_enabled() and any(x.requires_grad for x in fakes)
        return len(outputs) == count and not trains
    # Forward returns the saved sizes last, and backward takes them first.
    saved = sorted(torch.is_tensor(value(node)) for node in outputs[count:])
    taken = backward[0].find_nodes(op="placeholder")
    tangents = [node for node in taken if node.name.startswith("tangents")]
    kinds = [torch.is_tensor(value(node)) for node in taken[:-count]]
    return kinds == saved and taken[-count:] == tangents


def run_directly(
    graphs: Sequence[Graph], fakes: Sequence[torch.Tensor], count: int
) -> Run | None:
    """Returns what runs the forward graph, and any backward one under autograd.

    A single result may be `Loose`. Returns None if the graphs need AOTAutograd.
    """
    if not _is_plain(graphs, fakes, count):
        return None
    forward, *backward = map(copy.deepcopy, graphs)
    _update_in_place(forward)
    _clone_parameters(forward)
    order = _loosen(forward, count)
    _detach_views(forward)
    if backward:
        run = _train(forward, backward[0], count, [x.requires_grad for x in fakes])
    else:
        run = functools.partial(_infer, _write(forward))
    if order is None:
        return run
    return lambda *tensors: (Loose(run(*tensors)[0], order),)
