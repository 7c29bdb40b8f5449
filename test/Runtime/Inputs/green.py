"""Runs functions on parts of a GPU, and compares with their results on all of it.

Usage: green.py LIBRARY [FUNCTION]...
"""

import ctypes as c
import itertools
import sys

import numpy as np
from library import DTYPES, Call, Library

RESOURCE_SM, IGNORE_COSCHEDULING, DEFAULT_STREAM, NON_BLOCKING = 1, 1, 1, 1
Resource = c.c_uint64 * 64
DYNAMIC_EXTENT = 40

cuda = c.CDLL("libcuda.so.1")


def call(name, *arguments):
    result = getattr(cuda, name)(*arguments)
    assert result == 0, f"{name} gave {result}"


def make(name, *arguments):
    """For a function whose first parameter is a new handle."""
    handle = c.c_void_p()
    call(name, c.byref(handle), *arguments)
    return handle


def create_green(multiprocessors):
    """Returns a context and a stream of it."""
    whole, part, count = Resource(), Resource(), c.c_uint(1)
    call("cuDeviceGetDevResource", 0, whole, RESOURCE_SM)
    flags = IGNORE_COSCHEDULING if multiprocessors < 8 else 0
    split = part, c.byref(count), whole, None, flags, multiprocessors
    call("cuDevSmResourceSplitByCount", *split)
    description = make("cuDevResourceGenerateDesc", part, 1)
    green = make("cuGreenCtxCreate", description, 0, DEFAULT_STREAM)
    stream = make("cuGreenCtxStreamCreate", green, NON_BLOCKING, 0)
    return make("cuCtxFromGreenCtx", green), stream


class Bound:
    """A function with random arguments."""

    def __init__(self, library, name):
        self.library, self.function = library, library.functions[name]
        f, rng = self.function, np.random.default_rng(0)
        self.arrays = [
            rng.standard_normal(
                [DYNAMIC_EXTENT if n < 0 else n for n in value.shape[: value.rank]],
                np.float32,
            ).astype(DTYPES[value.type])
            for value in f.arguments[: f.num_arguments] + f.results[: f.num_results]
        ]
        self.buffers = [self.allocate(array.nbytes) for array in self.arrays]
        for buffer, array in zip(self.buffers, self.arrays, strict=True):
            call("cuMemcpyHtoD_v2", buffer, *self.describe(array))
        self.extents = (c.c_int64 * f.num_extents)(*[DYNAMIC_EXTENT] * f.num_extents)
        self.needed = c.c_size_t()
        library.check(f.workspace_bytes(None, self.extents, c.byref(self.needed)))
        self.workspace = self.allocate(self.needed.value + 1)

    @staticmethod
    def allocate(size):
        return make("cuMemAlloc_v2", c.c_size_t(size))

    @staticmethod
    def describe(array):
        return c.c_void_p(array.ctypes.data), c.c_size_t(array.nbytes)

    def run(self, stream, captured):
        f = self.function
        results = [*zip(self.buffers, self.arrays, strict=True)][f.num_arguments :]
        for buffer, array in results:
            call("cuMemsetD8Async", buffer, 0xFF, c.c_size_t(array.nbytes), stream)
        if captured:
            call("cuStreamBeginCapture_v2", stream, 0)
        options = Call(c.sizeof(Call), stream, self.workspace, self.needed)
        values = (c.c_void_p * len(self.buffers))(*self.buffers)
        self.library.check(f.invoke(c.byref(options), values, self.extents))
        if captured:
            graph = c.c_void_p()
            call("cuStreamEndCapture", stream, c.byref(graph))
            instance = make("cuGraphInstantiateWithFlags", graph, c.c_uint64(0))
            call("cuGraphLaunch", instance, stream)
        call("cuStreamSynchronize", stream)
        for buffer, array in results:
            address, size = self.describe(array)
            call("cuMemcpyDtoH_v2", address, buffer, size)
        return [array.astype(np.float32) for _, array in results]


def main(path, *names):
    call("cuInit", 0)
    primary = make("cuDevicePrimaryCtxRetain", 0)
    call("cuCtxSetCurrent", primary)
    whole = make("cuStreamCreate", NON_BLOCKING)
    parts = [create_green(multiprocessors) for multiprocessors in (16, 4, 2)]
    library = Library(path)
    for name in names or library.functions:
        bound = Bound(library, name)
        expected = bound.run(whole, captured=False)
        for (green, stream), captured in itertools.product(parts, (True, False)):
            for current in primary, green:
                call("cuCtxSetCurrent", current)
                results = bound.run(stream, captured)
                for got, wanted in zip(results, expected, strict=True):
                    assert abs(got - wanted).max() <= 2e-3 * abs(wanted).max()
        # What did not fit there is still used here.
        call("cuCtxSetCurrent", primary)
        assert all(map(np.array_equal, bound.run(whole, captured=False), expected))
        print("passed", name, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
