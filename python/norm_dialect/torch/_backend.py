"""The function that `torch.compile(backend="norm")` calls."""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import torch
from torch._inductor import config
from torch._inductor.custom_graph_pass import CustomGraphPass
from torch.fx import Graph, GraphModule

from .. import _native
from ._fuse import Options, fuse_norms
from ._match import take_norms
from ._report import Report

_PREFIX = "norm."
_HOOK = "post_grad_custom_pre_pass"


@functools.cache
def _get_version() -> str:
    """Hashes all that decides what a graph becomes."""
    sources = sorted(Path(__file__).parent.glob("*.py"))
    parts = [_native.fingerprint().encode(), *map(Path.read_bytes, sources)]
    return hashlib.sha256(b"".join(parts)).hexdigest()


class _FusionPass(CustomGraphPass):  # type: ignore[misc]
    """Runs before Inductor's own patterns, which would move a dense layer's bias."""

    def __init__(self, options: Options, trains: bool, earlier: Any):
        """`earlier` is what the user had in the same hook."""
        self._options, self._trains = options, trains
        is_list = isinstance(earlier, list | tuple)
        self._earlier = list(earlier) if is_list else [earlier] if earlier else []

    def __call__(self, graph: Graph) -> None:
        for earlier in self._earlier:
            earlier(graph)
        fuse_norms(graph, self._options, self._trains, Report())

    def uuid(self) -> str | None:
        """Joins the key of Inductor's caches, which None turns off."""
        keys = [getattr(earlier, "uuid", lambda: None)() for earlier in self._earlier]
        if None in keys:
            return None
        return repr((_get_version(), self._options, self._trains, keys))


def split_options(options: Mapping[str, Any] | None) -> tuple[Options, dict[str, Any]]:
    """Returns our options and Inductor's."""
    ours, theirs = {}, {}
    known = [_PREFIX + field.name for field in fields(Options)]
    for name, setting in (options or {}).items():
        if not name.startswith(_PREFIX):
            theirs[name] = setting
        elif name not in known:
            raise ValueError(f"unknown option {name}; there are {' and '.join(known)}")
        elif not isinstance(setting, bool):
            raise TypeError(f"the option {name} must be True or False, not {setting!r}")
        else:
            ours[name.removeprefix(_PREFIX)] = setting
    return Options(**ours), theirs


def is_training(inputs: Sequence[Any]) -> bool:
    needs = (getattr(tensor, "requires_grad", False) for tensor in inputs)
    return torch.is_grad_enabled() and any(needs)


class _Backend:
    """Takes the norms of a graph, and gives the rest to Inductor.

    `mode` and `options` are those of `torch.compile`.
    """

    __name__ = "norm"

    def __init__(self) -> None:
        self._uses_cuda_graphs = False

    def __call__(
        self,
        module: GraphModule,
        inputs: Sequence[Any],
        mode: str | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> Callable[..., Any]:
        ours, theirs = split_options(options)
        inductor = torch._TorchCompileInductorWrapper(mode, theirs, None)
        self._uses_cuda_graphs |= inductor.config.get("triton.cudagraphs", False)
        with config.patch(inductor.config):
            if take_norms(module, Report()):
                earlier = getattr(config, _HOOK)
                inductor.config[_HOOK] = _FusionPass(ours, is_training(inputs), earlier)
        return inductor(module, inputs)

    def reset(self) -> None:
        """`torch.compiler.reset` calls this."""
        if self._uses_cuda_graphs or config.triton.cudagraphs:
            from torch._inductor.cudagraph_trees import reset_cudagraph_trees

            reset_cudagraph_trees()


backend = _Backend()
