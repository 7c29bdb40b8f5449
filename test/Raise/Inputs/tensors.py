"""Writes array expressions as linalg, as TOSA, or as a mix of both.

An extent is a number, or a name for a dynamic one. Operands broadcast as in
NumPy.
"""

import math
import random
from dataclasses import dataclass

WIDTHS = {"f16": 16, "bf16": 16, "f32": 32, "f64": 64}
TOSA_OPS = {
    "arith.addf": "add",
    "arith.subf": "sub",
    "arith.mulf": "mul",
    "arith.maximumf": "maximum",
    "math.powf": "pow",
    "math.rsqrt": "rsqrt",
    "math.absf": "abs",
    "math.tanh": "tanh",
    "arith.extf": "cast",
    "arith.truncf": "cast",
}


def spell(shape, element):
    extents = "".join("?x" if isinstance(e, str) else f"{e}x" for e in shape)
    return f"tensor<{extents}{element}>"


def affine_map(rank, results):
    dims = ", ".join(f"d{i}" for i in range(rank))
    return f"affine_map<({dims}) -> ({', '.join(results)})>"


@dataclass
class Tensor:
    f: "Function"
    name: str
    shape: tuple
    element: str

    @property
    def type(self):
        return spell(self.shape, self.element)

    def __add__(self, other):
        return self.f.apply("arith.addf", self, other)

    def __radd__(self, other):
        return self.f.apply("arith.addf", other, self)

    def __sub__(self, other):
        return self.f.apply("arith.subf", self, other)

    def __mul__(self, other):
        return self.f.apply("arith.mulf", self, other)

    def __rmul__(self, other):
        return self.f.apply("arith.mulf", other, self)

    def __truediv__(self, other):
        return self.f.apply("arith.divf", self, other)

    def __rtruediv__(self, other):
        return self.f.apply("arith.divf", other, self)

    def __pow__(self, exponent):
        return self.f.apply("math.powf", self, exponent)

    def __getattr__(self, name):
        method = getattr(self.f, name)
        return lambda *args, **options: method(self, *args, **options)


class Function:
    def __init__(self, name, dialect):
        self.name, self.dialect = name, dialect
        self.arguments, self.lines, self.extents = [], [], {}
        self.coin = random.Random(name)

    def uses_tosa(self):
        return self.dialect == "tosa" or (
            self.dialect == "mixed" and self.coin.random() < 0.5
        )

    def emit(self, text):
        name = f"%{len(self.lines)}"
        self.lines.append(f"  {name} = {text}")
        return name

    def result(self, text, shape, element):
        return Tensor(self, self.emit(text), tuple(shape), element)

    def input(self, *shape, element="f32"):
        x = Tensor(self, f"%arg{len(self.arguments)}", shape, element)
        self.arguments.append(x)
        for axis, extent in enumerate(shape):
            if isinstance(extent, str) and extent not in self.extents:
                index = self.emit(f"arith.constant {axis} : index")
                query = f"tensor.dim {x.name}, {index} : {x.type}"
                self.extents[extent] = self.emit(query)
        return x

    def text(self, results):
        arguments = ", ".join(f"{x.name}: {x.type}" for x in self.arguments)
        types = ", ".join(y.type for y in results)
        names = ", ".join(y.name for y in results)
        head = f"func.func @{self.name}({arguments}) -> ({types}) {{"
        return "\n".join([head, *self.lines, f"  return {names} : {types}", "}\n"])

    def empty(self, shape, element):
        sizes = ", ".join(self.extents[e] for e in shape if isinstance(e, str))
        text = f"tensor.empty({sizes}) : {spell(shape, element)}"
        return self.result(text, shape, element)

    def generic(self, inputs, maps, init, body, reduced=()):
        rank = max(len(x.shape) for x in [*inputs, init])
        kinds = ['"reduction"' if i in reduced else '"parallel"' for i in range(rank)]
        block = [f"%in{i}: {x.element}" for i, x in enumerate(inputs)]
        return self.result(
            "linalg.generic {indexing_maps = ["
            + ", ".join(affine_map(rank, results) for results in maps)
            + f"], iterator_types = [{', '.join(kinds)}]}}"
            + f" ins({', '.join(x.name for x in inputs)}"
            + f" : {', '.join(x.type for x in inputs)})"
            + f" outs({init.name} : {init.type}) {{"
            + f" ^bb0({', '.join(block)}, %out: {init.element}): {body}"
            + f" linalg.yield %r : {init.element} }} -> {init.type}",
            init.shape,
            init.element,
        )

    def tosa(self, op, operands, shape, element, attributes=""):
        operands = [(x.name, x.type) if isinstance(x, Tensor) else x for x in operands]
        names, types = (", ".join(part) for part in zip(*operands, strict=True))
        text = f"tosa.{op} {names} {attributes} : ({types}) -> {spell(shape, element)}"
        return self.result(text, shape, element)

    def constant(self, number, rank, element):
        type = spell([1] * rank, element)
        value = number if element == "i8" else f"{number:.17e}"
        text = f'"tosa.const"() <{{values = dense<{value}> : {type}}}> : () -> {type}'
        return self.result(text, [1] * rank, element)

    def tosa_shape(self, extents):
        extents = [-1 if isinstance(e, str) else e for e in extents]
        type = f"!tosa.shape<{len(extents)}>"
        values = f"dense<{extents}> : tensor<{len(extents)}xindex>"
        name = self.emit(f"tosa.const_shape {{values = {values}}} : () -> {type}")
        return name, type

    def apply(self, op, *operands, element=None):
        """An elementwise op on tensors and numbers."""
        tensors = [x for x in operands if isinstance(x, Tensor)]
        source = tensors[0].element
        element = element or source
        rank = max(len(x.shape) for x in tensors)
        padded = [(1,) * (rank - len(x.shape)) + x.shape for x in tensors]
        shape = [next((e for e in c if e != 1), 1) for c in zip(*padded, strict=True)]
        if op in (*TOSA_OPS, "arith.divf", "math.sqrt") and self.uses_tosa():
            return self.apply_tosa(op, operands, shape, source, element)

        if self.dialect == "stablehlo" and op != "math.fpowi":
            operands = tensors = [self.broadcast(x, shape, source) for x in operands]
        names, body = [], ""
        for i, x in enumerate(operands):
            if isinstance(x, Tensor):
                names.append(f"%in{sum(isinstance(y, Tensor) for y in operands[:i])}")
            elif op == "math.fpowi":
                names.append(self.emit(f"arith.constant {x} : i64"))
            elif source == "f64":
                names.append(self.emit(f"arith.constant {x:.17e} : f64"))
            else:
                wide = self.emit(f"arith.constant {x:.17e} : f64")
                body += f"%c{i} = arith.truncf {wide} : f64 to {source} "
                names.append(f"%c{i}")
        types = source + ("" if element == source else f" to {element}")
        types += ", i64" * (op == "math.fpowi")
        body += f"%r = {op} {', '.join(names)} : {types}"
        maps = [
            [
                "0" if e == 1 else f"d{rank - len(x.shape) + i}"
                for i, e in enumerate(x.shape)
            ]
            for x in tensors
        ]
        identity = [f"d{i}" for i in range(rank)]
        return self.generic(
            tensors, [*maps, identity], self.empty(shape, element), body
        )

    def broadcast(self, x, shape, element):
        """A number becomes a tensor of rank 0 first."""
        if not isinstance(x, Tensor):
            text = f"arith.constant dense<{x:.17e}> : {spell((), element)}"
            x = self.result(text, (), element)
        if list(x.shape) == shape:
            return x
        skipped = len(shape) - len(x.shape)
        own = ["0" if e == 1 else f"d{skipped + i}" for i, e in enumerate(x.shape)]
        maps = [own, [f"d{i}" for i in range(len(shape))]]
        body = self.wrap("%in0", "%r", element)
        return self.generic([x], maps, self.empty(shape, element), body)

    def wrap(self, scalar, result, element):
        type = spell((), element)
        return (
            f"{result}_tensor = tensor.from_elements {scalar} : {type} "
            f"{result} = tensor.extract {result}_tensor[] : {type} "
        )

    def apply_tosa(self, op, operands, shape, source, element):
        rank = len(shape)
        if op == "math.sqrt":
            op, operands = "math.powf", [*operands, 0.5]
        operands = [
            x.reshape(*[1] * (rank - len(x.shape)), *x.shape)
            if isinstance(x, Tensor)
            else self.constant(x, rank, source)
            for x in operands
        ]
        if op == "arith.divf":
            inverse = self.tosa("reciprocal", operands[1:], operands[1].shape, source)
            op, operands = "arith.mulf", [operands[0], inverse]
        if op == "arith.mulf":
            operands.append(self.constant(0, 1, "i8"))
        return self.tosa(TOSA_OPS[op], operands, shape, element)

    def sqrt(self, x):
        return self.apply("math.sqrt", x)

    def rsqrt(self, x):
        return self.apply("math.rsqrt", x)

    def abs(self, x):
        return self.apply("math.absf", x)

    def tanh(self, x):
        return self.apply("math.tanh", x)

    def max(self, x, other):
        return self.apply("arith.maximumf", x, other)

    def to(self, x, element):
        if x.element == element:
            return x
        op = "arith.extf" if WIDTHS[element] > WIDTHS[x.element] else "arith.truncf"
        return self.apply(op, x, element=element)

    def count(self, x, axes):
        """The number of elements along `axes`: a number, or else a tensor."""
        extents = [x.shape[axis] for axis in axes]
        static = math.prod(e for e in extents if not isinstance(e, str))
        if not any(isinstance(e, str) for e in extents):
            return static
        n = self.emit(f"arith.constant {static} : index")
        for extent in filter(self.extents.__contains__, extents):
            n = self.emit(f"arith.muli {n}, {self.extents[extent]} : index")
        n = self.emit(f"arith.index_cast {n} : index to i64")
        n = self.emit(f"arith.sitofp {n} : i64 to {x.element}")
        text = f"tensor.from_elements {n} : {spell((), x.element)}"
        return self.result(text, (), x.element)

    def sum(self, x, axes, *, keep=True, start=0.0):
        axes = [axis % len(x.shape) for axis in axes]
        kept = [i for i in range(len(x.shape)) if keep or i not in axes]
        shape = [1 if i in axes else x.shape[i] for i in kept]
        if start == 0 and self.uses_tosa():
            for axis in axes:
                partial = [1 if i == axis else e for i, e in enumerate(x.shape)]
                attributes = f"{{axis = {axis} : i32}}"
                x = self.tosa("reduce_sum", [x], partial, x.element, attributes)
            return x.reshape(*shape)
        zero = self.emit(f"arith.constant {start:.1f} : {x.element}")
        init = self.empty(shape, x.element)
        init = self.result(
            f"linalg.fill ins({zero} : {x.element})"
            f" outs({init.name} : {init.type}) -> {init.type}",
            shape,
            x.element,
        )
        maps = [
            [f"d{i}" for i in range(len(x.shape))],
            ["0" if i in axes else f"d{i}" for i in kept],
        ]
        body = f"%r = arith.addf %in0, %out : {x.element}"
        if self.dialect == "stablehlo":
            body = self.wrap("%in0", "%a", x.element) + self.wrap(
                "%out", "%b", x.element
            )
            body += f"%c = arith.addf %b, %a : {x.element} "
            body += self.wrap("%c", "%r", x.element)
        return self.generic([x], maps, init, body, axes)

    def mean(self, x, axes):
        return x.sum(axes) / x.count(axes)

    def reshape(self, x, *shape):
        """Keeps the dynamic extents, of which there may be one."""
        if shape == x.shape:
            return x
        if self.uses_tosa():
            return self.tosa("reshape", [x, self.tosa_shape(shape)], shape, x.element)
        for old, new in ((x.shape, None), (None, shape)):
            whole = list(old or new or ())
            if len(whole) == 1:
                continue
            groups = [list(range(len(whole)))] if whole else []
            static = not any(isinstance(e, str) for e in whole)
            flat = [math.prod(whole) if static else "?"] if whole else []
            if new is None:
                text = f"tensor.collapse_shape {x.name} {groups} : {x.type} into "
                if whole:
                    x = self.result(text + spell(flat, x.element), flat, x.element)
                continue
            sizes = ", ".join(self.extents.get(e, str(e)) for e in whole)
            x = self.result(
                f"tensor.expand_shape {x.name} {groups if x.shape else []}"
                f" output_shape [{sizes}] : {x.type} into {spell(whole, x.element)}",
                whole,
                x.element,
            )
        return Tensor(self, x.name, shape, x.element)

    def transpose(self, x, *order):
        shape = [x.shape[axis] for axis in order]
        if self.uses_tosa():
            attributes = f"{{perms = array<i32: {', '.join(map(str, order))}>}}"
            return self.tosa("transpose", [x], shape, x.element, attributes)
        init = self.empty(shape, x.element)
        return self.result(
            f"linalg.transpose ins({x.name} : {x.type})"
            f" outs({init.name} : {init.type}) permutation = {list(order)}",
            shape,
            x.element,
        )

    def slice(self, x, axis, start, size):
        shape = [size if i == axis else e for i, e in enumerate(x.shape)]
        offsets = [start if i == axis else 0 for i in range(len(shape))]
        sizes = ", ".join(self.extents.get(e, str(e)) for e in shape)
        return self.result(
            f"tensor.extract_slice {x.name}{offsets} [{sizes}] {[1] * len(shape)}"
            f" : {x.type} to {spell(shape, x.element)}",
            shape,
            x.element,
        )

    def pool(self, x, before, after, filler=0.0):
        """Averages windows along axis 1 of four, which is padded first."""
        size, element = before + after + 1, x.element
        shape = [x.shape[0], x.shape[1] + size - 1, *x.shape[2:]]
        if self.uses_tosa():
            padding = self.tosa_shape([0, 0, before, after, 0, 0, 0, 0])
            operands = [x, padding, self.constant(filler, 1, element)]
            zero = self.constant(0.0, 1, element)
            return self.tosa(
                "avg_pool2d",
                [self.tosa("pad", operands, shape, element), zero, zero],
                x.shape,
                element,
                f"{{acc_type = f32, kernel = array<i64: {size}, 1>,"
                " pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>}",
            )
        value = self.emit(f"arith.constant {filler:.1f} : {element}")
        padded = self.result(
            f"tensor.pad {x.name} low[0, {before}, 0, 0] high[0, {after}, 0, 0] {{"
            " ^bb0(%i: index, %j: index, %k: index, %l: index):"
            f" tensor.yield {value} : {element} }}"
            f" : {x.type} to {spell(shape, element)}",
            shape,
            element,
        )
        zero = self.emit(f"arith.constant 0.0 : {element}")
        window, init = self.empty([size, 1], element), self.empty(x.shape, element)
        outs = f"outs({init.name} : {x.type}) -> {x.type}"
        init = self.emit(f"linalg.fill ins({zero} : {element}) {outs}")
        total = self.result(
            f"linalg.pooling_nhwc_sum ins({padded.name}, {window.name}"
            f" : {padded.type}, {window.type}) outs({init} : {x.type}) -> {x.type}",
            x.shape,
            element,
        )
        return total / size
