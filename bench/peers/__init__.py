"""What we are compared with. Each peer is imported only when it runs."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from bench.workloads import Workload

if TYPE_CHECKING:
    from bench.peers.pytorch import Forward

NAMES = ("eager", "inductor", "inductor_tuned", "liger", "cudnn")
_PACKAGES = {"liger": "liger_kernel", "cudnn": "cudnn"}


def installed() -> list[str]:
    return [n for n in NAMES if n not in _PACKAGES or find_spec(_PACKAGES[n])]


def covers(name: str, w: Workload) -> bool:
    """Returns whether the peer has the workload's norm."""
    if name not in _PACKAGES:
        return True
    ops = ("layer_norm", "rms_norm", *(["batch_norm_train"] if name == "cudnn" else []))
    return w.op in ops and w.dtype != "f64"


def create(w: Workload, name: str) -> Forward:
    """Returns the forward pass. Autograd gives the backward one."""
    # A peer knows every extent.
    w = replace(w, shape=tuple(map(int, w.shape)))
    if name == "eager":
        return partial(import_module("bench.peers.pytorch").forward, w)
    if name in _PACKAGES:
        return import_module(f"bench.peers.{name}").create(w)
    return import_module("bench.peers.inductor").create(w, name)
