"""One chain's buffers, and the timing and checking of a backend on them."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from bench import turns
from bench.chains.forms import FORMS, Input
from bench.chains.table import Chain
from bench.library import WrongResultError
from bench.peers import inductor
from bench.rotation import Rotation
from bench.timing import Timer

# A result may be this many times as far from eager in f32 as eager in bf16 is, and
# one rounding more.
ERROR_FACTOR = 2
ROUNDING = 2**-8


def _random(spec: Input, device: str) -> Tensor:
    x = torch.randn(spec.shape, dtype=spec.dtype, device=device) * spec.deviation
    return x.movedim(1, -1).contiguous().movedim(-1, 1) if spec.channels_last else x


def _distance(got: Tensor, wanted: Tensor) -> float:
    return ((got.float() - wanted).norm() / wanted.norm()).item()


class ChainBench(Rotation):
    def __init__(self, chain: Chain, timer: Timer) -> None:
        if chain.form not in FORMS:
            raise ValueError(f"there is no form '{chain.form}', but {', '.join(FORMS)}")
        self.workload = chain
        self._form = form = FORMS[chain.form](*chain.shape)
        self._bytes = form.forward_bytes + chain.trains * form.backward_bytes
        super().__init__(timer, self._bytes, rests=bool(form.matmuls))

        torch.manual_seed(0)
        inputs = [_random(spec, timer.device) for spec in form.inputs]
        outputs = self._forward(form.run, inputs) if chain.trains else []
        seeds = [torch.randn_like(output) for output in outputs]
        wide = [[x.float() for x in tensors] for tensors in (inputs, seeds)]
        self._expected = [y.float() for y in self._step(form.run, *wide)]
        eager = self._step(form.run, inputs, seeds)
        self._limits = [
            ERROR_FACTOR * distance + ROUNDING
            for distance in map(_distance, eager, self._expected)
        ]
        self._sets = [
            [[x.clone() for x in tensors] for tensors in (inputs, seeds)]
            for _ in range(self.count)
        ]
        del wide, eager, outputs
        timer.release_memory()

    def _forward(self, run: Callable[..., Any], inputs: list[Tensor]) -> list[Tensor]:
        for x, spec in zip(inputs, self._form.inputs, strict=True):
            for axis in spec.dynamic:
                torch._dynamo.mark_dynamic(x, axis)
        outputs = run(*inputs)
        return list(outputs) if isinstance(outputs, tuple) else [outputs]

    def _step(
        self, run: Callable[..., Any], inputs: list[Tensor], seeds: list[Tensor]
    ) -> list[Tensor]:
        """Returns the outputs, and then any gradients."""
        if not self.workload.trains:
            return self._forward(run, inputs)
        inputs = [
            x.detach().requires_grad_(spec.has_gradient)
            for x, spec in zip(inputs, self._form.inputs, strict=True)
        ]
        with torch.enable_grad():
            outputs = self._forward(run, inputs)
        leaves = [x for x in inputs if x.requires_grad]
        gradients = torch.autograd.grad(outputs, leaves, seeds)
        return [*(output.detach() for output in outputs), *gradients]

    def floor(self, copy_library: Path | None) -> float:
        if not self._form.matmuls:
            return self.time_copy(self._bytes, copy_library)

        def make(*shape: int) -> Tensor:
            return _random(Input(shape), self.timer.device)

        sets = [
            [(make(m, k), make(n, k).T, make(m, n)) for m, k, n in self._form.matmuls]
            for _ in range(self.count)
        ]
        return self.time(lambda i: [torch.mm(x, w, out=y) for x, w, y in sets[i]])[0]

    def peer(self, name: str) -> float:
        """`name` is "eager", or as for `inductor.compile_function`."""
        run = self._form.run
        if name != "eager":
            with turns.device_unused():
                run = inductor.compile_function(run, name)
        # Holding the results keeps the allocator from reusing one hot buffer.
        results: dict[int, list[Tensor]] = {}

        def call(index: int) -> None:
            results[index] = self._step(run, *self._sets[index])

        time, _ = self.time(call)
        for index, result in enumerate(results[0]):
            error, limit = _distance(result, self._expected[index]), self._limits[index]
            if not error <= limit:
                raise WrongResultError(
                    f"result {index} is wrong: error {error:.3g} (limit {limit:.3g})"
                )
        return time
