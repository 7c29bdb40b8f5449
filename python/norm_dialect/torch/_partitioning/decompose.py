"""Writes some of our operators out in ATen's, for Inductor to fuse."""

from __future__ import annotations

import operator
from typing import Any

import torch
from torch.fx import Node

from .. import _layout
from .._graph import CAST, insert, restore_layout, value
from .._kinds import KINDS, Family, Span
from .._operators import APPLY, OPERATORS

aten = torch.ops.aten

# An operator has at most one of these.
_COUNTS = ("dims", "axis", "groups")
DECOMPOSABLE = ("layer_norm", "rms_norm", "l2_norm", "batch_norm_inference")


def insert_apply(before: Node, norm: Node, mean: Node | None, rstd: Node) -> Node:
    """Returns a `norm::apply` that gives the output of `norm`."""
    kind = OPERATORS[norm.target]
    call = kind.bind(norm.args)
    tensors = call["input"], mean, rstd, call["weight"], call.get("bias")
    count = next((call[name] for name in _COUNTS if name in call), 0)
    return insert(before, APPLY, *tensors, kind.name, count, call["dtype"])


def decompose_apply(node: Node) -> None:
    x, mean, rstd, weight, bias, name, count, dtype = node.args
    kind, rank = KINDS[name], value(x).dim()
    domain = kind.domain(dict.fromkeys(_COUNTS, count) | {"input": value(x)})

    def spread(tensor: Node, span: Span) -> Node:
        axes: Any = domain.axes[span]
        if kind.family is Family.GROUP and span is Span.STATISTIC:
            channels, axes = _layout.static(value(x).size(1)), [0, 1]
            column = insert(node, aten.unsqueeze.default, tensor, 2)
            wide = insert(
                node, aten.expand.default, column, [-1, -1, channels // count]
            )
            tensor = insert(node, aten.reshape.default, wide, [-1, channels])
        for axis in range(rank):
            if axis not in axes:
                tensor = insert(node, aten.unsqueeze.default, tensor, axis)
        return tensor

    y = insert(node, CAST, x, value(rstd).dtype)
    for target, tensor, span in (
        (aten.sub.Tensor, mean, Span.STATISTIC),
        (aten.mul.Tensor, rstd, Span.STATISTIC),
        (aten.mul.Tensor, weight, Span.PARAMETER),
        (aten.add.Tensor, bias, Span.PARAMETER),
    ):
        if tensor:
            y = insert(node, target, y, spread(tensor, span))
    y = insert(node, CAST, y, dtype)
    node.replace_all_uses_with(restore_layout(node, y, node))
    node.graph.erase_node(node)


def _insert_moments(norm: Node) -> tuple[Node | None, Node]:
    """Returns the mean, and the variance in the compute type."""
    kind = OPERATORS[norm.target]
    call = kind.bind(norm.args)
    examples = {name: value(each) for name, each in call.items()}
    compute = kind.compute_type(examples)
    if kind.family is not Family.ROW:
        return call["mean"], insert(norm, CAST, call["variance"], compute)
    x = insert(norm, CAST, call["input"], compute)
    axes = kind.domain(examples).axes[Span.PARAMETER]
    if kind.name != "layer_norm":
        total = aten.mean.dim if kind.name == "rms_norm" else aten.sum.dim_IntList
        return None, insert(norm, total, insert(norm, aten.mul.Tensor, x, x), axes)
    both = insert(norm, aten.var_mean.correction, x, axes, correction=0)
    variance, mean = (insert(norm, operator.getitem, both, at) for at in (0, 1))
    return mean, variance


def decompose_norm(norm: Node) -> None:
    """Its kind is one of `DECOMPOSABLE`. The output is left as a `norm::apply`."""
    mean, variance = _insert_moments(norm)
    call = OPERATORS[norm.target].bind(norm.args)
    total = insert(norm, aten.add.Tensor, variance, call["eps"])
    rstd = insert(norm, aten.rsqrt.default, total)
    if floor := call.get("floor"):
        rstd = insert(norm, aten.clamp_max.default, rstd, 1 / floor)
    results = [insert_apply(norm, norm, mean, rstd), *filter(None, (mean, rstd))]
    for old in list(norm.users):
        old.replace_all_uses_with(restore_layout(norm, results[old.args[1]], old))
        old.graph.erase_node(old)
    norm.graph.erase_node(norm)
