"""Some nodes of an ATen graph that one call can replace."""

from __future__ import annotations

from collections.abc import Collection

import torch
from torch.fx import Node

from .. import _layout
from .._call import RELAYOUT
from .._emitting import nodes
from .._emitting.nodes import MATMULS, find_formula
from .._graph import value
from .._operators import OPERATORS
from .streams import get_context, is_synchronization

# Bounds the search. The compiler says how much of it fuses.
MAX_MEMBERS = 128
# How many ops deep a small operand, such as 1 + weight, is computed again.
_MAX_SMALL_DEPTH = 3


def _is_collective(node: Node) -> bool:
    if node.target in OPERATORS:
        return OPERATORS[node.target].is_collective
    return "c10d" in str(node.target) or node.meta.get("is_collective", False)


class Region:
    """A view is never a member. Members read each other through views, which stay
    in the graph for any other reader.
    """

    def __init__(
        self,
        anchor: Node,
        x: torch.Tensor,
        takes_views: bool,
        refused: Collection[Node],
    ):
        """It grows from `anchor`, which works on `x`. The `refused` stay outside."""
        self.anchor, self.members = anchor, dict.fromkeys([anchor])
        self.is_collective = _is_collective(anchor)
        self._x, self._takes_views, self._refused = x, takes_views, refused

    def is_full(self, node: Node) -> bool:
        tensor = value(node)
        return isinstance(tensor, torch.Tensor) and _layout.same_sizes(
            tensor.shape, self._x.shape
        )

    def is_large(self, node: Node) -> bool:
        """Whether `node` has as many elements as the anchor's data, in any shape."""
        tensor = value(node)
        return isinstance(tensor, torch.Tensor) and _layout.same(
            tensor.numel(), self._x.numel()
        )

    def shares_context(self, node: Node) -> bool:
        return get_context(node) == get_context(self.anchor)

    def _find_viewed(self, node: Node) -> Node | None:
        return nodes.find_viewed(node) if self._takes_views else None

    def find_base(self, node: Node) -> Node:
        while viewed := self._find_viewed(node):
            node = viewed
        return node

    def _find_views(self, node: Node) -> list[Node]:
        views = [user for user in node.users if self._find_viewed(user) is node]
        return [*views, *(each for view in views for each in self._find_views(view))]

    def find_readers(self, node: Node) -> set[Node]:
        views = self._find_views(node)
        return {user for each in (node, *views) for user in each.users} - set(views)

    def blame(self, node: Node | None) -> set[Node]:
        """Returns the nodes to leave out, for the function to be rid of `node`."""
        if node and nodes.is_gather(self.find_base(node)):
            return {self.find_base(node)}
        if node and self._find_viewed(node):
            base = self.find_base(node)
            is_taken = base.target in MATMULS and base in self.members
            return {base} if is_taken else self.find_readers(node)
        return {node}

    def views(self) -> list[Node]:
        return [view for node in self.members for view in self._find_views(node)]

    def outputs(self) -> list[Node]:
        members = self.members.keys()
        return sorted(node for node in members if self.find_readers(node) - members)

    def find_derived(self) -> set[Node]:
        """Returns the members whose layouts follow from the anchor's."""
        return set(self.members)

    def find_small(self) -> set[Node]:
        """Returns the small operands, which the call computes again."""

        def is_small(node: Node) -> bool:
            is_large = self.is_full(node) or (
                self.is_large(node) and value(node).dim() > 1
            )
            return (
                self.find_base(node) not in self.members
                and not (is_large and node.all_input_nodes)
                and node.target is not RELAYOUT
                and find_formula(node) is not None
                and self._may_take(node)
            )

        found: set[Node] = set()
        level = {node for node in self.members if node.target not in MATMULS}
        for matmul in self.members.keys() - level:
            level |= set(filter(is_small, matmul.args[:-2]))
        found |= level - self.members.keys()
        for _ in range(_MAX_SMALL_DEPTH):
            level = {
                each
                for node in level
                for each in filter(is_small, node.all_input_nodes)
            }
            found |= level
        return found | self._find_gathers(found)

    def _find_gathers(self, small: set[Node]) -> set[Node]:
        """Returns the small gathers that it reads, as of angles, and their views."""
        readers = (n for n in (*self.members, *small) if n.target not in MATMULS)
        bases = {self.find_base(each) for n in readers for each in n.all_input_nodes}
        gathers = [
            node
            for node in filter(nodes.is_gather, bases if self._takes_views else ())
            if not self.is_large(node)
            and self._may_take(node)
            and not any(self.find_base(n) in self.members for n in node.all_input_nodes)
        ]
        return {each for node in gathers for each in (node, *self._find_views(node))}

    def is_independent(self, later: Node) -> bool:
        """Whether `later` is no member, and needs none."""
        first, found, pending = min(self.members), {later}, [later]
        while pending:
            earlier = {n for n in pending.pop().all_input_nodes if not n < first}
            pending += earlier - found
            found |= earlier
        return found.isdisjoint(self.members)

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
                if any(
                    self.find_base(each) in delayed for each in node.all_input_nodes
                ):
                    return None
            elif any(n in self.members or n in delayed for n in node.all_input_nodes):
                if node.is_impure() or _is_collective(node):
                    return None
                delayed[node] = None
            elif self.is_collective and self.anchor < node and _is_collective(node):
                return None
            node = node.next
        return list(delayed)

    def _may_take(self, node: Node) -> bool:
        return node not in self._refused and self.shares_context(node)

    def try_to_take(self, *group: Node, is_placed: bool = False) -> bool:
        """A group that `is_placed` need not fuse, and so may have been refused."""
        if not all(map(self.shares_context if is_placed else self._may_take, group)):
            return False
        before = self.members
        self.members = before | dict.fromkeys(group)
        if len(self.members) > MAX_MEMBERS or self.find_delayed() is None:
            self.members = before
        return self.members is not before
