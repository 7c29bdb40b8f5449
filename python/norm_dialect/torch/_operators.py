"""Defines an operator for each kind of norm, with its shapes and its gradient."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import torch

from . import _layout
from ._call import CALL, library
from ._emitting.norms import emit_alone
from ._emitting.scalars import FLOATS
from ._kinds import KINDS, Arguments, Kind, Span

# Bounds the memory that calls outside a compiled graph hold on to.
_MAX_PROGRAMS = 1024

_programs: dict[Any, str] = {}
_first_shapes: dict[Any, Sequence[int]] = {}


def _check(kind: Kind, call: Arguments) -> None:
    x = call["input"]
    least_rank = call.get("dims", call.get("axis", 1) + 1)
    if not 1 <= least_rank <= x.dim():
        raise ValueError(f"norm::{kind.name}: the input has too few axes: {x.dim()}")
    domain = kind.domain(call)
    for operand in kind.operands:
        if (tensor := call[operand.name]) is None:
            continue
        subject = f"norm::{kind.name}: {operand.name}"
        shape = [domain.sizes[axis] for axis in domain.axes[operand.span]]
        if tensor.dtype not in FLOATS:
            raise TypeError(f"{subject} has the unsupported type {tensor.dtype}")
        if list(tensor.shape) != shape:
            raise ValueError(
                f"{subject} has the shape {list(tensor.shape)}, not {shape}"
            )


def _describe(value: Any, with_layout: bool) -> Any:
    if not isinstance(value, torch.Tensor):
        return value
    layout = _layout.describe(value)
    return value.dtype, value.device, layout if with_layout else value.dim()


def _write_program(kind: Kind, values: Sequence[Any]) -> str:
    """Sizes are static at first, and dynamic along the axes where they change."""
    call = kind.bind(values)
    _check(kind, call)
    shape = call["input"].shape
    fixed = kind.domain(call).axes[Span.PARAMETER]
    key = kind.name, *(shape[a] for a in fixed), *(_describe(v, False) for v in values)
    first = _first_shapes.setdefault(key, shape)
    dynamic = [axis for axis, size in enumerate(shape) if size != first[axis]]
    return emit_alone(kind, call, dynamic).encode()


def _run(kind: Kind, *values: Any) -> list[torch.Tensor]:
    key = kind.name, *(_describe(value, True) for value in values)
    if (program := _programs.get(key)) is None:
        if len(_programs) >= _MAX_PROGRAMS:
            _programs.clear()
            _first_shapes.clear()
        program = _programs[key] = _write_program(kind, values)
    return CALL(program, [value for value in values if isinstance(value, torch.Tensor)])


def _run_fake(kind: Kind, *values: Any) -> list[torch.Tensor]:
    call = kind.bind(values)
    _check(kind, call)
    domain = kind.domain(call)
    return [domain.empty(call["input"], *result) for result in kind.result_types(call)]


def get_gradient(
    kind: Kind, call: Arguments, results: Sequence[torch.Tensor]
) -> tuple[Kind, dict[str, Any]]:
    """Returns the gradient's kind, and its arguments other than `grad_output`."""
    gradient = KINDS[f"{kind.name}_grad"]
    known = dict(call)
    statistics = [
        operand.name
        for operand in gradient.operands
        if operand.span is Span.STATISTIC and operand.name not in call
    ]
    known.update(zip(statistics, results[1:], strict=False))
    parameters = [call.get(name) for name in ("weight", "bias")]
    dtypes = [tensor.dtype for tensor in parameters if tensor is not None]
    known["dtype"] = functools.reduce(torch.promote_types, dtypes or [torch.float32])
    return gradient, {name: known[name] for name in gradient.names[1:]}


def _save(kind: Kind, ctx: Any, inputs: Sequence[Any], output: Any) -> None:
    ctx.mark_non_differentiable(*output[1:])
    ctx.gradient, call = get_gradient(kind, kind.bind(inputs), output)
    ctx.tensors = [name for name in call if isinstance(call[name], torch.Tensor)]
    ctx.others = {name: call[name] for name in call if name not in ctx.tensors}
    ctx.save_for_backward(*(call[name] for name in ctx.tensors))


def _differentiate(kind: Kind, ctx: Any, grads: Sequence[Any]) -> tuple[Any, ...]:
    call = dict(zip(ctx.tensors, ctx.saved_tensors, strict=True), grad_output=grads[0])
    results = ctx.gradient.operator(*ctx.gradient.unbind(call | ctx.others))
    known = dict(zip(("input", "weight", "bias"), results, strict=False))
    wanted = list(itertools.compress(kind.names, ctx.needs_input_grad))
    if missing := [name for name in wanted if name not in known]:
        raise NotImplementedError(f"norm::{kind.name} has no gradient for {missing[0]}")
    return tuple(known[name] if name in wanted else None for name in kind.names)


def _refuse_second_derivative(kind: Kind, ctx: Any, grads: Sequence[Any]) -> Any:
    raise NotImplementedError(f"norm::{kind.name} cannot be differentiated again")


def _define(kind: Kind) -> None:
    name = f"norm::{kind.name}"
    library.define(kind.schema, tags=[torch.Tag.needs_exact_strides])
    for device in ("CPU", "CUDA"):
        library.impl(kind.name, functools.partial(_run, kind), device)
    torch.library.register_fake(name, functools.partial(_run_fake, kind), lib=library)
    if kind.name.endswith("_grad"):
        backward, save = functools.partial(_refuse_second_derivative, kind), None
    else:
        backward = functools.partial(_differentiate, kind)
        save = functools.partial(_save, kind)
    torch.library.register_autograd(name, backward, setup_context=save, lib=library)


for _kind in KINDS.values():
    _define(_kind)

# Repeats a norm's output from its statistics. It is gone before a graph runs.
library.define(
    "apply(Tensor input, Tensor? mean, Tensor rstd, Tensor? weight, Tensor? bias, "
    "str norm, int dims_axis_or_groups, ScalarType dtype) -> Tensor"
)
torch.library.register_fake(
    "norm::apply",
    lambda x, *rest: _layout.empty(x, x.shape, _layout.memory_order(x), rest[-1]),
    lib=library,
)

# Dropout's mask: a function of the seed and the position, which is false with the
# probability `p`. `again` keeps backward's twin from being merged with forward's.
library.define("mask(Tensor seed, SymInt[] size, float p, bool again) -> Tensor")
torch.library.register_fake(
    "norm::mask",
    lambda seed, size, *rest: seed.new_empty(size, dtype=torch.bool),
    lib=library,
)

MASK = torch.ops.norm.mask.default
APPLY = torch.ops.norm.apply.default
OPERATORS = {kind.operator: kind for kind in KINDS.values()}
