import sys
from ctypes import CDLL, Structure, byref, c_char_p, c_size_t, c_void_p, sizeof

import numpy as np


class NormCall(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("stream", c_void_p),
        ("workspace", c_void_p),
        ("workspace_bytes", c_size_t),
    )


driver, library = CDLL("libcuda.so.1"), CDLL(sys.argv[1])
library.norm_last_error.restype = c_char_p
x = np.random.default_rng(0).normal(size=(4099, 16)).astype(np.float32)


def cuda(name, *arguments):
    status = getattr(driver, name)(*arguments)
    assert status == 0, (name, status)


def create_context():
    context = c_void_p()
    cuda("cuCtxCreate_v2", byref(context), 0, 0)
    return context


def allocate(size):
    pointer = c_void_p()
    cuda("cuMemAlloc_v2", byref(pointer), c_size_t(max(size, 1)))
    return pointer


def run(context):
    cuda("cuCtxSetCurrent", context)
    call, size = NormCall(sizeof(NormCall)), c_size_t()
    assert library.normalize_workspace_bytes(byref(call), byref(size)) == 0
    call.workspace, call.workspace_bytes = allocate(size.value), size
    source, target, y = allocate(x.nbytes), allocate(x.nbytes), np.empty_like(x)
    cuda("cuMemcpyHtoD_v2", source, c_void_p(x.ctypes.data), c_size_t(x.nbytes))
    status = library.normalize(byref(call), source, target)
    assert status == 0, library.norm_last_error()
    cuda("cuMemcpyDtoH_v2", c_void_p(y.ctypes.data), target, c_size_t(y.nbytes))
    return y


cuda("cuInit", 0)
first, second = create_context(), create_context()
results = [run(first), run(second), run(first)]
cuda("cuCtxDestroy_v2", first)
results += [run(second), run(create_context())]

wide = x.astype(np.float64)
expected = (wide - wide.mean(0)) / np.sqrt(wide.var(0) + 1e-5)
np.testing.assert_allclose(results[0], expected, rtol=0, atol=1e-5)
assert all(result.tobytes() == results[0].tobytes() for result in results)
