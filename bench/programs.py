"""Prints a workload as MLIR: a named op among ordinary upstream ops.

Every step rounds to the data's type, as in PyTorch's eager mode.
"""

import argparse
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench import workloads
from bench.workloads import InputError, Workload


def _join(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def _tensor_type(shape: Sequence[int], dtype: str) -> str:
    return f"tensor<{'x'.join(map(str, shape))}x{dtype}>"


@dataclass(frozen=True)
class _Value:
    name: str
    type: str

    def __str__(self) -> str:
        return f"%{self.name}"


class _Writer:
    def __init__(self, workload: Workload) -> None:
        self.workload = workload
        self.dtype = workload.dtype
        self.compute_type = "f64" if workload.dtype == "f64" else "f32"
        self.type = _tensor_type(workload.data_shape, workload.dtype)
        self.axes = list(range(len(workload.data_shape)))
        self.arguments = {
            t.name: _Value(t.name, _tensor_type(t.shape, t.dtype))
            for t in workload.inputs
        }
        self.lines = [
            f"%zero = arith.constant 0.0 : {self.dtype}",
            f"%empty = tensor.empty() : {self.type}",
        ]

    def elementwise(
        self, name: str, operands: list[tuple[_Value, list[int]]], body: list[str]
    ) -> _Value:
        """Each operand spans the listed axes. `body` maps %a, %b to %r."""
        loops = _join(f"d{axis}" for axis in self.axes)
        maps = [
            f"affine_map<({loops}) -> ({_join(f'd{axis}' for axis in axes)})>"
            for axes in [axes for _, axes in operands] + [self.axes]
        ]
        values = [value for value, _ in operands]
        scalars = [*"ab"[: len(values)], "unused"]
        iterators = _join('"parallel"' for _ in self.axes)
        self.lines += [
            f"%{name} = linalg.generic {{",
            f"    indexing_maps = [{_join(maps)}],",
            f"    iterator_types = [{iterators}]}}",
            f"    ins({_join(values)} : {_join(value.type for value in values)})",
            f"    outs(%empty : {self.type}) {{",
            f"^bb0({_join(f'%{scalar}: {self.dtype}' for scalar in scalars)}):",
            *(f"  {line}" for line in body),
            f"  linalg.yield %r : {self.dtype}",
            f"}} -> {self.type}",
        ]
        return _Value(name, self.type)

    def add(self, name: str, x: _Value, argument: str, axes: list[int]) -> _Value:
        operands = [(x, self.axes), (self.arguments[argument], axes)]
        return self.elementwise(
            name, operands, [f"%r = arith.addf %a, %b : {self.dtype}"]
        )

    def activate(self, x: _Value) -> _Value:
        if "relu" in self.workload.fused:
            body = [f"%r = arith.maximumf %a, %zero : {self.dtype}"]
            x = self.elementwise("relu", [(x, self.axes)], body)
        if "silu" in self.workload.fused:
            x = self.elementwise("silu", [(x, self.axes)], self.silu_body())
        return x

    def silu_body(self) -> list[str]:
        wide, narrow = self.compute_type, self.dtype
        x, result = ("%a", "%r") if wide == narrow else ("%wide", "%quotient")
        body = [
            f"%one = arith.constant 1.0 : {wide}",
            f"%negated = arith.negf {x} : {wide}",
            f"%exp = math.exp %negated : {wide}",
            f"%divisor = arith.addf %one, %exp : {wide}",
            f"{result} = arith.divf {x}, %divisor : {wide}",
        ]
        if wide == narrow:
            return body
        return [
            f"{x} = arith.extf %a : {narrow} to {wide}",
            *body,
            f"%r = arith.truncf {result} : {wide} to {narrow}",
        ]

    def matmul(self) -> _Value:
        x, weight = self.arguments["x"], self.arguments["weight"]
        maps = (f"affine_map<(m, n, k) -> ({to})>" for to in ("m, k", "n, k", "m, n"))
        self.lines += [
            f"%zeros = linalg.fill ins(%zero : {self.dtype})",
            f"    outs(%empty : {self.type}) -> {self.type}",
            "%product = linalg.matmul",
            f"    indexing_maps = [{_join(maps)}]",
            f"    ins({x}, {weight} : {x.type}, {weight.type})",
            f"    outs(%zeros : {self.type}) -> {self.type}",
        ]
        return _Value("product", self.type)

    def describe_norm(self) -> tuple[str, str, dict[str, str]]:
        """Returns the op, its text after the input, and its other results."""
        w = self.workload
        axis = w.channel_axis
        epsilon = f"epsilon = {workloads.EPSILON:.1e}"
        affine = "scale(%scale) bias(%bias)"
        other_axes = [other for other in self.axes if other != axis]

        def statistics(shape: Sequence[int], *names: str) -> dict[str, str]:
            return dict.fromkeys(names, _tensor_type(shape, self.compute_type))

        if w.op == "rms_norm":
            text = f"scale(%scale) axes = [{axis}] {epsilon}"
            return w.op, text, statistics(w.data_shape[:-1], "rstd")
        if w.normalizes_rows:
            text = f"{affine} axes = [{axis}] {epsilon}"
            return "layer_norm", text, statistics(w.data_shape[:-1], "mu", "rstd")
        if w.op == "group_norm":
            groups = workloads.GROUPS
            text = f"{affine} groups = {groups} channel_axis = {axis} {epsilon}"
            return w.op, text, statistics((w.shape[0], groups), "mu", "rstd")
        if w.op == "batch_norm_train":
            text = (
                f"{affine} running(%mean, %variance) axes = {other_axes} {epsilon}"
                f" momentum = {workloads.MOMENTUM} unbiased"
            )
            names = ("mu", "rstd", "new_mean", "new_variance")
            return "batch_norm", text, statistics((w.channels,), *names)
        if w.op == "batch_norm_infer":
            text = f"mean(%mean) variance(%variance) {affine} axes = {other_axes}"
            return "batch_norm_inference", f"{text} {epsilon}", {}
        size = workloads.LRN_SIZE
        text = (
            f"axis = {axis} window = {[size // 2, (size - 1) // 2]}"
            f" alpha = {workloads.LRN_ALPHA / size:e}"
            f" beta = {workloads.LRN_BETA} k = {workloads.LRN_K}"
        )
        return w.op, text, statistics(w.data_shape, "base")

    def norm(self, x: _Value, schedule: str | None) -> _Value:
        op, text, results = self.describe_norm()
        results = {"normalized": self.type, **results}
        # The parameters all have one type, so their order does not matter.
        operands = [x.type] + [
            self.arguments[name].type
            for name in ("scale", "bias", "mean", "variance")
            if name in self.arguments
        ]
        self.lines += [
            f"{_join(f'%{name}' for name in results)} = norm.{op} {x}",
            f"    {text}",
            *([f"    {{norm.schedule = {schedule}}}"] if schedule else []),
            f"    : ({_join(operands)})",
            f"    -> ({_join(results.values())})",
        ]
        return _Value("normalized", self.type)

    def body(self, schedule: str | None) -> dict[str, _Value]:
        """Writes the ops, and returns the value of each output by its name."""
        w = self.workload
        x = self.matmul() if w.has_matmul else self.arguments["x"]
        if "bias" in w.fused:
            x = self.add("biased", x, "offset", [w.channel_axis])
        if w.has_matmul:
            x = self.activate(x)
        if "add_nc" in w.fused:
            x = self.add("shifted", x, "addend", [0, w.channel_axis])
        if "add" in w.fused:
            x = self.add("sum", x, "residual", self.axes)
        y = self.norm(x, schedule)
        if "add_after" in w.fused:
            y = self.add("joined", y, "residual", self.axes)
        if not w.has_matmul:
            y = self.activate(y)
        running: dict[str, _Value] = {
            name: _Value(f"new_{name}", self.arguments[name].type)
            for name in ("mean", "variance")
            if name in self.arguments
        }
        return {"y": y, "sum": x, **running}


def to_mlir(workload: Workload, schedule: str | None = None, name: str = "") -> str:
    """Returns a function called `name`, or else after the workload."""
    if not workload.forward_only:
        raise InputError(f"{workload.id} needs gradient ops, which do not exist yet")
    writer = _Writer(workload)
    values = writer.body(schedule)
    outputs = [tensor.name for tensor in workload.outputs]
    results = [values[output] for output in outputs]
    types = _join(result.type for result in results)
    arguments = ",\n    ".join(
        f"{value}: {value.type}"
        + (f" {{norm.inplace = {outputs.index(key)}}}" if key in outputs else "")
        for key, value in writer.arguments.items()
    )
    lines = [*writer.lines, f"return {_join(results)} : {types}"]
    body = "".join(f"  {line}\n" for line in lines)
    head = f"func.func @{name or workload.id}(\n    {arguments})\n    -> ({types})"
    return f"{head} {{\n{body}}}\n"


def main() -> None:
    parser = argparse.ArgumentParser("python3 -m bench.programs", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="ID_OR_FAMILY")
    parser.add_argument("--workloads", type=Path, default=workloads.DEFAULT_FILE)
    parser.add_argument("--schedule", help="an attribute such as '#norm.row<...>'")
    options = parser.parse_args()
    try:
        for workload in workloads.select(
            workloads.load(options.workloads), options.names
        ):
            if workload.forward_only or workload.id in options.names:
                print(to_mlir(workload, options.schedule))
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
