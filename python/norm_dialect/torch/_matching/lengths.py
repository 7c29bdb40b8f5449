"""Recognises the L2 norms that divide by a vector norm.

    x / x.norm(dim=axis, keepdim=True).clamp_min(floor).expand_as(x)

That is also what `torch.export` makes of `F.normalize`. The floor is optional.
"""

from __future__ import annotations

from typing import Any

import torch
from torch.fx import Node

from .._report import DeclinedError
from .spellings import Match, example, normalize
from .steps import check_isolated, get_name, get_operands

_ORDER = ("p", "dim", "keepdim")


def is_length(node: Node) -> bool:
    """Whether `node` is a Euclidean norm that keeps its axes, as a divisor must."""
    if get_name(node) not in ("norm", "linalg_norm", "linalg_vector_norm"):
        return False
    call = _bind(node)
    return call.get("p") in (None, 2, "fro") and call.get("keepdim") is True


def _bind(node: Node) -> dict[str, Any]:
    named = {"p" if name == "ord" else name: v for name, v in node.kwargs.items()}
    return dict(zip(_ORDER, node.args[1:], strict=False)) | named


def _get_floor(node: Node) -> Any:
    bounds = [*node.args[1:], *node.kwargs.values()]
    is_low = len(bounds) == 1 and "max" not in node.kwargs
    return bounds[0] if get_name(node) in ("clamp", "clamp_min") and is_low else None


def find(length: Node) -> tuple[Node, Match]:
    """Returns the division by `length`."""
    call, steps, floor = _bind(length), [length], 0.0
    if not length.args or call.keys() - set(_ORDER) or len(length.args) > 4:
        raise DeclinedError("it names a type, an `out` or its input")

    def get_next() -> Any:
        return next(iter(steps[-1].users), length)

    if (bound := _get_floor(get_next())) is not None:
        floor = bound
        steps.append(get_next())
    if get_name(get_next()) in ("expand", "expand_as"):
        steps.append(get_next())
    x, quotient = length.args[0], get_next()
    if get_operands(quotient, "div") != (x, steps[-1]):
        raise DeclinedError("its vector norm does more than divide its own input")
    if not isinstance(example(x), torch.Tensor):
        raise DeclinedError("the graph does not say what its operands are")
    if example(quotient).dim() != example(x).dim():
        raise DeclinedError("its result has more axes than its input")
    check_isolated([*steps, quotient])
    dims = call.get("dim")
    is_one = isinstance(dims, list | tuple) and len(dims) == 1
    return quotient, normalize(x, 2, dims[0] if is_one else dims, floor)
