"""A region's function, what the compiler makes of it, and its call in the graph."""

from __future__ import annotations

import operator
from dataclasses import dataclass

import torch
from torch.fx import Node

from ..._compiler import list_after_fusion, list_schedules
from .._call import CALL, Program
from .._emitting.tensor import Layout
from .._emitting.translate import Translator
from .._graph import insert, restore_layout
from .._report import Taken, describe_tensor, list_operators, locate
from .region import Region


@dataclass(frozen=True)
class Translation:
    translator: Translator
    program: Program
    roots: dict[Node, Layout]
    small: set[Node]

    def count_copies(self) -> int:
        return sum(each.needs_copy for each in self.translator.function.arguments)

    def find_unfused(self) -> set[Node]:
        """Asks the compiler. The norm's own node may be among them."""
        lines = list_after_fusion(self.program.source)
        origins = set(map(self.translator.function.get_origin, lines))
        return origins if len(lines) > 1 else set()

    def _list_schedules(self) -> list[str]:
        source, target = self.program.source, self.program.target
        return [] if target == "cpu" else list_schedules(source, target)

    def is_one_gemm(self) -> bool:
        return ["#norm.product" in each for each in self._list_schedules()] == [True]

    def has_prologue(self) -> bool:
        """Whether a matmul's kernel computes the norm before it, and all behind."""
        return any("panels" in last for last in self._list_schedules()[-1:])

    def describe(self, name: str, node: Node, x: torch.Tensor) -> Taken:
        """Compiles the program."""
        neighbours = list_operators(
            n for n in self.translator.neighbours if n is not node
        )
        source, remarks = self.program.source, tuple(self.program.build().remarks)
        return Taken(
            name, locate(node), describe_tensor(x), neighbours, source, remarks
        )

    def replace(self, region: Region) -> list[Node]:
        """Puts the call in the place of `region`, and returns its results."""
        delayed, position = region.find_delayed(), region.anchor
        assert delayed is not None
        members, outputs = sorted(region.members), region.outputs()
        replaced = sorted([*members, *region.views()], reverse=True)
        layouts = [argument.example for argument in self.translator.function.arguments]
        # The new nodes go before the anchor, which gives them its context.
        if members[-1] is not position:
            members[-1].append(position)
        call = insert(position, CALL, self.program.encode(), self.translator.inputs)
        call.meta["eager_input_vals"] = (call.args[0], layouts), {}
        call.meta["is_collective"] = region.is_collective
        call.stack_trace = region.anchor.stack_trace
        results = []
        for index, old in enumerate(outputs):
            new = insert(position, operator.getitem, call, index)
            new = restore_layout(position, new, old)
            old.replace_all_uses_with(new, lambda user: user not in region.members)
            results.append(new)
        for node in delayed:
            position.prepend(node)
        for node in replaced:
            if node in region.members or not node.users:
                node.graph.erase_node(node)
        return results
