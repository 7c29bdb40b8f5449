"""Takes the random numbers of a dropout before a norm, so that no mask is stored.

Inductor draws one seed for each dropout, on the device, so a CUDA graph gets new
ones at each replay. `norm::mask` makes a mask of that, and backward makes it again.
"""

from __future__ import annotations

import functools
import operator
from typing import Any

import torch
from torch.fx import Graph, Node

from .. import _philox
from .._emitting.nodes import RESHAPES, find_formula
from .._graph import CAST, insert, value
from .._kinds import Family
from .._operators import MASK, OPERATORS
from .._private import inductor_prims
from .recompute import find_backward
from .streams import get_context

aten = torch.ops.aten

_WORD = 2**32 - 1
_OPS = {
    "add": aten.add,
    "and": aten.bitwise_and,
    "xor": aten.bitwise_xor,
    "shift": aten.bitwise_right_shift,
    "equal": aten.eq,
    "at_least": aten.ge,
}


def _find_comparison(random: Node) -> Node | None:
    """Returns `random > p`, if that is all that reads it."""
    while len(random.users) == 1:
        (user,) = random.users
        if user.target is aten.gt.Scalar:
            p = user.args[1]
            return user if isinstance(p, float) and 0 < p < 1 else None
        if user.target is not CAST or not value(user).is_floating_point():
            break
        random = user
    return None


def _feeds_row_norm(node: Node) -> bool:
    found, pending = {node}, [node]
    while pending:
        for user in pending.pop().users.keys() - found:
            if user.target in OPERATORS:
                kind = OPERATORS[user.target]
                if kind.family is Family.ROW and "eps" in kind.names:
                    return True
            elif find_formula(user) or user.target in RESHAPES:
                found.add(user)
                pending.append(user)
    return False


def take_dropouts(graph: Graph) -> None:
    """`graph` has both forward and backward."""
    backward = find_backward(graph)

    @functools.cache
    def serves_backward(node: Node) -> bool:
        users = node.users if find_formula(node) else ()
        return node in backward or (bool(users) and all(map(serves_backward, users)))

    backward.discard(graph.output_node())
    for random in graph.find_nodes(op="call_function", target=inductor_prims.random):
        size, lookup, mode = random.args
        old = _find_comparison(random)
        if not (
            old
            and size
            and mode == "rand"
            and lookup.target is inductor_prims.lookup_seed
            and {*map(get_context, old.users)} == {get_context(old)}
            and _feeds_row_norm(old)
        ):
            continue
        seeds, index = lookup.args
        seed = insert(old, aten.select.int, seeds, 0, index)
        masks = [insert(old, MASK, seed, size, old.args[1], a) for a in (False, True)]
        masks[0].meta = old.meta | masks[0].meta
        masks[1].meta["partitioner_tag"] = "must_be_in_backward"
        for user in list(old.users):
            user.replace_input_with(old, masks[serves_backward(user)])


class _Words:
    """Builds ATen's operators on tensors of int64."""

    def __init__(self, before: Node):
        self.insert = functools.partial(insert, before)

    def apply(self, op: str, first: Node, second: Node | int) -> Node:
        overload = "Tensor_Scalar" if op == "shift" else "Scalar"
        if isinstance(second, Node) or op == "add":
            overload = "Tensor"
        result = self.insert(getattr(_OPS[op], overload), first, second)
        return self.apply("and", result, _WORD) if op == "add" else result

    def halve(self, wide: Node) -> list[Node]:
        high = self.apply("shift", wide, 32)
        return [self.apply("and", half, _WORD) for half in (wide, high)]

    def multiply(self, word: Node, factor: int) -> tuple[Node, Node]:
        # A negative factor keeps the product in range, and its low half the same.
        low, high = self.halve(self.insert(aten.mul.Tensor, word, factor - 2**32))
        return low, self.apply("add", high, word)

    def select(self, condition: Node, first: Node, second: Node) -> Node:
        return self.insert(aten.where.self, condition, first, second)


def decompose_mask(node: Node) -> None:
    """Leaves to Inductor a mask that no call has taken."""
    seed, size, p, _ = node.args
    words = _Words(node)
    named = {"start": 0, "step": 1, "dtype": torch.int64, "requires_grad": False}

    def count(length: Any) -> Node:
        iota = torch.ops.prims.iota.default
        return words.insert(iota, length, **named, device=value(seed).device)

    rows = 1
    for extent in size[:-1]:
        is_known = isinstance(rows, int) and isinstance(extent, int)
        rows = rows * extent if is_known else words.insert(operator.mul, rows, extent)
    row = words.insert(aten.reshape.default, count(rows), [*size[:-1], 1])
    key, place, column = map(words.halve, (seed, row, count(size[-1])))
    node.replace_all_uses_with(_philox.draw(words, key, place, column, p))
    node.graph.erase_node(node)
