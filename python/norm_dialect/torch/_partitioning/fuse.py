"""Replaces each of our operators in an ATen graph, and its neighbours, by a call."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Iterable
from dataclasses import replace

import torch
from torch.fx import Graph, Node

from ..._compiler import CompileError
from .. import _layout
from .._emitting.nodes import MATMULS, is_extremum
from .._emitting.tensor import Layout, UnfitError, separate
from .._emitting.translate import Translator
from .._graph import is_write, value
from .._kinds import Family
from .._matching.strides import pin_bases
from .._operators import APPLY, MASK, OPERATORS
from .._options import Options
from .._report import Left, Report, locate, warn_of_refusal
from .decompose import decompose_apply, decompose_norm
from .dropout import decompose_mask
from .inlining import inline_producers
from .joining import are_siblings, take_wholes
from .kept import merge_updates, release_kept
from .merging import MERGED, merge_norms
from .partition import Partition
from .projection import Projection, list_projections
from .region import Region
from .rotations import flatten_rotations
from .scatters import join_scatters
from .speed import find_advantage
from .storage import CHANNELS_LAST, Storage
from .streams import trim_barriers
from .translation import Translation
from .volumes import lay_out_volumes

TRAINS = "norm_trains"
"""In the `meta` of each operator of a graph that has a backward, or is one."""


_Call = tuple[Partition, Translation]


class _Fuser:
    def __init__(self, graph: Graph, options: Options, trains: bool, report: Report):
        self._options, self._trains, self._report = options, trains, report
        self._storage = Storage(graph, trains)
        # Reads may move freely only until something is overwritten.
        self._end = next(n for n in graph.nodes if n.op == "output" or is_write(n))
        self._last_collective: Node | None = None
        # Backward finds a maximum again by comparing, so one compiler must do both.
        self._refused = set(filter(is_extremum, graph.nodes if trains else ()))

    def _list_layouts(self, partition: Partition) -> list[Layout]:
        """Returns those that the norm's input may have, with ever more rows merged.

        A matmul has one dimension of rows. Strides in a signature are constants, so
        merging also gets rid of a slice's that depend on a dynamic size.
        """
        node, is_row = partition.call["input"], partition.kind.family is Family.ROW
        rank = value(node).dim()
        if partition.matmul:
            return [(tuple(range(rank - 1)), (rank - 1,))]
        # Where Inductor runs convolutions channels-last, so must the norms between.
        if rank == 4 and not is_row and self._storage.channels_last:
            return [separate(CHANNELS_LAST)]
        while node in partition.members and (
            source := next(filter(partition.is_full, node.all_input_nodes), None)
        ):
            node = source
        order = _layout.memory_order(self._storage.predict(node))
        if is_row and partition.kind.is_collective:
            examples = partition.kind.bind([*map(value, partition.norm.args)])
            order = list(partition.kind.domain(examples, order).order)
        return [
            (tuple(order[:count]), *separate(order[count:]))
            for count in range(1, rank + 1)
            if count == 1 or (is_row and set(order[:count]) <= set(partition.kept))
        ]

    def _translate_as(
        self, region: Region, small: set[Node], roots: dict[Node, Layout]
    ) -> Translation:
        computed = {*region.members, *region.views(), *small}
        predict, is_invariant = self._storage.predict, self._options.batch_invariant
        translator = Translator(region.anchor, roots, computed, predict, is_invariant)
        for node in sorted(region.find_derived()):
            if node.target not in OPERATORS:
                translator.get(node)
        results = [*map(translator.get_result, region.outputs())]
        if region.is_collective and (previous := self._last_collective):
            # Every rank must keep the same order, so Inductor is given no choice.
            translator.read(previous, (), value(previous))
        program = translator.function.finish(results)
        return Translation(translator, results, program, roots, small)

    def _translate(self, partition: Partition, small: set[Node]) -> Translation:
        """Takes the first layout with the fewest copies of arguments."""
        first, *others = ({partition.norm: n} for n in self._list_layouts(partition))
        best = self._translate_as(partition, small, first)
        for roots in others:
            if best.count_copies():
                with contextlib.suppress(UnfitError):
                    merged = self._translate_as(partition, small, roots)
                    best = min(best, merged, key=Translation.count_copies)
        return best

    def _settle(self, norm: Node, taken: Iterable[Node] = ()) -> _Call | None:
        """Grows a partition, and again without whatever does not fuse."""
        refused = {*self._refused, *taken}
        while True:
            partition = Partition(norm, refused)
            partition.grow(self._end, self._options.dense)
            small = partition.find_small()
            optional = {*partition.members, *small} - {norm, *norm.users}
            try:
                translation = self._translate(partition, small)
            except UnfitError as error:
                if not optional:
                    return None
                refused |= partition.blame(error.node) & optional or optional
                continue
            blamed = map(
                partition.blame, translation.find_unfused() - partition.in_place
            )
            if not (unfused := optional & set().union(*blamed)):
                return partition, translation
            refused |= unfused

    def _extend(self, call: _Call, sibling: _Call | None = None) -> _Call:
        """Adds the sibling, and the tensors that the results are pieces of."""
        partition, translation = copy.copy(call[0]), call[1]
        roots, small = translation.roots, translation.small
        if sibling:
            if not partition.try_to_take(*sibling[0].members, is_placed=True):
                return call
            roots, small = roots | sibling[1].roots, small | sibling[1].small
        small = small | take_wholes(partition, self._end)
        if partition.members.keys() == call[0].members.keys():
            return call
        with contextlib.suppress(UnfitError):
            return partition, self._translate_as(partition, small, roots)
        return call

    def _join(self, call: _Call, following: Node | None) -> _Call:
        first = call[0]
        if (
            following
            and following.target is first.norm.target
            and first.kind.family is Family.ROW
            and not first.kind.is_collective
            and following < self._end
            and first.is_independent(following)
            and (second := self._settle(following, first.members))
            and are_siblings(first, second[0])
            and (joint := self._extend(call, second)) is not call
        ):
            return joint
        return self._extend(call)

    def _list_projections(self, matmul: Node) -> Iterable[Projection]:
        # Backward needs what a layer's kernel would not store.
        if self._trains or not self._options.fuse:
            return ()
        return list_projections(matmul, self._end, self._refused, self._options.dense)

    def _add_projection(self, call: _Call) -> _Call:
        """Adds the linear layer behind the norm, if its kernel then computes both."""
        first, translation = call
        readers = {
            reader for node in first.outputs() for reader in first.find_readers(node)
        }
        for matmul in sorted(readers - first.members.keys()):
            for projection in self._list_projections(matmul):
                joint = copy.copy(first)
                if not joint.try_to_take(*projection.members):
                    continue
                small = translation.small | projection.find_small()
                with contextlib.suppress(UnfitError):
                    both = self._translate_as(joint, small, translation.roots)
                    if both.has_prologue():
                        return joint, both
                    # A smaller one would give up the activation for the norm.
                    if self._translate_as(
                        projection, projection.find_small(), {}
                    ).is_one_gemm():
                        break
        return call

    def fuse(self, norm: Node, following: Node | None) -> None:
        """`following` is the next norm of the graph."""
        device = value(norm.args[0]).device
        try:
            if (
                self._options.fuse
                and norm < self._end
                and (found := self._settle(norm))
            ):
                partition, translation = self._join(found, following)
                reason = find_advantage(partition, translation.program)
                if not reason or self._options.is_greedy(device):
                    return self._replace(
                        *self._add_projection((partition, translation))
                    )
                for each in norm.meta.get(MERGED, [norm]):
                    self._report.add(Left(partition.kind.name, locate(each), reason))
                return decompose_norm(norm)
        except CompileError as error:
            what = f"the neighbours of a {OPERATORS[norm.target].name}"
            self._report.add(Left(what, locate(norm), f"the compiler says: {error}"))
            warn_of_refusal(what, device, error)
        alone = Partition(norm)
        return self._replace(alone, self._translate(alone, small=set()))

    def _replace(self, partition: Partition, translation: Translation) -> None:
        """Changes the graph only once the program has compiled."""
        translation = translation.overwrite_spares(partition)
        for norm in sorted(n for n in partition.members if n.target in OPERATORS):
            kind = OPERATORS[norm.target]
            entry = translation.describe(
                kind.name, norm, value(kind.bind(norm.args)["input"])
            )
            for index, each in enumerate(norm.meta.get(MERGED, [norm])):
                neighbours = (
                    entry.neighbours if norm is partition.norm and not index else ()
                )
                self._report.add(
                    replace(entry, where=locate(each), neighbours=neighbours)
                )
        self._rewrite(partition, translation)

    def _rewrite(self, region: Region, translation: Translation) -> None:
        results = translation.replace(region)
        if region.is_collective:
            self._last_collective = min(results, key=lambda node: value(node).dim())

    def fuse_layer(self, matmul: Node) -> None:
        """Takes it if the compiler has a kernel for it that is faster than cuBLAS."""
        for projection in self._list_projections(matmul):
            with contextlib.suppress(UnfitError, CompileError):
                translation = self._translate_as(
                    projection, projection.find_small(), {}
                )
                if self._options.dense or translation.is_one_gemm():
                    entry = translation.describe(
                        "linear", matmul, value(matmul.args[-2])
                    )
                    self._report.layers.append(entry)
                    return self._rewrite(projection, translation)
        return None


def fuse_norms(graph: Graph, options: Options, report: Report) -> None:
    """`graph` is free of mutation but for its end, and has a `val` on each node."""
    trim_barriers(graph)
    release_kept(graph)
    merge_updates(graph)
    ours = [node for node in graph.nodes if node.target in (*OPERATORS, APPLY, MASK)]
    if not ours:
        return
    trains = any(TRAINS in node.meta for node in ours)
    fuser = _Fuser(graph, options, trains, report)
    with value(ours[0].args[0]).fake_mode, torch.no_grad():
        if options.fuse and not trains:
            lay_out_volumes(graph, options, trains)
        if options.fuse:
            join_scatters(graph)
            flatten_rotations(graph)
            inline_producers(graph)
        # Whether that pays depends on the batch.
        if options.fuse and not options.batch_invariant:
            merge_norms(graph)
        norms = [n for n in graph.nodes if n.target in OPERATORS and n.users]
        # The results belong next to their norm, wherever the partitioner put them.
        for norm in norms:
            for result in list(norm.users):
                norm.append(result)
        # One that was moved behind a call is still after all that it reads. One that
        # went with an earlier norm has no users.
        for index, norm in enumerate(norms):
            if norm.users:
                fuser.fuse(norm, next((n for n in norms[index + 1 :] if n.users), None))
        for matmul in [node for node in graph.nodes if node.target in MATMULS]:
            if matmul.users:
                fuser.fuse_layer(matmul)
        for node in graph.find_nodes(op="call_function", target=MASK):
            decompose_mask(node)
        for node in graph.find_nodes(op="call_function", target=APPLY):
            decompose_apply(node)
        pin_bases(graph)
    graph.eliminate_dead_code()
