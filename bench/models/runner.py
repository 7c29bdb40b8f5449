"""One model under one backend, as a worker process runs it."""

from __future__ import annotations

import contextlib
import copy
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import norm_dialect
import torch
from torch._inductor.codecache import PyCodeCache

from . import catalog
from .worker import Job

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
_ACTIVITY = getattr(torch.profiler.ProfilerActivity, DEVICE.upper())

# CUDA graphs are recorded on the second call.
_WARM_UP_STEPS = 3


def _convert(inputs: tuple[Any, ...], dtype: torch.dtype) -> tuple[Any, ...]:
    return tuple(x.to(dtype) if x.is_floating_point() else x for x in inputs)


def _distance(got: list[Any], wanted: list[Any]) -> float:
    """Returns the relative error in the 2-norm, over all the tensors."""
    pairs = zip(got, wanted, strict=True)
    errors = torch.stack([(a.float() - b).norm() for a, b in pairs])
    return (errors.norm() / torch.stack([b.norm() for b in wanted]).norm()).item()


class Runner:
    """Inference is in bf16. A training step is under autocast, with SGD."""

    def __init__(self, job: Job, backend: str):
        self._train = job.train
        model, inputs = catalog.build(job.model, DEVICE, job.tiny)
        if not job.train:
            model, inputs = model.bfloat16(), _convert(inputs, torch.bfloat16)
        self._model, self._inputs = model.train(job.train), inputs
        if backend == "patch":
            self._compiled = norm_dialect.patch(model)
        elif backend == "eager":
            self._compiled = model
        else:
            self._compiled = torch.compile(model, backend=backend, mode=job.mode)
        self._optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)

    def _run(self, call: Callable[..., Any], wide: bool = False) -> Any:
        """Runs forward, and backward in training. `wide` is for a model in f32."""
        torch.compiler.cudagraph_mark_step_begin()
        inputs = _convert(self._inputs, torch.float32) if wide else self._inputs
        if not self._train:
            with torch.no_grad():
                return call(*inputs)
        with torch.autocast(DEVICE, torch.bfloat16, enabled=not wide):
            y = call(*inputs)
        (y.float() - 1).square().mean().backward()
        return y.detach()

    def _step(self) -> None:
        self._run(self._compiled)
        if self._train:
            self._optimizer.step()
            self._optimizer.zero_grad()

    def time(self, steps: int) -> tuple[float, float]:
        """Returns the seconds per step, and those until the host had queued it."""
        wait = getattr(torch, DEVICE).synchronize
        wait()
        start = time.perf_counter()
        self._step()
        queued = time.perf_counter() - start
        for _ in range(steps - 1):
            self._step()
        wait()
        return (time.perf_counter() - start) / steps, queued

    def _collect(
        self, model: Any, call: Callable[..., Any], wide: bool = False
    ) -> list[list[Any]]:
        """Returns the output, and in training the gradients."""
        y = self._run(call, wide).clone()
        grads = [p.grad.clone() for p in model.parameters() if p.grad is not None]
        model.zero_grad()
        return [[y], grads] if self._train else [[y]]

    def check(self) -> tuple[list[float], list[float]]:
        """Returns the errors against eager in f32: the backend's, and eager's own."""
        twin = norm_dialect.unpatch(copy.deepcopy(self._model))
        eager = []
        # The CPU has no LRN in bf16.
        with contextlib.suppress(NotImplementedError):
            eager = self._collect(twin, twin)
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            wanted = self._collect(twin.float(), twin, wide=True)
        got = self._collect(self._model, self._compiled)
        return list(map(_distance, got, wanted)), list(map(_distance, eager, wanted))

    def warm_up(self) -> None:
        self.time(_WARM_UP_STEPS)

    def measure_memory(self) -> int | None:
        """Returns the most bytes that a step holds on a GPU, with the model's."""
        if DEVICE != "cuda":
            return None
        torch.cuda.reset_peak_memory_stats()
        self.time(1)
        return torch.cuda.max_memory_allocated()

    def release(self) -> None:
        """Leaves the GPU's memory to the other processes."""
        torch.cuda.empty_cache()

    def start_profiler(self) -> None:
        with torch.profiler.profile(activities=[_ACTIVITY]):
            torch.zeros(1, device=DEVICE)

    def profile(self) -> list[tuple[str, float, float]]:
        """Returns the kernels of a step, with their starts and lengths in us."""
        self.warm_up()
        with torch.profiler.profile(activities=[_ACTIVITY]) as profile:
            self.time(1)
        device = getattr(torch.autograd.DeviceType, DEVICE.upper())
        events = [
            event
            for event in profile.events()
            if event.device_type == device
            and not (event.cpu_parent or event.is_user_annotation)
        ]
        events.sort(key=lambda event: event.time_range.start)
        return [(e.name, e.time_range.start, e.time_range.elapsed_us()) for e in events]

    def get_code(self) -> str:
        """Returns what Inductor wrote for the graphs."""
        graphs = (module for module in PyCodeCache.modules if hasattr(module, "call"))
        return "\n".join(Path(module.__file__).read_text() for module in graphs)

    def describe(self) -> str:
        device = torch.cuda.get_device_name() if DEVICE == "cuda" else "CPU"
        return f"{device}, PyTorch {torch.__version__}"
