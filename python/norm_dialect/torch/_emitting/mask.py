"""Dropout's mask, as a `linalg.generic` of integer arithmetic."""

from __future__ import annotations

import torch

from .. import _philox
from .function import Function
from .scalars import Body, Scalar
from .structured import write_generic
from .tensor import Layout, Shape, Tensor, UnfitError, isolate
from .views import expand

_OPS = {
    "add": "addi",
    "and": "andi",
    "xor": "xori",
    "shift": "shrui",
    "equal": "cmpi eq,",
    "at_least": "cmpi uge,",
}


class _Words:
    def __init__(self, body: Body):
        self._body = body

    def define(self, text: str) -> str:
        return self._body.define(text, torch.int32).name

    def _spell(self, word: str | int) -> str:
        if isinstance(word, str):
            return word
        return self.define(f"arith.constant {word} : i32")

    def apply(self, op: str, first: str, second: str | int) -> str:
        return self.define(f"arith.{_OPS[op]} {first}, {self._spell(second)} : i32")

    def multiply(self, word: str, factor: int) -> tuple[str, str]:
        text = f"arith.mului_extended {word}, {self._spell(factor)} : i32"
        name = self._body.define(text, torch.int32, count=2).name
        return f"{name}#0", f"{name}#1"

    def select(self, condition: str, first: str, second: str) -> str:
        return self.define(f"arith.select {condition}, {first}, {second} : i32")

    def halve(self, wide: str) -> list[str]:
        distance = self.define("arith.constant 32 : i64")
        high = self.define(f"arith.shrui {wide}, {distance} : i64")
        return [self.define(f"arith.trunci {n} : i64 to i32") for n in (wide, high)]

    def widen(self, index: str) -> str:
        return self.define(f"arith.index_cast {index} : index to i64")


def write_mask(
    function: Function, seed: Tensor, shape: Shape, layout: Layout, p: float
) -> Tensor:
    """`layout` has every axis."""
    last = len(shape) - 1
    result = function.declare(torch.bool, shape, isolate(layout, [last]))
    leading = sorted(dim for dim in result.layout if dim != (last,))
    if sum(leading, ()) != tuple(range(last)):
        raise UnfitError("the rows do not lie in their order")
    extents = dict(zip(result.layout, result.extents, strict=True))
    sizes = {dim: function.get_extent(extents[dim]) for dim in leading[1:]}

    def draw(body: Body, scalars: list[Scalar]) -> Scalar:
        words = _Words(body)

        def locate(dim: tuple[int, ...]) -> str:
            index = f"linalg.index {result.layout.index(dim)} : index"
            return words.widen(words.define(index))

        row = locate(leading[0]) if leading else words.define("arith.constant 0 : i64")
        for dim, size in sizes.items():
            if size.isdigit():
                size = words.define(f"arith.constant {size} : i64")
            else:
                size = words.widen(size)
            row = words.define(f"arith.muli {row}, {size} : i64")
            row = words.define(f"arith.addi {row}, {locate(dim)} : i64")
        key, rows, column = map(words.halve, (scalars[0].name, row, locate((last,))))
        return Scalar(_philox.draw(words, key, rows, column, p), torch.bool)

    return write_generic(function, result, [expand(function, seed, shape)], draw)
