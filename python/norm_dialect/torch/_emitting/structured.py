"""Elementwise ops, reductions and matmuls in linalg, and changes of layout."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace

import torch

from .function import Function, spell
from .scalars import TYPES, Body, Number, Scalar
from .tensor import Layout, Shape, Tensor, UnfitError, flatten, isolate, separate


def _spell_maps(count: int, *maps: Sequence[int | None]) -> str:
    """None stands for position 0."""

    def spell_dims(dims: Sequence[int | None]) -> str:
        return f"({', '.join('0' if dim is None else f'd{dim}' for dim in dims)})"

    loops = spell_dims(range(count))
    texts = (f"affine_map<{loops} -> {spell_dims(dims)}>" for dims in maps)
    return f"indexing_maps = [{', '.join(texts)}]"


def _count_axes(tensor: Tensor, layout: Layout) -> list[int]:
    """Returns how many varying axes there are up to the end of each dimension."""
    return [*itertools.accumulate(len(tensor.varying(dim)) for dim in layout)]


def _regroup(function: Function, tensor: Tensor, layout: Layout) -> Tensor:
    """Merges and splits dimensions. `layout` keeps the order of the elements."""
    before, after = _count_axes(tensor, tensor.layout), _count_axes(tensor, layout)
    cuts = sorted(set(before) & set(after) - {0})
    coarse = tuple(tensor.order[i:j] for i, j in itertools.pairwise([0, *cuts]))

    def associate(ends: list[int]) -> list[list[int]]:
        return [
            [dim for dim, end in enumerate(ends) if first < max(end, 1) <= last]
            for first, last in itertools.pairwise([0, *cuts])
        ]

    if len(tensor.layout) > len(coarse):
        result = function.declare(tensor.dtype, tensor.shape, coarse)
        types = f"{tensor.type} into {result.type}"
        text = f"tensor.collapse_shape {tensor.name} {associate(before)} : {types}"
        tensor = function.assign(result, text)
    if len(layout) > len(coarse):
        result = function.declare(tensor.dtype, tensor.shape, layout)
        sizes = ", ".join(function.get_extent(size, tensor) for size in result.extents)
        tensor = function.assign(
            result,
            f"tensor.expand_shape {tensor.name} {associate(after)} "
            f"output_shape [{sizes}] : {tensor.type} into {result.type}",
        )
    return replace(tensor, layout=layout)


def arrange(function: Function, tensor: Tensor, layout: Layout) -> Tensor:
    """Returns `tensor` with exactly `layout`, which has all axes it varies along."""
    if tensor.layout == layout:
        return tensor
    if tensor.order != tensor.varying(flatten(layout)):
        own = set(map(tensor.varying, tensor.layout))
        torn = [dim for dim in layout if tensor.varying(dim) not in own]
        loops = isolate(layout, [a for a in flatten(tuple(torn)) if a in tensor.order])
        copy = function.declare(tensor.dtype, tensor.shape, loops)
        tensor = write_generic(function, copy, [tensor], lambda _, xs: xs[0])
    return _regroup(function, tensor, layout)


def _fit(function: Function, tensor: Tensor, loops: Layout) -> Tensor:
    """Makes each dimension that `tensor` varies along one of `loops`."""
    wanted = {(), *map(tensor.varying, loops)}

    def find_misfits() -> Layout:
        return tuple(dim for dim in tensor.layout if tensor.varying(dim) not in wanted)

    if misfits := find_misfits():
        tensor = _regroup(function, tensor, isolate(tensor.layout, flatten(misfits)))
    if find_misfits():
        layout = tuple(dim for dim in loops if set(dim) & set(tensor.order))
        tensor = arrange(function, tensor, layout)
    return tensor


def write_generic(
    function: Function,
    result: Tensor,
    operands: Sequence[Tensor],
    formula: Callable[[Body, list[Scalar]], Number],
) -> Tensor:
    loops = result.layout
    inputs = [_fit(function, operand, loops) for operand in operands]
    positions = {result.varying(dim) or dim: at for at, dim in enumerate(loops)}
    maps = [
        [positions.get(result.varying(dim) or dim) for dim in tensor.layout]
        for tensor in (*inputs, result)
    ]
    dtypes = [tensor.dtype for tensor in (*inputs, result)]
    scalars = [Scalar(f"%e{index}", dtype) for index, dtype in enumerate(dtypes)]
    body = Body(dtypes)
    element = body.convert(formula(body, scalars[:-1]), result.dtype)

    kinds = ", ".join(['"parallel"'] * len(loops))
    return function.assign(
        result,
        f"linalg.generic {{{_spell_maps(len(loops), *maps)}, "
        f"iterator_types = [{kinds}]}} {f'ins({spell(inputs)}) ' if inputs else ''}"
        f"{function.write_empty(result)} {{",
        f"^bb0({', '.join(f'{s.name}: {TYPES[s.dtype]}' for s in scalars)}):",
        *(f"  {line}" for line in body.lines),
        f"  linalg.yield {element.name} : {TYPES[result.dtype]}",
        f"}} -> {result.type}",
    )


def write_elementwise(
    function: Function,
    dtype: torch.dtype,
    shape: Shape,
    layout: Layout,
    operands: Sequence[Tensor],
    formula: Callable[[Body, list[Scalar]], Number],
) -> Tensor:
    """The operands have `shape`. The result repeats itself where all of them do."""
    held = {axis for operand in operands for axis in flatten(operand.layout)}
    loops = tuple(dim for dim in layout if not held.isdisjoint(dim))
    result = function.declare(dtype, shape, loops)
    return write_generic(function, result, operands, formula)


def _write_fill(function: Function, like: Tensor, number: float) -> str:
    """Returns an `outs` clause."""
    literal = Body.spell_constant(number, like.dtype)
    scalar = f"{function.define(literal)} : {TYPES[like.dtype]}"
    text = f"linalg.fill ins({scalar}) {function.write_empty(like)} -> {like.type}"
    return f"outs({function.define(text)} : {like.type})"


def write_cast(function: Function, tensor: Tensor, dtype: torch.dtype) -> Tensor:
    if tensor.dtype == dtype:
        return tensor
    result = function.declare(dtype, tensor.shape, tensor.layout)
    return write_generic(function, result, [tensor], lambda _, xs: xs[0])


def write_reduction(
    function: Function, tensor: Tensor, axes: Sequence[int], op: str, identity: float
) -> Tensor:
    if op == "arith.addf" and not set(tensor.varying(axes)) <= set(tensor.order):
        raise UnfitError("the terms repeat")
    tensor = arrange(function, tensor, isolate(tensor.layout, axes))
    dims = [at for at, dim in enumerate(tensor.layout) if set(dim) & set(axes)]
    kept = tuple(dim for at, dim in enumerate(tensor.layout) if at not in dims)
    shape = tuple(
        size**0 if axis in axes else size for axis, size in enumerate(tensor.shape)
    )
    if not dims:
        return replace(tensor, shape=shape)
    result = function.declare(tensor.dtype, shape, kept)
    init = _write_fill(function, result, identity)
    text = f"linalg.reduce {{ {op} }} ins({spell([tensor])}) {init} dimensions = {dims}"
    return function.assign(result, text)


def write_matmul(function: Function, x: Tensor, weight: Tensor) -> Tensor:
    """Each axis of the two matrices has a dimension."""
    shape = x.shape[0], weight.shape[1]
    result = function.declare(x.dtype, shape, separate(range(2)))
    maps = _spell_maps(
        3,
        [(0, 2)[axis] for axis in flatten(x.layout)],
        [(2, 1)[axis] for axis in flatten(weight.layout)],
        [0, 1],
    )
    init = _write_fill(function, result, 0)
    text = f"linalg.contract {maps} ins({spell([x, weight])}) {init} -> {result.type}"
    return function.assign(result, text)
