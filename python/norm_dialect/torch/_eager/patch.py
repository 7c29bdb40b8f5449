"""Gives layers a `forward` that runs on our kernels, by changing their class."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import torch
from torch import nn
from torch.nn.modules.lazy import LazyModuleMixin
from torch.nn.utils.parametrize import is_parametrized

from .._sync import SyncBatchNorm, normalize_across_ranks, synchronizes
from .dispatch import INVARIANT, try_call
from .follow import LINK, SETTLE, link_calls
from .loose import Loose, ignores_layout, pass_on, settle
from .snapshot import is_activation, is_stateless, list_names

Model = TypeVar("Model", bound=nn.Module)

# A layer is traced only if its code has such a name. The trace then decides.
_HINTS = re.compile("norm|sqrt|^mean$|^var$|^std$")
# These manage their own classes.
_FOREIGN = LazyModuleMixin, torch.jit.ScriptModule, torch.fx.GraphModule
_SYNCHRONIZED = nn.SyncBatchNorm.forward, SyncBatchNorm.forward


class Patched:
    """The first base of each class that `patch` gives a layer."""

    def __reduce_ex__(self, protocol: Any) -> Any:
        # Pickle finds a class by its name, which these share with the original.
        reduced: Any = super().__reduce_ex__(2)
        rebuild, arguments, *rest = reduced
        if _is_ours(type(self)):
            rebuild, arguments = _allocate, type(self).__bases__
        return rebuild, arguments, *rest


class PatchedNorm(Patched):
    """A layer that may be a norm, and is traced whole."""


class _InvariantNorm(PatchedNorm):
    """One whose results for a sample do not depend on its batch."""


setattr(_InvariantNorm, INVARIANT, True)


class _PatchedParent(Patched):
    """A layer that may hand a norm's result to an activation."""


def _is_ours(kind: type) -> bool:
    return kind.__bases__[0] in (PatchedNorm, _InvariantNorm, _PatchedParent)


def _allocate(role: type, original: type) -> Any:
    return object.__new__(get_patched(role, original))


@dataclass
class _Waiting:
    """A call of a norm that has not run yet."""

    norm: nn.Module
    input: Any


def _chain(norm: nn.Module, activation: Any, x: Any, **named: Any) -> Any:
    return activation(norm(x), **named)


def _run_alone(norm: nn.Module, x: Any) -> Any:
    return norm(x)


def _link(may_wait: bool, function: Any, x: Any, /, **named: Any) -> Any:
    """`x` and the result may be `Loose`."""
    if type(x) is _Waiting:
        norm, x, y = x.norm, x.input, NotImplemented
        if is_activation(function):
            y = try_call(norm, _chain, (norm, function, x), named, is_last_try=False)
            if y is not NotImplemented:
                return y
        elif ignores_layout(function):
            y = try_call(norm, _run_alone, (norm, x), {}, is_last_try=False)
        x = norm(x) if y is NotImplemented else y
    if may_wait and isinstance(function, PatchedNorm):
        return _Waiting(function, settle(x))
    if type(x) is Loose:
        return pass_on(function, x, **named)
    return function(x, **named)


def _run_sequence(self: nn.Sequential, input: Any) -> Any:
    for index, layer in enumerate(self, 1):
        input = _link(index < len(self), layer, input)
    return settle(input)


def _make_norm_forward(plain: Any) -> Callable[..., Any]:
    def forward(self: nn.Module, *inputs: Any, **named: Any) -> Any:
        # Under a compiler too, since all ranks must send the same kind of message.
        if plain in _SYNCHRONIZED and synchronizes(self):
            return normalize_across_ranks(self, *inputs, **named)
        if not torch.compiler.is_compiling():
            y = try_call(self, plain, (self, *inputs), named, entered=self)
            if y is not NotImplemented:
                return settle(y)
        return plain(self, *inputs, **named)

    return forward


def _make_parent_forward(plain: Any) -> Callable[..., Any]:
    linked = link_calls(plain)
    is_sequence = plain is nn.Sequential.forward
    fused = _run_sequence if is_sequence else linked.forward if linked else plain

    def forward(self: nn.Module, *inputs: Any, **named: Any) -> Any:
        run = plain if torch.compiler.is_compiling() else fused
        return run(self, *inputs, **named)

    return forward


@functools.cache
def get_patched(role: type, original: Any) -> Any:
    """Returns the subclass of `role` and `original`."""
    make = _make_parent_forward if role is _PatchedParent else _make_norm_forward
    members = {
        name: getattr(original, name)
        for name in ("__doc__", "__module__", "__qualname__")
    }
    members["forward"] = functools.wraps(original.forward)(make(original.forward))
    members |= {LINK: staticmethod(_link), SETTLE: staticmethod(settle)}
    return type(original)(original.__name__, (role, original), members)


def _choose_role(layer: nn.Module) -> type | None:
    """Its children must have been patched."""
    if isinstance(layer, (Patched, *_FOREIGN)) or is_parametrized(layer):
        return None
    children, forward = layer._modules, type(layer).forward
    norms = {name for name in children if isinstance(children[name], PatchedNorm)}
    if forward is nn.Sequential.forward:
        return _PatchedParent if norms else None
    names = list_names(type(layer))
    others = [children[name] for name in children.keys() - norms]
    if all(map(is_stateless, others)) and any(map(_HINTS.search, names)):
        return PatchedNorm
    linked = link_calls(forward) if norms else None
    return _PatchedParent if linked and norms & linked.firsts else None


def patch(model: Model, *, batch_invariant: bool = False) -> Model:
    """Makes the norm layers of `model` run on our kernels in eager mode.

    It changes `model` in place, and returns it. Each layer is traced at its first
    call, and stays with PyTorch unless it computes a norm and what fuses with one.
    With `batch_invariant`, a sample's results have the same bits in any batch.
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"patch takes a torch.nn.Module, not a {type(model).__name__}")
    for child in model.children():
        patch(child, batch_invariant=batch_invariant)
    if isinstance(model, PatchedNorm) and _is_ours(type(model)):
        model.__class__ = type(model).__bases__[1]
    if role := _choose_role(model):
        role = _InvariantNorm if batch_invariant and role is PatchedNorm else role
        model.__class__ = get_patched(role, cast(Any, type(model)))
    return model


def unpatch(model: Model) -> Model:
    """Undoes `patch` in place, and returns `model`."""
    layers = [layer for layer in model.modules() if isinstance(layer, Patched)]
    for layer in layers:
        if not _is_ours(type(layer)):
            raise TypeError(
                f"a {type(layer).__name__} derives from a patched layer, as after "
                "fully_shard or a parametrization; undo that first"
            )
    for layer in layers:
        layer.__class__ = type(layer).__bases__[1]
    return model
