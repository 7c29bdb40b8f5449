"""Runs products with a BatchNorm, folded and not, and compares the results."""

import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np

TYPES = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": float}
random = np.random.default_rng(0)


class Program:
    """A function of one argument. A value is a name and a type."""

    def __init__(self, element, shape):
        self.element, self.lines, self.blobs = element, [], []
        self.x = ("%x", self.type(shape))

    def type(self, shape):
        return f"tensor<{'x'.join(map(str, [*shape, self.element]))}>"

    def op(self, text, shape):
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {text.replace('$T', self.type(shape))}")
        return name, self.type(shape)

    def constant(self, shape, low=-1.0, resource=False):
        data = random.uniform(low, 1, shape).astype(TYPES[self.element]).tobytes().hex()
        if not resource:
            return self.op(f'arith.constant dense<"0x{data}"> : $T', shape)
        name = f"blob{len(self.blobs)}"
        self.blobs.append(f'{name}: "0x08000000{data}"')
        return self.op(f"arith.constant dense_resource<{name}> : $T", shape)

    def zeros(self, shape):
        return self.op("arith.constant dense<0.0> : $T", shape)

    def linalg(self, name, inputs, out, shape, suffix="-> $T"):
        names, types = (", ".join(part) for part in zip(*inputs, strict=True))
        text = f"linalg.{name} ins({names} : {types}) outs({out[0]} : $T) {suffix}"
        return self.op(text, shape)

    def bias(self, shape, axis):
        others = [each for each in range(len(shape)) if each != axis]
        inputs, out = [self.constant([shape[axis]])], self.zeros(shape)
        return self.linalg("broadcast", inputs, out, shape, f"dimensions = {others}")

    def transpose(self, value, shape, permutation):
        suffix = f"permutation = {permutation}"
        return self.linalg("transpose", [value], self.zeros(shape), shape, suffix)

    def expand(self, value, groups, shape):
        text = f"tensor.expand_shape {value[0]} {groups} output_shape {shape}"
        return self.op(f"{text} : {value[1]} into $T", shape)

    def collapse(self, value, groups, shape):
        text = f"tensor.collapse_shape {value[0]} {groups} : {value[1]} into $T"
        return self.op(text, shape)

    def batch_norm(self, value, shape, kept):
        sizes = [shape[axis] for axis in kept]
        names = ("mean", "variance", "scale", "bias")
        given = {n: self.constant(sizes, 0.2 if n == "variance" else -1) for n in names}
        operands = " ".join(f"{name}({given[name][0]})" for name in names)
        types = ", ".join([value[1]] + [given[name][1] for name in names])
        axes = [axis for axis in range(len(shape)) if axis not in kept]
        return self.op(
            f"norm.batch_norm_inference {value[0]} {operands} axes = {axes}"
            f" epsilon = 1.0e-3 : ({types}) -> $T",
            shape,
        )

    def finish(self, y):
        head = f"func.func @f(%x: {self.x[1]}) -> {y[1]} {{"
        blobs = f"{{-# dialect_resources: {{builtin: {{{', '.join(self.blobs)}}}}} #-}}"
        return "\n".join([head, *self.lines, f"return {y[0]} : {y[1]} }}", blobs])


def plain(name, x, w, y, axis, element="f32"):
    p = Program(element, x)
    product = p.linalg(name, [p.x, p.constant(w, resource=True)], p.bias(y, axis), y)
    return p.finish(p.batch_norm(product, y, [axis]))


def dense_layer():
    """A transposed weight, reshapes, an added bias and two BatchNorms."""
    p, y = Program("f32", [2, 2, 4]), [2, 2, 4]
    x = p.collapse(p.x, [[0, 1], [2]], [4, 4])
    w = p.transpose(p.constant([4, 4]), [4, 4], [1, 0])
    product = p.linalg("matmul", [x, w], p.zeros([4, 4]), [4, 4])
    product = p.expand(product, [[0, 1], [2]], y)
    biased = p.linalg("add", [p.bias(y, 2), product], product, y)
    return p.finish(p.batch_norm(p.batch_norm(biased, y, [2]), y, [2]))


def weights_on_the_left():
    p, y = Program("f32", [4, 4]), [4, 4]
    product = p.linalg("matmul", [p.constant(y), p.x], p.zeros(y), y)
    return p.finish(p.batch_norm(p.transpose(product, y, [1, 0]), y, [1]))


def two_kept_axes():
    """The BatchNorm has them in the opposite order to the weights."""
    p, y = Program("f32", [3, 3, 3]), [3, 3, 3]
    product = p.linalg("batch_matmul", [p.x, p.constant(y)], p.bias(y, 2), y)
    return p.finish(p.batch_norm(p.transpose(product, y, [2, 1, 0]), y, [0, 2]))


def grouped():
    """The groups are split off and merged again, as torch-mlir does it."""
    p, y = Program("f32", [1, 4, 4, 4]), [1, 4, 2, 2]
    split, groups = [1, 2, 2, 2, 2], [[0], [1, 2], [3], [4]]
    x = p.expand(p.x, groups, [1, 2, 2, 4, 4])
    w = p.expand(p.constant([4, 2, 3, 3]), [[0, 1], [2], [3], [4]], [2, 2, 2, 3, 3])
    init = p.expand(p.bias(y, 1), groups, split)
    product = p.linalg("conv_2d_ngchw_gfchw", [x, w], init, split)
    return p.finish(p.batch_norm(p.collapse(product, groups, y), y, [1]))


def dynamic_rows():
    p, y = Program("f32", ["?", 4]), ["?", 4]
    p.lines.append("%zero = arith.constant 0.0 : f32")
    zeros = p.linalg("fill", [("%zero", "f32")], p.x, y)
    product = p.linalg("matmul", [p.x, p.constant([4, 4])], zeros, y)
    return p.finish(p.batch_norm(product, y, [1]))


def run(path):
    output = path.with_suffix(".npy")
    command = ["norm-run", path, "--target=cpu", f"--output={output}"]
    subprocess.run(command, check=True)
    return np.load(output).astype(float)


def check(name, text, element="f32"):
    original, folded = (Path(sys.argv[1], f"{name}-{i}.mlir") for i in (0, 1))
    original.write_text(text)
    command = ["norm-opt", original, "--norm-fold-batch-norm", "-o", folded]
    subprocess.run(command, check=True)
    assert "norm." not in folded.read_text(), f"{name} was not folded"
    want, got = run(original), run(folded)
    # Each side rounds a few dozen terms of the size of the largest result.
    bound = 8 * float(ml_dtypes.finfo(TYPES[element]).eps) * np.abs(want).max()
    assert np.abs(got - want).max() <= bound, f"{name}: {got} != {want}"


for element in TYPES:
    check(element, plain("matmul", [4, 4], [4, 4], [4, 4], 1, element), element)
strided = "conv_2d_nhwc_hwcf {strides = dense<2> : tensor<2xi64>}"
depthwise = "depthwise_conv_2d_nhwc_hwc"
check("nchw", plain("conv_2d_nchw_fchw", [3, 3, 5, 5], [3] * 4, [3] * 4, 1))
check("nhwc", plain(strided, [3, 7, 7, 3], [3] * 4, [3] * 4, 3))
check("depthwise", plain(depthwise, [3, 5, 5, 3], [3] * 3, [3] * 4, 3))
check("one_channel", plain("conv_1d_ncw_fcw", [2, 2, 4], [1, 2, 3], [2, 1, 2], 1))
for case in (dense_layer, weights_on_the_left, two_kept_axes, grouped, dynamic_rows):
    check(case.__name__, case())
