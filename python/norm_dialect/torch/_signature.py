"""How the tensors of a region lie as the arguments and results of a function.

The function's axes are those of the domain in memory order, so a channels-last
tensor is an NHWC one there. Strides in a signature are constants, so where a
slice's depend on a dynamic size, adjacent axes are merged to be rid of them.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import torch

from . import _layout
from ._kinds import Family, Span
from ._layout import Size
from ._region import Argument, Region, Value

# What the C ABI asks of a buffer unless its argument says less.
_ALIGNMENT = 16


class UnfitError(Exception):
    """A region has no signature. One with fewer neighbours may."""


@dataclass(frozen=True)
class Placement:
    """How an argument is passed."""

    axes: list[list[int]]
    """For each axis in the function, those of the tensor."""
    attributes: list[str]
    needs_copy: bool


class Signature:
    def __init__(self, region: Region, dynamic: Collection[int]):
        """`dynamic` lists axes of the domain whose size is to be left open."""
        self._region, self._dynamic = region, dynamic
        self._sizes = region.domain.sizes
        self.groups = [[axis] for axis in region.domain.order]
        """For each axis of the function, those of the domain."""
        if region.kind.family is Family.ROW and (
            region.has_product or any(map(self._has_symbolic_gaps, region.arguments))
        ):
            self._merge()
        if region.has_product and len(self.groups) != 3:
            raise UnfitError("the rows of the product are not one axis")

    def dims(self, spanned: Collection[int]) -> list[int]:
        """Returns the axes of the function that hold these of the domain."""
        return [
            dim
            for dim, group in enumerate(self.groups)
            if any(axis in spanned for axis in self._varying(group) or group)
        ]

    def extent(self, dim: int) -> int | None:
        """Returns None if it is dynamic."""
        sizes = [self._static(axis) for axis in self.groups[dim]]
        return None if None in sizes else math.prod(size or 0 for size in sizes)

    def place(self, argument: Argument) -> Placement:
        dims = self.dims(argument.spanned)
        positions = {a: at for at, part in enumerate(argument.axes) for a in part}
        axes = [
            list(
                dict.fromkeys(positions[a] for a in self.groups[dim] if a in positions)
            )
            for dim in dims
        ]
        attributes = []
        if not self._is_dense(argument):
            strides = [_layout.static(s) for s in self._group_strides(argument, dims)]
            if not self._follows_order(argument) or None in strides:
                return Placement(axes, [], needs_copy=True)
            attributes.append(f"norm.strides = array<i64: {str(strides)[1:-1]}>")
        offset = _layout.static(argument.tensor.storage_offset())
        elements = 1 if offset is None else offset
        alignment = math.gcd(elements * argument.dtype.itemsize, _ALIGNMENT)
        if alignment != _ALIGNMENT:
            attributes.append(f"norm.alignment = {alignment}")
        return Placement(axes, attributes, needs_copy=False)

    def result_sizes(self, value: Value) -> list[tuple[int, int]]:
        """Each is an argument and one of its axes, or -1 and a constant."""
        return [self._find_size(part[0]) if part else (-1, 1) for part in value.axes]

    def result_order(self, value: Value) -> list[int]:
        order = self._region.domain.order
        ranks = [order.index(part[0]) if part else -1 for part in value.axes]
        return sorted(range(len(ranks)), key=ranks.__getitem__)

    def _static(self, axis: int) -> int | None:
        return None if axis in self._dynamic else _layout.static(self._sizes[axis])

    def _varying(self, axes: Sequence[int]) -> list[int]:
        return [axis for axis in axes if self._static(axis) != 1]

    def _find_size(self, axis: int) -> tuple[int, int]:
        if (size := self._static(axis)) is not None:
            return -1, size
        for index, argument in enumerate(self._region.arguments):
            if (axis,) in argument.axes:
                return index, argument.axes.index((axis,))
        raise UnfitError("no argument has one of the dynamic sizes")

    def _strides(self, argument: Argument) -> dict[int, Size]:
        """Maps the axes of the domain that it varies along, in memory order."""
        strides = {}
        for part, stride in zip(argument.axes, argument.tensor.stride(), strict=True):
            for axis in reversed(part):
                strides[axis] = stride
                stride = stride * self._sizes[axis]
        return {
            axis: strides[axis]
            for axis in self._region.domain.order
            if axis in strides and _layout.static(self._sizes[axis]) != 1
        }

    def _group_strides(self, argument: Argument, dims: Sequence[int]) -> list[Size]:
        strides = self._strides(argument)
        return [
            next((strides[a] for a in reversed(self.groups[dim]) if a in strides), 1)
            for dim in dims
        ]

    def _is_dense(self, argument: Argument) -> bool:
        strides = self._strides(argument)
        dense = _layout.dense_strides(self._sizes, list(strides))
        return all(_layout.same(strides[axis], dense[axis]) for axis in strides)

    def _follows_order(self, argument: Argument) -> bool:
        """Whether it is a slice of a tensor that is dense in the domain's order."""
        least = 1
        for axis, stride in reversed(self._strides(argument).items()):
            step, size = _layout.hint(stride) or 0, _layout.hint(self._sizes[axis]) or 0
            if step < least:
                return False
            least += step * (size - 1)
        return True

    def _has_symbolic_gaps(self, argument: Argument) -> bool:
        strides = map(_layout.static, self._strides(argument).values())
        return None in strides and not self._is_dense(argument)

    def _joins(self, group: list[int], inner: int) -> bool:
        """Whether `group` and the axis `inner` can be one in every value."""
        kept = self._region.domain.axes[Span.STATISTIC]
        if group[0] not in kept or inner not in kept:
            return False
        if not self._varying(group) or not self._varying([inner]):
            return True
        outer = self._varying(group)[-1]
        for argument in self._region.arguments:
            if (outer in argument.spanned) != (inner in argument.spanned):
                return False
            strides = self._strides(argument)
            is_read_in_place = self._follows_order(argument)
            if is_read_in_place and outer in strides and inner in strides:
                span = strides[inner] * self._sizes[inner]
                if not _layout.same(strides[outer], span):
                    return False
        return True

    def _merge(self) -> None:
        merged = self.groups[:1]
        for (axis,) in self.groups[1:]:
            if self._joins(merged[-1], axis):
                merged[-1].append(axis)
            else:
                merged.append([axis])
        self.groups = merged


def wanted_layout(argument: Argument, placement: Placement) -> torch.Tensor:
    """Returns an example tensor with the strides that the function reads."""
    tensor = argument.tensor
    if not placement.needs_copy:
        return tensor
    order = [axis for part in placement.axes for axis in part]
    return _layout.empty(tensor, tensor.shape, order, tensor.dtype)
