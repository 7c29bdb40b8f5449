"""Times whole models under our backend and under Inductor. See docs/pytorch.md."""

from __future__ import annotations

import argparse
import copy
import multiprocessing
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from typing import Any

import torch

from . import zoo

BACKENDS = ("inductor", "norm")
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"

# CUDA graphs are recorded on the second call.
WARM_UP_STEPS = 3
# The backends take turns, so that a drifting clock meets both alike.
ROUNDS, STEPS_PER_ROUND = 11, 10


@dataclass(frozen=True)
class Job:
    model: str
    train: bool
    tiny: bool
    mode: str | None

    def build(self) -> zoo.Built:
        model, inputs = zoo.build(self.model, DEVICE, self.tiny)
        if self.train:
            return model.train(), inputs
        half = (x.bfloat16() if x.is_floating_point() else x for x in inputs)
        return model.eval().bfloat16(), tuple(half)

    def make_step(self, built: zoo.Built, backend: str) -> Callable[[], Any]:
        """Inference is in bf16. A training step is under autocast, with SGD."""
        model, inputs = copy.deepcopy(built[0]), built[1]
        call = torch.compile(model, backend=backend, mode=self.mode)
        optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)

        def step() -> Any:
            torch.compiler.cudagraph_mark_step_begin()
            if not self.train:
                with torch.no_grad():
                    return call(*inputs)
            optimizer.zero_grad()
            with torch.autocast(DEVICE, torch.bfloat16):
                y = call(*inputs)
            (y.float() - 1).square().mean().backward()
            optimizer.step()
            return y.detach()

        return step


def measure(step: Callable[[], Any], count: int) -> float:
    """Returns the seconds per step."""
    wait = getattr(torch, DEVICE).synchronize
    wait()
    start = time.perf_counter()
    for _ in range(count):
        step()
    wait()
    return (time.perf_counter() - start) / count


def time_first_step(job: Job, backend: str) -> float:
    return measure(job.make_step(job.build(), backend), 1)


def time_steps(job: Job) -> list[tuple[float, float]]:
    """Returns each backend's seconds per step, and its error against eager f32."""
    built = job.build()
    wide = tuple(x.float() if x.is_floating_point() else x for x in built[1])
    with torch.no_grad():
        wanted = copy.deepcopy(built[0]).float()(*wide)
    steps = [job.make_step(built, backend) for backend in BACKENDS]
    errors = [
        ((step().float() - wanted).norm() / wanted.norm()).item() for step in steps
    ]
    for step in steps:
        measure(step, WARM_UP_STEPS)
    rounds = [[measure(step, STEPS_PER_ROUND) for step in steps] for _ in range(ROUNDS)]
    times = map(statistics.median, zip(*rounds, strict=True))
    return list(zip(times, errors, strict=True))


def in_new_process(cache: str, function: Callable[..., Any], *arguments: Any) -> Any:
    for name in ("NORM_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"):
        os.environ[name] = f"{cache}/{name}"
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def run(job: Job, with_compile_times: bool) -> list[str]:
    cells = []
    with tempfile.TemporaryDirectory() as root:
        for backend in BACKENDS if with_compile_times else ():
            cache = f"{root}/{backend}"
            cold, warm = (
                in_new_process(cache, time_first_step, job, backend) for _ in range(2)
            )
            cells.append(f"{cold:.1f} / {warm:.1f}")
        theirs, ours = in_new_process(f"{root}/norm", time_steps, job)
    times = [f"{1e3 * seconds:.2f}" for seconds, _ in (theirs, ours)]
    errors = [f"{error:.1e}" for _, error in (theirs, ours)]
    return [*times, f"{theirs[0] / ours[0]:.3f}", *errors, *cells]


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python3 -m bench.models", description=__doc__
    )
    parser.add_argument("models", nargs="*", help=f"default: {', '.join(zoo.MODELS)}")
    parser.add_argument("--train", action="store_true", help="time a training step")
    parser.add_argument("--mode", help="that of torch.compile, as reduce-overhead")
    parser.add_argument("--tiny", action="store_true", help="to try the command out")
    parser.add_argument("--no-compile-times", action="store_true")
    options = parser.parse_args()
    if unknown := set(options.models) - zoo.MODELS.keys():
        parser.error(
            f"unknown model {unknown.pop()}; there are {', '.join(zoo.MODELS)}"
        )

    columns = [
        "Model",
        "Inductor, ms",
        "Ours, ms",
        "Speed-up",
        "Its error",
        "Our error",
    ]
    if not options.no_compile_times:
        columns += ["Its compile, cold / warm, s", "Ours, cold / warm, s"]
    device = torch.cuda.get_device_name() if DEVICE == "cuda" else "CPU"
    print(f"{device}, PyTorch {torch.__version__}\n")
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|", flush=True)
    for name in options.models or zoo.MODELS:
        job = Job(name, options.train, options.tiny, options.mode)
        cells = run(job, not options.no_compile_times)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
