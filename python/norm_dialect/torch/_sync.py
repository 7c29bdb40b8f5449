"""BatchNorm over the batches of all ranks."""

from __future__ import annotations

from typing import Any

import torch
import torch.distributed as dist
from torch._dynamo.symbolic_convert import InstructionTranslator
from torch.nn.modules.batchnorm import _BatchNorm

from . import _operators  # noqa: F401  (defines torch.ops.norm)

_OLDEST_GPU = (8, 0)
# Where the wrappers of Dynamo and of DistributedDataParallel keep a backend.
_WRAPPED_BACKEND = (
    "_torchdynamo_orig_backend",
    "compiler_fn",
    "backend_compile_fn",
    "__self__",
)


def _synchronizes(layer: Any) -> bool:
    if not (layer.training and dist.is_available() and dist.is_initialized()):
        return False
    return dist.get_world_size(layer.process_group or dist.group.WORLD) > 1


def _normalize(layer: Any, input: torch.Tensor) -> torch.Tensor:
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
    ):
        super().__init__(
            num_features, eps, momentum, affine, track_running_stats, device, dtype
        )
        self.process_group = process_group

    def _check_input_dim(self, input: torch.Tensor) -> None:
        if input.dim() < 2:
            raise ValueError(f"expected at least 2D input (got {input.dim()}D input)")

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        if _synchronizes(self):
            return _normalize(self, input)
        return super().forward(input)


class TakesSyncBatchNorm:
    """Marks a backend under which `torch.nn.SyncBatchNorm` runs on our operator."""


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _is_traced_for_us(device: torch.device) -> bool:
    if device.type == "cuda":
        if torch.version.hip or torch.cuda.get_device_capability(device) < _OLDEST_GPU:
            return False
    elif device.type != "cpu":
        return False
    backend = InstructionTranslator.current_tx().output.compiler_fn
    while backend is not None and not isinstance(backend, TakesSyncBatchNorm):
        inner = (getattr(backend, name, None) for name in _WRAPPED_BACKEND)
        backend = next(filter(None, inner), None)
    return backend is not None


_torch_forward = torch.nn.SyncBatchNorm.forward


def _forward(self: Any, input: torch.Tensor) -> torch.Tensor:
    """Stands in for PyTorch's, whose arithmetic Dynamo cannot trace.

    The two exchange other messages, so all ranks must choose alike. One of them
    may yet fall back to eager, as after too many recompilations. So a layer that
    our backend has compiled stays on our operator.
    """
    if _synchronizes(self):
        if torch.compiler.is_dynamo_compiling() and _is_traced_for_us(input.device):
            self._runs_on_norm_dialect = True
        if getattr(self, "_runs_on_norm_dialect", False):
            return _normalize(self, input)
    return _torch_forward(self, input)


torch.nn.SyncBatchNorm.forward = _forward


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
        if isinstance(layer, _BatchNorm) and type(layer).forward not in known:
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
