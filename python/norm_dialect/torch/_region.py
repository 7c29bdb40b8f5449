"""A norm and its neighbours, apart from the graph that they came from."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import torch

from . import _layout
from ._kinds import Arguments, Domain, Kind, Span
from ._scalars import Body, Number, Scalar

Axes = tuple[tuple[int, ...], ...]
"""For each axis of a tensor, the axes of the domain that it stands for.

That is none where the tensor is broadcast, and several for the rows of a matrix.
"""


@dataclass(eq=False)
class Value:
    dtype: torch.dtype
    axes: Axes

    @property
    def spanned(self) -> set[int]:
        return {axis for part in self.axes for axis in part}


@dataclass(eq=False)
class Argument(Value):
    tensor: torch.Tensor
    """Only its sizes and strides are read."""


@dataclass(eq=False)
class Elementwise(Value):
    operands: Sequence[Value]
    formula: Callable[[Body, list[Scalar]], Number]


@dataclass(eq=False)
class Product(Value):
    operands: Sequence[Value]


@dataclass(eq=False)
class Normalized(Value):
    """The output of the norm whose gradient the region computes."""

    operands: Sequence[tuple[str, Value, Span]]
    """Each with its keyword in MLIR."""


@dataclass
class Region:
    kind: Kind
    call: Arguments
    """Those of the operator, with example tensors."""
    domain: Domain
    arguments: list[Argument] = field(default_factory=list)
    operands: dict[str, Value] = field(default_factory=dict)
    """What the norm reads, by the names of `kind`."""
    outputs: list[Value] = field(default_factory=list)
    has_product: bool = False

    def __post_init__(self) -> None:
        self.results = [
            Value(dtype, self.axes_of(span))
            for span, dtype in self.kind.result_types(self.call)
        ]

    @classmethod
    def alone(cls, kind: Kind, call: Arguments) -> Region:
        """Returns the region of an operator that has no neighbours."""
        region = cls(kind, call, kind.domain(call))
        for operand in kind.operands:
            if (tensor := call[operand.name]) is not None:
                region.operands[operand.name] = region.add_argument(
                    tensor, region.axes_of(operand.span), whole=operand.name == "input"
                )
        region.outputs += region.results
        return region

    def find_updates(self) -> list[tuple[int, int]]:
        """Pairs each running statistic among the arguments with its new value."""
        operands = [
            self.operands.get(result.dtype_of or "") for result in self.kind.results
        ]
        return [
            (self.arguments.index(old), self.outputs.index(new))
            for old, new, result in zip(
                operands, self.results, self.kind.results, strict=False
            )
            if result.span is Span.STATISTIC
            and isinstance(old, Argument)
            and old.axes == new.axes
            and list(self.operands.values()).count(old) == 1
            and new in self.outputs
        ]

    def axes_of(self, span: Span) -> Axes:
        return tuple((axis,) for axis in self.domain.axes[span])

    def broadcast(self, tensor: torch.Tensor, axes: Axes) -> Axes:
        """Returns the axes of an operand of an elementwise op that has `axes`."""
        sizes = self.domain.sizes
        return tuple(
            part if part and _layout.same(size, sizes[part[0]]) else ()
            for size, part in zip(
                tensor.shape, axes[len(axes) - tensor.dim() :], strict=True
            )
        )

    def add_argument(
        self, tensor: torch.Tensor, axes: Axes, whole: bool = False
    ) -> Argument:
        """Drops the axes along which `tensor` repeats, unless it is `whole`."""
        if not whole:
            axes = tuple(
                ()
                if _layout.static(stride) == 0 and _layout.static(size) != 1
                else part
                for part, size, stride in zip(
                    axes, tensor.shape, tensor.stride(), strict=True
                )
            )
        self.arguments.append(Argument(tensor.dtype, axes, tensor))
        return self.arguments[-1]

    def add_depth(self, weight: torch.Tensor) -> int:
        """Adds the axis that a product with the K x N `weight` sums over."""
        depth, order = len(self.domain.sizes), list(self.domain.order)
        is_transposed = _layout.memory_order(weight) == [1, 0]
        order.insert(len(order) if is_transposed else -1, depth)
        sizes = [*self.domain.sizes, weight.size(0)]
        self.domain = replace(self.domain, sizes=sizes, order=order)
        self.has_product = True
        return depth
