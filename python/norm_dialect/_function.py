"""Compiled functions on arrays."""

from __future__ import annotations

import functools
import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _arrays, _compiler, _native, _stablehlo, _toolkit
from ._arrays import Buffer
from ._interrupt import interruptibly

# NormKind, and NORM_DYNAMIC.
_TENSOR, _SCALAR, _COMMUNICATOR = range(3)
DYNAMIC = -1

_BYTE = np.dtype(np.int8)
_NUMBERS = (bool, int, float)

# A call on less memory ends soon, and would notice the start of a thread.
_INTERRUPTIBLE_BYTES = 16 << 20

# A CUDA graph or a stream may run a function's kernels after its last call.
_in_flight: set[_native.Function] = set()


@dataclass(frozen=True)
class _Value:
    """An argument or a result."""

    name: str
    kind: int
    type: int
    shape: list[int]
    strides: list[int] | None
    alignment: int

    @property
    def dtype(self) -> np.dtype[Any]:
        return _arrays.DTYPES[self.type]

    def __str__(self) -> str:
        sizes = ["?" if size == DYNAMIC else str(size) for size in self.shape]
        shape = "" if self.kind == _SCALAR else f"[{', '.join(sizes)}]"
        return f"{self.dtype}{shape}"

    def read_tensor(self, array: Any, torch_allocates: bool) -> Buffer:
        read = _arrays.from_torch if torch_allocates else _arrays.from_array
        buffer = read(array)
        found = f"{buffer.dtype}{list(buffer.shape)}"
        if buffer.dtype != self.dtype:
            raise TypeError(f"it must be {self}, but is {found}")
        sizes = zip(self.shape, buffer.shape, strict=False)
        if len(self.shape) != len(buffer.shape) or any(
            wanted not in (DYNAMIC, size) for wanted, size in sizes
        ):
            raise ValueError(f"it must be {self}, but is {found}")

        strides = self.strides or _arrays.dense_strides(buffer.shape)
        if buffer.has_layout(strides, self.alignment):
            return buffer
        if torch_allocates and not _arrays.may_overlap(buffer.shape, strides):
            return read(array.new_empty_strided(array.shape, strides).copy_(array))
        if buffer.gpu is not None:
            raise ValueError(
                f"it must have the strides {strides} and be {self.alignment}-byte "
                f"aligned, but has {buffer.strides} and is at {buffer.address:#x}"
            )
        return _arrays.copy_with_strides(buffer, strides)


@dataclass(frozen=True)
class _Call:
    """Code that is ready to run. It keeps all its memory alive."""

    code: _native.Function
    values: list[Buffer]
    """The arguments and the results."""
    extents: list[int]
    workspace: Buffer
    stream: int

    @property
    def is_long(self) -> bool:
        sizes = (math.prod(b.shape) * b.dtype.itemsize for b in self.values)
        return sum(sizes, self.workspace.shape[0]) >= _INTERRUPTIBLE_BYTES

    def __call__(self) -> None:
        addresses = [buffer.address for buffer in self.values]
        workspace = self.workspace.address, self.workspace.shape[0]
        self.code.invoke(addresses, self.extents, self.stream, *workspace)


class Function:
    """A compiled function. `compile` makes one."""

    name: str
    target: str
    """ "cpu", or a chip such as "sm_90a"."""
    remarks: list[str]
    """What was fused, and the kernels chosen."""

    def __init__(
        self,
        source: str,
        target: str,
        entry: str | None,
        schedule: str,
        fuse: bool,
        batch_invariant: bool = False,
    ):
        library = _compiler.build(source, target, schedule, fuse, batch_invariant)
        chosen = [code for code in library.functions if entry in (None, code.name)]
        if len(chosen) != 1:
            names = ", ".join(code.name for code in library.functions) or "none"
            raise ValueError(f"entry must name one of the public functions: {names}")
        if target != "cpu":
            _toolkit.load_cublaslt()
        (code,) = chosen
        self.name, self.remarks = code.name, library.remarks
        self.target = target.partition(":")[0]
        self._recipe = source, target, entry, schedule, fuse, batch_invariant
        self._code = code
        self._arguments = [_Value(*value) for value in code.arguments]
        self._results = [_Value(*value) for value in code.results]
        if any(value.kind == _COMMUNICATOR for value in self._arguments):
            raise ValueError(
                f"{self.name} takes a !norm.comm, which only the C ABI and "
                "norm_dialect.SyncBatchNorm can pass"
            )

    def __reduce__(self) -> tuple[type[Function], tuple[Any, ...]]:
        """A pickle holds the source, since the code is for this processor."""
        return type(self), self._recipe

    def __copy__(self) -> Function:
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Function:
        return self

    def __repr__(self) -> str:
        arguments = ", ".join(f"{value.name}: {value}" for value in self._arguments)
        results = ", ".join(map(str, self._results))
        return f"<Function {self.name}({arguments}) -> ({results}) for {self.target}>"

    def __call__(self, *arguments: Any) -> Any:
        """Returns a new array, or a tuple if there are several results.

        Results belong to the library and the device of the first array.
        """
        if len(arguments) != len(self._arguments):
            raise TypeError(
                f"{self.name} takes {len(self._arguments)} arguments, "
                f"but got {len(arguments)}"
            )
        pairs = zip(self._arguments, arguments, strict=True)
        arrays = [array for value, array in pairs if value.kind == _TENSOR]
        like = arrays[0] if arrays else np.empty(0)
        in_torch = bool(arrays) and all(map(_arrays.is_torch_on_gpu, arrays))
        buffers = [self._read(*pair, in_torch) for pair in enumerate(arguments)]
        gpu = self._find_device(buffers)

        if in_torch:
            results = self._run_in_torch(buffers, like.device)
        elif gpu is None and self.target != "cpu":
            results = [result.export(like) for result in self._run_staged(buffers)]
        else:
            results = [result.export(like) for result in self._run(buffers, gpu)]
        return results[0] if len(results) == 1 else tuple(results)

    def _read(self, index: int, argument: Any, in_torch: bool) -> Buffer:
        value = self._arguments[index]
        try:
            if value.kind == _SCALAR:
                return _arrays.from_number(argument, value.dtype)
            return value.read_tensor(argument, in_torch)
        except (TypeError, ValueError, OverflowError) as error:
            subject = f"{self.name}: argument {index} ({value.name})"
            raise type(error)(f"{subject}: {error}") from None

    def _tensors(self, buffers: Sequence[Buffer]) -> list[tuple[_Value, Buffer]]:
        pairs = zip(self._arguments, buffers, strict=True)
        return [(value, buffer) for value, buffer in pairs if value.kind == _TENSOR]

    def _find_device(self, buffers: Sequence[Buffer]) -> int | None:
        devices = {buffer.gpu for _, buffer in self._tensors(buffers)}
        if len(devices) > 1:
            raise ValueError(f"{self.name}: the arrays are on different devices")
        gpu = next(iter(devices), None)
        if gpu is not None and self.target == "cpu":
            raise ValueError(f"{self.name}: the arrays are on a GPU, but not the code")
        return gpu

    def _prepare(
        self,
        buffers: Sequence[Buffer],
        allocate: Callable[[Sequence[int], np.dtype[Any]], Buffer],
        stream: int = 0,
    ) -> tuple[list[Buffer], _Call]:
        """Returns the results, and the call that fills them."""
        extents = [
            size
            for value, buffer in self._tensors(buffers)
            for wanted, size in zip(value.shape, buffer.shape, strict=True)
            if wanted == DYNAMIC
        ]
        shapes, size = self._code.plan(extents)
        sizes = iter(shapes)
        results = [
            allocate([next(sizes) for _ in value.shape], value.dtype)
            for value in self._results
        ]
        workspace = allocate([size], _BYTE)
        values = [*buffers, *results]
        return results, _Call(self._code, values, extents, workspace, stream)

    def _run(self, buffers: Sequence[Buffer], gpu: int | None) -> list[Buffer]:
        results, call = self._prepare(
            buffers, lambda shape, dtype: _arrays.allocate(shape, dtype, gpu)
        )
        run: Callable[[], None] = call
        if gpu is not None:
            run = functools.partial(_native.run_on_device, gpu, call)
        if call.is_long:
            interruptibly(run)
        else:
            run()
        return results

    def _run_staged(self, buffers: Sequence[Buffer]) -> list[Buffer]:
        """Runs on the first GPU, for arrays in host memory."""
        staged = list(buffers)
        for index, value in enumerate(self._arguments):
            if value.kind == _TENSOR:
                host = buffers[index]
                staged[index] = _arrays.allocate(
                    host.shape, host.dtype, 0, value.strides
                )
                staged[index].owner.upload(host.address)
        results = []
        for result in self._run(staged, 0):
            results.append(_arrays.allocate(result.shape, result.dtype))
            result.owner.download(results[-1].address)
        return results

    def _run_in_torch(self, buffers: Sequence[Buffer], device: Any) -> list[Any]:
        """Enqueues on PyTorch's current stream, with memory from its allocator."""
        torch = sys.modules["torch"]

        def allocate(shape: Sequence[int], dtype: np.dtype[Any]) -> Buffer:
            kind = getattr(torch, dtype.name)
            return _arrays.from_torch(torch.empty(shape, dtype=kind, device=device))

        _in_flight.add(self._code)
        with torch.cuda.device(device):
            stream = torch.cuda.current_stream().cuda_stream
            results, call = self._prepare(buffers, allocate, stream)
            call()
        return [result.owner for result in results]


class _Exported(Function):
    """Takes and returns the pytrees of a `jax.export` result."""

    def __init__(self, recipe: tuple[Any, ...], signature: tuple[Any, ...]):
        super().__init__(*recipe)
        self._signature = signature

    def __reduce__(self) -> tuple[type[Function], tuple[Any, ...]]:
        return type(self), (self._recipe, self._signature)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        inputs, kept, outputs = self._signature
        leaves = inputs.flatten_up_to((arguments, keywords))
        # An export for several platforms first takes the index of one.
        values = [0] * (len(self._arguments) - len(kept)) + [leaves[i] for i in kept]
        arrays = [
            np.asarray(value, argument.dtype) if type(value) in _NUMBERS else value
            for value, argument in zip(values, self._arguments, strict=True)
        ]
        results = super().__call__(*arrays)
        return outputs.unflatten([results] if len(self._results) == 1 else results)


def _resolve(target: str) -> str:
    if target == "cuda":
        return _native.describe_gpu(0)
    if target == "auto":
        try:
            return _native.describe_gpu(0)
        except RuntimeError:
            return "cpu"
    return target


def compile(
    source: str | Any,
    target: str = "auto",
    *,
    entry: str | None = None,
    schedule: str | None = None,
    fuse: bool = True,
    batch_invariant: bool = False,
) -> Function:
    """Compiles a function on tensors to a callable on numpy and DLPack arrays.

    Args:
        source: The text of an MLIR module, or a `jax.export.Exported`. The latter,
            and StableHLO, need jaxlib.
        target: "cpu"; a GPU such as "sm_90a" or "h200"; "cuda" for the first GPU;
            or "auto", which is "cuda" if there is a usable GPU.
        entry: The function's name, if the module has several public ones.
        schedule: The name of a GPU schedule to use wherever it fits.
        fuse: Whether norms absorb their neighbours.
        batch_invariant: Whether a sample gets the same bits in any batch.

    Raises:
        CompileError: The module, the target or the schedule is invalid.
    """
    options = _resolve(target), entry, schedule or "", fuse, batch_invariant
    if not isinstance(source, str) and hasattr(source, "mlir_module"):
        signature = source.in_tree, source.module_kept_var_idx, source.out_tree
        linalg = _stablehlo.stablehlo_to_linalg(source.mlir_module())
        return _Exported((linalg, *options), signature)
    if not isinstance(source, str):
        kind = type(source).__name__
        raise TypeError(f"the source must be MLIR text or a JAX export, not a {kind}")
    if _stablehlo.is_stablehlo(source):
        source = _stablehlo.stablehlo_to_linalg(source)
    return Function(source, *options)
