"""PyTorch's norm layers on our kernels, as `patch` leaves them."""

from torch import nn

from .torch import SyncBatchNorm
from .torch._eager.patch import PatchedNorm, get_patched

__all__ = [
    "BatchNorm1d",
    "BatchNorm2d",
    "BatchNorm3d",
    "GroupNorm",
    "InstanceNorm1d",
    "InstanceNorm2d",
    "InstanceNorm3d",
    "LayerNorm",
    "LocalResponseNorm",
    "RMSNorm",
    "SyncBatchNorm",
]

BatchNorm1d = get_patched(PatchedNorm, nn.BatchNorm1d)
BatchNorm2d = get_patched(PatchedNorm, nn.BatchNorm2d)
BatchNorm3d = get_patched(PatchedNorm, nn.BatchNorm3d)
GroupNorm = get_patched(PatchedNorm, nn.GroupNorm)
InstanceNorm1d = get_patched(PatchedNorm, nn.InstanceNorm1d)
InstanceNorm2d = get_patched(PatchedNorm, nn.InstanceNorm2d)
InstanceNorm3d = get_patched(PatchedNorm, nn.InstanceNorm3d)
LayerNorm = get_patched(PatchedNorm, nn.LayerNorm)
LocalResponseNorm = get_patched(PatchedNorm, nn.LocalResponseNorm)
RMSNorm = get_patched(PatchedNorm, nn.RMSNorm)
