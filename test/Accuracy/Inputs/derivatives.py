"""Compares the gradient ops with derivatives that owe nothing to their formulas.

derivatives.py differences DIRECTORY
derivatives.py autograd DIRECTORY TARGET
"""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

EPSILON = 0.01
LRN = {"alpha": 0.3, "k": 1.5}


@dataclass
class Layer:
    """tanh(norm(x)), and the gradients of x, the scale and the bias."""

    op: str
    shape: tuple[int, ...]
    axes: tuple[int, ...] = ()  # reduced
    channel: int = 0  # of a group norm or an LRN
    groups: int = 0
    window: tuple[int, int] = (0, 0)
    beta: float = 0.75
    recompute: bool = False
    floor: float = 0.0  # of an L2 norm

    @property
    def kept(self):
        return [axis for axis in range(len(self.shape)) if axis not in self.axes]

    @property
    def parameter_axes(self):
        if self.op.startswith("batch_norm"):
            return self.kept
        return list(self.axes) or [self.channel]

    @property
    def parameters(self):
        others = {"lrn": [], "rms_norm": ["scale"], "l2_norm": ["scale"]}
        return others.get(self.op, ["scale", "bias"])

    @property
    def given(self):
        return ["mean", "variance"] if self.op == "batch_norm_inference" else []

    @property
    def saved(self):
        if self.op == "lrn" or self.given:
            return []
        return ["rstd"] if self.op in ("rms_norm", "l2_norm") else ["mean", "rstd"]

    def extents(self, axes):
        return [self.shape[axis] for axis in axes]

    def make_inputs(self, dtype):
        rng = np.random.default_rng(self.shape)
        x, dy = rng.normal(size=(2, *self.shape))
        small = self.extents(self.parameter_axes)
        inputs = {"x": 2 * x + 1, "dy": dy + 0.5}
        inputs |= {name: rng.uniform(0.5, 1, small) for name in self.given}
        inputs |= {name: rng.normal(size=small) for name in self.parameters}
        return {name: value.astype(dtype) for name, value in inputs.items()}

    def to_mlir(self, name, element):
        def tensor(shape):
            return f"tensor<{''.join(f'{extent}x' for extent in shape)}{element}>"

        data, small = tensor(self.shape), tensor(self.extents(self.parameter_axes))
        group = tensor(self.extents(self.kept))
        geometry = f"axes = {list(self.axes)}"
        spans = f"parameter_axes = {self.parameter_axes}"
        epsilon = f"epsilon = {EPSILON}"
        if self.op == "group_norm":
            group = tensor([self.shape[0], self.groups])
            geometry = f"groups = {self.groups} channel_axis = {self.channel}"
            spans = ""
        elif self.op == "lrn":
            geometry = (
                f"axis = {self.channel} window = {list(self.window)} "
                f"alpha = {LRN['alpha']} beta = {self.beta} k = {LRN['k']}"
            )
            epsilon = ""
        types = dict.fromkeys(self.given + self.parameters, small)
        types |= dict.fromkeys(self.saved, group)
        gradients = ["dx", *(f"d{parameter}" for parameter in self.parameters)]
        types |= dict.fromkeys(gradients[1:], small)

        def names(values):
            return ", ".join(f"%{value}" for value in values)

        def types_of(values):
            return ", ".join(types.get(value, data) for value in values)

        def op(results, mnemonic, operands, clauses, attributes):
            text = " ".join(f"{clause}(%{clause})" for clause in clauses)
            if mnemonic.startswith("l2_norm"):
                text = text.replace("rstd(", "rnorm(")
                attributes += f" floor = {self.floor}"
            return (
                f"{names(results)} = norm.{mnemonic} {names(operands)} {text} "
                f"{attributes} : ({types_of(operands + clauses)}) "
                f"-> ({types_of(results)})"
            )

        def forward(result):
            others = ["base_" + result] if self.op == "lrn" else self.saved
            clauses = self.given + self.parameters
            return op(
                [result, *others], self.op, ["x"], clauses, f"{geometry} {epsilon}"
            )

        again = op(
            ["again"],
            "apply",
            ["x"],
            self.saved + self.parameters,
            f"{geometry} {spans}",
        )
        statistics = [] if self.recompute else self.given + self.saved
        uses_saved = self.saved and not self.recompute
        arguments = ["x", "dy", *self.given, *self.parameters]
        results = ["y", *gradients]
        signature = ", ".join(f"%{each}: {types_of([each])}" for each in arguments)
        return "\n".join(
            [
                f"func.func @{name}({signature}) -> ({types_of(results)}) {{",
                forward("z"),
                f"%y = math.tanh %z : {data}",
                again if self.saved else forward("again"),
                f"%tanh = math.tanh %again : {data}",
                f"%square = arith.mulf %tanh, %tanh : {data}",
                f"%lost = arith.mulf %dy, %square : {data}",
                f"%dz = arith.subf %dy, %lost : {data}",
                op(
                    gradients,
                    f"{self.op}_grad",
                    ["dz", "x"],
                    statistics + self.parameters[:1],
                    geometry if uses_saved else f"{geometry} {epsilon}",
                ),
                f"return {names(results)} : {types_of(results)}",
                "}\n",
            ]
        )


LAYERS = [
    Layer("layer_norm", (3, 7), axes=(1,)),
    Layer("layer_norm", (2, 3, 4), axes=(1, 2)),
    Layer("layer_norm", (4, 3, 2), axes=(0, 2)),
    Layer("rms_norm", (3, 7), axes=(1,)),
    Layer("rms_norm", (5,), axes=(0,)),
    Layer("l2_norm", (2, 3, 4), axes=(1,)),
    # About half of the rows are shorter than this.
    Layer("l2_norm", (8, 7), axes=(1,), floor=5.5),
    Layer("group_norm", (2, 6, 5), channel=1, groups=2),
    Layer("group_norm", (2, 2, 3, 6), channel=3, groups=3),
    Layer("group_norm", (2, 3, 4), channel=1, groups=3),
    Layer("batch_norm", (5, 4), axes=(0,)),
    Layer("batch_norm", (2, 3, 2, 3), axes=(0, 2, 3)),
    Layer("batch_norm", (2, 2, 3, 4), axes=(0, 1, 2), recompute=True),
    Layer("batch_norm", (3, 2, 4), axes=(0,), recompute=True),
    Layer("batch_norm_inference", (2, 3, 5), axes=(0, 2)),
    Layer("batch_norm_inference", (2, 5, 3), axes=(0, 1)),
    Layer("lrn", (2, 7, 3), channel=1, window=(2, 2)),
    Layer("lrn", (2, 3, 7), channel=2, window=(2, 1), beta=0.5),
    Layer("lrn", (2, 6, 2), channel=1, window=(1, 0), beta=1.0),
    Layer("lrn", (2, 3, 2), channel=1, window=(4, 4), beta=0.6),
]


def check_differences(directory):
    sys.path.append(str(Path(__file__).parents[2] / "Compile/Inputs"))
    from library import Library

    source, path = directory / "layers.mlir", directory / "layers.so"
    source.write_text(
        "".join(layer.to_mlir(f"f{i}", "f64") for i, layer in enumerate(LAYERS))
    )
    subprocess.run(["norm-compile", source, "--target=cpu", "-o", path], check=True)
    run = Library(str(path))

    # The error of a central difference is about step^2 + 1e-16 / step.
    step = 1e-5
    for number, layer in enumerate(LAYERS):
        inputs = layer.make_inputs(np.float64)
        _, *gradients = run(f"f{number}", *inputs.values())
        for name, gradient in zip(["x", *layer.parameters], gradients, strict=True):
            slopes = np.empty_like(gradient)
            for index in np.ndindex(gradient.shape):
                ends = []
                for offset in (step, -step):
                    moved = inputs | {name: inputs[name].copy()}
                    moved[name][index] += offset
                    ends.append(run(f"f{number}", *moved.values())[0])
                slopes[index] = np.sum((ends[0] - ends[1]) * inputs["dy"]) / (2 * step)
            np.testing.assert_allclose(
                gradient, slopes, rtol=1e-7, atol=1e-7, err_msg=f"{name} of {layer}"
            )


def normalize_in_torch(layer, t):
    from torch.nn import functional

    # PyTorch has the parameters' axes last for rows, and on axis 1 otherwise.
    axes, x = layer.parameter_axes, t["x"]
    rows = layer.op in ("layer_norm", "rms_norm", "l2_norm")
    first = x.dim() - len(axes) if rows else 1
    places = list(range(first, first + len(axes)))
    x = x.movedim(axes, places)
    if layer.op == "layer_norm":
        y = functional.layer_norm(x, t["scale"].shape, t["scale"], t["bias"], EPSILON)
    elif layer.op == "rms_norm":
        y = functional.rms_norm(x, t["scale"].shape, t["scale"], EPSILON)
    elif layer.op == "l2_norm":
        length = (x.square().sum(places, keepdim=True) + EPSILON).sqrt()
        y = x / length.clamp(min=layer.floor) * t["scale"]
    elif layer.op == "group_norm":
        y = functional.group_norm(x, layer.groups, t["scale"], t["bias"], EPSILON)
    elif layer.op == "lrn":
        size = sum(layer.window) + 1
        alpha = LRN["alpha"] * size
        y = functional.local_response_norm(x, size, alpha, layer.beta, LRN["k"])
    else:
        flat = [
            t[name].flatten() if name in t else None
            for name in ("mean", "variance", "scale", "bias")
        ]
        y = functional.batch_norm(
            x.flatten(1, len(axes)), *flat, training=not layer.given, eps=EPSILON
        ).reshape(x.shape)
    return y.movedim(places, axes)


def check_autograd(directory, target):
    import torch

    source = directory / "layer.mlir"
    for element, dtype, limit in ("f64", np.float64, 1e-12), ("f32", np.float32, 1e-5):
        for layer in LAYERS:
            inputs = layer.make_inputs(dtype)
            t = {name: torch.tensor(value).double() for name, value in inputs.items()}
            leaves = [t[name].requires_grad_() for name in ["x", *layer.parameters]]
            y = normalize_in_torch(layer, t).tanh()
            expected = [y.detach(), *torch.autograd.grad(y, leaves, t["dy"])]

            source.write_text(layer.to_mlir("f", element))
            command = ["norm-run", source, f"--target={target}"]
            for name, value in inputs.items():
                np.save(directory / name, value)
                command.append(f"--input={directory / name}.npy")
            outputs = [directory / f"result{i}.npy" for i in range(len(expected))]
            command += [f"--output={output}" for output in outputs]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            for output, value in zip(outputs, expected, strict=True):
                np.testing.assert_allclose(
                    np.load(output),
                    value.numpy(),
                    rtol=limit,
                    atol=limit,
                    err_msg=f"{output.stem} of {layer} in {element}",
                )


mode, directory, *rest = sys.argv[1:]
Path(directory).mkdir(exist_ok=True)
{"differences": check_differences, "autograd": check_autograd}[mode](
    Path(directory), *rest
)
