"""How a tensor of PyTorch's lies in a value of the MLIR function."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sympy
import torch

from .._layout import Size
from .scalars import TYPES

Extent = Any
"""A size as an expression of sympy's, which compares without adding a guard."""
Shape = tuple[Extent, ...]
Dim = tuple[int, ...]
"""The axes of a tensor that one dimension of a value holds, outermost first."""
Layout = tuple[Dim, ...]
"""The dimensions in memory order, so a channels-last tensor is an NHWC value. The
tensor repeats itself along any axis that none of them holds."""


class UnfitError(Exception):
    """These ops cannot be written. Fewer of them may."""

    node: torch.fx.Node | None = None
    """The one to leave out, if that is known."""


def to_extent(size: Size) -> Extent:
    return sympy.Integer(size) if isinstance(size, int) else size.node.expr


def get_shape(example: torch.Tensor) -> Shape:
    return tuple(map(to_extent, example.shape))


def multiply(extents: Sequence[Extent]) -> Extent:
    return sympy.expand(math.prod(extents))


def flatten(layout: Layout) -> Dim:
    return sum(layout, ())


def separate(axes: Sequence[int]) -> Layout:
    return tuple((axis,) for axis in axes)


def complete(layout: Layout, rank: int) -> Layout:
    """Gives each axis that `layout` lacks a dimension, behind the axis before it."""
    dims = [dim for dim in layout if dim]
    for axis in range(rank):
        if axis not in flatten(layout):
            previous = (at + 1 for at, dim in enumerate(dims) if axis - 1 in dim)
            dims.insert(next(previous, 0), (axis,))
    return tuple(dims)


def isolate(layout: Layout, axes: Sequence[int]) -> Layout:
    """Splits the dimensions that hold one of `axes`."""
    pieces = (separate(dim) if set(dim) & set(axes) else (dim,) for dim in layout)
    return sum(pieces, ())


def restrict(layout: Layout, axes: Sequence[int | None]) -> Layout:
    """Returns the layout for a tensor whose axes are these of the one it is for."""
    dims = (tuple(axes.index(a) for a in dim if a in axes) for dim in layout)
    return tuple(filter(None, dims))


@dataclass(frozen=True)
class Tensor:
    name: str
    dtype: torch.dtype
    shape: Shape
    layout: Layout

    @property
    def extents(self) -> list[Extent]:
        return [multiply([self.shape[axis] for axis in dim]) for dim in self.layout]

    @property
    def type(self) -> str:
        sizes = (f"{size}x" if size.is_number else "?x" for size in self.extents)
        return f"tensor<{''.join(sizes)}{TYPES[self.dtype]}>"

    @property
    def order(self) -> Dim:
        """The axes that it varies along, outermost first."""
        return self.varying(flatten(self.layout))

    def varying(self, axes: Sequence[int]) -> Dim:
        return tuple(axis for axis in axes if self.shape[axis] != 1)
