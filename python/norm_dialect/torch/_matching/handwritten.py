"""Recognises the norms that are written out, as in Hugging Face's models.

    x * rsqrt(mean(x^2) + eps) * weight

With a sum for the mean it is an L2 norm. With `x - mean(x)` for `x` it is a
LayerNorm, and may add a bias. The axes may be any.

The root may be spelt in several ways, and casts may stand anywhere. Those after
the statistics are dropped, so the result is rounded once, as Inductor has it.
Under its `emulate_precision_casts`, the operator stands only for steps that do not
round, and the casts around it become its neighbours.
"""

from __future__ import annotations

from typing import Any

import torch
from torch.fx import Node

from .. import _layout
from .._emitting.scalars import FLOATS
from .._private import config
from .._report import DeclinedError
from .spellings import ROUNDS_EACH_STEP, Match, epsilon, example
from .steps import CASTS, check_isolated, get_name, get_operands, list_users

_REDUCTIONS = ("mean", "sum")
_DETACHES = {"detach", "_get_data_attr"}


def _is_float(value: Any) -> bool:
    return isinstance(example(value), torch.Tensor) and example(value).dtype in FLOATS


def _is_narrow(value: Node) -> bool:
    return example(value).itemsize < torch.float32.itemsize


def _is_cast(value: Any) -> bool:
    return (
        get_name(value) in CASTS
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
        if operands := get_operands(node, name):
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
        matches = get_operands(node, "pow")[1:] == (exponent,)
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
        if get_operands(node, "div")[:1] == (1,):
            return self.root(self.step(node, "div")[1])
        return self.power(node, -0.5)

    def squared(self, variance: Any) -> Any:
        """Returns what `variance` is the mean square of, plus epsilon."""
        node = self.skip(variance)
        if operands := self.step(node, "add"):
            is_first = get_name(self.skip(operands[0])) in _REDUCTIONS
            node, self.eps = operands if is_first else reversed(operands)
            node = self.skip(node)
        if get_name(node) not in _REDUCTIONS or not node.args:
            return None
        self.mean = node
        self.steps.append(node)
        square = self.skip(node.args[0])
        if operands := self.step(square, "mul"):
            first, second = map(self.source, operands)
            return first if first is second else None
        base = next(iter(self.step(square, "square")), None) or self.power(square, 2)
        return self.source(base)

    def uncentre(self, node: Node) -> tuple[Node, Node] | None:
        """Returns the `x` and the mean of `x - mean(x)`."""
        operands = get_operands(node, "sub")
        if not operands or get_name(operands[1]) != "mean" or not operands[1].args:
            return None
        x, mean = self.source(operands[0]), operands[1]
        if self.source(mean.args[0]) is not x:
            return None
        self.steps += [node, mean]
        return x, mean


def _list_axes(mean: Node, rank: int) -> list[int]:
    options = dict(zip(("dim", "keepdim"), mean.args[1:], strict=False)) | mean.kwargs
    dims = options.get("dim", options.get("axis"))
    dims = [dims] if isinstance(dims, int) else dims or []
    if not options.get("keepdim", options.get("keepdims")) or "dtype" in options:
        raise DeclinedError("its mean drops an axis or names a type")
    if not (rank and dims and all(isinstance(axis, int) for axis in dims)):
        raise DeclinedError("its mean does not list its axes")
    return sorted(axis % rank for axis in dims)


def _find_parameter(
    node: Node, name: str, x: torch.Tensor, axes: list[int], is_invariant: bool
) -> tuple[Any, list[Node]]:
    """Returns what `name` joins `node` with, and the steps up to that."""
    shape = [x.size(a) if a in axes else 1 for a in range(axes[0], x.dim())]
    # In a batch of 1, a gate of the sample has a weight's shape but for leading axes.
    rank = len(shape) if is_invariant else x.dim()
    steps: list[Node] = []
    while len(users := list_users(node)) == 1:
        (user,) = users
        steps.append(user)
        if _is_cast(user) and user.args[0] is node:
            node = user
            continue
        found = next((op for op in get_operands(user, name) if op is not node), None)
        if not _is_float(found) or not len(shape) <= example(found).dim() <= rank:
            break
        wanted = [1] * (example(found).dim() - len(shape)) + shape
        allowed = (x.dtype, example(found).dtype, torch.float32)
        if _layout.same_sizes(example(found).shape, wanted) and all(
            example(cast).dtype in allowed for cast in steps[:-1]
        ):
            return found, steps
        break
    return None, []


def _take_apart(node: Node) -> tuple[_Matcher, Node, Node] | None:
    """Returns the steps, what `node` divides by a root, and what that squares."""
    candidates = [(*get_operands(node, "div"), _Matcher.root)]
    if factors := get_operands(node, "mul"):
        candidates = [
            (*pair, _Matcher.inverse_root) for pair in (factors, factors[::-1])
        ]
    for *operands, take_root in candidates:
        matcher = _Matcher()
        if len(operands) == 2 and all(map(_is_float, operands)):
            x = matcher.squared(take_root(matcher, operands[1]))
            if _is_float(x):
                return matcher, matcher.source(operands[0]), x
    return None


def name_norm(node: Node) -> str | None:
    """Returns what a reader would call the norm that divides by its root at `node`."""
    if not (parts := _take_apart(node)):
        return None
    matcher, _, squared = parts
    if get_name(matcher.mean) == "sum":
        return "l2_norm"
    return "layer_norm" if matcher.uncentre(squared) else "rms_norm"


def _identify(matcher: _Matcher, scaled: Node, x: Node) -> tuple[str, Node, list[int]]:
    """Returns the kind, the input and the axes. `x` is what is squared."""
    assert matcher.mean is not None
    rank = example(x).dim()
    axes, is_sum = _list_axes(matcher.mean, rank), get_name(matcher.mean) == "sum"
    if is_sum and len(axes) > 1:
        raise DeclinedError("it sums squares along several axes")
    first, second = (matcher.uncentre(each) for each in (scaled, x))
    if first and second and first[0] is second[0]:
        if is_sum or any(_list_axes(m, rank) != axes for _, m in (first, second)):
            raise DeclinedError("it is centred, but is no LayerNorm")
        return "layer_norm", first[0], axes
    if scaled is not x:
        raise DeclinedError("its statistics are those of another tensor")
    return "l2_norm" if is_sum else "rms_norm", x, axes


def find(node: Node, is_invariant: bool) -> tuple[Node, Match]:
    """Returns the last node of the norm that `name_norm` has found at `node`."""
    parts = _take_apart(node)
    assert parts is not None
    matcher, scaled, x = parts
    kind, x, axes = _identify(matcher, scaled, x)
    if matcher.is_detached:
        raise DeclinedError("a part of it is detached, which changes the gradient")
    widest = max(example(step).itemsize for step in matcher.steps)
    if widest > max(example(x).itemsize, torch.float32.itemsize):
        raise DeclinedError("its statistics are in float64, but not its input")
    steps = [*dict.fromkeys(matcher.steps), node]
    if config.emulate_precision_casts:
        # With two ways from a narrow `x`, eager rounds a gradient on each.
        ways = sum(user in (*steps, *matcher.widenings) for user in x.users)
        rounds_gradients = ways > 1 and _is_narrow(x) and example(x).requires_grad
        if rounds_gradients or any(map(_is_narrow, steps)):
            raise DeclinedError(ROUNDS_EACH_STEP)

    call = {"input": x, "eps": epsilon(matcher.eps)}
    count = len(steps)
    for name, op in [("weight", "mul"), ("bias", "add")][: 1 + (kind == "layer_norm")]:
        call[name], tail = _find_parameter(
            steps[-1], op, example(x), axes, is_invariant
        )
        between = [*steps[count:], *tail][:-1]
        if config.emulate_precision_casts and any(map(_is_narrow, between)):
            call[name], tail = None, []
        steps += tail
    check_isolated(steps, matcher.widenings)
    if kind == "l2_norm":
        call |= {"axis": example(x).dim() - 1, "floor": 0.0}
    else:
        call["dims"] = len(axes)
    return steps[-1], Match(kind, call, axes)
