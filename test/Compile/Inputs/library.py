"""Calls a library compiled for the CPU, through its signature table."""

import ctypes as c

import numpy as np

DTYPES = ["f2", "u2", "f4", "f8", "?", "i1", "i2", "i4", "i8", "u1", "u1"]
GUARD = 64
Extents = c.POINTER(c.c_int64)


class Call(c.Structure):
    _fields_ = [
        ("size", c.c_size_t),
        ("stream", c.c_void_p),
        ("workspace", c.c_void_p),
        ("workspace_bytes", c.c_size_t),
    ]


class Value(c.Structure):
    _fields_ = [
        ("name", c.c_char_p),
        *[(name, c.c_int32) for name in ("kind", "type", "element_bytes", "rank")],
        ("shape", Extents),
        ("strides", Extents),
        ("alignment", c.c_int32),
        ("inplace", c.c_int32),
    ]


class Function(c.Structure):
    _fields_ = [
        ("name", c.c_char_p),
        ("symbol", c.c_char_p),
        ("num_arguments", c.c_int32),
        ("num_results", c.c_int32),
        ("num_extents", c.c_int32),
        ("num_result_axes", c.c_int32),
        ("arguments", c.POINTER(Value)),
        ("results", c.POINTER(Value)),
        ("invoke", c.CFUNCTYPE(c.c_int, c.c_void_p, c.c_void_p, Extents)),
        ("workspace_bytes", c.CFUNCTYPE(c.c_int, c.c_void_p, Extents, c.c_void_p)),
        ("result_shapes", c.CFUNCTYPE(c.c_int, Extents, Extents)),
        ("prepare", c.CFUNCTYPE(c.c_int)),
    ]


class Table(c.Structure):
    _fields_ = [
        ("version", c.c_int32),
        ("num_functions", c.c_int32),
        ("functions", c.POINTER(c.POINTER(Function))),
        ("target", c.c_char_p),
    ]


class Refused(Exception):
    pass


class Library:
    def __init__(self, path):
        self.dll = c.CDLL(path)
        self.dll.norm_last_error.restype = c.c_char_p
        self.dll.norm_library.restype = c.POINTER(Table)
        table = self.dll.norm_library().contents
        functions = [table.functions[i].contents for i in range(table.num_functions)]
        self.functions = {f.name.decode(): f for f in functions}
        self.workspace_bytes = None

    def check(self, status):
        if status:
            raise Refused(f"status {status}: {self.dll.norm_last_error().decode()}")

    def __call__(self, name, *inputs, inplace=False):
        """Returns the results. They and the workspace start as NaN, between guards."""
        f = self.functions[name]
        arguments = f.arguments[: f.num_arguments]
        inputs = [
            np.asarray(x, DTYPES[a.type])
            for x, a in zip(inputs, arguments, strict=True)
        ]
        given = [
            x.shape[axis]
            for x, a in zip(inputs, arguments, strict=True)
            for axis in range(a.rank)
            if a.shape[axis] == -1
        ]
        extents = (c.c_int64 * f.num_extents)(*given)
        shapes = (c.c_int64 * f.num_result_axes)()
        needed = c.c_size_t()
        self.check(f.result_shapes(extents, shapes))
        self.check(f.workspace_bytes(None, extents, c.byref(needed)))
        self.workspace_bytes = needed.value

        blocks = []

        def allocate(size):
            blocks.append(np.full(size + 2 * GUARD, 0xFF, np.uint8))
            return blocks[-1][GUARD : GUARD + size]

        outputs, sizes = [], iter(shapes)
        for result in f.results[: f.num_results]:
            shape = [next(sizes) for _ in range(result.rank)]
            memory = allocate(int(np.prod(shape)) * result.element_bytes)
            outputs.append(memory.view(DTYPES[result.type]).reshape(shape))
        for x, a in zip(inputs, arguments, strict=True):
            if inplace and a.inplace >= 0:
                outputs[a.inplace] = x
        before = [x.copy() for x in inputs]

        workspace = allocate(needed.value)
        call = Call(c.sizeof(Call), None, workspace.ctypes.data, needed.value)
        pointers = [x.ctypes.data for x in inputs + outputs]
        values = (c.c_void_p * len(pointers))(*pointers)
        self.check(f.invoke(c.byref(call), values, extents))
        for block in blocks:
            assert (block[:GUARD] == 0xFF).all() and (block[-GUARD:] == 0xFF).all()
        assert inplace or all(
            x.tobytes() == old.tobytes() for x, old in zip(inputs, before, strict=True)
        )
        return outputs[0] if len(outputs) == 1 else outputs

    def refusal(self, name, *inputs):
        try:
            self(name, *inputs)
        except Refused as refused:
            return str(refused)
        raise AssertionError(f"{name} accepted the call")


def numbers(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float32)


def layer_norm(x):
    x = np.asarray(x, np.float64)
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)


def assert_close(got, expected):
    assert got.shape == np.shape(expected), (got.shape, np.shape(expected))
    np.testing.assert_allclose(got, expected, rtol=1e-5, atol=1e-5)
