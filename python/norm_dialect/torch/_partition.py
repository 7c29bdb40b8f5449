"""Chooses the nodes of an ATen graph that go to the compiler with a norm.

An operator that Inductor cannot see into ends its fusion. So whatever Inductor
would have fused with the norm must come along, or it becomes a kernel of its own.
"""

from __future__ import annotations

import operator
from collections.abc import Iterator
from typing import Any

import torch
from torch._inductor import config
from torch.fx import Node

from . import _layout, _scalars
from ._call import CALL, RELAYOUT
from ._graph import insert, is_view, value
from ._kinds import Family, Span
from ._operators import APPLY, OPERATORS
from ._streams import get_context, is_synchronization

aten = torch.ops.aten

# Keeps a kernel within the size at which the compiler stops fusing.
_MAX_MEMBERS = 40
# Inductor pads a product whose rows are not 16 bytes apart, and is then faster.
_PRODUCT_ALIGNMENT = 8

_PRODUCTS = (aten.mm.default, aten.addmm.default)
RESHAPES = (aten.view.default, aten.reshape.default, aten._unsafe_view.default)
# Inductor calls a library for these, so their operands and results are in memory.
_LIBRARY_CALLS = {
    *_PRODUCTS,
    *OPERATORS,
    aten.bmm.default,
    aten.convolution.default,
    aten.convolution_backward.default,
    CALL,
}


def find_formula(node: Node) -> _scalars.Formula | None:
    return _scalars.identity if node.target is RELAYOUT else _scalars.find_formula(node)


def find_product(node: Node) -> Node | None:
    """Returns the matrix product that `node` is, or is the only view of."""
    if node.target in RESHAPES and len(node.args[0].users) == 1:
        product = node.args[0]
    else:
        product = node
    is_plain = product.target in _PRODUCTS and not product.kwargs
    if is_plain and _layout.same(value(product).size(-1), value(node).size(-1)):
        return product
    return None


def _needs_memory(user: Node) -> bool:
    if is_view(user):
        return all(map(_needs_memory, user.users))
    is_attention = "scaled_dot_product" in str(user.target)
    return user.op == "output" or user.target in _LIBRARY_CALLS or is_attention


def _is_in_memory(node: Node) -> bool:
    """Whether `node` is stored whether or not we read it."""
    if is_view(node):
        return _is_in_memory(node.args[0])
    return (
        node.op != "call_function"
        or node.target is operator.getitem
        or node.target in _LIBRARY_CALLS
        or any(user.target is CALL or user.op == "output" for user in node.users)
    )


def _is_collective(node: Node) -> bool:
    if node.target in OPERATORS:
        return OPERATORS[node.target].is_collective
    return "c10d" in str(node.target) or node.meta.get("is_collective", False)


class Partition:
    """A norm, its results and its neighbours: nodes that one call can replace."""

    def __init__(self, norm: Node):
        self.norm, self.kind = norm, OPERATORS[norm.target]
        self.members = dict.fromkeys([norm, *norm.users])
        self.product: Node | None = None
        self._savings: dict[Node, bool] = {}
        self._x = value(self.call["input"])

    @property
    def call(self) -> dict[str, Any]:
        return self.kind.bind(self.norm.args)

    def is_full(self, node: Node) -> bool:
        tensor = value(node)
        return isinstance(tensor, torch.Tensor) and _layout.same_sizes(
            tensor.shape, self._x.shape
        )

    def is_large(self, node: Node) -> bool:
        """Whether `node` has as many elements as the norm's input, in any shape."""
        tensor = value(node)
        return isinstance(tensor, torch.Tensor) and _layout.same(
            tensor.numel(), self._x.numel()
        )

    def shares_context(self, node: Node) -> bool:
        return get_context(node) == get_context(self.norm)

    def outputs(self) -> list[Node]:
        return sorted(
            node
            for node in self.members
            if any(user not in self.members for user in node.users)
        )

    def find_delayed(self) -> list[Node] | None:
        """The call stands at the last member. Returns what must move behind it.

        Returns None if the call would need its own result, or if that would
        reorder effects.
        """
        delayed: dict[Node, None] = {}
        node, last = min(self.members), max(self.members)
        while node is not last.next:
            if is_synchronization(node):
                return None
            if node in self.members:
                if any(operand in delayed for operand in node.all_input_nodes):
                    return None
            elif any(n in self.members or n in delayed for n in node.all_input_nodes):
                if node.is_impure() or _is_collective(node):
                    return None
                delayed[node] = None
            elif self.kind.is_collective and self.norm < node and _is_collective(node):
                return None
            node = node.next
        return list(delayed)

    def grow(self, end: Node, dense: bool | None) -> None:
        """Takes neighbours from before `end`. `dense` is the option of that name."""
        for operand in self.kind.operands:
            if operand.span is Span.DATA:
                self._take_producer(self.call[operand.name], dense)
        self._take_consumers(end)

    def _try(self, *nodes: Node) -> bool:
        if not all(map(self.shares_context, nodes)):
            return False
        before = dict(self.members)
        self.members |= dict.fromkeys(nodes)
        if len(self.members) > _MAX_MEMBERS or self.find_delayed() is None:
            self.members = before
        return self.members is not before

    def _is_elementwise(self, node: Node) -> bool:
        return find_formula(node) is not None and self.is_full(node)

    def _saves_a_trip(self, node: Node, depth: int = _MAX_MEMBERS) -> bool:
        """False if Inductor would have to store as much for us as `node` is."""
        if node.target is APPLY:
            return node.args[2] is self.call.get("rstd")
        if not depth or node.target is RELAYOUT or not self._is_elementwise(node):
            return False
        if node not in self._savings:
            self._savings[node] = all(
                not self.is_full(operand)
                or _is_in_memory(operand)
                or value(operand).itemsize < value(node).itemsize
                or self._saves_a_trip(operand, depth - 1)
                for operand in node.all_input_nodes
            )
        return self._savings[node]

    def _take_producer(self, node: Node, dense: bool | None) -> None:
        if node in self.members or not (
            self.is_full(node) and self.shares_context(node)
        ):
            return
        if node.users.keys().isdisjoint(self.members):
            # A copy has taken its place.
            return
        if self._wants_product(node, dense):
            product = find_product(node)
            if self._try(node, product):
                self.product = node
            return
        has_bias = node.target is aten.convolution.default and node.args[2]
        if has_bias and _may_add_bias_apart(node):
            node = _peel_bias(node)
        if not self._saves_a_trip(node):
            return
        if not node.users.keys() <= self.members.keys() and _is_cheaper_twice(node):
            with node.graph.inserting_before(node.next):
                copy = node.graph.node_copy(node)
            node.replace_all_uses_with(copy, self.members.__contains__)
            node = copy
        if self._try(node):
            for operand in node.all_input_nodes:
                self._take_producer(operand, dense)

    def _wants_product(self, node: Node, dense: bool | None) -> bool:
        is_forward_row = self.kind.family is Family.ROW and "eps" in self.call
        if self.product or not is_forward_row or self.call["dims"] != 1:
            return False
        if dense is False or self._x.dim() < 2 or not (product := find_product(node)):
            return False
        if product.target is aten.addmm.default and not (
            value(product.args[0]).dim() == 1 and _may_add_bias_apart(product)
        ):
            return False
        weight = value(product.args[-1])
        sizes = [_layout.static(size) for size in weight.shape]
        if weight.dtype not in _scalars.FLOATS or not all(sizes):
            return False
        # The CPU's product is a plain loop, and PyTorch may use TF32 for f32.
        is_fast = weight.is_cuda and weight.itemsize == 2
        return dense or (
            is_fast and not any(n % _PRODUCT_ALIGNMENT for n in sizes if n)
        )

    def _find_consumers(self, derived: set[Node], end: Node) -> Iterator[Node]:
        users = {user for node in derived for user in node.users}
        fresh = (user for user in users if user not in self.members and user < end)
        return filter(self._is_elementwise, sorted(fresh))

    def _count_rereads(self) -> int:
        """The bytes per element that Inductor's kernels would read back."""
        return sum(
            value(node).itemsize
            for node in self.outputs()
            if self.is_full(node)
            and not all(u in self.members or _needs_memory(u) for u in node.users)
        )

    def _take_consumers(self, end: Node) -> None:
        """Goes as far as it can, and then back to where the cut was narrowest."""
        derived = {user for user in self.norm.users if user.args[1] == 0}
        best = self._count_rereads(), dict(self.members)
        while taken := next(
            filter(self._try, self._find_consumers(derived, end)), None
        ):
            derived.add(taken)
            if (rereads := self._count_rereads()) <= best[0]:
                best = rereads, dict(self.members)
        self.members = best[1]


def _is_cheaper_twice(node: Node) -> bool:
    """Whether storing `node` for its other users costs more than computing it."""
    operands = [value(operand) for operand in node.all_input_nodes]
    return sum(operand.itemsize for operand in operands) < value(node).itemsize


def _may_add_bias_apart(layer: Node) -> bool:
    """That rounds before the sum and after it, where eager may round once."""
    return not config.emulate_precision_casts or value(layer).itemsize > 2


def _peel_bias(convolution: Node) -> Node:
    """Inductor adds a convolution's bias in the next kernel, which is now ours."""
    x, weight, bias, *rest = convolution.args
    shape = [-1] + [1] * (value(convolution).dim() - 2)
    users = list(convolution.users)
    convolution.args = (x, weight, None, *rest)
    column = insert(convolution, aten.reshape.default, bias, shape)
    biased = insert(convolution, aten.add.Tensor, convolution, column)
    convolution.append(biased)
    for user in users:
        user.replace_input_with(convolution, biased)
    return biased
