"""Describes the arguments of a call, modules included, apart from their tensors.

A call is traced on a copy that is built from its description alone. So the trace
can depend on nothing else in them, and serves every call with that description.
"""

from __future__ import annotations

import dis
import enum
import functools
import inspect
import types
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import nn
from torch.distributed.tensor import DTensor

from .._private import has_hooks
from .._report import DeclinedError
from .._sync import synchronizes

_FUNCTIONS = (types.FunctionType, types.BuiltinFunctionType)
_SCALARS = {bool, int, float, str, type(None), torch.dtype, torch.device}
_PLAIN = {*_SCALARS, *_FUNCTIONS}
_SEQUENCES = (tuple, list, torch.Size)
_BOOKKEEPING = frozenset(vars(nn.Module())) - {"training"}
_STORES = {"STORE_ATTR", "STORE_DEREF", "STORE_GLOBAL", "STORE_SUBSCR"}
_EFFECTS = {"append", "extend", "print", "random", "setattr", "update"}


class _Opaque:
    """Stands for a value that cannot be described. Any use of it is an error."""

    def _refuse(self, *_: Any) -> Any:
        raise DeclinedError("it reads an attribute that is no tensor or plain value")

    __getattr__ = __bool__ = __eq__ = __call__ = _refuse
    __hash__ = None  # type: ignore[assignment]


@functools.cache
def _list_methods(kind: Any) -> list[types.FunctionType]:
    """Returns a module's `forward`, and the methods that it names."""
    classes = [each for each in kind.__mro__ if each not in nn.Module.__mro__]
    names, found = ["forward"], []
    for name in names:
        for method in (
            inspect.unwrap(vars(each).get(name, object)) for each in classes
        ):
            if isinstance(method, types.FunctionType):
                found.append(method)
                names += sorted(set(method.__code__.co_names).difference(names))
    return found


def list_names(kind: Any) -> list[str]:
    """Returns the attributes and globals that a module's `forward` may read."""
    return [name for each in _list_methods(kind) for name in each.__code__.co_names]


@functools.cache
def _list_settings(kind: Any) -> list[tuple[Mapping[str, Any], str]]:
    """Returns where those are plain values of a class or a Python module."""
    scopes = [*map(vars, kind.__mro__), *(m.__globals__ for m in _list_methods(kind))]
    return [
        (scope, name)
        for name in dict.fromkeys(list_names(kind))
        for scope in scopes
        if name in scope and type(scope[name]) in _SCALARS
    ]


@functools.cache
def _has_effects(kind: Any) -> bool:
    """Whether `forward` may do more in Python than compute its result."""
    return any(
        step.opname in _STORES
        or (step.opcode in dis.hasname and step.argval in _EFFECTS)
        for method in _list_methods(kind)
        for step in dis.get_instructions(method)
    )


def is_stateless(layer: nn.Module | None) -> bool:
    return layer is None or not (layer._parameters or layer._buffers or layer._modules)


def is_activation(function: Any) -> bool:
    """Whether it may be one. A user's function may have state, or be new each time."""
    if isinstance(function, nn.Module):
        return is_stateless(function)
    home = getattr(function, "__module__", None) or ""
    return isinstance(function, _FUNCTIONS) and home.partition(".")[0] == "torch"


def describe_module(module: nn.Module, tensors: list[torch.Tensor]) -> Any:
    """As `describe`, but the module's own hooks have already run."""
    if _has_effects(module.__class__):
        raise DeclinedError("its forward changes state")
    if synchronizes(module):
        raise DeclinedError("it has a forward of its own around a SyncBatchNorm")
    own = {name: v for name, v in vars(module).items() if name not in _BOOKKEEPING}
    parts = own, module._parameters, module._buffers, module._modules
    settings = [scope.get(name) for scope, name in _list_settings(module.__class__)]
    described = [_describe_all(part, tensors) for part in parts]
    return type(module), (*described, repr(settings) if settings else "")


def _describe_all(values: dict[Any, Any], tensors: list[torch.Tensor]) -> Any:
    """This runs at each call of a layer, so it spares the plain values a call."""
    described = [
        (type(each), each) if type(each) in _PLAIN else describe(each, tensors)
        for each in values.values()
    ]
    return dict, (tuple(values), tuple(described))


def describe(value: Any, tensors: list[torch.Tensor]) -> Any:
    """Appends the new tensors in `value` to `tensors`, and leaves out their layouts."""
    kind = type(value)
    if isinstance(value, torch.Tensor):
        if kind not in (torch.Tensor, nn.Parameter, DTensor) or not _is_dense(value):
            raise DeclinedError("one of its tensors is not a plain dense tensor")
        for index, earlier in enumerate(tensors):
            if earlier is value:
                return torch.Tensor, (index,)
        tensors.append(value)
        place = (value.device_mesh, value.placements) if kind is DTensor else None
        return torch.Tensor, (
            len(tensors) - 1,
            value.dtype,
            value.device,
            value.requires_grad,
            place,
        )
    if kind in _PLAIN or isinstance(value, float | int | enum.Enum):
        return kind, value
    if kind in _SEQUENCES:
        return kind, tuple([describe(each, tensors) for each in value])
    if kind is dict:
        return _describe_all(value, tensors)
    if isinstance(value, nn.Module):
        if has_hooks(value):
            raise DeclinedError("a module in it has a hook")
        return describe_module(value, tensors)
    return _Opaque, None


def _is_dense(tensor: torch.Tensor) -> bool:
    return tensor.layout == torch.strided and not (tensor.is_nested or tensor.is_neg())


def rebuild(description: Any, tensors: Sequence[torch.Tensor]) -> Any:
    """Returns a new value of that description."""
    kind, content = description
    if kind is torch.Tensor:
        return tensors[content[0]]
    if kind is _Opaque:
        return _Opaque()
    if kind in _SEQUENCES:
        return kind([rebuild(each, tensors) for each in content])
    if kind is dict:
        return {
            name: rebuild(each, tensors) for name, each in zip(*content, strict=True)
        }
    if not issubclass(kind, nn.Module):
        return content
    module = object.__new__(kind)
    nn.Module.__init__(module)
    parts = vars(module), module._parameters, module._buffers, module._modules
    for part, each in zip(parts, content[:-1], strict=True):
        part.update(rebuild(each, tensors))
    return module
