"""PyTorch's norm functions on our kernels.

Each has the arguments of its namesake in `torch.nn.functional`, and `activation`:
a function or a layer that is applied to the result. PyTorch's own are fused.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F

from .torch._eager.dispatch import try_call
from .torch._eager.loose import settle
from .torch._eager.snapshot import is_activation

__all__ = [
    "batch_norm",
    "group_norm",
    "instance_norm",
    "layer_norm",
    "local_response_norm",
    "normalize",
    "rms_norm",
]

_Activation = Callable[[torch.Tensor], torch.Tensor]


def _apply(norm: Any, activation: Any, *arguments: Any, **named: Any) -> Any:
    y = norm(*arguments, **named)
    return y if activation is None else activation(y)


def _wrap(norm: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
    def run(
        *arguments: Any, activation: _Activation | None = None, **named: Any
    ) -> Any:
        tries = [activation, None] if is_activation(activation) else [None]
        for fused in () if torch.compiler.is_compiling() else tries:
            call = norm, fused, *arguments
            y = try_call(run, _apply, call, named, is_last_try=fused is None)
            if y is not NotImplemented:
                y = settle(y)
                return y if fused is activation else activation(y)  # type: ignore[misc]
        return _apply(norm, activation, *arguments, **named)

    run.__name__ = run.__qualname__ = norm.__name__
    run.__doc__ = f"`torch.nn.functional.{norm.__name__}`, followed by `activation`."
    return run


batch_norm = _wrap(F.batch_norm)
group_norm = _wrap(F.group_norm)
instance_norm = _wrap(F.instance_norm)
layer_norm = _wrap(F.layer_norm)
local_response_norm = _wrap(F.local_response_norm)
normalize = _wrap(F.normalize)
rms_norm = _wrap(F.rms_norm)
