"""Questions about sizes and strides that may be symbolic. None adds a guard."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true

Size = Any
"""An int or a torch.SymInt."""


def static(size: Size) -> int | None:
    if isinstance(size, int):
        return size
    return int(size.node.expr) if size.node.expr.is_number else None


def hint(size: Size) -> int | None:
    """Returns the size in the example, or None if it depends on data."""
    return size if isinstance(size, int) else size.node.hint


def has_hints(tensor: torch.Tensor) -> bool:
    return None not in map(hint, (*tensor.shape, *tensor.stride()))


def describe(tensor: torch.Tensor) -> Hashable:
    """Returns all of a real tensor's layout that a program is compiled for."""
    return tensor.shape, tensor.stride(), tensor.storage_offset() % 16


def same(first: Size, second: Size) -> bool:
    return statically_known_true(first == second)


def same_sizes(first: Sequence[Size], second: Sequence[Size]) -> bool:
    return len(first) == len(second) and all(map(same, first, second))


def same_strides(first: torch.Tensor, second: torch.Tensor) -> bool:
    axes = zip(first.shape, first.stride(), second.stride(), strict=True)
    return all(static(size) == 1 or same(a, b) for size, a, b in axes)


def memory_order(tensor: torch.Tensor) -> list[int]:
    """Returns the axes as they lie in memory, outermost first.

    An axis along which nothing varies goes where a usual layout would have it.
    """
    rank = tensor.dim()
    strides = [hint(stride) or 0 for stride in tensor.stride()]
    varying = [a for a in range(rank) if strides[a] and hint(tensor.size(a)) != 1]
    wanted = sorted(varying, key=lambda axis: -strides[axis])
    channels_last = [0, *range(2, rank), 1][:rank]
    for order in (list(range(rank)), channels_last):
        if [axis for axis in order if axis in varying] == wanted:
            return order
    return [axis for axis in range(rank) if axis not in varying] + wanted


def exact_order(tensor: torch.Tensor) -> list[int]:
    """As `memory_order`, but an axis of size 1 goes where its stride puts it.

    PyTorch tells by that stride whether a tensor is channels-last.
    """
    strides = [hint(stride) or 0 for stride in tensor.stride()]
    return sorted(
        range(tensor.dim()), key=lambda a: (-strides[a], hint(tensor.size(a)) == 1)
    )


def is_dense(tensor: torch.Tensor, order: Sequence[int]) -> bool:
    """Whether the example has the strides that `empty` gives for `order`."""
    sizes = [hint(size) or 0 for size in tensor.shape]
    return list(map(hint, tensor.stride())) == dense_strides(sizes, order)


def dense_strides(sizes: Sequence[Size], order: Sequence[int]) -> list[Size]:
    """Axes that `order` leaves out get the stride 0."""
    strides: list[Size] = [0] * len(sizes)
    stride = 1
    for axis in reversed(order):
        strides[axis] = stride
        stride = stride * torch.sym_max(sizes[axis], 1)
    return strides


def empty(
    beside: torch.Tensor,
    sizes: Sequence[Size],
    order: Sequence[int],
    dtype: torch.dtype,
) -> torch.Tensor:
    return beside.new_empty_strided(sizes, dense_strides(sizes, order), dtype=dtype)
