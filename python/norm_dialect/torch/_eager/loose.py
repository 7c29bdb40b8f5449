"""Puts off the copy that gives a result eager's strides.

Our kernels write the layout that they read, where eager's GroupNorm or InstanceNorm
may return a contiguous tensor. A channels-last convolution would copy that back,
and its own result is the same either way. Every other reader gets the copy.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from .. import _layout
from .._private import has_hooks, suggest_memory_format

_CONVOLUTIONS = {nn.Conv2d, nn.Conv3d, nn.ConvTranspose2d, nn.ConvTranspose3d}
_DROPOUTS = {nn.Dropout, nn.Dropout2d, nn.Dropout3d}


@dataclass
class Loose:
    """A result that the model's code has not seen yet."""

    tensor: torch.Tensor
    order: list[int] | None
    """Eager's memory order, or None once `tensor` has it."""


def settle(value: Any) -> Any:
    """Returns what eager has in the place of `value`, each time the same object."""
    if type(value) is not Loose:
        return value
    if value.order is not None:
        x = value.tensor
        with torch.set_grad_enabled(x.requires_grad):
            value.tensor = _layout.empty(x, x.shape, value.order, x.dtype).copy_(x)
        value.order = None
    return value.tensor


def ignores_layout(layer: Any) -> bool:
    """Whether nothing that a call of it does shows the strides of its input."""
    return (
        type(layer) in _CONVOLUTIONS
        and suggest_memory_format(layer.weight) != torch.contiguous_format
        and not has_hooks(layer)
    )


def pass_on(layer: Any, x: Loose, /, **named: Any) -> Any:
    """Calls `layer`, and settles `x` only if that could tell."""
    if ignores_layout(layer):
        return layer(x.tensor, **named)
    is_idle = type(layer) is nn.Identity or (
        type(layer) in _DROPOUTS and not (layer.training and layer.p)
    )
    if is_idle and not (named or has_hooks(layer)):
        return x
    return layer(settle(x), **named)
