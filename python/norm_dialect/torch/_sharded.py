"""Runs a norm of a DTensor on each rank's shard.

Along the axes that a norm keeps, shards are independent. Along its own axes the
ranks exchange statistics. Either way the result is sharded as the input is.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard

from . import _layout
from ._call import RELAYOUT
from ._kinds import KINDS, Arguments, Family, Kind, Span
from ._report import DeclinedError


def _list_shards(x: DTensor) -> dict[int, int]:
    """Returns the axis of `x` for each dimension of its mesh that divides one."""
    return {
        dim: placement.dim % x.dim()
        for dim, placement in enumerate(x.placements)
        if placement.is_shard() and x.device_mesh.size(dim) > 1
    }


def _list_shared(kind: Kind, call: Arguments) -> list[int]:
    """Returns the dimensions of the mesh whose ranks share the statistics."""
    x = call["input"]
    is_row = kind.family is Family.ROW
    own = kind.domain(call).axes[Span.PARAMETER] if is_row else range(2, x.dim())
    return [dim for dim, axis in _list_shards(x).items() if axis in own]


def check_shards(kind: Kind, call: Arguments) -> None:
    """Every rank comes to the same verdict, whatever its shard."""
    x = call["input"]
    if kind.family not in (Family.ROW, Family.GROUP):
        raise DeclinedError("only layer, RMS, L2 and group norms take a DTensor")
    tensors = (call[operand.name] for operand in kind.operands)
    for tensor in (tensor for tensor in tensors if tensor is not None):
        if not isinstance(tensor, DTensor) or tensor.device_mesh != x.device_mesh:
            raise DeclinedError("its tensors are not all on one device mesh")
        if not {*map(type, tensor.placements)} <= {Replicate, Shard}:
            raise DeclinedError(f"one of its tensors is {tensor.placements}")
    if len(_list_shared(kind, call)) > 1:
        raise DeclinedError("its own axes are sharded along two dimensions of the mesh")
    if kind.family is Family.GROUP and call["groups"] % _count_channel_shards(x):
        raise DeclinedError("the shards of its channels divide a group")


def is_uneven(kind: Kind, call: Arguments) -> bool:
    """Whether ranks that share statistics have shards of different sizes.

    Their graphs then differ, and a compiler may order the collectives of each in its
    own way, or drop one whose result is empty.
    """
    x = call["input"]
    counts = [1] * x.dim()
    for dim, axis in _list_shards(x).items():
        counts[axis] *= x.device_mesh.size(dim)
    sizes = zip(x.shape, counts, strict=True)
    return bool(_list_shared(kind, call)) and any(size % n for size, n in sizes)


def _count_channel_shards(x: DTensor) -> int:
    shards = _list_shards(x).items()
    return math.prod(x.device_mesh.size(dim) for dim, axis in shards if axis == 1)


def _get_part(parameter: DTensor, x: DTensor, axes: Sequence[int]) -> torch.Tensor:
    """Returns what this rank's shard of `x` needs. `axes` are the parameter's."""
    wanted: list[Any] = [Replicate() for _ in x.placements]
    gradient = list(wanted)
    for dim, axis in _list_shards(x).items():
        if axis in axes:
            wanted[dim] = Shard(axes.index(axis))
        gradient[dim] = wanted[dim] if axis in axes else Partial()
    if list(parameter.placements) != wanted:
        parameter = parameter.redistribute(placements=wanted)
    return parameter.to_local(grad_placements=gradient)


def normalize_shards(name: str, order: Sequence[int], *values: Any) -> DTensor:
    """Takes the arguments of an operator. `order` is the output's in memory."""
    kind = KINDS[name]
    call = kind.bind(values)
    x, axes = call["input"], kind.domain(call).axes[Span.PARAMETER]
    mesh, local = x.device_mesh, call | {"input": x.to_local()}
    for operand in ("weight", "bias"):
        if call.get(operand) is not None:
            local[operand] = _get_part(call[operand], x, axes)
    if kind.family is Family.GROUP:
        local["groups"] //= _count_channel_shards(x)
    for dim in _list_shared(kind, call):
        kind, group = KINDS[f"sync_{name}"], mesh.get_group(dim).group_name
        local |= {"group": group, "rank": mesh.get_local_rank(dim)}
        local["ranks"] = mesh.size(dim)
    y = kind.operator(*kind.unbind(local))[0]
    if not _layout.is_dense(y, order):
        y = RELAYOUT(y, list(order))
    strides = tuple(_layout.dense_strides(x.shape, order))
    return DTensor.from_local(y, mesh, x.placements, shape=x.shape, stride=strides)
