"""ATen's elementwise operators, as the scalar bodies of `linalg.generic` ops."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
import torch

aten = torch.ops.aten

FLOATS = {
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.float32: "f32",
    torch.float64: "f64",
}
TYPES = FLOATS | {torch.bool: "i1"}

_NUMPY = {
    torch.float16: np.float16,
    torch.bfloat16: ml_dtypes.bfloat16,
    torch.float32: np.float32,
    torch.float64: np.float64,
}


def literal(number: float) -> str:
    """Spells a finite number as MLIR does: with a point and an exponent."""
    return np.format_float_scientific(float(number), trim="0")


@dataclass(frozen=True)
class Scalar:
    name: str
    dtype: torch.dtype


Number = Scalar | float


class Body:
    """Computes as PyTorch does: in f32 or f64, rounding once at the result."""

    def __init__(self, dtypes: list[torch.dtype]):
        self.lines: list[str] = []
        self.compute = torch.float64 if torch.float64 in dtypes else torch.float32

    def _define(self, text: str, dtype: torch.dtype) -> Scalar:
        name = f"%s{len(self.lines)}"
        self.lines.append(f"{name} = {text}")
        return Scalar(name, dtype)

    def convert(self, value: Number, dtype: torch.dtype) -> Scalar:
        if not isinstance(value, Scalar):
            with np.errstate(over="ignore"):
                rounded = np.array(float(value)).astype(_NUMPY[dtype])
            text = f"{rounded.view(f'u{dtype.itemsize}'):#X}".replace("X", "x")
            if np.isfinite(rounded):
                text = literal(float(rounded))
            return self._define(f"arith.constant {text} : {TYPES[dtype]}", dtype)
        if value.dtype == dtype:
            return value
        if value.dtype == torch.bool:
            cast = "uitofp"
        elif value.dtype.itemsize == dtype.itemsize:
            return self.convert(self.convert(value, torch.float32), dtype)
        else:
            cast = "extf" if value.dtype.itemsize < dtype.itemsize else "truncf"
        types = f"{TYPES[value.dtype]} to {TYPES[dtype]}"
        return self._define(f"arith.{cast} {value.name} : {types}", dtype)

    def _list(self, *values: Number) -> str:
        names = [self.convert(value, self.compute).name for value in values]
        return f"{', '.join(names)} : {TYPES[self.compute]}"

    def apply(self, op: str, *operands: Number) -> Scalar:
        return self._define(f"{op} {self._list(*operands)}", self.compute)

    def compare(self, predicate: str, first: Scalar, second: Number) -> Scalar:
        operands = self._list(first, self.convert(second, first.dtype))
        return self._define(f"arith.cmpf {predicate}, {operands}", torch.bool)

    def select(self, condition: Scalar, first: Number, second: Number) -> Scalar:
        operands = self._list(first, second)
        return self._define(f"arith.select {condition.name}, {operands}", self.compute)


Formula = Callable[..., Number]
"""Takes a Body and the operator's arguments, with a Scalar for each tensor."""


def identity(body: Body, x: Number, *layout: Any, **more: Any) -> Number:
    return x


def _direct(op: str) -> Formula:
    return lambda body, *operands: body.apply(op, *operands)


def _scaled(op: str) -> Formula:
    def formula(body: Body, x: Number, y: Number, alpha: float = 1) -> Number:
        return body.apply(
            op, x, body.apply("arith.mulf", y, alpha) if alpha != 1 else y
        )

    return formula


def _comparison(predicate: str) -> Formula:
    return lambda body, x, y: body.compare(predicate, x, y)


def _sigmoid(body: Body, x: Number) -> Number:
    decay = body.apply("math.exp", body.apply("arith.negf", x))
    return body.apply("arith.divf", 1, body.apply("arith.addf", 1, decay))


def _power(body: Body, x: Number, exponent: float) -> Number:
    square = body.apply("arith.mulf", x, x)
    return square if exponent == 2 else body.apply("arith.mulf", square, x)


_COMPARISONS = {
    getattr(getattr(aten, name), overload): _comparison(f"o{name}")
    for name in ("lt", "le", "gt", "ge")
    for overload in ("Scalar", "Tensor")
}

_FORMULAS: dict[Any, Formula] = {
    aten.add.Tensor: _scaled("arith.addf"),
    aten.sub.Tensor: _scaled("arith.subf"),
    aten.mul.Tensor: _direct("arith.mulf"),
    aten.mul.Scalar: _direct("arith.mulf"),
    aten.div.Tensor: _direct("arith.divf"),
    aten.div.Scalar: _direct("arith.divf"),
    aten.neg.default: _direct("arith.negf"),
    aten.abs.default: _direct("math.absf"),
    aten.exp.default: _direct("math.exp"),
    aten.erf.default: _direct("math.erf"),
    aten.tanh.default: _direct("math.tanh"),
    aten.maximum.default: _direct("arith.maximumf"),
    aten.minimum.default: _direct("arith.minimumf"),
    aten.clamp_min.default: _direct("arith.maximumf"),
    aten.clamp_max.default: _direct("arith.minimumf"),
    aten.relu.default: lambda body, x: body.apply("arith.maximumf", x, 0),
    aten.reciprocal.default: lambda body, x: body.apply("arith.divf", 1, x),
    aten.sigmoid.default: _sigmoid,
    aten.pow.Tensor_Scalar: _power,
    aten.where.self: Body.select,
    aten.clone.default: identity,
    aten.full.default: lambda body, shape, value, **layout: value,
    aten.scalar_tensor.default: identity,
    torch.ops.prims.convert_element_type.default: identity,
    **_COMPARISONS,
}


def find_formula(node: torch.fx.Node) -> Formula | None:
    """Returns None unless the formula is exact for this node's types."""
    formula = _FORMULAS.get(node.target)
    result = node.meta.get("val")
    tensors = [operand.meta.get("val") for operand in node.all_input_nodes]
    if not formula or not all(
        isinstance(tensor, torch.Tensor)
        and tensor.dtype in TYPES
        and tensor.device == result.device
        for tensor in (result, *tensors)
    ):
        return None
    if node.target is aten.pow.Tensor_Scalar and node.args[1] not in (2, 3):
        return None
    if node.target in _COMPARISONS:
        dtypes = {tensor.dtype for tensor in tensors}
        return formula if len(dtypes) == 1 and dtypes <= FLOATS.keys() else None
    return formula if result.dtype in FLOATS else None
