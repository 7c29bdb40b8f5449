"""Bounds the rounding error of each element that a model computes.

The model runs several times in eager, with a little noise on every tensor that it
reads or computes. How far an element moves tells how much rounding can change it.
That follows cancellation, and a ReLU whose input is near 0.
"""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

RUNS = 16
# Relative. In 16 bits it is one step. Wider types also round within an operator.
AMPLITUDES = {
    torch.float64: 2.0**-44,
    torch.float32: 2.0**-18,
    torch.float16: 2.0**-10,
    torch.bfloat16: 2.0**-7,
}
# Backward finds an extremum again by comparing.
aten = torch.ops.aten
EXACT = (aten._unsafe_view.default, aten.amax.default, aten.amin.default)


def drop_masks(tensor):
    """An attention's mask holds the largest number of its type, or an infinity."""
    return tensor.where(tensor.abs() < torch.finfo(tensor.dtype).max / 2, 0)


def find_floor(tensor):
    """An operator may cancel within itself, as GELU does in 1 + erf(x)."""
    compute = torch.promote_types(tensor.dtype, torch.float32)
    return 2 * torch.finfo(compute).eps * drop_masks(tensor).double().abs().mean()


class Noise(TorchDispatchMode):
    supports_higher_order_operators = True

    def __init__(self, seed):
        super().__init__()
        self._source = torch.Generator().manual_seed(seed)

    def disturb(self, tensor):
        if torch.is_tensor(tensor) and tensor.dtype in AMPLITUDES:
            # Once along an axis that is expanded.
            tensor = tensor.data[
                tuple(slice(None if s else 1) for s in tensor.stride())
            ]
            noise = torch.randn(tensor.shape, generator=self._source).double()
            size = drop_masks(tensor)
            spread = size * AMPLITUDES[tensor.dtype] + size.sign() * find_floor(tensor)
            tensor.add_(spread * noise.to(tensor.device))

    def __torch_dispatch__(self, operator, types, arguments=(), named=None):
        results = operator(*arguments, **(named or {}))
        if not getattr(operator, "is_view", False) and operator not in EXACT:
            for result in tree_leaves(results):
                self.disturb(result)
        return results


def widen_bounds(wanted, run):
    """Yields the bounds after each run, so that a caller may stop early.

    `run` takes a `Noise`, and returns tensors by name as `wanted` has them.
    """
    floats = {n: t.double() for n, t in wanted.items() if is_float(t)}
    bounds = {name: find_floor(wanted[name]) for name in floats}
    for seed in range(RUNS):
        noisy = run(Noise(seed))
        for name, tensor in floats.items():
            bounds[name] = bounds[name].fmax(1.25 * (noisy[name] - tensor).abs())
        yield bounds


def is_float(tensor):
    return tensor is not None and tensor.is_floating_point()
