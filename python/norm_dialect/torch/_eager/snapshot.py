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
from collections import OrderedDict, deque
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import torch
from torch import nn
from torch.distributed.tensor import DTensor

from ... import _native
from .._call import reader
from .._private import HOOKS, has_global_hook, is_wrapped
from .._report import DeclinedError
from .._sync import SyncBatchNorm, synchronizes

_FUNCTIONS = (types.FunctionType, types.BuiltinFunctionType)
_SCALARS = {bool, int, float, str, type(None), torch.dtype, torch.device}
_PLAIN = {*_SCALARS, *_FUNCTIONS}
_SEQUENCES = (tuple, list, torch.Size)
_TENSORS = {torch.Tensor, nn.Parameter, DTensor}
_DICTIONARIES = (dict, OrderedDict)
_CONTENTS = {"training", "_parameters", "_buffers", "_modules"}
_BOOKKEEPING = vars(nn.Module()).keys() - _CONTENTS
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


def _list_settings(kind: Any) -> list[tuple[Mapping[str, Any], str]]:
    """Returns where those are plain values of a class or a Python module."""
    scopes = [*map(vars, kind.__mro__), *(m.__globals__ for m in _list_methods(kind))]
    return [
        (scope, name)
        for name in dict.fromkeys(list_names(kind))
        for scope in scopes
        if name in scope and type(scope[name]) in _SCALARS
    ]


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


@dataclass(frozen=True)
class _Class:
    """What `describe` needs to know of a module's class."""

    has_effects: bool
    may_synchronize: bool
    settings: list[tuple[Mapping[str, Any], str]]


@functools.cache
def _inspect(kind: Any) -> _Class:
    is_sync = issubclass(kind, nn.SyncBatchNorm | SyncBatchNorm)
    return _Class(_has_effects(kind), is_sync, _list_settings(kind))


def _vet(module: Any) -> str:
    """Returns the module's settings, unless a trace cannot stand for its call."""
    kind: Any = type(module)
    known = _inspect(kind)
    if known.has_effects:
        raise DeclinedError("its forward changes state")
    if known.may_synchronize and synchronizes(module):
        raise DeclinedError("it has a forward of its own around a SyncBatchNorm")
    return repr([scope.get(name) for scope, name in known.settings])


def _refuse_hook() -> NoReturn:
    raise DeclinedError("a module in it has a hook")


def _refuse_tensor() -> NoReturn:
    raise DeclinedError("one of its tensors is not a plain dense tensor")


class _Role(enum.IntEnum):
    """What follows a value's type in a description. As in native/Describer.cpp."""

    PLAIN = 0
    """The value."""
    TENSOR = 1
    """Its place among the call's tensors. The type is always `torch.Tensor`."""
    MODULE = 2
    """None, and then its attributes as those of a dictionary."""
    VETTED_MODULE = 3
    """The same, with the result of `_vet` for None."""
    SEQUENCE = 4
    """The length, and then the items."""
    DICTIONARY = 5
    """The length, and then each key with its value."""
    OPAQUE = 6
    """None. The type is always `_Opaque`."""


class _Use(enum.IntEnum):
    """What an attribute of a module is. As in native/Describer.cpp."""

    DESCRIBED = 0
    IGNORED = 1
    HOOK = 2


def _get_role(kind: Any) -> _Role:
    if kind in _PLAIN or issubclass(kind, float | int | enum.Enum):
        return _Role.PLAIN
    if issubclass(kind, torch.Tensor):
        return _Role.TENSOR if kind in _TENSORS else _refuse_tensor()
    if issubclass(kind, nn.Module):
        known = _inspect(kind)
        is_vetted = known.has_effects or known.may_synchronize or known.settings
        return _Role.VETTED_MODULE if is_vetted else _Role.MODULE
    if kind in _SEQUENCES:
        return _Role.SEQUENCE
    return _Role.DICTIONARY if kind in _DICTIONARIES else _Role.OPAQUE


def _get_use(name: str) -> _Use:
    if name in HOOKS:
        return _Use.HOOK
    return _Use.IGNORED if name in _BOOKKEEPING else _Use.DESCRIBED


describe = _native.Describer(
    reader=reader,
    get_role=_get_role,
    get_use=_get_use,
    vet=_vet,
    has_global_hook=has_global_hook,
    refuse_hook=_refuse_hook,
    tensor_word=torch.Tensor,
    opaque_word=_Opaque,
).describe


def describe_kind(tensor: torch.Tensor) -> Hashable:
    """Returns all of a tensor that a trace depends on, but its sizes and strides."""
    is_dense = tensor.layout is torch.strided and not tensor.is_nested
    if not is_dense or tensor.is_neg() or is_wrapped(tensor):
        _refuse_tensor()
    is_sharded = type(tensor) is DTensor
    place = (tensor.device_mesh, tensor.placements) if is_sharded else None
    return tensor.dtype, tensor.dim(), tensor.device, tensor.requires_grad, place


def _build_entries(
    count: int, words: deque[Any], tensors: Sequence[torch.Tensor]
) -> list[tuple[Any, Any]]:
    return [(words.popleft(), _build(words, tensors)) for _ in range(count)]


def _build(words: deque[Any], tensors: Sequence[torch.Tensor]) -> Any:
    """Returns a new value of the description that `words` go on with."""
    kind, content = words.popleft(), words.popleft()
    if kind is torch.Tensor:
        return tensors[content]
    if kind is _Opaque:
        return _Opaque()
    if kind in _SEQUENCES:
        return kind([_build(words, tensors) for _ in range(content)])
    if kind in _DICTIONARIES:
        return kind(_build_entries(content, words, tensors))
    if not issubclass(kind, nn.Module):
        return content
    module = object.__new__(kind)
    nn.Module.__init__(module)
    vars(module).update(_build_entries(words.popleft(), words, tensors))
    return module


def rebuild(description: Iterable[Any], tensors: Sequence[torch.Tensor]) -> list[Any]:
    """Returns new values of the description that `describe` gave."""
    words, values = deque(description), []
    while words:
        values.append(_build(words, tensors))
    return values
