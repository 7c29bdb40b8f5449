"""BatchNorm over the batches of all ranks."""

from __future__ import annotations

import inspect
from typing import Any

import torch
import torch.distributed as dist
from torch.nn.modules.batchnorm import _BatchNorm

from . import _operators  # noqa: F401  (defines torch.ops.norm)


def synchronizes(layer: Any) -> bool:
    if not isinstance(layer, torch.nn.SyncBatchNorm | SyncBatchNorm):
        return False
    if not (layer.training and dist.is_available() and dist.is_initialized()):
        return False
    return dist.get_world_size(layer.process_group or dist.group.WORLD) > 1


def normalize_across_ranks(layer: Any, input: torch.Tensor) -> torch.Tensor:
    group = layer.process_group or dist.group.WORLD
    layer._check_input_dim(input)
    running = [layer.running_mean, layer.running_var]
    if not layer.track_running_stats:
        running = [None, None]
    # A cumulative average is taken here, from the batch's own statistics.
    momentum = 1.0 if layer.momentum is None else layer.momentum
    y, _, _, *updated = torch.ops.norm.sync_batch_norm.default(
        input,
        layer.weight,
        layer.bias,
        *running,
        group.group_name,
        dist.get_rank(group),
        dist.get_world_size(group),
        momentum,
        layer.eps,
        input.dtype,
    )
    if updated:
        layer.num_batches_tracked.add_(1)
        for old, new in zip(running, updated, strict=True):
            if layer.momentum is None:
                new = old + (new - old) / layer.num_batches_tracked
            old.copy_(new)
    return y


class SyncBatchNorm(_BatchNorm):  # type: ignore[misc]
    """`torch.nn.SyncBatchNorm` on our kernels, on GPUs or on the CPU.

    It is no subclass of that, since DistributedDataParallel refuses one on the CPU.
    """

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        process_group: dist.ProcessGroup | None = None,
        device: Any = None,
        dtype: torch.dtype | None = None,
        *,
        bias: bool = True,
    ):
        super().__init__(
            num_features, eps, momentum, affine, track_running_stats, device, dtype
        )
        self.process_group = process_group
        if not bias:
            self.bias = None

    def reset_parameters(self) -> None:
        # PyTorch 2.11 takes a layer with a weight to have a bias.
        self.reset_running_stats()
        if self.weight is not None:
            torch.nn.init.ones_(self.weight)
        if self.bias is not None:
            torch.nn.init.zeros_(self.bias)

    def _check_input_dim(self, input: torch.Tensor) -> None:
        if input.dim() < 2:
            raise ValueError(f"expected at least 2D input (got {input.dim()}D input)")

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        if synchronizes(self):
            return normalize_across_ranks(self, input)
        return super().forward(input)


def convert_sync_batchnorm(
    module: torch.nn.Module, process_group: dist.ProcessGroup | None = None
) -> torch.nn.Module:
    """Replaces each BatchNorm and `torch.nn.SyncBatchNorm` by a `SyncBatchNorm`.

    The new layers share the parameters and buffers of the old. One that had a
    process group keeps it, unless `process_group` is given. A subclass with a
    `forward` of its own is refused, since that would be lost.
    """
    known = (_BatchNorm.forward, torch.nn.SyncBatchNorm.forward, SyncBatchNorm.forward)
    for name, layer in module.named_modules():
        if (
            isinstance(layer, _BatchNorm)
            and inspect.unwrap(type(layer).forward) not in known
        ):
            raise TypeError(
                f"{name or 'the module'} is a {type(layer).__name__}, which has a "
                "forward of its own"
            )
    return _convert(module, process_group)


def _convert(module: torch.nn.Module, group: dist.ProcessGroup | None) -> Any:
    if not isinstance(module, _BatchNorm):
        # Not `named_children`, which skips a layer's second name.
        for name, child in module._modules.items():
            if child is not None:
                module._modules[name] = _convert(child, group)
        return module
    layer = SyncBatchNorm(
        module.num_features,
        module.eps,
        module.momentum,
        module.affine,
        module.track_running_stats,
        group or getattr(module, "process_group", None),
        device="meta",
    )
    for name in (
        "weight",
        "bias",
        "running_mean",
        "running_var",
        "num_batches_tracked",
    ):
        setattr(layer, name, getattr(module, name))
    return layer.train(module.training)
