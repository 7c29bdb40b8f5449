"""Rows of a table that are chosen by position, as a `linalg.generic`."""

from __future__ import annotations

from dataclasses import replace

import torch

from .function import Function
from .scalars import Body, Scalar
from .structured import write_generic
from .tensor import Tensor, separate


def write_gather(function: Function, table: Tensor, positions: Tensor) -> Tensor:
    """Each axis of the two has a dimension, in order."""
    rank = len(positions.shape)
    shape = (*positions.shape, *table.shape[1:])
    result = function.declare(table.dtype, shape, separate(range(len(shape))))
    rows = function.get_extent(table.shape[0], table)

    def read(body: Body, scalars: list[Scalar]) -> Scalar:
        def define(text: str) -> str:
            return body.define(text, torch.int64).name

        position = scalars[0].name
        count = f"arith.index_cast {rows} : index to i64"
        count = define(f"arith.constant {rows} : i64" if rows.isdigit() else count)
        # A negative position counts from the end.
        zero = define("arith.constant 0 : i64")
        is_negative = define(f"arith.cmpi slt, {position}, {zero} : i64")
        wrapped = define(f"arith.addi {position}, {count} : i64")
        row = define(f"arith.select {is_negative}, {wrapped}, {position} : i64")
        indices = [define(f"arith.index_cast {row} : i64 to index")]
        indices += [
            define(f"linalg.index {d} : index") for d in range(rank, len(shape))
        ]
        text = f"tensor.extract {table.name}[{', '.join(indices)}] : {table.type}"
        return body.define(text, table.dtype)

    return write_generic(function, result, [replace(positions, shape=shape)], read)
