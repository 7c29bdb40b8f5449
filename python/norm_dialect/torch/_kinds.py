"""Each operator of the `norm` namespace, and the MLIR op that it stands for."""

from __future__ import annotations

import enum
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch

from . import _layout
from ._emitting.scalars import literal
from ._layout import Size

Arguments = Mapping[str, Any]
"""Those of one call of an operator, by name."""


class Span(enum.Enum):
    """The axes of the input that an operand or a result has."""

    DATA = enum.auto()
    PARAMETER = enum.auto()
    STATISTIC = enum.auto()


class Family(enum.Enum):
    ROW = enum.auto()
    GROUP = enum.auto()
    BATCH = enum.auto()
    WINDOW = enum.auto()


@dataclass(frozen=True)
class Domain:
    """The axes of a norm's input, followed by any that only its operands have."""

    sizes: Sequence[Size]
    order: Sequence[int]
    """The axes as they lie in memory, outermost first."""
    axes: Mapping[Span, Sequence[int]]

    def empty(self, beside: torch.Tensor, span: Span, dtype: torch.dtype) -> Any:
        axes = self.axes[span]
        order = [axes.index(axis) for axis in self.order if axis in axes]
        return _layout.empty(beside, [self.sizes[a] for a in axes], order, dtype)


@dataclass(frozen=True)
class Operand:
    name: str
    span: Span
    clause: str = ""
    """The keyword before it in MLIR. Neighbours with the same one share it."""
    optional: bool = False


@dataclass(frozen=True)
class Result:
    span: Span
    dtype_of: str | None
    """The argument that is or has its type, or None for the compute type."""


@dataclass(frozen=True)
class Kind:
    name: str
    family: Family
    operands: Sequence[Operand]
    scalars: str
    """The rest of the schema."""
    results: Sequence[Result]
    attributes: Callable[[Arguments], str] = lambda arguments: ""
    """Those in MLIR that follow the axes."""

    @property
    def schema(self) -> str:
        tensors = [f"Tensor{'?' * op.optional} {op.name}" for op in self.operands]
        return f"{self.name}({', '.join(tensors)}, {self.scalars}) -> Tensor[]"

    @property
    def names(self) -> list[str]:
        scalars = [scalar.split()[1] for scalar in self.scalars.split(", ")]
        return [operand.name for operand in self.operands] + scalars

    @property
    def operator(self) -> Any:
        return getattr(torch.ops.norm, self.name).default

    @property
    def is_collective(self) -> bool:
        return self.name.startswith("sync_")

    @property
    def op(self) -> str:
        """Its name in MLIR, where only BatchNorm has an op of its own for ranks."""
        is_batch = self.family is Family.BATCH
        return f"norm.{self.name if is_batch else self.name.removeprefix('sync_')}"

    def bind(self, values: Sequence[Any]) -> dict[str, Any]:
        return dict(zip(self.names, values, strict=True))

    def unbind(self, arguments: Arguments) -> tuple[Any, ...]:
        return tuple(arguments[name] for name in self.names)

    def domain(self, arguments: Arguments, order: Sequence[int] = ()) -> Domain:
        """`order` is that of the input, unless it is given."""
        x = arguments["input"]
        sizes, data = list(x.shape), list(range(x.dim()))
        order = list(order or _layout.memory_order(x))
        parameter = statistic = [1]
        if self.family is Family.ROW:
            is_one = "axis" in self.names
            parameter = [arguments["axis"]] if is_one else data[-arguments["dims"] :]
            statistic = [axis for axis in data if axis not in parameter]
            if self.is_collective:
                # All ranks must list their rows alike.
                rows = iter(statistic)
                order = [axis if axis in parameter else next(rows) for axis in order]
        elif self.family is Family.GROUP:
            statistic = [0, x.dim()]
            sizes.append(arguments["groups"])
            order = [0, *(axis for axis in order if axis != 0), x.dim()]
        axes = {Span.DATA: data, Span.PARAMETER: parameter, Span.STATISTIC: statistic}
        return Domain(sizes, order, axes)

    def compute_type(self, arguments: Arguments) -> torch.dtype:
        tensors = (arguments[operand.name] for operand in self.operands)
        wide = any(t is not None and t.dtype == torch.float64 for t in tensors)
        return torch.float64 if wide else torch.float32

    def result_types(self, arguments: Arguments) -> list[tuple[Span, torch.dtype]]:
        """Leaves out the results that update an operand which is absent."""
        compute = self.compute_type(arguments)
        sources = (
            (result.span, arguments[result.dtype_of] if result.dtype_of else compute)
            for result in self.results
        )
        return [
            (span, source if isinstance(source, torch.dtype) else source.dtype)
            for span, source in sources
            if source is not None
        ]


def _epsilon(arguments: Arguments) -> str:
    return f"epsilon = {literal(arguments['eps'])}"


def _momentum(arguments: Arguments) -> str:
    if arguments["running_mean"] is None:
        return _epsilon(arguments)
    return f"{_epsilon(arguments)} momentum = {literal(arguments['momentum'])} unbiased"


def _floor(arguments: Arguments) -> str:
    return f"floor = {literal(arguments['floor'])}"


def _window(arguments: Arguments) -> str:
    size, alpha, beta, k = (arguments[n] for n in ("size", "alpha", "beta", "k"))
    return (
        f"window = [{size // 2}, {(size - 1) // 2}] alpha = {literal(alpha / size)} "
        f"beta = {literal(beta)} k = {literal(k)}"
    )


_X = Operand("input", Span.DATA)
_DY = Operand("grad_output", Span.DATA)
_WEIGHT = Operand("weight", Span.PARAMETER, "scale", optional=True)
_AFFINE = [_WEIGHT, Operand("bias", Span.PARAMETER, "bias", optional=True)]
_RSTD = Operand("rstd", Span.STATISTIC, "rstd")
_RNORM = Operand("rstd", Span.STATISTIC, "rnorm")
_MEAN = Operand("mean", Span.STATISTIC, "mean")
_GIVEN = [_MEAN, Operand("variance", Span.STATISTIC, "variance")]
_SAVED = [_DY, _X, _MEAN, _RSTD, _WEIGHT]
_RUNNING = [
    Operand(name, Span.STATISTIC, "running", optional=True)
    for name in ("running_mean", "running_var")
]

_Y = Result(Span.DATA, "dtype")
_STATISTIC = Result(Span.STATISTIC, None)
_MOMENTS = [_Y, _STATISTIC, _STATISTIC]
_UPDATES = [Result(Span.STATISTIC, operand.name) for operand in _RUNNING]
_GRADIENTS = [Result(Span.DATA, "input"), *[Result(Span.PARAMETER, "dtype")] * 2]

# `dtype` is that of the output, or of the gradients of the parameters.
_DTYPE = "ScalarType dtype"
_EPS = f"float eps, {_DTYPE}"
_LRN = "int size, float alpha, float beta, float k"
_GROUP = "str group, int rank, int ranks"

# fmt: off
_TABLE = [
    Kind("layer_norm", Family.ROW, [_X, *_AFFINE], f"int dims, {_EPS}",
         _MOMENTS, _epsilon),
    Kind("layer_norm_grad", Family.ROW, _SAVED, f"int dims, {_DTYPE}", _GRADIENTS),
    Kind("rms_norm", Family.ROW, [_X, _WEIGHT], f"int dims, {_EPS}",
         [_Y, _STATISTIC], _epsilon),
    Kind("rms_norm_grad", Family.ROW, [_DY, _X, _RSTD, _WEIGHT], f"int dims, {_DTYPE}",
         _GRADIENTS[:2]),
    Kind("l2_norm", Family.ROW, [_X, _WEIGHT], f"int axis, float floor, {_EPS}",
         [_Y, _STATISTIC], lambda call: f"{_epsilon(call)} {_floor(call)}"),
    Kind("l2_norm_grad", Family.ROW, [_DY, _X, _RNORM, _WEIGHT],
         f"int axis, float floor, {_DTYPE}", _GRADIENTS[:2], _floor),
    Kind("group_norm", Family.GROUP, [_X, *_AFFINE], f"int groups, {_EPS}",
         _MOMENTS, _epsilon),
    Kind("group_norm_grad", Family.GROUP, _SAVED, f"int groups, {_DTYPE}", _GRADIENTS),
    Kind("batch_norm", Family.BATCH, [_X, *_AFFINE, *_RUNNING],
         f"float momentum, {_EPS}", _MOMENTS + _UPDATES, _momentum),
    Kind("batch_norm_grad", Family.BATCH, _SAVED, _DTYPE, _GRADIENTS),
    Kind("sync_batch_norm", Family.BATCH, [_X, *_AFFINE, *_RUNNING],
         f"{_GROUP}, float momentum, {_EPS}", _MOMENTS + _UPDATES, _momentum),
    Kind("sync_batch_norm_grad", Family.BATCH, _SAVED, f"{_GROUP}, {_DTYPE}",
         _GRADIENTS),
    Kind("batch_norm_inference", Family.BATCH, [_X, *_GIVEN, *_AFFINE], _EPS,
         [_Y], _epsilon),
    Kind("batch_norm_inference_grad", Family.BATCH, [_DY, _X, *_GIVEN, _WEIGHT], _EPS,
         _GRADIENTS, _epsilon),
    Kind("lrn", Family.WINDOW, [_X], f"{_LRN}, {_DTYPE}",
         [_Y, Result(Span.DATA, None)], _window),
    Kind("lrn_grad", Family.WINDOW, [_DY, _X], _LRN, _GRADIENTS[:1], _window),
]
# fmt: on


def _share(kind: Kind) -> Kind:
    """Returns the twin whose statistics are those of all ranks."""
    scalars = kind.scalars.replace(_DTYPE, f"{_GROUP}, {_DTYPE}")
    return replace(kind, name=f"sync_{kind.name}", scalars=scalars)


_TABLE += [_share(k) for k in _TABLE if k.family in (Family.ROW, Family.GROUP)]
KINDS = {kind.name: kind for kind in _TABLE}
