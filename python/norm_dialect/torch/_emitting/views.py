"""Views and concatenations. Those that keep the elements in place write no op."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import replace

import sympy

from .function import Function, spell
from .scalars import TYPES, Body
from .structured import arrange
from .tensor import Dim, Layout, Shape, Tensor, complete, isolate, multiply


def permute(tensor: Tensor, axes: Sequence[int]) -> Tensor:
    shape = tuple(tensor.shape[axis] for axis in axes)
    layout = tuple(tuple(map(axes.index, dim)) for dim in tensor.layout)
    return replace(tensor, shape=shape, layout=layout)


def _resize(function: Function, tensor: Tensor, shape: Shape, layout: Layout) -> Tensor:
    """The sizes are equal, but PyTorch may know one as a number only on one side."""
    if (result := replace(tensor, shape=shape, layout=layout)).type == tensor.type:
        return result
    result = function.declare(tensor.dtype, shape, layout)
    return function.assign(result, f"tensor.cast {spell([tensor])} to {result.type}")


def expand(function: Function, tensor: Tensor, shape: Shape) -> Tensor:
    """A dimension whose axis grows stays in the value, and holds no axis."""
    shift = len(shape) - len(tensor.shape)
    layout = tuple(
        tuple(a + shift for a in dim if tensor.shape[a] != 1 or shape[a + shift] == 1)
        for dim in tensor.layout
    )
    return _resize(function, tensor, shape, layout)


def _pair_up(tensor: Tensor, shape: Shape) -> list[tuple[Dim, Dim]]:
    """Cuts both shapes into the shortest runs of equal size that tear no dimension."""
    old = tensor.varying(range(len(tensor.shape)))
    new = tuple(axis for axis, size in enumerate(shape) if size != 1)
    sizes = [multiply([shape[a] for a in new[:count]]) for count in range(len(new))]
    cuts = [(0, 0)]
    for count in range(1, len(old)):
        size = multiply([tensor.shape[axis] for axis in old[:count]])
        sides = ({a in old[:count] for a in tensor.varying(d)} for d in tensor.layout)
        if size in sizes and all(len(side) < 2 for side in sides):
            cuts.append((count, sizes.index(size)))
    pairs = itertools.pairwise([*cuts, (len(old), len(new))] if old else [])
    return [(old[first[0] : last[0]], new[first[1] : last[1]]) for first, last in pairs]


def reshape(function: Function, tensor: Tensor, shape: Shape, splits: bool) -> Tensor:
    """Axes that come of one dimension stay in it, unless it `splits` and can."""
    runs = [run for run in _pair_up(tensor, shape) if set(run[0]) & set(tensor.order)]
    runs.sort(key=lambda run: [a in run[0] for a in tensor.order].index(True))
    merged = arrange(function, tensor, tuple(old for old, _ in runs))
    result = _resize(function, merged, shape, tuple(new for _, new in runs))
    for old, new in runs if splits else ():
        sizes = [shape[axis] for axis in new]
        is_changed = sizes != [tensor.shape[axis] for axis in old]
        if is_changed and all(map(function.knows, sizes)):
            result = arrange(function, result, isolate(result.layout, new))
    return result


def write_slice(
    function: Function, tensor: Tensor, axis: int, start: int, step: int, size: int
) -> Tensor:
    shape = (*tensor.shape[:axis], sympy.Integer(size), *tensor.shape[axis + 1 :])
    if axis not in tensor.order:
        return replace(tensor, shape=shape)
    tensor = arrange(function, tensor, isolate(tensor.layout, [axis]))
    result = function.declare(tensor.dtype, shape, tensor.layout)
    starts = [start if axis in dim else 0 for dim in tensor.layout]
    steps = [step if axis in dim else 1 for dim in tensor.layout]
    sizes = ", ".join(function.get_extent(size, tensor) for size in result.extents)
    return function.assign(
        result,
        f"tensor.extract_slice {tensor.name}{starts} [{sizes}] {steps} : "
        f"{tensor.type} to {result.type}",
    )


def write_concat(
    function: Function, pieces: Sequence[Tensor], axis: int, layout: Layout
) -> Tensor:
    first = pieces[0].shape
    layout = isolate(complete(layout, len(first)), [axis])
    pieces = [arrange(function, piece, layout) for piece in pieces]
    size = sum(piece.shape[axis] for piece in pieces)
    shape = (*first[:axis], size, *first[axis + 1 :])
    result = function.declare(pieces[0].dtype, shape, layout)
    names, types = spell(pieces).split(" : ")
    text = f"dim({layout.index((axis,))}) {names} : ({types}) -> {result.type}"
    return function.assign(result, f"tensor.concat {text}")


def write_pad(
    function: Function, tensor: Tensor, widths: Sequence[int], fill: float
) -> Tensor:
    """`widths` are those before and after each axis, from the last one on."""
    rank = len(tensor.shape)
    borders = {
        rank - 1 - at: widths[2 * at : 2 * at + 2] for at in range(len(widths) // 2)
    }
    padded = [axis for axis in borders if any(borders[axis])]
    tensor = arrange(function, tensor, isolate(complete(tensor.layout, rank), padded))
    shape = tuple(n + sum(borders.get(a, ())) for a, n in enumerate(tensor.shape))
    result = function.declare(tensor.dtype, shape, tensor.layout)
    low, high = (
        [borders[dim[0]][side] if dim[0] in padded else 0 for dim in tensor.layout]
        for side in range(2)
    )
    scalar = function.define(Body.spell_constant(fill, tensor.dtype))
    indices = ", ".join(f"%i{dim}: index" for dim in range(len(low)))
    return function.assign(
        result,
        f"tensor.pad {tensor.name} low{low} high{high} {{",
        f"^bb0({indices}):",
        f"  tensor.yield {scalar} : {TYPES[tensor.dtype]}",
        f"}} : {tensor.type} to {result.type}",
    )
