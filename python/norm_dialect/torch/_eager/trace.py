"""Turns a call into kernels, by the two stages of the backend."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.distributed.tensor import DTensor
from torch.fx import Graph
from torch.fx.experimental.symbolic_shapes import (
    DimDynamic,
    ShapeEnv,
    StatelessSymbolicContext,
)

from .. import _layout
from .._call import CALL, PIN
from .._graph import is_view, value
from .._interpreter import Interpreter
from .._matching.spellings import example
from .._options import Options
from .._private import FakeTensorMode, functorch_config, get_storage_key, suspend_modes
from .._report import DeclinedError, Left, Report, get_name
from .direct import refuse_second_derivative, run_directly
from .launches import Run
from .record import record
from .snapshot import rebuild

_SETTINGS = {
    # With donated buffers, backward could not run twice.
    "donated_buffer": False,
    # An extension's kernel would get a null pointer.
    "fake_tensor_allow_unsafe_data_ptr_access": False,
}


@dataclass(frozen=True)
class Call:
    """All of a call but the layouts of its tensors."""

    function: Callable[..., Any]
    description: tuple[Hashable, ...]
    """That of a dictionary of the named arguments, and then of each other one."""
    kinds: tuple[Hashable, ...]
    """Those of its tensors."""
    batch_invariant: bool
    modes: Hashable


@dataclass
class Trace:
    report: Report = field(default_factory=Report)
    run: Run | None = None
    """Takes the call's tensors. It is None if the call is left to PyTorch."""
    is_tuple: bool = False
    accepts: Callable[[Sequence[torch.Tensor]], bool] = lambda tensors: False
    """Whether it serves tensors of these layouts."""


def list_layouts(tensors: Sequence[torch.Tensor]) -> list[Hashable]:
    return [*map(_layout.describe, tensors)]


def _count(tensor: torch.Tensor) -> int:
    return _layout.hint(tensor.numel()) or 0


def _check_whole(x: torch.Tensor, graph: Graph) -> None:
    """What no call takes would run piece by piece, and slower than it did."""

    def is_large(tensor: Any) -> bool:
        if not isinstance(tensor, torch.Tensor) or tensor.dim() < min(x.dim(), 2):
            return False
        return _count(tensor) >= _count(x)

    for node in graph.nodes:
        if node.op != "call_function":
            continue
        if torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ()):
            raise DeclinedError("it draws random numbers")
        is_free = is_view(node) or node.target in (CALL, PIN, operator.getitem)
        is_free |= isinstance(value(node), int | torch.SymInt)
        if not is_free and any(
            map(is_large, map(value, [node, *node.all_input_nodes]))
        ):
            raise DeclinedError(f"its {get_name(node)} does not fuse with it")


def _run_wrapped(run: Run, *tensors: torch.Tensor) -> Sequence[torch.Tensor]:
    results = run(*tensors)
    for result in results:
        if result.grad_fn and not any(result is tensor for tensor in tensors):
            result.grad_fn.register_prehook(refuse_second_derivative)
    return results


def _hide_updates(
    run: Run, graph: Graph, fakes: Sequence[torch.Tensor], written: Collection[int]
) -> Run:
    """Lets autograd see only the writes that it saw in eager, to the `written` ids.

    Eager's BatchNorm updates its running statistics unseen, and saves them for
    backward. That would refuse to run after a later call of ours.
    """
    copies = graph.find_nodes(op="call_method", target="copy_")
    targets = {get_storage_key(example(copy.args[0])) for copy in copies}
    hidden = [
        index
        for index, fake in enumerate(fakes)
        if get_storage_key(fake) in targets
        and not (fake.requires_grad or id(fake) in written)
    ]

    def run_on_aliases(*tensors: torch.Tensor) -> Sequence[Any]:
        aliases = list(tensors)
        for index in hidden:
            aliases[index] = tensors[index].data
        return run(*aliases)

    return run_on_aliases if hidden else run


def _compile(
    trace: Trace,
    call: Call,
    tensors: Sequence[torch.Tensor],
    dynamic: Sequence[Collection[int]],
) -> None:
    shapes = ShapeEnv(allow_scalar_outputs=False, allow_dynamic_output_shape_ops=False)
    mode = FakeTensorMode(shape_env=shapes)

    def fake(tensor: torch.Tensor, axes: Collection[int]) -> Any:
        twin = tensor.detach().requires_grad_(tensor.requires_grad)
        if not axes:
            return mode.from_tensor(twin, static_shapes=True)
        sizes = [
            DimDynamic.DYNAMIC if axis in axes else DimDynamic.STATIC
            for axis in range(tensor.dim())
        ]
        return mode.from_tensor(twin, symbolic_context=StatelessSymbolicContext(sizes))

    fakes = [*map(fake, tensors, dynamic)]
    try:
        _compile_fakes(trace, call, mode, fakes)
    finally:
        if any(dynamic):
            guards = shapes.produce_guards_expression(fakes, ignore_static=False)
            trace.accepts = functools.partial(shapes.evaluate_guards_expression, guards)


def _compile_fakes(
    trace: Trace, call: Call, mode: FakeTensorMode, fakes: Sequence[torch.Tensor]
) -> None:
    named, *arguments = rebuild(call.description, fakes)
    versions = {id(fake): fake._version for fake in fakes}
    with mode:
        module, trace.is_tuple = record(
            lambda: call.function(*arguments, **named), fakes
        )
        layers = [each for each in arguments if isinstance(each, torch.nn.Module)]
    buffers = {id(buffer) for layer in layers for buffer in layer.buffers()}
    written = {id(t) for t in fakes if t._version != versions[id(t)]}
    if not written <= buffers:
        # Another of its tensors may share that memory in a later call.
        raise DeclinedError("it writes to an argument or a parameter")
    x = max(fakes, key=lambda tensor: (_count(tensor), tensor.dim()))
    options = Options(dense=False, greedy=True, batch_invariant=call.batch_invariant)
    count = len(module.graph.output_node().args[0])
    graphs: list[Graph] = []

    def check(*parts: Graph) -> None:
        # All ranks must take a sharded norm or leave it, whatever their shards.
        if not isinstance(x, DTensor):
            _check_whole(x, parts[0])
        if not any(isinstance(fake, DTensor) for fake in fakes):
            graphs.extend(parts)

    run = Interpreter(options, trace.report, check)(module, fakes)
    if trace.report.taken and not trace.report.left:
        direct = run_directly(graphs, fakes, count) if graphs else None
        run = direct or functools.partial(_run_wrapped, run)
        trace.run = _hide_updates(run, module.graph, fakes, written)


def trace_call(
    call: Call, tensors: Sequence[torch.Tensor], dynamic: Sequence[Collection[int]]
) -> Trace:
    """`dynamic` has the axes of each tensor whose sizes may change."""
    layouts = list_layouts(tensors)
    trace = Trace(accepts=lambda others: list_layouts(others) == layouts)
    try:
        with suspend_modes(), functorch_config.patch(_SETTINGS):
            _compile(trace, call, tensors, dynamic)
    except DeclinedError as error:
        trace.report.add(Left("norm", "", str(error)))
    except Exception as error:
        # If the arguments are at fault, PyTorch is about to say so.
        trace.report.add(Left("norm", "", f"tracing it fails: {error!r}"))
    if not trace.run:
        trace.report.taken.clear()
    return trace
