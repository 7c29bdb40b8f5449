"""One workload's buffers, and the timing and checking of code on them."""

import math
from collections.abc import Callable
from pathlib import Path

import torch

from bench import peers, turns
from bench.library import Library, WrongResultError
from bench.peers import pytorch
from bench.peers.pytorch import Tensors
from bench.rotation import Rotation, allocate
from bench.timing import Action, Timer
from bench.workloads import Function, Tensor, Workload

DTYPES = {
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "f64": torch.float64,
}

# The reference rounds no intermediate value, while a workload rounds up to four
# times. So errors, relative to 1 + |reference|, are allowed a few units: the
# rounding error for half types, and a long sum's error for the others. The
# test suite holds the kernels to a far stricter, propagated bound.
UNITS = {"f16": 2**-11, "bf16": 2**-8, "f32": 2**-20, "f64": 2**-48}
MAX_ERROR_UNITS = 16
RMS_ERROR_UNITS = 2


def _random(w: Workload, tensor: Tensor, device: str) -> torch.Tensor:
    def uniform(low: float, high: float, *shape: int) -> torch.Tensor:
        return torch.empty(shape, device=device).uniform_(low, high)

    if tensor.name in ("scale", "variance"):
        return uniform(0.5, 1.5, *tensor.shape)
    values = torch.randn(tensor.shape, device=device)
    if tensor.name == "weight":
        return values / math.sqrt(tensor.shape[1])
    if not tensor.large:
        return values / 2
    if w.has_matmul and tensor.name == "x":
        return values

    # With equal statistics everywhere, taking another group's would not show.
    shape = [1] * len(tensor.shape)
    shape[0] = tensor.shape[0]
    if not w.normalizes_rows:
        shape[w.channel_axis] = w.channels
    values.mul_(uniform(0.5, 2, *shape)).add_(uniform(-1, 1, *shape))
    # LRN barely changes small values.
    return values.mul_(16) if w.op == "lrn" and tensor.name == "x" else values


def _make_inputs(w: Workload, device: str) -> Tensors:
    torch.manual_seed(0)
    tensors = w.inputs + [f.inputs[0] for f in w.functions[1:]]
    inputs = {t.name: _random(w, t, device).to(DTYPES[t.dtype]) for t in tensors}
    if "dy" in inputs and "relu" in w.fused:
        # Within rounding of its kink, either slope of a ReLU is right.
        margin = MAX_ERROR_UNITS * UNITS[w.dtype]
        near = pytorch.activation_input(w, inputs).abs() < margin
        inputs["dy"].masked_fill_(near, 0)
    return inputs


def _allocate(sets: int, tensor: Tensor, device: str) -> torch.Tensor:
    raw = allocate(sets, tensor.bytes, device)
    return raw.view(DTYPES[tensor.dtype]).unflatten(1, tensor.shape)


class Bench(Rotation):
    def __init__(self, workload: Workload, timer: Timer) -> None:
        self.workload = workload
        least = min(function.compulsory_bytes for function in workload.functions)
        super().__init__(timer, least, rests=workload.has_matmul)
        device, count = timer.device, self.count

        # Every set holds the same values, so one reference serves them all.
        self.inputs = _make_inputs(workload, device)
        self.expected = pytorch.reference(workload, self.inputs, self.rounds)
        tensors = {t.name: t for f in workload.functions for t in f.inputs + f.outputs}
        self.stacks = {name: _allocate(count, t, device) for name, t in tensors.items()}
        self.sets = [
            {name: stack[index].detach() for name, stack in self.stacks.items()}
            for index in range(count)
        ]
        self._reset()
        # The reference's temporaries are large, and other processes need room.
        timer.release_memory()

    def floor(self, copy_library: Path | None) -> float:
        """Returns the time that no implementation can beat by much."""
        time = sum(
            self.time_copy(function.compulsory_bytes, copy_library)
            for function in self.workload.functions
        )
        if self.workload.has_matmul:
            s = self.sets
            product, _ = self.time(
                lambda i: torch.mm(s[i]["x"], s[i]["weight"].T, out=s[i]["y"])
            )
            time = max(time, product)
        return time

    def _load(self, path: Path, function: Function) -> Callable[[int], None]:
        """Returns a call of `function` on the set of buffers with a given index."""
        library = Library(path, function.suffix, function.extents)
        # All ones are NaN in every float type.
        workspace = torch.full(
            (library.workspace_bytes(),),
            0xFF,
            dtype=torch.uint8,
            device=self.timer.device,
        )
        order = function.inputs + function.outputs
        pointers = [[s[tensor.name].data_ptr() for tensor in order] for s in self.sets]

        def call(i: int) -> None:
            library.bind(self.timer.stream, workspace.data_ptr(), workspace.numel())
            library.call(pointers[i])

        return call

    def ours(self, path: Path) -> tuple[float, tuple[float, ...]]:
        """Returns the time and, if there are two functions, that of each alone."""
        calls = [self._load(path, function) for function in self.workload.functions]
        time, replay = self.time(lambda i: [call(i) for call in calls])
        self._check_replay(replay)
        return time, tuple(self.time(call)[0] for call in calls if len(calls) > 1)

    def _check_replay(self, replay: Action) -> None:
        self._reset()
        replay()
        self._check(self.sets[0])
        for name in self.expected:
            stack = self.stacks[name]
            if not torch.equal(stack[1:], stack[:-1]):
                raise WrongResultError(f"'{name}' differs between equal calls")

    def peer(self, name: str) -> float:
        with turns.device_unused():
            forward = peers.create(self.workload, name)
        inputs = [{key: s[key] for key in self.inputs} for s in self.sets]
        # Holding the results keeps the allocator from reusing one hot buffer.
        results: dict[int, Tensors] = {}

        def call(i: int) -> None:
            results[i] = pytorch.step(self.workload, inputs[i], forward)

        time, replay = self.time(call)
        self._reset()
        replay()
        self._check(inputs[0] | results[0])
        return time

    def _reset(self) -> None:
        for name, stack in self.stacks.items():
            if name in self.inputs:
                stack.copy_(self.inputs[name])
            else:
                stack.fill_(math.nan)

    def _magnitude(self, name: str) -> float:
        """Returns the size of what an output is computed from, which may cancel."""
        if not any(t.name == name for t in self.workload.gradients.values()):
            return 1
        expected = self.expected[name]
        terms = math.prod(self.workload.data_shape) / expected.numel()
        return math.sqrt(terms + expected.square().mean().item()) if terms > 1 else 1

    def _check(self, results: Tensors) -> None:
        unit = UNITS[self.workload.dtype]
        for name, expected in self.expected.items():
            # A long sum may rightly overflow f16.
            most = torch.finfo(results[name].dtype).max
            error = expected.clamp(-most, most).sub_(results[name].clamp(-most, most))
            error.div_(expected.abs().add_(self._magnitude(name)))
            largest = torch.linalg.vector_norm(error, math.inf).item() / unit
            rms = torch.linalg.vector_norm(error).item() / unit / error.numel() ** 0.5
            # A NaN fails both comparisons.
            if not (largest <= MAX_ERROR_UNITS and rms <= RMS_ERROR_UNITS):
                raise WrongResultError(
                    f"'{name}' is wrong: error {largest:.3g} units at most "
                    f"(limit {MAX_ERROR_UNITS}), {rms:.3g} RMS "
                    f"(limit {RMS_ERROR_UNITS})"
                )
