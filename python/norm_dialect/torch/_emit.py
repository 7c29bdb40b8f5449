"""Writes a region as an MLIR function: one op for each of PyTorch's.

What fuses into which kernel is then the compiler's decision.
"""

from __future__ import annotations

import itertools
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ._call import Program, get_target
from ._kinds import Family, Span
from ._region import Elementwise, Normalized, Product, Region, Value
from ._scalars import TYPES, Body, Scalar
from ._signature import Placement, Signature, UnfitError


@dataclass(frozen=True)
class _Tensor:
    """A value in the function."""

    name: str
    dims: list[int]
    type: str


def _list(tensors: Sequence[_Tensor]) -> str:
    names = ", ".join(tensor.name for tensor in tensors)
    return f"{names} : {', '.join(tensor.type for tensor in tensors)}"


def _maps(loops: Sequence[int], tensors: Sequence[_Tensor]) -> str:
    def spell(dims: Sequence[int]) -> str:
        return f"({', '.join(f'd{dim}' for dim in dims)})"

    maps = (f"affine_map<{spell(loops)} -> {spell(t.dims)}>" for t in tensors)
    return f"indexing_maps = [{', '.join(maps)}]"


class _Writer:
    def __init__(self, region: Region, signature: Signature):
        self._region, self._signature = region, signature
        self._lines: list[str] = []
        self._numbers = itertools.count()
        self._tensors: dict[Value, _Tensor] = {}
        self._extents: dict[int, str] = {}
        self._parameters: list[str] = []

    def write(self, placements: Sequence[Placement], updates: dict[int, int]) -> str:
        for index, argument in enumerate(self._region.arguments):
            tensor = self._tensors[argument] = self._declare(argument)
            attributes = list(placements[index].attributes)
            if index in updates:
                attributes.append(f"norm.inplace = {updates[index]}")
            suffix = f" {{{', '.join(attributes)}}}" if attributes else ""
            self._parameters.append(f"{tensor.name}: {tensor.type}{suffix}")
        self._write_norm()
        outputs = [self._get(output) for output in self._region.outputs]
        types = ", ".join(output.type for output in outputs)
        name, parameters = self._region.kind.name, ", ".join(self._parameters)
        lines = [f"func.func @{name}({parameters}) -> ({types}) {{", *self._lines]
        return "\n  ".join([*lines, f"return {_list(outputs)}"]) + "\n}\n"

    def _define(self, text: str) -> str:
        name = f"%v{next(self._numbers)}"
        self._lines.append(f"{name} = {text}")
        return name

    def _declare(self, value: Value) -> _Tensor:
        dims = self._signature.dims(value.spanned)
        extents = (self._signature.extent(dim) for dim in dims)
        shape = "".join("?x" if extent is None else f"{extent}x" for extent in extents)
        name = f"%v{next(self._numbers)}"
        return _Tensor(name, dims, f"tensor<{shape}{TYPES[value.dtype]}>")

    def _get_extent(self, dim: int) -> str:
        if dim not in self._extents:
            arguments = (self._tensors[value] for value in self._region.arguments)
            source = next((t for t in arguments if dim in t.dims), None)
            if source is None:
                raise UnfitError("no argument has one of the dynamic sizes")
            axis = self._define(f"arith.constant {source.dims.index(dim)} : index")
            text = f"tensor.dim {source.name}, {axis} : {source.type}"
            self._extents[dim] = self._define(text)
        return self._extents[dim]

    def _write_empty(self, like: _Tensor) -> str:
        dynamic = [dim for dim in like.dims if self._signature.extent(dim) is None]
        extents = ", ".join(map(self._get_extent, dynamic))
        return self._define(f"tensor.empty({extents}) : {like.type}")

    def _get(self, value: Value) -> _Tensor:
        if value not in self._tensors:
            if isinstance(value, Product):
                self._tensors[value] = self._write_product(value)
            elif isinstance(value, Normalized):
                self._tensors[value] = self._write_apply(value)
            else:
                assert isinstance(value, Elementwise)
                self._tensors[value] = self._write_elementwise(value)
        return self._tensors[value]

    def _write_elementwise(self, value: Elementwise) -> _Tensor:
        inputs = [self._get(operand) for operand in value.operands]
        result = self._declare(value)
        dtypes = [operand.dtype for operand in (*value.operands, value)]
        scalars = [Scalar(f"%e{index}", dtype) for index, dtype in enumerate(dtypes)]
        body = Body(dtypes)
        element = body.convert(value.formula(body, scalars[:-1]), value.dtype)

        empty = self._write_empty(result)
        loops = ", ".join(['"parallel"'] * len(result.dims))
        maps = _maps(result.dims, [*inputs, result])
        self._lines += [
            f"{result.name} = linalg.generic {{{maps}, "
            f"iterator_types = [{loops}]}} {f'ins({_list(inputs)}) ' if inputs else ''}"
            f"outs({empty} : {result.type}) {{",
            f"^bb0({', '.join(f'{s.name}: {TYPES[s.dtype]}' for s in scalars)}):",
            *(f"  {line}" for line in body.lines),
            f"  linalg.yield {element.name} : {TYPES[value.dtype]}",
            f"}} -> {result.type}",
        ]
        return result

    def _write_product(self, value: Product) -> _Tensor:
        inputs = [self._get(operand) for operand in value.operands]
        result, element = self._declare(value), TYPES[value.dtype]
        zero = self._define(f"arith.constant 0.0 : {element}")
        zeros = self._define(
            f"linalg.fill ins({zero} : {element}) "
            f"outs({self._write_empty(result)} : {result.type}) -> {result.type}"
        )
        loops = [*result.dims, inputs[0].dims[-1]]
        self._lines.append(
            f"{result.name} = linalg.contract {_maps(loops, [*inputs, result])} "
            f"ins({_list(inputs)}) outs({zeros} : {result.type}) -> {result.type}"
        )
        return result

    def _get_whole(self, value: Value, span: Span) -> _Tensor:
        """A named op does not broadcast, so this spells that out."""
        axes = self._region.axes_of(span)
        if value.axes != axes:
            value = Elementwise(value.dtype, axes, [value], lambda _, xs: xs[0])
        return self._get(value)

    def _find_axes(self, span: Span) -> list[int]:
        """Returns those of the function's data that `span` has."""
        axes, dims = self._region.domain.axes, self._signature.dims
        return [dims(axes[Span.DATA]).index(dim) for dim in dims(axes[span])]

    def _write_apply(self, value: Normalized) -> _Tensor:
        inputs = {word: self._get_whole(v, span) for word, v, span in value.operands}
        result = self._declare(value)
        words = [f"{word}({t.name})" if word else t.name for word, t in inputs.items()]
        words.append(self._spell_axes())
        if self._region.kind.family is not Family.GROUP:
            words.append(f"parameter_axes = {self._find_axes(Span.PARAMETER)}")
        types = ", ".join(tensor.type for tensor in inputs.values())
        self._lines.append(
            f"{result.name} = norm.apply {' '.join(words)} : ({types}) -> {result.type}"
        )
        return result

    def _spell_axes(self) -> str:
        family = self._region.kind.family
        data, parameter = map(self._find_axes, (Span.DATA, Span.PARAMETER))
        if family is Family.ROW:
            return f"axes = {parameter}"
        if family is Family.BATCH:
            return f"axes = {[axis for axis in data if axis not in parameter]}"
        if family is Family.GROUP:
            groups = self._region.call["groups"]
            return f"groups = {groups} channel_axis = {parameter[0]}"
        return f"axis = {parameter[0]}"

    def _write_norm(self) -> None:
        region, kind = self._region, self._region.kind
        clauses: dict[str, list[_Tensor]] = {"": []}
        if kind.is_collective:
            clauses["across"] = [_Tensor("%comm", [], "!norm.comm")]
            self._parameters.append("%comm: !norm.comm")
        for operand in kind.operands:
            if value := region.operands.get(operand.name):
                tensor = self._get_whole(value, operand.span)
                clauses.setdefault(operand.clause, []).append(tensor)
        results = [self._declare(result) for result in region.results]
        self._tensors.update(zip(region.results, results, strict=True))

        words = [", ".join(result.name for result in results), f"= norm.{kind.name}"]
        for keyword, tensors in clauses.items():
            names = ", ".join(tensor.name for tensor in tensors)
            words.append(f"{keyword}({names})" if keyword else names)
        words += [self._spell_axes(), kind.attributes(region.call)]
        inputs = ", ".join(t.type for tensors in clauses.values() for t in tensors)
        outputs = ", ".join(result.type for result in results)
        self._lines.append(f"{' '.join(words)} : ({inputs}) -> ({outputs})")


def emit(
    region: Region, dynamic: Collection[int] = ()
) -> tuple[Program, list[Placement]]:
    """`dynamic` lists axes of the domain whose size is to be left open."""
    signature = Signature(region, dynamic)
    placements = [signature.place(argument) for argument in region.arguments]
    group = None
    if region.kind.is_collective:
        group = region.call["group"], region.call["rank"], region.call["ranks"]
    updates = [
        (argument, result)
        for argument, result in region.find_updates()
        if not (placements[argument].attributes or placements[argument].needs_copy)
    ]
    program = Program(
        name=region.kind.name,
        source=_Writer(region, signature).write(placements, dict(updates)),
        target=get_target(region.call["input"].device),
        arguments=[
            (argument.tensor.dim(), placement.axes)
            for argument, placement in zip(region.arguments, placements, strict=True)
        ],
        results=[
            (str(out.dtype), signature.result_sizes(out), signature.result_order(out))
            for out in region.outputs
        ],
        updates=updates,
        group=group,
    )
    return program, placements
