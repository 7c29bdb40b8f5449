"""Decides whether a function can read a tensor where it lies."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass

import torch

from .. import _layout
from .tensor import Dim, Layout, Tensor, flatten

# What the C ABI asks of a buffer unless its argument says less.
_ALIGNMENT = 16


@dataclass(frozen=True)
class Argument:
    tensor: Tensor
    example: torch.Tensor
    """Has the sizes and the strides that the function reads."""
    attributes: list[str]
    needs_copy: bool


def _varying(example: torch.Tensor, axes: Dim) -> list[int]:
    return [axis for axis in axes if _layout.static(example.size(axis)) != 1]


def _is_dense(example: torch.Tensor, order: list[int]) -> bool:
    dense = _layout.dense_strides(example.shape, order)
    return all(_layout.same(example.stride(axis), dense[axis]) for axis in order)


def _follows(example: torch.Tensor, order: list[int]) -> bool:
    """Whether it is a slice of a tensor that is dense in `order`."""
    least = 1
    for axis in reversed(order):
        step = _layout.hint(example.stride(axis)) or 0
        if step < least:
            return False
        least += step * ((_layout.hint(example.size(axis)) or 0) - 1)
    return True


def _find_stride(example: torch.Tensor, dim: Dim) -> int | None:
    """Returns None unless one constant steps through all the axes of `dim`."""
    axes = _varying(example, dim)
    for outer, inner in itertools.pairwise(axes):
        span = example.stride(inner) * example.size(inner)
        if not _layout.same(example.stride(outer), span):
            return None
    return _layout.static(example.stride(axes[-1])) if axes else 1


def drop_repeats(example: torch.Tensor, layout: Layout) -> Layout:
    """Leaves out the axes along which `example` repeats itself."""

    def repeats(axis: int) -> bool:
        is_still = _layout.static(example.stride(axis)) == 0
        return is_still and _layout.static(example.size(axis)) != 1

    dims = (tuple(itertools.filterfalse(repeats, dim)) for dim in layout)
    return tuple(filter(None, dims))


def place(tensor: Tensor, example: torch.Tensor) -> Argument:
    order, attributes = _varying(example, flatten(tensor.layout)), []
    if not _is_dense(example, order):
        strides = [_find_stride(example, dim) for dim in tensor.layout]
        if None in strides or not _follows(example, order):
            axes = flatten(tensor.layout)
            copy = _layout.empty(example, example.shape, axes, example.dtype)
            return Argument(tensor, copy, [], needs_copy=True)
        attributes.append(f"norm.strides = array<i64: {str(strides)[1:-1]}>")
    offset = _layout.static(example.storage_offset())
    elements = 1 if offset is None else offset
    alignment = math.gcd(elements * example.itemsize, _ALIGNMENT)
    if alignment != _ALIGNMENT:
        attributes.append(f"norm.alignment = {alignment}")
    return Argument(tensor, example, attributes, needs_copy=False)
