"""The arrays of other libraries, as buffers for the C ABI."""

from __future__ import annotations

import ctypes
import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np

from . import _native

# DLPack's device types.
CPU, CUDA, PINNED = 1, 2, 3
# DLPack's name for the stream that calls outside PyTorch use.
_DEFAULT_STREAM = 1
# Only from this version on can DLPack pass an array that is read-only.
_DLPACK_VERSION = (1, 0)

# DLPack's code of each NormType, in that enum's order.
_CODES: dict[np.dtype[Any], int] = {
    np.dtype(np.float16): 2,
    np.dtype(ml_dtypes.bfloat16): 4,
    np.dtype(np.float32): 2,
    np.dtype(np.float64): 2,
    np.dtype(np.bool_): 6,
    np.dtype(np.int8): 0,
    np.dtype(np.int16): 0,
    np.dtype(np.int32): 0,
    np.dtype(np.int64): 0,
    np.dtype(ml_dtypes.float8_e4m3fn): 10,
    np.dtype(ml_dtypes.float8_e5m2): 12,
    np.dtype(ml_dtypes.float8_e8m0fnu): 14,
}
DTYPES = list(_CODES)
_FROM_DLPACK = {(code, 8 * dtype.itemsize): dtype for dtype, code in _CODES.items()}

# What the C ABI asks of a buffer unless its argument says less.
_ALIGNMENT = 16


def dense_strides(shape: Sequence[int]) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def may_overlap(shape: Sequence[int], strides: Sequence[int]) -> bool:
    """Returns False if each element is sure to have an address of its own."""
    reach = 0
    for stride, size in sorted(zip(strides, shape, strict=True)):
        if size > 1 and stride <= reach:
            return True
        reach += (size - 1) * stride
    return False


@dataclass(frozen=True)
class Buffer:
    address: int
    shape: Sequence[int]
    strides: Sequence[float]
    """In elements. A field of a numpy record may have fractions."""
    dtype: np.dtype[Any]
    gpu: int | None
    owner: Any

    @property
    def span(self) -> int:
        """The bytes from the first element to the end of the last."""
        if 0 in self.shape:
            return 0
        steps = zip(self.shape, self.strides, strict=True)
        last = sum((size - 1) * stride for size, stride in steps)
        return int(last + 1) * self.dtype.itemsize

    def has_layout(self, strides: Sequence[int], alignment: int) -> bool:
        axes = zip(self.shape, self.strides, strides, strict=True)
        return 0 in self.shape or (
            self.address % alignment == 0
            and all(size == 1 or actual == wanted for size, actual, wanted in axes)
        )

    def to_numpy(self) -> np.ndarray[Any, Any]:
        """Returns a view of host memory that keeps the owner alive."""
        if isinstance(self.owner, np.ndarray):
            return self.owner
        first = (ctypes.c_byte * self.dtype.itemsize).from_address(self.address)
        first.owner = self.owner  # type: ignore[attr-defined]
        strides = [int(stride) * self.dtype.itemsize for stride in self.strides]
        raw = np.frombuffer(memoryview(first), f"u{self.dtype.itemsize}")
        view = np.lib.stride_tricks.as_strided(raw, self.shape, strides)
        return view.view(self.dtype)

    def export(self, like: Any) -> Any:
        """Returns this dense buffer as an array of the library of `like`."""
        if isinstance(like, np.ndarray) and self.gpu is None:
            return self.to_numpy()
        array = _native.export_array(
            self.address,
            self.shape,
            _CODES[self.dtype],
            8 * self.dtype.itemsize,
            CPU if self.gpu is None else CUDA,
            self.gpu or 0,
            self.owner,
        )
        if hasattr(like, "__array_namespace__"):
            library = like.__array_namespace__()
        else:
            modules = (kind.__module__.partition(".")[0] for kind in type(like).mro())
            libraries = (sys.modules.get(module) for module in modules)
            library = next((m for m in libraries if hasattr(m, "from_dlpack")), None)
        return library.from_dlpack(array) if library else array


def from_numpy(array: np.ndarray[Any, Any]) -> Buffer:
    strides = [stride / array.itemsize for stride in array.strides]
    return Buffer(array.ctypes.data, array.shape, strides, array.dtype, None, array)


def from_number(number: Any, dtype: np.dtype[Any]) -> Buffer:
    """Rounds a float, and refuses any other change of value."""
    value = number
    if isinstance(number, np.generic) and number.dtype.kind not in "mM":
        value = number.item()
    if dtype.kind in "bi":
        if not isinstance(value, int):
            raise TypeError(f"it must be an integer, but is {number!r}")
        bound = 1 << (8 * dtype.itemsize - 1)
        low, high = (0, 2) if dtype.kind == "b" else (-bound, bound)
        if not low <= value < high:
            raise OverflowError(f"{value} is out of bounds for {dtype}")
        return from_numpy(np.array(value, dtype))

    if not isinstance(value, int | float | np.floating):
        kind = type(number).__name__
        raise TypeError(f"it must be a number that is real, but is a {kind}")
    with np.errstate(over="ignore", invalid="ignore"):
        rounded = np.array(float(value)).astype(dtype)
    if -math.inf < value < math.inf and not np.isfinite(rounded):
        raise OverflowError(f"{value} is out of bounds for {dtype}")
    return from_numpy(rounded)


def _is_torch(array: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(array, torch.Tensor)


def is_torch_on_gpu(array: Any) -> bool:
    return _is_torch(array) and array.is_cuda


def _materialize(tensor: Any) -> Any:
    """PyTorch may keep a sign, or that all is zero, in a flag and not in memory."""
    if tensor.requires_grad:
        raise TypeError("it requires a gradient; detach it")
    if tensor._is_zerotensor():
        return tensor.new_zeros(tensor.shape)
    return tensor.resolve_conj().resolve_neg()


def from_torch(tensor: Any) -> Buffer:
    """For a tensor on a GPU, which DLPack would tie to the default stream."""
    tensor = _materialize(tensor)
    try:
        dtype = np.dtype(str(tensor.dtype).removeprefix("torch."))
    except TypeError:
        raise TypeError(f"its type {tensor.dtype} is not supported") from None
    shape, gpu = tuple(tensor.shape), tensor.device.index
    return Buffer(tensor.data_ptr(), shape, tensor.stride(), dtype, gpu, tensor)


def _export(array: Any, stream: int | None) -> object:
    try:
        return array.__dlpack__(stream=stream, max_version=_DLPACK_VERSION)
    except TypeError:  # This is how a library says that it predates versions.
        return array.__dlpack__(stream=stream)


def from_array(array: Any) -> Buffer:
    """Raises TypeError, with a clause about the array, if it cannot be read."""
    if _is_torch(array):
        array = _materialize(array)
    if isinstance(array, np.ndarray | np.generic):
        if type(array) is not np.ndarray and np.ma.is_masked(array):
            raise TypeError("it has masked elements; fill them")
        return from_numpy(np.asarray(array))
    if not hasattr(array, "__dlpack__"):
        raise TypeError(f"it is a {type(array).__name__}, not a numpy or DLPack array")
    device, ordinal = array.__dlpack_device__()
    if device not in (CPU, CUDA, PINNED):
        raise TypeError("it is neither on the CPU nor on an NVIDIA GPU")
    on_gpu = device == CUDA
    try:
        capsule = _export(array, _DEFAULT_STREAM if on_gpu else None)
    except BufferError as error:
        raise TypeError(str(error)) from None
    address, shape, strides, code, owner = _native.import_array(capsule)
    if code not in _FROM_DLPACK:
        raise TypeError(f"its type {array.dtype} is not supported")
    gpu = ordinal if on_gpu else None
    return Buffer(address, tuple(shape), strides, _FROM_DLPACK[code], gpu, owner)


def copy_with_strides(buffer: Buffer, strides: Sequence[int]) -> Buffer:
    """For host memory. Raises ValueError if `strides` cannot hold the values."""
    copy = allocate(buffer.shape, buffer.dtype, strides=strides)
    source, target = buffer.to_numpy(), copy.to_numpy()
    target[...] = source
    if may_overlap(buffer.shape, strides) and target.tobytes() != source.tobytes():
        raise ValueError(f"the strides {strides} put different elements at one address")
    return copy


def allocate(
    shape: Sequence[int],
    dtype: np.dtype[Any],
    gpu: int | None = None,
    strides: Sequence[int] | None = None,
) -> Buffer:
    strides = strides or dense_strides(shape)
    span = Buffer(0, shape, strides, dtype, gpu, None).span
    if gpu is not None:
        memory = _native.DeviceMemory(gpu, span)
        return Buffer(memory.address, shape, strides, dtype, gpu, memory)
    raw = np.empty(span + _ALIGNMENT, np.uint8)
    offset = -raw.ctypes.data % _ALIGNMENT
    steps = [stride * dtype.itemsize for stride in strides]
    return from_numpy(np.ndarray(shape, dtype, raw, offset, steps))
