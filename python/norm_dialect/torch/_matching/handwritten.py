"""Recognises an RMSNorm that is written out, as in Hugging Face's models.

    x * rsqrt(mean(x^2) + eps) * weight

The root may be spelt in several ways, and casts may stand anywhere. Those after
the statistics are dropped, so the result is rounded once, as Inductor has it.
Under its `emulate_precision_casts`, the operator stands only for steps that do not
round, and the casts around it become its neighbours.
"""

from __future__ import annotations

import operator
from typing import Any

import torch
from torch.fx import Node

from .. import _layout
from .._emitting.scalars import FLOATS
from .._private import AUTOGRAD_FUNCTIONS, config
from .spellings import ROUNDS_EACH_STEP, DeclinedError, Match, epsilon, example

_CASTS = {"to", "type", "type_as", "float", "double", "half", "bfloat16"}
_DETACHES = {"detach", "_get_data_attr"}
_SYNONYMS = {"truediv": "div", "divide": "div", "true_divide": "div", "multiply": "mul"}
# What may stand between the steps of a norm: none of it writes or changes a mode.
_HARMLESS = _CASTS | {"add", "sub", "mul", "div", "item", "size", "getitem", "getattr"}


def get_name(value: Any) -> str | None:
    """Names a method, or a function of PyTorch or Python, however it is called."""
    if not isinstance(value, Node) or "out" in value.kwargs:
        return None
    name = value.target if value.op == "call_method" else None
    if value.op == "call_function":
        name = getattr(value.target, "__name__", "")
        homes = (torch, AUTOGRAD_FUNCTIONS, operator)
        if value.target is not getattr and not any(
            getattr(home, name, None) is value.target for home in homes
        ):
            return None
    return _SYNONYMS.get(name or "", name)


def _operands(value: Any, name: str) -> tuple[Any, ...]:
    """Returns nothing unless `value` is a call of `name` without keywords."""
    return value.args if get_name(value) == name and not value.kwargs else ()


def _is_float(value: Any) -> bool:
    return isinstance(example(value), torch.Tensor) and example(value).dtype in FLOATS


def _is_narrow(value: Node) -> bool:
    return example(value).itemsize < torch.float32.itemsize


def _is_cast(value: Any) -> bool:
    return (
        get_name(value) in _CASTS
        and _is_float(value)
        and _is_float(value.args[0])
        and example(value).device == example(value.args[0]).device
    )


class _Matcher:
    """Each method takes one step of the formula apart, or returns None."""

    def __init__(self) -> None:
        self.steps: list[Node] = []
        self.widenings: list[Node] = []
        self.eps: Any = 0.0
        self.mean: Node | None = None
        self.is_detached = False

    def step(self, node: Any, name: str) -> tuple[Any, ...]:
        if operands := _operands(node, name):
            self.steps.append(node)
        return operands

    def skip(self, node: Any) -> Any:
        while _is_cast(node) or get_name(node) in _DETACHES:
            self.is_detached |= not _is_cast(node)
            self.steps.append(node)
            node = node.args[0]
        return node

    def source(self, node: Any) -> Any:
        """Looks through the casts that lose nothing and ask for no more than f32."""
        while get_name(node) in _DETACHES or (
            _is_cast(node)
            and example(node).dtype in (torch.float32, example(node.args[0]).dtype)
            and example(node).itemsize >= example(node.args[0]).itemsize
        ):
            self.is_detached |= not _is_cast(node)
            self.widenings.append(node)
            node = node.args[0]
        return node

    def power(self, node: Any, exponent: float) -> Any:
        matches = _operands(node, "pow")[1:] == (exponent,)
        return self.step(node, "pow")[0] if matches else None

    def root(self, node: Any) -> Any:
        node = self.skip(node)
        return next(iter(self.step(node, "sqrt")), None) or self.power(node, 0.5)

    def inverse_root(self, node: Any) -> Any:
        node = self.skip(node)
        if operands := self.step(node, "rsqrt"):
            return operands[0]
        if operands := self.step(node, "reciprocal"):
            return self.root(operands[0])
        if _operands(node, "div")[:1] == (1,):
            return self.root(self.step(node, "div")[1])
        return self.power(node, -0.5)

    def squared(self, variance: Any) -> Any:
        """Returns what `variance` is the mean square of, plus epsilon."""
        node = self.skip(variance)
        if operands := self.step(node, "add"):
            is_first = get_name(self.skip(operands[0])) == "mean"
            node, self.eps = operands if is_first else reversed(operands)
            node = self.skip(node)
        if get_name(node) != "mean" or not node.args:
            return None
        self.mean = node
        self.steps.append(node)
        square = self.skip(node.args[0])
        if operands := self.step(square, "mul"):
            first, second = map(self.source, operands)
            return first if first is second else None
        base = next(iter(self.step(square, "square")), None) or self.power(square, 2)
        return self.source(base)

    def count_axes(self, rank: int) -> int:
        assert self.mean is not None
        options = dict(zip(("dim", "keepdim"), self.mean.args[1:], strict=False))
        options |= self.mean.kwargs
        dims = options.get("dim", options.get("axis"))
        dims = [dims] if isinstance(dims, int) else dims or []
        if not options.get("keepdim", options.get("keepdims")) or "dtype" in options:
            raise DeclinedError("its mean drops an axis or names a type")
        last = list(range(rank - len(dims), rank))
        if (
            not dims
            or sorted(d % max(rank, 1) for d in dims if isinstance(d, int)) != last
        ):
            raise DeclinedError("its mean is not over the last axes")
        return len(dims)


def _find_weight(node: Node, x: torch.Tensor, dims: int) -> tuple[Any, list[Node]]:
    """Returns the weight that multiplies `node`, and the steps up to that."""
    steps: list[Node] = []
    while len(node.users) == 1:
        (user,) = node.users
        steps.append(user)
        if _is_cast(user) and user.args[0] is node:
            node = user
            continue
        weight = next((op for op in _operands(user, "mul") if op is not node), None)
        if not _is_float(weight):
            break
        allowed = (x.dtype, example(weight).dtype, torch.float32)
        if _layout.same_sizes(example(weight).shape, x.shape[-dims:]) and all(
            example(cast).dtype in allowed for cast in steps[:-1]
        ):
            return weight, steps
        break
    return None, []


def _check_isolated(steps: list[Node], widenings: list[Node]) -> None:
    """The operator runs at the last step, and must see what the first did."""
    last, inside = steps[-1], {*steps, *widenings}
    if any(user not in inside for step in steps[:-1] for user in step.users):
        raise DeclinedError("something else uses one of its intermediate values")
    node = min(inside)
    while node is not last:
        is_harmless = (
            node.op in ("placeholder", "get_attr") or get_name(node) in _HARMLESS
        )
        if node not in inside and not is_harmless:
            name = getattr(node.target, "__name__", node.target)
            raise DeclinedError(f"{name} runs between its steps, and may change them")
        node = node.next


def find(node: Node) -> tuple[Node, Match] | None:
    """Returns the last node of the RMSNorm that divides by its root at `node`."""
    candidates = [(*_operands(node, "div"), _Matcher.root)]
    if factors := _operands(node, "mul"):
        candidates = [
            (*pair, _Matcher.inverse_root) for pair in (factors, factors[::-1])
        ]
    for *operands, take_root in candidates:
        matcher = _Matcher()
        if len(operands) == 2 and all(map(_is_float, operands)):
            x = matcher.squared(take_root(matcher, operands[1]))
            if _is_float(x):
                return _complete(matcher, node, matcher.source(operands[0]), x)
    return None


def _complete(
    matcher: _Matcher, node: Node, scaled: Node, x: Node
) -> tuple[Node, Match]:
    if scaled is not x:
        raise DeclinedError("its statistics are those of another tensor")
    if matcher.is_detached:
        raise DeclinedError("a part of it is detached, which changes the gradient")
    if "mean" in map(get_name, _operands(x, "sub")):
        raise DeclinedError(
            "it is a hand-written LayerNorm, which Inductor fuses whole"
        )
    widest = max(example(step).itemsize for step in matcher.steps)
    if widest > max(example(x).itemsize, torch.float32.itemsize):
        raise DeclinedError("its statistics are in float64, but not its input")
    dims = matcher.count_axes(example(x).dim())
    weight, tail = _find_weight(node, example(x), dims)
    steps = [*dict.fromkeys(matcher.steps), node]
    if config.emulate_precision_casts:
        # With two ways from a narrow `x`, eager rounds a gradient on each.
        ways = sum(user in (*steps, *matcher.widenings) for user in x.users)
        rounds_gradients = ways > 1 and _is_narrow(x) and example(x).requires_grad
        if rounds_gradients or any(map(_is_narrow, steps)):
            raise DeclinedError(ROUNDS_EACH_STEP)
        if any(map(_is_narrow, tail[:-1])):
            weight, tail = None, []
    steps += tail
    _check_isolated(steps, matcher.widenings)
    call = {"input": x, "weight": weight, "dims": dims, "eps": epsilon(matcher.eps)}
    return steps[-1], Match("rms_norm", call)
