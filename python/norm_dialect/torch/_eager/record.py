"""Records the calls of PyTorch's functions as a graph like Dynamo's."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch.distributed.tensor import DTensor
from torch.fx import Graph, GraphModule, Node
from torch.fx.node import map_aggregate
from torch.overrides import TorchFunctionMode

from .. import _layout
from .._matching.placements import LAYER
from .._matching.spellings import FUNCTIONS
from .._report import DeclinedError

# Their answers follow from a tensor's type and layout, which the trace is kept by.
_QUERIES = {
    "__len__", "device", "dim", "dtype", "element_size", "is_contiguous", "is_cpu",
    "is_cuda", "is_floating_point", "is_nested", "layout", "ndim", "ndimension",
    "nelement", "numel", "requires_grad", "shape", "size", "stride",
    "device_mesh", "placements",
}  # fmt: skip
_READS = {"__bool__", "__float__", "__int__", "item", "numpy", "tolist"}
_REFLECTED = {"__rdiv__": operator.truediv, "__rtruediv__": operator.truediv}


def get_modes() -> tuple[bool, torch.dtype | None, torch.dtype | None]:
    """Returns whether gradients are on, and autocast's type for the CPU and GPUs."""
    is_on, get_type = torch.is_autocast_enabled, torch.get_autocast_dtype
    return (
        torch.is_grad_enabled(),
        get_type("cpu") if is_on("cpu") else None,
        get_type("cuda") if is_on("cuda") else None,
    )


def _imitate(norm: Callable[..., Any], x: DTensor, *rest: Any, **named: Any) -> Any:
    """Returns an example that is placed as `x`. PyTorch would gather, or refuse."""

    def strip(value: Any) -> Any:
        if not isinstance(value, DTensor):
            return value
        return torch.empty(value.shape, dtype=value.dtype, device=value.device)

    y = norm(*map(strip, (x, *rest)), **{name: strip(v) for name, v in named.items()})
    return x.to(y.dtype, copy=True)


class _Recorder(TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, inputs: Sequence[torch.Tensor]):
        super().__init__()
        self.graph, self._modes = Graph(), get_modes()
        self._nodes: dict[int, Node] = {}
        self._inputs = inputs
        for index, tensor in enumerate(inputs):
            self._note(self.graph.placeholder(f"input{index}"), tensor)

    def _note(self, node: Node, value: Any) -> Node:
        # This also keeps the value alive, and so its `id` unique.
        node.meta["example_value"] = value
        if isinstance(value, torch.Tensor):
            self._nodes[id(value)] = node
        elif isinstance(value, tuple | list):
            for index, each in enumerate(value):
                item = self.graph.call_function(operator.getitem, (node, index))
                self._note(item, each)
        return node

    def _find_size(self, size: torch.SymInt) -> Node | int:
        """A size that is no input's becomes a constant, and a guard."""
        if _layout.static(size) is None:
            for tensor in self._inputs:
                for axis, each in enumerate(tensor.shape):
                    if _layout.same(each, size):
                        arguments = self._nodes[id(tensor)], axis
                        return self._note(
                            self.graph.call_method("size", arguments), size
                        )
        return int(size)

    def find(self, value: Any) -> Any:
        if isinstance(value, torch.SymInt):
            return self._find_size(value)
        if isinstance(value, torch.SymFloat):
            return float(value)
        if not isinstance(value, torch.Tensor):
            return value
        if id(value) not in self._nodes:
            raise DeclinedError("it uses a tensor that is no argument or attribute")
        return self._nodes[id(value)]

    def __torch_function__(
        self,
        function: Callable[..., Any],
        types: Any,
        arguments: Sequence[Any] = (),
        named: Mapping[str, Any] | None = None,
    ) -> Any:
        name = function.__name__
        if is_attribute := name == "__get__":
            name = function.__self__.__name__  # type: ignore[attr-defined]
        if name in _READS:
            raise DeclinedError("it depends on the values of a tensor")
        is_sharded = (
            function in FUNCTIONS and arguments and type(arguments[0]) is DTensor
        )
        run = functools.partial(_imitate, function) if is_sharded else function
        result = run(*arguments, **(named or {}))
        first = result[0] if isinstance(result, tuple | list) and result else result
        if not isinstance(first, torch.Tensor):
            if name not in _QUERIES and any(map(torch.is_tensor, arguments)):
                raise DeclinedError(f"it uses a tensor's {name}")
            return result
        if get_modes() != self._modes:
            raise DeclinedError("it has an autograd.Function, or switches a mode")

        nodes = tuple(map_aggregate(tuple(arguments), self.find))
        keywords = map_aggregate(dict(named or {}), self.find)
        if is_attribute:
            node = self.graph.call_function(getattr, (*nodes, name))
        elif name in _REFLECTED:
            node = self.graph.call_function(_REFLECTED[name], nodes[::-1])
        elif name == "__getitem__":
            node = self.graph.call_function(operator.getitem, nodes)
        elif function in (
            getattr(torch.Tensor, n, None) for n in (name, f"__{name}__")
        ):
            node = self.graph.call_method(name, nodes, keywords)
        else:
            node = self.graph.call_function(function, nodes, keywords)
        self._note(node, result)
        return result


def record(
    run: Callable[[], Any], inputs: Sequence[torch.Tensor]
) -> tuple[GraphModule, bool]:
    """Returns a graph from the fake `inputs`, and whether `run` gives a tuple."""
    with _Recorder(inputs) as recorder:
        result = run()
    is_tuple = type(result) is tuple
    results = result if is_tuple else (result,)
    if not all(map(torch.is_tensor, results)):
        raise DeclinedError("it returns other things than tensors")
    output = recorder.graph.output(tuple(map(recorder.find, results)))
    output.meta[LAYER] = True
    return GraphModule(torch.nn.Module(), recorder.graph), is_tuple
