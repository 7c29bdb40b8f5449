"""Liger-Kernel's row norms as a peer, with eager operators for what it cannot fuse."""

from functools import partial

from liger_kernel.ops import (
    LigerFusedAddRMSNormFunction,
    LigerLayerNormFunction,
    LigerRMSNormFunction,
)

from bench.peers import pytorch
from bench.peers.pytorch import Forward, Tensors
from bench.workloads import EPSILON, Workload

# No offset on the scale; arithmetic in f32 throughout; `dy` is not overwritten.
RMS_OPTIONS = (EPSILON, 0.0, "gemma", False)


def _forward(w: Workload, t: Tensors) -> Tensors:
    if w.op == "rms_norm" and "add" in w.fused:
        y, x = LigerFusedAddRMSNormFunction.apply(
            pytorch.before_residual(w, t), t["residual"], t["scale"], *RMS_OPTIONS
        )
        return pytorch.after_norm(w, t, x, y)
    x = pytorch.before_norm(w, t)
    if w.op == "rms_norm":
        y = LigerRMSNormFunction.apply(x, t["scale"], *RMS_OPTIONS)
    else:
        y = LigerLayerNormFunction.apply(x, t["scale"], t["bias"], EPSILON)
    return pytorch.after_norm(w, t, x, y)


def create(w: Workload) -> Forward:
    return partial(_forward, w)
