"""Replaces each of our operators in an ATen graph, and its neighbours, by a call."""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Iterator
from typing import Any

import torch
from torch.fx import Graph, Node

from .._compiler import CompileError
from . import _layout
from ._call import CALL, RELAYOUT, Program
from ._decompose import decompose_apply, decompose_norm
from ._emit import emit
from ._graph import insert, restore_layout, value
from ._kinds import Family, Span
from ._operators import APPLY, OPERATORS
from ._options import Options
from ._partition import Partition, find_formula, find_product
from ._region import Axes, Elementwise, Normalized, Product, Region, Value
from ._report import Left, Report, Taken, locate
from ._saved import merge_updates, release_collectives
from ._scalars import Body, Number, Scalar
from ._signature import UnfitError, wanted_layout
from ._speed import find_advantage
from ._storage import CHANNELS_LAST, Storage
from ._streams import trim_barriers
from ._strides import pin_bases

# How many ops deep a small operand, such as 1 + weight, is computed again.
_MAX_SMALL_DEPTH = 3

_APPLY_OPERANDS = (
    ("", Span.DATA),
    ("mean", Span.STATISTIC),
    ("rstd", Span.STATISTIC),
    ("scale", Span.PARAMETER),
    ("bias", Span.PARAMETER),
)


class _Translator:
    """Builds the region of a partition, and lists the nodes that it reads."""

    def __init__(self, partition: Partition, storage: Storage, alone: bool):
        """Unless the norm is to be `alone`, small operands are computed again."""
        self._partition, self._storage, self._alone = partition, storage, alone
        self._values: dict[tuple[Node, Axes], Value] = {}
        self.inputs: list[Node] = []
        self.names: list[str] = []

        kind, nodes = partition.kind, partition.call
        call = {name: value(argument) for name, argument in nodes.items()}
        self.region = Region(kind, call, kind.domain(call, self._order()))
        for operand in kind.operands:
            if node := nodes[operand.name]:
                axes = self.region.axes_of(operand.span)
                whole = operand.name == "input"
                self.region.operands[operand.name] = self._get(node, axes, whole=whole)
        self.outputs = partition.outputs()
        data = self.region.axes_of(Span.DATA)
        self.region.outputs += [self._get(node, data) for node in self.outputs]

    def _order(self) -> list[int]:
        partition, node = self._partition, self._partition.call["input"]
        rank = value(node).dim()
        if partition.product:
            return list(range(rank))
        # Where Inductor runs convolutions channels-last, so must the norms between.
        is_image = rank == 4 and partition.kind.family is not Family.ROW
        if is_image and self._storage.channels_last:
            return CHANNELS_LAST
        while node in partition.members and (
            source := next(filter(partition.is_full, node.all_input_nodes), None)
        ):
            node = source
        return _layout.memory_order(self._storage.predict(node))

    def _get(
        self, node: Node, axes: Axes, depth: int = 0, whole: bool = False
    ) -> Value:
        partition = self._partition
        if node in partition.norm.users:
            return self.region.results[node.args[1]]
        if (node, axes) not in self._values:
            if node in partition.members and axes != self.region.axes_of(Span.DATA):
                raise UnfitError("a neighbour is also a parameter")
            if node is partition.product:
                result = self._translate_product(node, axes)
            elif node in partition.members and node.target is APPLY:
                result = self._translate_apply(node, axes)
            elif node in partition.members:
                result = self._translate(node, axes, 0)
            elif depth < _MAX_SMALL_DEPTH and self._is_small(node):
                result = self._translate(node, axes, depth + 1)
            else:
                self.inputs.append(node)
                stored = self._storage.predict(node)
                result = self.region.add_argument(stored, axes, whole)
            self._values[node, axes] = result
        return self._values[node, axes]

    def _is_small(self, node: Node) -> bool:
        is_large = self._partition.is_full(node) and node.all_input_nodes
        if self._alone or is_large or node.target is RELAYOUT:
            return False
        return find_formula(node) is not None and self._partition.shares_context(node)

    def _translate(self, node: Node, axes: Axes, depth: int) -> Value:
        formula, inputs = find_formula(node), node.all_input_nodes
        assert formula is not None
        operands = [
            self._get(operand, self.region.broadcast(value(operand), axes), depth)
            for operand in inputs
        ]
        if inputs and node.target is not RELAYOUT:
            self.names.append(node.target.overloadpacket.__name__)

        def apply(body: Body, scalars: list[Scalar]) -> Number:
            lookup = dict(zip(inputs, scalars, strict=True))
            arguments = torch.fx.map_arg(node.args, lookup.__getitem__)
            return formula(body, *arguments, **node.kwargs)

        return Elementwise(value(node).dtype, axes, operands, apply)

    def _translate_apply(self, node: Node, axes: Axes) -> Value:
        operands = [
            (word, self._get(operand, self.region.axes_of(span), whole=not word), span)
            for operand, (word, span) in zip(node.args, _APPLY_OPERANDS, strict=False)
            if operand
        ]
        self.names.append("apply")
        return Normalized(value(node).dtype, axes, operands)

    def _translate_product(self, node: Node, axes: Axes) -> Value:
        product = find_product(node)
        assert product is not None
        *bias, x, weight = product.args
        *rows, columns = axes
        depth = (self.region.add_depth(value(weight)),)
        operands = []
        for operand, its in ((x, (sum(rows, ()), depth)), (weight, (depth, columns))):
            self.inputs.append(operand)
            operands.append(self.region.add_argument(value(operand), its, whole=True))
        self.names.append(product.target.overloadpacket.__name__)
        result = Product(value(node).dtype, axes, operands)
        if not bias:
            return result
        addend = self._get(bias[0], self.region.broadcast(value(bias[0]), axes))
        return Elementwise(
            result.dtype,
            axes,
            [result, addend],
            lambda b, xs: b.apply("arith.addf", *xs),
        )


def _describe(tensor: torch.Tensor) -> str:
    sizes = (_layout.static(size) for size in tensor.shape)
    shape = ", ".join("?" if size is None else str(size) for size in sizes)
    return f"{str(tensor.dtype).removeprefix('torch.')}[{shape}]"


class _Fuser:
    def __init__(self, graph: Graph, options: Options, trains: bool, report: Report):
        self._options, self._report = options, report
        self._storage = Storage(graph, trains)
        # Reads may move freely only until something is overwritten.
        self._end = next(
            node
            for node in graph.nodes
            if node.op == "output"
            or (hasattr(node.target, "_schema") and node.target._schema.is_mutable)
        )
        self._last_collective: Node | None = None

    def _find_partitions(self, norm: Node) -> Iterator[Partition]:
        """Yields ever smaller ones."""
        if self._options.fuse and norm < self._end:
            partition = Partition(norm)
            partition.grow(self._end, self._options.dense)
            yield partition
            if partition.product:
                partition = Partition(norm)
                partition.grow(self._end, dense=False)
                yield partition

    def fuse(self, norm: Node) -> None:
        # The results belong next to the norm, wherever the partitioner put them.
        for result in list(norm.users):
            norm.append(result)
        is_greedy = self._options.is_greedy(value(norm.args[0]).device)
        for partition in self._find_partitions(norm):
            if not is_greedy and (reason := find_advantage(partition)):
                self._report.add(Left(partition.kind.name, locate(norm), reason))
                return decompose_norm(norm)
            with contextlib.suppress(UnfitError, CompileError):
                return self._replace(partition, alone=False)
        return self._replace(Partition(norm), alone=True)

    def _replace(self, partition: Partition, alone: bool) -> None:
        """Changes the graph only once the program has compiled."""
        translator = _Translator(partition, self._storage, alone)
        region, inputs = translator.region, translator.inputs
        if not inputs:
            raise UnfitError("a call takes its device from a tensor")
        if partition.kind.is_collective and (previous := self._last_collective):
            # Every rank must keep the same order, so Inductor is given no choice.
            inputs.append(previous)
            region.add_argument(value(previous), ((),) * value(previous).dim())
        program, placements = emit(region)
        remarks = program.build().remarks
        self._report.add(
            Taken(
                partition.kind.name,
                locate(partition.norm),
                _describe(region.call["input"]),
                tuple(translator.names),
                program.source,
                tuple(remarks),
            )
        )
        layouts = list(map(wanted_layout, region.arguments, placements))
        self._rewrite(partition, program, inputs, layouts)

    def _rewrite(
        self,
        partition: Partition,
        program: Program,
        inputs: list[Node],
        layouts: list[Any],
    ) -> None:
        delayed, position = partition.find_delayed(), partition.norm
        assert delayed is not None
        members, outputs = sorted(partition.members), partition.outputs()
        # The new nodes go before the norm, which gives them its context.
        members[-1].append(position)
        call = insert(position, CALL, program.encode(), inputs)
        call.meta["eager_input_vals"] = (call.args[0], layouts), {}
        call.meta["is_collective"] = partition.kind.is_collective
        call.stack_trace = partition.norm.stack_trace
        results = []
        for index, old in enumerate(outputs):
            new = insert(position, operator.getitem, call, index)
            new = restore_layout(position, new, old)
            old.replace_all_uses_with(new, lambda user: user not in partition.members)
            results.append(new)
        for node in delayed:
            position.prepend(node)
        for node in reversed(members):
            node.graph.erase_node(node)
        if partition.kind.is_collective:
            self._last_collective = min(results, key=lambda node: value(node).dim())


def fuse_norms(graph: Graph, options: Options, trains: bool, report: Report) -> None:
    """`graph` is free of mutation but for its end, and has a `val` on each node."""
    trim_barriers(graph)
    release_collectives(graph)
    merge_updates(graph)
    norms = [node for node in graph.nodes if node.target in OPERATORS and node.users]
    ours = norms or graph.find_nodes(op="call_function", target=APPLY)
    if not ours:
        return
    fuser = _Fuser(graph, options, trains, report)
    with value(ours[0].args[0]).fake_mode, torch.no_grad():
        # One that was moved behind a call is still after all that it reads.
        for norm in norms:
            fuser.fuse(norm)
        for node in graph.find_nodes(op="call_function", target=APPLY):
            decompose_apply(node)
        pin_bases(graph)
    graph.eliminate_dead_code()
