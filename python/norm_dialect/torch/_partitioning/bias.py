"""Takes the bias out of a convolution or a dense layer, for a norm to add it."""

from __future__ import annotations

import torch
from torch.fx import Node

from .._graph import insert, value
from .._private import config

aten = torch.ops.aten

PEELED = "norm_peeled"
"""In the `meta` of the sum that `peel_bias` returns: the view of the bias."""


def has_bias(node: Node) -> bool:
    """Whether it is a convolution whose bias Inductor adds in the next kernel."""
    return node.target is aten.convolution.default and node.args[2] is not None


def may_add_bias_apart(layer: Node) -> bool:
    """That rounds before the sum and after it, where eager may round once."""
    return not config.emulate_precision_casts or value(layer).itemsize > 2


def peel_bias(convolution: Node) -> Node:
    """Returns the sum that now stands for `convolution`."""
    x, weight, bias, *rest = convolution.args
    shape = [-1] + [1] * (value(convolution).dim() - 2)
    users = list(convolution.users)
    convolution.args = (x, weight, None, *rest)
    column = insert(convolution, aten.reshape.default, bias, shape)
    biased = insert(convolution, aten.add.Tensor, convolution, column)
    biased.meta[PEELED] = column
    convolution.append(biased)
    for user in users:
        user.replace_input_with(convolution, biased)
    return biased
