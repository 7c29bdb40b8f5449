"""cuDNN's norm graphs as a peer, with eager operators for what it cannot fuse."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

import cudnn
import torch

from bench import turns
from bench.peers import pytorch
from bench.peers.pytorch import Forward, Tensors
from bench.workloads import EPSILON, MOMENTUM, Workload

FUSABLE_STEPS = {"add", "add_after", "keep_sum", "relu"}
SCALARS = {"epsilon": EPSILON, "momentum": MOMENTUM}
SAVED = ("mu", "rstd")

Nodes = dict[str, Any]
# Adds operations to a graph, given its inputs, and returns its outputs.
Body = Callable[[Workload, Any, Nodes], Nodes]


@cache
def _handle() -> Any:
    handle = cudnn.create_handle()
    cudnn.set_stream(handle=handle, stream=torch.cuda.current_stream().cuda_stream)
    return handle


def _view(w: Workload, name: str, tensor: torch.Tensor) -> torch.Tensor:
    """Returns `tensor` with cuDNN's axes: at least four, the channels second."""
    if name in SAVED and w.normalizes_rows:
        tensor = tensor.view(-1, 1)
    elif tensor.dim() == 1:
        tensor = tensor.view(1, -1)
    elif w.normalizes_rows:
        tensor = tensor.flatten(0, -2)
    else:
        tensor = tensor.movedim(w.channel_axis, 1)
    # These strides of the added axes mean channels-last, where cuDNN is fastest.
    more = (4 if w.normalizes_rows else max(len(w.shape), 4)) - tensor.dim()
    return tensor.as_strided(
        (*tensor.shape, *[1] * more), (*tensor.stride(), *[tensor.shape[1]] * more)
    )


def _norm(w: Workload, graph: Any, n: Nodes) -> Nodes:
    x, results = n["x"], {}
    if "add" in w.fused:
        x = graph.add(x, n["residual"])
    if "keep_sum" in w.fused:
        results["sum"] = x

    phases = cudnn.norm_forward_phase
    phase = phases.INFERENCE if w.forward_only else phases.TRAINING
    if w.op == "rms_norm":
        y, results["rstd"] = graph.rmsnorm(phase, x, n["scale"], epsilon=n["epsilon"])
    elif w.normalizes_rows:
        y, *saved = graph.layernorm(phase, x, n["scale"], n["bias"], n["epsilon"])
        results |= zip(SAVED, saved, strict=True)
    else:
        operands = ("scale", "bias", "mean", "variance", "epsilon", "momentum")
        y, *rest = graph.batchnorm(x, *(n[name] for name in operands))
        results |= zip((*SAVED, "mean", "variance"), rest, strict=True)

    if "add_after" in w.fused:
        y = graph.add(y, n["residual"])
    results["y"] = graph.relu(y) if "relu" in w.fused else y
    return {name: node for name, node in results.items() if node is not None}


def _gradient(w: Workload, graph: Any, n: Nodes) -> Nodes:
    operands = n["dy"], n["x"], n["scale"]
    if w.op == "rms_norm":
        dx, dscale, _ = graph.rmsnorm_backward(*operands, n["rstd"], False)
        return {"dx": dx, "dscale": dscale}
    op = graph.layernorm_backward if w.normalizes_rows else graph.batchnorm_backward
    gradients = op(*operands, n["mu"], n["rstd"])
    return dict(zip(("dx", "dscale", "dbias"), gradients, strict=True))


class _Plan:
    """A graph with the engine that cuDNN's heuristics put first."""

    def __init__(self, w: Workload, body: Body, inputs: Tensors) -> None:
        self._w = w
        self._graph = graph = cudnn.pygraph(
            intermediate_data_type=cudnn.data_type.FLOAT,
            compute_data_type=cudnn.data_type.FLOAT,
            handle=_handle(),
        )
        # Scalars are passed by value, from the host's memory.
        self._scalars = {
            name: torch.full((1, 1, 1, 1), value)
            for name, value in SCALARS.items()
            if body is _norm and (name == "epsilon" or not w.normalizes_rows)
        }
        self._inputs = {
            name: graph.tensor(
                list(t.shape), list(t.stride()), t.dtype, is_pass_by_value=t.is_cpu
            )
            for name, t in (self._views(inputs) | self._scalars).items()
        }
        self._outputs = body(w, graph, self._inputs)
        for name, t in self._views(self._allocate(inputs)).items():
            node = self._outputs[name].set_output(True).set_data_type(t.dtype)
            node.set_dim(list(t.shape)).set_stride(list(t.stride()))
        with turns.device_unused():
            graph.build([cudnn.heur_mode.A, cudnn.heur_mode.FALLBACK])
        size = graph.get_workspace_size()
        self._workspace = inputs["x"].new_empty(max(size, 1), dtype=torch.uint8)

    def _views(self, tensors: Tensors) -> Tensors:
        return {name: _view(self._w, name, t) for name, t in tensors.items()}

    def _allocate(self, inputs: Tensors) -> Tensors:
        def allocate(name: str) -> torch.Tensor:
            if name in inputs:
                return inputs[name]
            if name in SAVED:
                shape = self._w.statistics[0].shape
                return inputs["x"].new_empty(shape, dtype=torch.float32).flatten()
            return torch.empty_like(
                inputs["scale" if name in ("dscale", "dbias") else "x"]
            )

        return {name: allocate(name) for name in self._outputs}

    def __call__(self, inputs: Tensors) -> Tensors:
        outputs = self._allocate(inputs)
        buffers = {
            self._inputs[name]: t for name, t in (inputs | self._scalars).items()
        }
        buffers |= {self._outputs[name]: t for name, t in outputs.items()}
        self._graph.execute(buffers, self._workspace, handle=_handle())
        return outputs


class _Norm:
    """A workload's norm and the steps `fused` beside it, planned at the first call."""

    def __init__(self, w: Workload, fused: tuple[str, ...]) -> None:
        self._w = replace(w, fused=fused)
        self._plans: dict[Body, _Plan] = {}

    def run(self, body: Body, inputs: Tensors) -> Tensors:
        if body not in self._plans:
            self._plans[body] = _Plan(self._w, body, inputs)
        return self._plans[body](inputs)

    def forward(self, t: Tensors) -> Tensors:
        return self.run(_norm, {i.name: t[i.name] for i in self._w.inputs})


class _Differentiable(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, norm: _Norm, t: Tensors, *_: torch.Tensor) -> torch.Tensor:
        outputs = norm.forward(t)
        ctx.norm = norm
        ctx.saved = {name: t[name].detach() for name in ("x", "scale")}
        ctx.saved |= {name: outputs[name] for name in SAVED if name in outputs}
        return outputs["y"]

    @staticmethod
    def backward(ctx: Any, dy: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        d = ctx.norm.run(_gradient, ctx.saved | {"dy": dy.contiguous()})
        return None, None, d["dx"], d["dscale"], d.get("dbias")


def create(w: Workload) -> Forward:
    steps = tuple(step for step in w.fused if step not in ("bias", "add_nc"))
    can_fuse = w.forward_only and FUSABLE_STEPS.issuperset(steps)
    fused, bare = _Norm(w, steps), _Norm(w, ())

    def forward(t: Tensors) -> Tensors:
        nonlocal can_fuse
        if can_fuse:
            # cuDNN reports a pattern that it lacks in either way.
            with suppress(cudnn.cudnnGraphNotSupportedError, RuntimeError):
                return fused.forward(t | {"x": pytorch.before_residual(w, t)})
            can_fuse = False
        x = pytorch.before_norm(w, t)
        y = _Differentiable.apply(bare, t | {"x": x}, x, t["scale"], t.get("bias"))
        return pytorch.after_norm(w, t, x, y)

    return forward
