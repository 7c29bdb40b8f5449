"""The named ops of the `norm` dialect."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Mapping

import sympy
import torch

from .._call import Program
from .._kinds import Arguments, Family, Kind, Span
from .arguments import drop_repeats
from .function import Function
from .structured import arrange
from .tensor import Layout, Shape, Tensor, restrict, separate, to_extent
from .views import expand

_BEFORE_ACROSS = ["", "mean", "rstd", "rnorm"]


class Norm:
    """One call of an operator, and the layouts of its operands and results."""

    def __init__(
        self, kind: Kind, call: Arguments, layout: Layout, dynamic: Collection[int] = ()
    ):
        """`layout` is the input's. Its `dynamic` axes get no size in the function."""
        self.kind, self._call = kind, call
        self._domain = kind.domain(call)
        self._sizes = [
            sympy.Symbol(f"size{axis}") if axis in dynamic else to_extent(size)
            for axis, size in enumerate(self._domain.sizes)
        ]
        self._layout = layout
        if kind.family is Family.GROUP:
            others = (dim for dim in layout if dim != (0,))
            self._layout = ((0,), *others, (len(self._sizes) - 1,))

    def get_shape(self, span: Span) -> Shape:
        return tuple(self._sizes[axis] for axis in self._domain.axes[span])

    def get_layout(self, span: Span) -> Layout:
        return restrict(self._layout, self._domain.axes[span])

    def _find_dims(self, span: Span) -> list[int]:
        """Returns those of the input that `span` has."""
        axes, layout = self._domain.axes[span], self.get_layout(Span.DATA)
        return [at for at, dim in enumerate(layout) if dim[0] in axes]

    def _spell_axes(self) -> str:
        family = self.kind.family
        data, parameter = map(self._find_dims, (Span.DATA, Span.PARAMETER))
        if family is Family.ROW:
            return f"axes = {parameter}"
        if family is Family.BATCH:
            return f"axes = {[axis for axis in data if axis not in parameter]}"
        if family is Family.GROUP:
            return f"groups = {self._call['groups']} channel_axis = {parameter[0]}"
        return f"axis = {parameter[0]}"

    def _declare(self, function: Function, span: Span, dtype: torch.dtype) -> Tensor:
        return function.declare(dtype, self.get_shape(span), self.get_layout(span))

    def _conform(self, function: Function, tensor: Tensor, span: Span) -> Tensor:
        """A named op broadcasts none of its operands."""
        tensor = expand(function, tensor, self.get_shape(span))
        return arrange(function, tensor, self.get_layout(span))

    def write(self, function: Function, operands: Mapping[str, Tensor]) -> list[Tensor]:
        """`operands` go by the names of the kind."""
        kind, call = self.kind, self._call
        given = [
            (operand.clause, self._conform(function, tensor, operand.span))
            for operand in kind.operands
            if (tensor := operands.get(operand.name))
        ]
        spelled = [(clause, tensor.name, tensor.type) for clause, tensor in given]
        if kind.is_collective:
            before = [""] if kind.family is Family.BATCH else _BEFORE_ACROSS
            at = sum(clause in before for clause, _ in given)
            spelled.insert(at, ("across", "%comm", "!norm.comm"))
            function.group = call["group"], call["rank"], call["ranks"]
        results = [self._declare(function, *each) for each in kind.result_types(call)]
        for new, result in zip(results, kind.results, strict=False):
            old = operands.get(result.dtype_of or "")
            is_sole = list(operands.values()).count(old) == 1  # type: ignore[arg-type]
            if old and is_sole and result.span is Span.STATISTIC:
                function.updates.append((old, new))

        words = [", ".join(result.name for result in results), f"= {kind.op}"]
        for keyword, entries in itertools.groupby(spelled, lambda entry: entry[0]):
            listed = ", ".join(name for _, name, _ in entries)
            words.append(f"{keyword}({listed})" if keyword else listed)
        words += [self._spell_axes(), kind.attributes(call)]
        inputs = ", ".join(entry[2] for entry in spelled)
        outputs = ", ".join(result.type for result in results)
        function.write(f"{' '.join(words)} : ({inputs}) -> ({outputs})")
        return results

    def write_apply(
        self,
        function: Function,
        operands: Mapping[str, tuple[Tensor, Span]],
        dtype: torch.dtype,
    ) -> Tensor:
        """Repeats the output from statistics. `operands` go by their keywords."""
        inputs = {
            word: self._conform(function, tensor, span)
            for word, (tensor, span) in operands.items()
        }
        result = self._declare(function, Span.DATA, dtype)
        words = [f"{word}({t.name})" if word else t.name for word, t in inputs.items()]
        words.append(self._spell_axes())
        if self.kind.family is not Family.GROUP:
            words.append(f"parameter_axes = {self._find_dims(Span.PARAMETER)}")
        types = ", ".join(tensor.type for tensor in inputs.values())
        text = f"norm.apply {' '.join(words)} : ({types}) -> {result.type}"
        return function.assign(result, text)


def emit_alone(kind: Kind, call: Arguments, dynamic: Collection[int] = ()) -> Program:
    """Returns the program of an operator with no neighbours, for example tensors."""
    x = call["input"]
    order = [axis for axis in kind.domain(call).order if axis < x.dim()]
    function, norm = (
        Function(kind.name, x.device),
        Norm(kind, call, separate(order), dynamic),
    )
    operands = {}
    for operand in kind.operands:
        if (example := call[operand.name]) is not None:
            shape, layout = norm.get_shape(operand.span), norm.get_layout(operand.span)
            if operand.name != "input":
                layout = drop_repeats(example, layout)
            operands[operand.name] = function.add_argument(example, shape, layout)
    return function.finish(norm.write(function, operands))
