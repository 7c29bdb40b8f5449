"""Prints a workload as MLIR: a named op among ordinary upstream ops.

Every step rounds to the data's type, as in PyTorch's eager mode. A `fwd+bwd`
workload has a second function, whose name ends in `_backward`.
"""

import argparse
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench import workloads
from bench.workloads import Dynamic, Function, InputError, Tensor, Workload

_OP_NAMES = {
    "linear_layer_norm": "layer_norm",
    "batch_norm_train": "batch_norm",
    "batch_norm_infer": "batch_norm_inference",
}
_EPSILON = f"epsilon = {workloads.EPSILON:.1e}"
# The clauses of the named ops, each with the arguments that it takes.
_AFFINE = {"scale": ["scale"], "bias": ["bias"]}
_SAVED = {"mean": ["mu"], "rstd": ["rstd"]}
_GIVEN = {"mean": ["mean"], "variance": ["variance"]}
_SIGMOID_DIVISOR = (
    "%one = arith.constant 1.0",
    "%negated = arith.negf %wide_a",
    "%exp = math.exp %negated",
    "%divisor = arith.addf %one, %exp",
)


def _join(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def _tensor_type(shape: Sequence[int], dtype: str) -> str:
    extents = ["?" if isinstance(n, Dynamic) else str(n) for n in shape]
    return f"tensor<{'x'.join(extents)}x{dtype}>"


@dataclass(frozen=True)
class _Value:
    name: str
    type: str

    def __str__(self) -> str:
        return f"%{self.name}"

    @staticmethod
    def of(tensor: Tensor) -> "_Value":
        return _Value(tensor.name, _tensor_type(tensor.shape, tensor.dtype))


class _Writer:
    def __init__(self, workload: Workload, function: Function) -> None:
        self.workload = workload
        self.function = function
        self.dtype = workload.dtype
        self.compute_type = workload.compute_type
        self.type = _tensor_type(workload.data_shape, self.dtype)
        self.axes = list(range(len(workload.data_shape)))
        self.arguments = {t.name: _Value.of(t) for t in function.inputs}
        self.lines = [f"%zero = arith.constant 0.0 : {self.dtype}"]
        self.dynamic_axes = [
            axis for axis, n in enumerate(workload.data_shape) if isinstance(n, Dynamic)
        ]
        x = self.arguments["x"]
        for axis in self.dynamic_axes:
            self.lines += [
                f"%axis{axis} = arith.constant {axis} : index",
                f"%extent{axis} = tensor.dim {x}, %axis{axis} : {x.type}",
            ]
        self.lines.append(f"%empty = {self.empty(self.axes)} : {self.type}")

    def empty(self, axes: list[int]) -> str:
        """Returns the op for a tensor that spans `axes`, without its type."""
        extents = (f"%extent{axis}" for axis in axes if axis in self.dynamic_axes)
        return f"tensor.empty({_join(extents)})"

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

    def widened(self, operands: str, body: list[str]) -> list[str]:
        """Wraps a `body` that maps %wide_a, ... to %wide_r in the compute type."""
        wide, narrow = self.compute_type, self.dtype
        body = [f"{line} : {wide}" for line in body]
        if wide == narrow:
            return [line.replace("%wide_", "%") for line in body]
        return [
            *(f"%wide_{x} = arith.extf %{x} : {narrow} to {wide}" for x in operands),
            *body,
            f"%r = arith.truncf %wide_r : {wide} to {narrow}",
        ]

    def relu(self, x: _Value) -> _Value:
        if "relu" not in self.workload.fused:
            return x
        body = [f"%r = arith.maximumf %a, %zero : {self.dtype}"]
        return self.elementwise("relu", [(x, self.axes)], body)

    def activate(self, x: _Value) -> _Value:
        x = self.relu(x)
        if "silu" not in self.workload.fused:
            return x
        body = [*_SIGMOID_DIVISOR, "%wide_r = arith.divf %wide_a, %divisor"]
        return self.elementwise("silu", [(x, self.axes)], self.widened("a", body))

    def activation_gradient(self, x: _Value, dy: _Value) -> _Value:
        """Returns the gradient of `x`, given that of `activate(x)`."""
        if "silu" in self.workload.fused:
            body = [
                *_SIGMOID_DIVISOR,
                "%sigmoid = arith.divf %one, %divisor",
                "%rest = arith.subf %one, %sigmoid",
                "%factor = math.fma %wide_a, %rest, %one",
                "%slope = arith.mulf %sigmoid, %factor",
                "%wide_r = arith.mulf %wide_b, %slope",
            ]
            operands = [(self.relu(x), self.axes), (dy, self.axes)]
            dy = self.elementwise("dsilu", operands, self.widened("ab", body))
        if "relu" in self.workload.fused:
            body = [
                f"%positive = arith.cmpf ogt, %a, %zero : {self.dtype}",
                f"%r = arith.select %positive, %b, %zero : {self.dtype}",
            ]
            dy = self.elementwise("drelu", [(x, self.axes), (dy, self.axes)], body)
        return dy

    def total(self, result: Tensor, x: _Value, kept: list[int]) -> _Value:
        """Sums `x` in the compute type, along the axes that are not `kept`."""
        value, wide = _Value.of(result), self.compute_type
        name, wide_type = value.name, _tensor_type(result.shape, wide)
        rounds = wide != self.dtype
        total = f"%{name}_sum" if wide != result.dtype else str(value)
        self.lines += [
            f"%{name}_zero = arith.constant 0.0 : {wide}",
            f"%{name}_room = {self.empty(kept)}",
            f"    : {wide_type}",
            f"%{name}_init = linalg.fill ins(%{name}_zero : {wide})",
            f"    outs(%{name}_room : {wide_type}) -> {wide_type}",
            f"{total} = linalg.reduce ins({x} : {x.type})",
            f"    outs(%{name}_init : {wide_type})",
            f"    dimensions = {[axis for axis in self.axes if axis not in kept]}",
            f"    (%a: {self.dtype}, %b: {wide}) {{",
            *([f"  %term = arith.extf %a : {self.dtype} to {wide}"] if rounds else []),
            f"  %r = arith.addf {'%term' if rounds else '%a'}, %b : {wide}",
            f"  linalg.yield %r : {wide}",
            "}",
        ]
        if wide != result.dtype:
            cast = f"{wide_type} to {value.type}"
            self.lines.append(f"{value} = arith.truncf {total} : {cast}")
        return value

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

    def named(
        self,
        op: str,
        data: list[_Value],
        clauses: dict[str, list[str]],
        attributes: str,
        results: list[_Value],
        schedule: str | None = None,
    ) -> _Value:
        """Writes a named op with those `clauses` whose arguments exist."""
        operands = list(data)
        text = []
        for keyword, names in clauses.items():
            if names[0] in self.arguments:
                values = [self.arguments[name] for name in names]
                operands += values
                text.append(f"{keyword}({_join(values)})")
        self.lines += [
            f"{_join(results)} = norm.{op} {_join(data)}",
            f"    {' '.join([*text, attributes])}",
            *([f"    {{norm.schedule = {schedule}}}"] if schedule else []),
            f"    : ({_join(operand.type for operand in operands)})",
            f"    -> ({_join(result.type for result in results)})",
        ]
        return results[0]

    def geometry(self) -> str:
        """Returns the attributes that the norm and its gradient share."""
        w = self.workload
        axis = w.channel_axis
        if w.normalizes_rows:
            return f"axes = [{axis}]"
        if w.op == "group_norm":
            return f"groups = {workloads.GROUPS} channel_axis = {axis}"
        if w.op == "lrn":
            size = workloads.LRN_SIZE
            return (
                f"axis = {axis} window = {[size // 2, (size - 1) // 2]}"
                f" alpha = {workloads.LRN_ALPHA / size:e}"
                f" beta = {workloads.LRN_BETA} k = {workloads.LRN_K}"
            )
        axes = f"axes = {[other for other in self.axes if other != axis]}"
        return f"{axes} {_EPSILON}" if w.op == "batch_norm_infer" else axes

    def norm(self, x: _Value, schedule: str | None = None) -> _Value:
        w = self.workload
        clauses, attributes = _AFFINE, self.geometry()
        results = [_Value("normalized", self.type), *map(_Value.of, w.statistics)]
        if w.statistics:
            attributes += f" {_EPSILON}"
        if w.op == "batch_norm_train":
            clauses = _AFFINE | {"running": ["mean", "variance"]}
            attributes += f" momentum = {workloads.MOMENTUM} unbiased"
            results += self.running().values()
        elif w.op == "batch_norm_infer":
            clauses = _GIVEN | _AFFINE
        elif w.op == "lrn":
            wide = _tensor_type(w.data_shape, self.compute_type)
            results.append(_Value("base", wide))
        op = _OP_NAMES.get(w.op, w.op)
        return self.named(op, [x], clauses, attributes, results, schedule)

    def running(self) -> dict[str, _Value]:
        return {
            name: _Value(f"new_{name}", self.arguments[name].type)
            for name in ("mean", "variance")
            if name in self.arguments
        }

    def repeat_norm(self, x: _Value) -> _Value:
        """Recomputes the norm's output, from saved statistics if there are any."""
        w = self.workload
        if not w.statistics:
            return self.norm(x)
        attributes = self.geometry()
        if w.op != "group_norm":
            attributes += f" parameter_axes = [{w.channel_axis}]"
        results = [_Value("normalized", self.type)]
        return self.named("apply", [x], _SAVED | _AFFINE, attributes, results)

    def before_norm(self) -> _Value:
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
        return x

    def join_residual(self, y: _Value) -> _Value:
        if "add_after" in self.workload.fused:
            return self.add("joined", y, "residual", self.axes)
        return y

    def forward(self, schedule: str | None) -> dict[str, _Value]:
        """Writes the ops, and returns the value of each output by its name."""
        w = self.workload
        x = self.before_norm()
        y = self.join_residual(self.norm(x, schedule))
        if not w.has_matmul:
            y = self.activate(y)
        statistics = {t.name: _Value.of(t) for t in w.statistics}
        return {"y": y, "sum": x, **self.running(), **statistics}

    def backward(self, schedule: str | None) -> dict[str, _Value]:
        """Likewise. The activation's input is recomputed rather than saved."""
        w = self.workload
        x, dy = self.before_norm(), self.arguments["dy"]
        if w.has_activation:
            dy = self.activation_gradient(self.join_residual(self.repeat_norm(x)), dy)
        gradients = w.gradients
        dx = self.named(
            f"{_OP_NAMES.get(w.op, w.op)}_grad",
            [dy, x],
            (_SAVED if w.statistics else _GIVEN) | {"scale": ["scale"]},
            self.geometry(),
            [_Value.of(gradients[n]) for n in ("x", *_AFFINE) if n in gradients],
            schedule,
        )
        if "offset" in gradients:
            self.total(gradients["offset"], dx, [w.channel_axis])
        if "addend" in gradients:
            self.total(gradients["addend"], dx, [0, w.channel_axis])
        return {t.name: _Value.of(t) for t in gradients.values()}

    def finish(self, name: str, values: dict[str, _Value]) -> str:
        outputs = [tensor.name for tensor in self.function.outputs]
        results = [values[output] for output in outputs]
        types = _join(result.type for result in results)
        arguments = ",\n    ".join(
            f"{value}: {value.type}"
            + (f" {{norm.inplace = {outputs.index(key)}}}" if key in outputs else "")
            for key, value in self.arguments.items()
        )
        lines = [*self.lines, f"return {_join(results)} : {types}"]
        body = "".join(f"  {line}\n" for line in lines)
        name += self.function.suffix
        return f"func.func @{name}(\n    {arguments})\n    -> ({types}) {{\n{body}}}\n"


def to_mlir(
    workload: Workload,
    schedule: str | None = None,
    name: str = "",
    backward_schedule: str | None = None,
) -> str:
    """Returns the functions, named after `name` or else after the workload."""
    name = name or workload.id
    forward, *backward = (_Writer(workload, f) for f in workload.functions)
    return "\n".join(
        [forward.finish(name, forward.forward(schedule))]
        + [each.finish(name, each.backward(backward_schedule)) for each in backward]
    )


def main() -> None:
    parser = argparse.ArgumentParser("python3 -m bench.programs", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="ID_OR_FAMILY")
    parser.add_argument("--workloads", type=Path, default=workloads.DEFAULT_FILE)
    parser.add_argument("--schedule", help="an attribute such as '#norm.row<...>'")
    parser.add_argument("--backward-schedule", help="likewise, for the gradient op")
    options = parser.parse_args()
    try:
        for workload in workloads.select(
            workloads.load(options.workloads), options.names
        ):
            print(to_mlir(workload, options.schedule, "", options.backward_schedule))
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
