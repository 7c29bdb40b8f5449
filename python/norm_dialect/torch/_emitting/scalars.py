"""ATen's elementwise operators, as the scalar bodies of `linalg.generic` ops."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
import torch

from .._graph import CAST
from .._private import unset_fake_temporarily

aten = torch.ops.aten

FLOATS = {
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.float32: "f32",
    torch.float64: "f64",
}
# Only casts read and write these.
_QUANTIZED = {
    torch.float8_e4m3fn: "f8E4M3FN",
    torch.float8_e5m2: "f8E5M2",
    torch.int8: "i8",
}
NUMBERS = FLOATS | _QUANTIZED | {torch.bool: "i1"}
# No formula takes the last, which seeds and positions have.
TYPES = NUMBERS | {torch.int64: "i64"}

_NUMPY = {
    torch.float16: np.float16,
    torch.bfloat16: ml_dtypes.bfloat16,
    torch.float32: np.float32,
    torch.float64: np.float64,
}


def literal(number: float) -> str:
    """Spells a finite number as MLIR does: with a point and an exponent."""
    return np.format_float_scientific(float(number), trim="0")


@functools.cache
def _saturates(dtype: torch.dtype) -> bool:
    """Whether eager's cast of a large number is finite, as in some releases."""
    with unset_fake_temporarily():
        return bool(torch.tensor(1e30, device="cpu").to(dtype).float().isfinite())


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

    def define(self, text: str, dtype: torch.dtype, count: int = 1) -> Scalar:
        name = f"%s{len(self.lines)}"
        self.lines.append(f"{name}{f':{count}' * (count > 1)} = {text}")
        return Scalar(name, dtype)

    @staticmethod
    def spell_constant(number: float, dtype: torch.dtype) -> str:
        with np.errstate(over="ignore"):
            rounded = np.array(float(number)).astype(_NUMPY[dtype])
        text = f"{rounded.view(f'u{dtype.itemsize}'):#X}".replace("X", "x")
        if np.isfinite(rounded):
            text = literal(float(rounded))
        return f"arith.constant {text} : {TYPES[dtype]}"

    def _quantize(self, value: Scalar, dtype: torch.dtype) -> Scalar:
        if dtype == torch.int8:
            # Beyond its range eager wraps around, where MLIR would give poison.
            wide = self._list(value)
            whole = self.define(f"arith.fptosi {wide} to i32", torch.int32)
            return self.define(f"arith.trunci {whole.name} : i32 to i8", dtype)
        if _saturates(dtype):
            top = torch.finfo(dtype).max
            value = self.apply("arith.minimumf", value, top)
            value = self.apply("arith.maximumf", value, -top)
        name = self.convert(value, torch.float32).name
        return self.define(f"arith.truncf {name} : f32 to {TYPES[dtype]}", dtype)

    def convert(self, value: Number, dtype: torch.dtype) -> Scalar:
        if not isinstance(value, Scalar):
            return self.define(self.spell_constant(value, dtype), dtype)
        if value.dtype == dtype:
            return value
        if dtype in _QUANTIZED:
            return self._quantize(value, dtype)
        if value.dtype == torch.bool:
            cast = "uitofp"
        elif value.dtype == torch.int8:
            cast = "sitofp"
        elif value.dtype.itemsize == dtype.itemsize:
            return self.convert(self.convert(value, torch.float32), dtype)
        else:
            cast = "extf" if value.dtype.itemsize < dtype.itemsize else "truncf"
        types = f"{TYPES[value.dtype]} to {TYPES[dtype]}"
        return self.define(f"arith.{cast} {value.name} : {types}", dtype)

    def _list(self, *values: Number) -> str:
        names = [self.convert(value, self.compute).name for value in values]
        return f"{', '.join(names)} : {TYPES[self.compute]}"

    def apply(self, op: str, *operands: Number) -> Scalar:
        return self.define(f"{op} {self._list(*operands)}", self.compute)

    def compare(self, predicate: str, first: Scalar, second: Number) -> Scalar:
        operands = self._list(first, self.convert(second, first.dtype))
        return self.define(f"arith.cmpf {predicate}, {operands}", torch.bool)

    def select(self, condition: Scalar, first: Number, second: Number) -> Scalar:
        operands = self._list(first, second)
        return self.define(f"arith.select {condition.name}, {operands}", self.compute)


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
    aten.expm1.default: _direct("math.expm1"),
    aten.log1p.default: _direct("math.log1p"),
    aten.exp2.default: _direct("math.exp2"),
    aten.log2.default: _direct("math.log2"),
    aten.ceil.default: _direct("math.ceil"),
    aten.floor.default: _direct("math.floor"),
    aten.round.default: _direct("math.roundeven"),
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
    CAST: identity,
    **_COMPARISONS,
}


def find_formula(node: torch.fx.Node) -> Formula | None:
    """Returns None unless the formula is exact for this node's types."""
    formula = _FORMULAS.get(node.target)
    result = node.meta.get("val")
    tensors = [operand.meta.get("val") for operand in node.all_input_nodes]
    if not formula or not all(
        isinstance(tensor, torch.Tensor)
        and tensor.dtype in NUMBERS
        and tensor.device == result.device
        for tensor in (result, *tensors)
    ):
        return None
    if any(tensor.dtype in _QUANTIZED for tensor in (result, *tensors)):
        is_mixed = any(tensor.dtype in FLOATS for tensor in (result, *tensors))
        return formula if node.target is CAST and is_mixed else None
    if node.target is aten.pow.Tensor_Scalar and node.args[1] not in (2, 3):
        return None
    if node.target in _COMPARISONS:
        dtypes = {tensor.dtype for tensor in tensors}
        return formula if len(dtypes) == 1 and dtypes <= FLOATS.keys() else None
    return formula if result.dtype in FLOATS else None
