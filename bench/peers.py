"""The workloads in PyTorch: as peers, and in f64 as the reference."""

from collections.abc import Callable

import torch
from torch.nn import functional

from bench import workloads
from bench.workloads import Workload

Tensors = dict[str, torch.Tensor]


def _activate(w: Workload, x: torch.Tensor) -> torch.Tensor:
    if "relu" in w.fused:
        x = functional.relu(x)
    return functional.silu(x) if "silu" in w.fused else x


def _normalize(
    w: Workload, x: torch.Tensor, t: Tensors, momentum: float
) -> torch.Tensor:
    epsilon = workloads.EPSILON
    if w.op == "rms_norm":
        return functional.rms_norm(x, x.shape[-1:], t["scale"], epsilon)
    if w.normalizes_rows:
        return functional.layer_norm(x, x.shape[-1:], t["scale"], t["bias"], epsilon)

    # PyTorch wants the channels on axis 1, whatever the strides.
    x = x.movedim(w.channel_axis, 1)
    if w.op == "group_norm":
        y = functional.group_norm(x, workloads.GROUPS, t["scale"], t["bias"], epsilon)
    elif w.op == "lrn":
        y = functional.local_response_norm(
            x,
            workloads.LRN_SIZE,
            workloads.LRN_ALPHA,
            workloads.LRN_BETA,
            workloads.LRN_K,
        )
    else:
        y = functional.batch_norm(
            x,
            t["mean"],
            t["variance"],
            t["scale"],
            t["bias"],
            training=w.op == "batch_norm_train",
            momentum=momentum,
            eps=epsilon,
        )
    return y.movedim(1, w.channel_axis)


def _along(w: Workload, values: torch.Tensor) -> torch.Tensor:
    """Broadcasts a vector along the channels, or a matrix along samples too."""
    shape = [1] * len(w.data_shape)
    shape[0] = -1
    shape[w.channel_axis] = w.channels
    return values.view(shape)


def _inner(w: Workload, t: Tensors, momentum: float) -> tuple[torch.Tensor, ...]:
    """Returns the input of the norm, and that of an activation behind it."""
    x = t["x"]
    if w.has_matmul:
        x = _activate(w, functional.linear(x, t["weight"], t.get("offset")))
    elif "bias" in w.fused:
        x = x + _along(w, t["offset"])
    if "add_nc" in w.fused:
        x = x + _along(w, t["addend"])
    if "add" in w.fused:
        x = x + t["residual"]
    y = _normalize(w, x, t, momentum)
    if "add_after" in w.fused:
        y = y + t["residual"]
    return x, y


def forward(w: Workload, t: Tensors, momentum: float = workloads.MOMENTUM) -> Tensors:
    """Returns the large outputs, and updates running statistics in `t`."""
    x, y = _inner(w, t, momentum)
    if not w.has_matmul:
        y = _activate(w, y)
    y = y.contiguous()
    return {"y": y, "sum": x} if "keep_sum" in w.fused else {"y": y}


def _step(w: Workload, t: Tensors, run: Callable[[Tensors], Tensors]) -> Tensors:
    """Returns the outputs of `run`, and the gradients that the workload has."""
    if w.forward_only:
        return run(t)
    leaves = {name: t[name].detach().requires_grad_() for name in w.gradients}
    with torch.enable_grad():
        outputs = run({name: t[name] for name in t if name != "dy"} | leaves)
    gradients = torch.autograd.grad(outputs["y"], list(leaves.values()), t["dy"])
    return {name: output.detach() for name, output in outputs.items()} | {
        tensor.name: gradient.contiguous()
        for tensor, gradient in zip(w.gradients.values(), gradients, strict=True)
    }


def _widen(inputs: Tensors) -> Tensors:
    return {name: value.to(torch.float64, copy=True) for name, value in inputs.items()}


def activation_input(w: Workload, inputs: Tensors) -> torch.Tensor:
    with torch.backends.cudnn.flags(enabled=False):
        return _inner(w, _widen(inputs), workloads.MOMENTUM)[1]


def reference(w: Workload, inputs: Tensors, calls: int) -> Tensors:
    """Returns every output in f64, as it is after `calls` calls."""
    t = _widen(inputs)
    # Several steps towards the same batch are one longer step.
    momentum = 1 - (1 - workloads.MOMENTUM) ** calls
    with torch.backends.cudnn.flags(enabled=False):
        t |= _step(w, t, lambda leaves: forward(w, leaves, momentum))
    outputs = [*w.outputs, *w.gradients.values()]
    return {output.name: t[output.name] for output in outputs}


def create(w: Workload, peer: str) -> Callable[[Tensors], Tensors]:
    def run(t: Tensors) -> Tensors:
        return forward(w, t)

    if peer == "eager":
        return lambda t: _step(w, t, run)
    torch.compiler.reset()
    options = {"coordinate_descent_tuning": peer == "inductor_tuned"}
    compiled = torch.compile(run, fullgraph=True, dynamic=False, options=options)
    return lambda t: _step(w, t, compiled)
