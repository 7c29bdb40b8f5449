"""The two ways into Inductor: `backend="norm"`, and `inductor_options`."""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import torch
from torch.fx import Graph, GraphModule

from .. import _native
from . import _launch  # noqa: F401  (registers the lowerings)
from ._graph import value, walk
from ._matching.match import take_norms
from ._matching.spellings import example
from ._operators import OPERATORS
from ._options import Options
from ._partitioning.dropout import take_dropouts
from ._partitioning.fuse import TRAINS, fuse_norms
from ._partitioning.inlining import inline_statistics
from ._partitioning.kept import keep_collectives, keep_compared, split_updates
from ._partitioning.recompute import find_backward, recompute_activations
from ._partitioning.saved import copy_parameters
from ._partitioning.streams import trim_barriers
from ._partitioning.volumes import lay_out_volumes
from ._private import (
    CustomGraphPass,
    Inductor,
    config,
    is_part_of_graph,
    offer_to_aot_compile,
    reset_cuda_graphs,
    tree_leaves,
)
from ._report import Report

_PREFIX = "norm."
_MATCH_HOOK = "pre_grad_custom_pass"
# Before Inductor's own patterns, which would move a dense layer's bias.
_FUSION_HOOK = "post_grad_custom_pre_pass"
_JOINT_HOOK = "joint_custom_post_pass"
# A `nested_compile_region` saves an input for backward by returning it. Inductor
# takes that result for a new tensor, and would write over the input.
_NO_REUSE = {"allow_buffer_reuse": False, "inplace_buffers": False}


@functools.cache
def _get_version() -> str:
    """Hashes all that decides what a graph becomes."""
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    parts = [_native.fingerprint().encode(), *map(Path.read_bytes, sources)]
    return hashlib.sha256(b"".join(parts)).hexdigest()


class _Pass(CustomGraphPass):  # type: ignore[misc]
    """Runs in one of Inductor's hooks, after what the user had there."""

    def __init__(self, hook: str, run: Callable[[Graph], None], settings: Any = None):
        """`settings` are all that `run` depends on."""
        self._run, self._settings = run, settings
        earlier = getattr(config, hook)
        is_list = isinstance(earlier, list | tuple)
        self._earlier = list(earlier) if is_list else [earlier] if earlier else []

    def __call__(self, graph: Graph) -> None:
        for earlier in self._earlier:
            earlier(graph)
        self._run(graph)

    def uuid(self) -> str | None:
        """Joins the key of Inductor's caches, which None turns off."""
        keys = [getattr(earlier, "uuid", lambda: None)() for earlier in self._earlier]
        if None in keys:
            return None
        return repr((_get_version(), self._settings, keys))


def _take(options: Options, graph: Graph) -> None:
    module = graph.owning_module
    # Inductor brings each part of a graph first, which cannot tell where it stands.
    if not is_part_of_graph(module):
        obstacle = "its training graph has a nested region" * _saves_in_region(module)
        take_norms(module, options, Report(), obstacle)


def _fuse(options: Options, graph: Graph) -> None:
    fuse_norms(graph, options, Report())


def prepare_backward(options: Options, graph: Graph) -> None:
    """Settles what the partitioner may save. `graph` has forward and backward."""
    norms = [node for node in graph.nodes if node.target in OPERATORS]
    if not norms or not find_backward(graph):
        return
    trim_barriers(graph)
    for norm in norms:
        norm.meta[TRAINS] = True
    with value(norms[0].args[0]).fake_mode, torch.no_grad():
        if options.fuse:
            lay_out_volumes(graph, options, trains=True)
            inline_statistics(graph)
            recompute_activations(graph)
            take_dropouts(graph)
        copy_parameters(graph)
        split_updates(graph)
        keep_collectives(graph)
        keep_compared(graph)


def _make_passes(options: Options, *hooks: str) -> dict[str, _Pass]:
    runs = {_MATCH_HOOK: _take, _JOINT_HOOK: prepare_backward, _FUSION_HOOK: _fuse}
    return {
        hook: _Pass(hook, functools.partial(runs[hook], options), options)
        for hook in hooks
    }


def _saves_in_region(module: GraphModule) -> bool:
    region = torch.ops.higher_order.invoke_subgraph
    return any(
        getattr(tensor, "requires_grad", False)
        for call in walk(module)
        if call.target is region
        for tensor in tree_leaves(example(call))
    )


def split_options(options: Mapping[str, Any] | None) -> tuple[Options, dict[str, Any]]:
    """Returns our options and Inductor's."""
    ours, theirs = {}, {}
    known = [_PREFIX + field.name for field in fields(Options)]
    for name, setting in (options or {}).items():
        if not name.startswith(_PREFIX):
            theirs[name] = setting
        elif name not in known:
            raise ValueError(f"unknown option {name}; there are {', '.join(known)}")
        elif not isinstance(setting, bool):
            raise TypeError(f"the option {name} must be True or False, not {setting!r}")
        else:
            ours[name.removeprefix(_PREFIX)] = setting
    return Options(**ours), theirs


def inductor_options(options: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """Returns the settings with which plain Inductor does what the backend does.

    They include `options`, which may be Inductor's and ours. Passes that are among
    those, or in Inductor's configuration now, run before ours.
    """
    ours, theirs = split_options(options)
    with config.patch(theirs):
        return theirs | _make_passes(ours, _MATCH_HOOK, _JOINT_HOOK, _FUSION_HOOK)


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
        inductor = Inductor(mode, theirs, None)
        self._uses_cuda_graphs |= inductor.config.get("triton.cudagraphs", False)
        with config.patch(inductor.config):
            if take_norms(module, ours, Report()):
                inductor.config.update(_make_passes(ours, _JOINT_HOOK, _FUSION_HOOK))
                if _saves_in_region(module):
                    inductor.config.update(_NO_REUSE)
        return offer_to_aot_compile(inductor(module, inputs))

    def reset(self) -> None:
        """`torch.compiler.reset` calls this."""
        if self._uses_cuda_graphs or config.triton.cudagraphs:
            reset_cuda_graphs()


backend = _Backend()
