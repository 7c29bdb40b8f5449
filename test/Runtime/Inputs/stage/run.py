"""Calls the `f` of each library in a directory, and checks it against numpy.

With --launches, it only calls them, as the fake driver computes nothing. The
inputs are mostly 1 and -1, so that the product of a normalized row stays finite.
"""

import ctypes
import sys
from pathlib import Path

import numpy as np

rng = np.random.default_rng(0)


def signs(*shape, dtype=np.float32):
    return rng.choice([-1, 1], shape).astype(dtype)


def rms_norm(x, axis=1):
    return x / np.sqrt(np.mean(x * x, axis, np.float64, keepdims=True) + 1e-5)


def layer_norm(x, axis=1):
    return rms_norm(x - x.mean(axis, np.float64, keepdims=True), axis)


def to_bf16(x):
    return (x.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)


def arguments():
    x, g = signs(64, 256), signs(256)
    y = layer_norm(x) * g
    return [x, g], np.exp(y - y.prod(1, keepdims=True)), 1e-3


def cooperative():
    half = signs(32, 56, 56, 64, dtype=np.float16)
    x, g = 3 * np.concatenate([half, -half]) + 1, signs(64)
    z = signs(64, 64, dtype=np.float16)
    y = layer_norm(x, (0, 1, 2)) * g
    return [x, g, z], z * y.prod((1, 2)), 1e-2


def dynamic(rows):
    x, g, z = signs(rows, 256), signs(256), signs(rows)
    return [x, g, z], z * (layer_norm(x) * g).prod(1), 1e-3


def matmul():
    x, w, r, z = signs(32, 64), signs(64, 64), signs(32, 64), signs(32)
    return [x, w, r, z], z * rms_norm(x @ w + r).prod(1), 1e-3


def tensor_map():
    x, z = signs(16384, 512), signs(16384)
    w = rng.permutation(np.diag(3 * signs(512)))
    r = signs(16384, 1) * (x @ w) / 3
    inputs = [to_bf16(each) for each in (x, w, r, z)]
    return inputs, z * rms_norm(x @ w + r).prod(1), 1e-2


def mixed():
    x, z = rng.standard_normal((100, 4), np.float32), signs(100)
    y = x
    for _ in range(2):
        y = rms_norm(layer_norm(y) * [1, 2, 3, 4] + 8, axis=0)
    return [x, 8.0, z], z * y.prod(1), 1e-3


def call(library, inputs, shape):
    """Returns the result, which has the element type of the first input."""
    allocate = library._mlir_memref_to_llvm_alloc
    allocate.argtypes, allocate.restype = [ctypes.c_size_t], ctypes.c_void_p

    def describe(array):
        if isinstance(array, float):
            return ctypes.c_float(array)
        data = allocate(array.nbytes)
        ctypes.memmove(data, array.tobytes(), array.nbytes)
        strides = [int(np.prod(array.shape[k + 1 :])) for k in range(array.ndim)]
        fields = [data, data, 0, *array.shape, *strides]
        return (ctypes.c_int64 * len(fields))(*fields)

    result = (ctypes.c_int64 * (3 + 2 * len(shape)))()
    library._mlir_ciface_f(result, *map(describe, inputs))
    dtype = inputs[0].dtype
    data = ctypes.string_at(result[1], int(np.prod(shape)) * dtype.itemsize)
    values = np.frombuffer(data, dtype).reshape(shape)
    if dtype == np.uint16:
        return (values.astype(np.uint32) << 16).view(np.float32)
    return values


cases = [
    ("arguments", arguments),
    ("cooperative", cooperative),
    *[("dynamic", lambda rows=rows: dynamic(rows)) for rows in (0, 3, 1000, 9000)],
    ("matmul", matmul),
    ("tensor-map", tensor_map),
    ("mixed", mixed),
]
for name, make in cases:
    inputs, expected, tolerance = make()
    print(name, inputs[0].shape, flush=True)
    library = ctypes.CDLL(str(Path(sys.argv[1]) / f"{name}.so"))
    actual = call(library, inputs, expected.shape)
    ctypes.CDLL(None).fflush(None)
    if "--launches" not in sys.argv:
        assert np.isfinite(expected).all() and expected.all()
        np.testing.assert_allclose(actual, expected, rtol=tolerance)
print("done")
