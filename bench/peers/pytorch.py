"""The workloads in PyTorch's operators, and in f64 as the reference."""

from collections.abc import Callable

import torch
from torch.nn import functional

from bench import workloads
from bench.workloads import Workload

Tensors = dict[str, torch.Tensor]
Forward = Callable[[Tensors], Tensors]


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


def before_residual(w: Workload, t: Tensors) -> torch.Tensor:
    """Returns what the norm reads, short of the step `add`."""
    x = t["x"]
    if w.has_matmul:
        x = _activate(w, functional.linear(x, t["weight"], t.get("offset")))
    elif "bias" in w.fused:
        x = x + _along(w, t["offset"])
    return x + _along(w, t["addend"]) if "add_nc" in w.fused else x


def before_norm(w: Workload, t: Tensors) -> torch.Tensor:
    x = before_residual(w, t)
    return x + t["residual"] if "add" in w.fused else x


def _before_activation(w: Workload, t: Tensors, y: torch.Tensor) -> torch.Tensor:
    return y + t["residual"] if "add_after" in w.fused else y


def after_norm(w: Workload, t: Tensors, x: torch.Tensor, y: torch.Tensor) -> Tensors:
    """Returns the large outputs, given the norm's input and its result."""
    y = _before_activation(w, t, y)
    if not w.has_matmul:
        y = _activate(w, y)
    y = y.contiguous()
    return {"y": y, "sum": x} if "keep_sum" in w.fused else {"y": y}


def forward(w: Workload, t: Tensors, momentum: float = workloads.MOMENTUM) -> Tensors:
    """Returns the large outputs, and updates running statistics in `t`."""
    x = before_norm(w, t)
    return after_norm(w, t, x, _normalize(w, x, t, momentum))


def step(w: Workload, t: Tensors, run: Forward) -> Tensors:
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
    t = _widen(inputs)
    with torch.backends.cudnn.flags(enabled=False):
        y = _normalize(w, before_norm(w, t), t, workloads.MOMENTUM)
    return _before_activation(w, t, y)


def reference(w: Workload, inputs: Tensors, calls: int) -> Tensors:
    """Returns every output in f64, as it is after `calls` calls."""
    t = _widen(inputs)
    # Several steps towards the same batch are one longer step.
    momentum = 1 - (1 - workloads.MOMENTUM) ** calls
    with torch.backends.cudnn.flags(enabled=False):
        t |= step(w, t, lambda leaves: forward(w, leaves, momentum))
    outputs = [*w.outputs, *w.gradients.values()]
    return {output.name: t[output.name] for output in outputs}
