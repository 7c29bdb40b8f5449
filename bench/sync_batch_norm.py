"""Compares a step of norm.sync_batch_norm with one of torch.nn.SyncBatchNorm.

Start one process per rank:

    torchrun --nproc-per-node=2 -m bench.sync_batch_norm
"""

import argparse
import contextlib
import ctypes
import functools
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import torch
import torch.distributed as dist
from torch.nn.modules._functions import SyncBatchNorm as SyncBatchNormFunction

from bench import build, timing
from bench.library import NormCall, invoke

EPSILON, MOMENTUM = 1e-5, 0.1
TIMEOUT_MS = 60_000
STEPS = 10
# A rank's batch as N, C, H, W, and whether the channels lie last in memory.
SHAPES = [
    ((2, 256, 50, 68), False),
    ((32, 512, 7, 7), True),
    ((32, 64, 112, 112), True),
]

PROGRAM = """
!x = tensor<{shape}xf16>
!p = tensor<{channels}xf32>
func.func @forward(%x: !x, %comm: !norm.comm, %g: !p, %b: !p,
    %m: !p {{norm.inplace = 3}}, %v: !p {{norm.inplace = 4}}) -> (!x, !p, !p, !p, !p) {{
  %r:5 = norm.sync_batch_norm %x across(%comm) scale(%g) bias(%b) running(%m, %v)
      axes = {axes} epsilon = {epsilon:e} momentum = {momentum} unbiased
      : (!x, !norm.comm, !p, !p, !p, !p) -> (!x, !p, !p, !p, !p)
  return %r#0, %r#1, %r#2, %r#3, %r#4 : !x, !p, !p, !p, !p
}}
func.func @backward(%dy: !x, %x: !x, %comm: !norm.comm, %m: !p, %r: !p, %g: !p)
    -> (!x, !p, !p) {{
  %d:3 = norm.sync_batch_norm_grad %dy, %x across(%comm) mean(%m) rstd(%r) scale(%g)
      axes = {axes} : (!x, !x, !norm.comm, !p, !p, !p) -> (!x, !p, !p)
  return %d#0, %d#1, %d#2 : !x, !p, !p
}}
"""


class NormComm(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_size_t),
        ("rank_and_memory", ctypes.c_int32 * 3),
        ("context_and_functions", ctypes.c_void_p * 7),
    )


class Layer:
    """One rank's data, and its PyTorch module."""

    def __init__(self, x: torch.Tensor, dy: torch.Tensor) -> None:
        self.x, self.dy = x.detach().requires_grad_(), dy
        self.channels_last = not x.is_contiguous()
        dtype = torch.promote_types(x.dtype, torch.float32)
        self.module = torch.nn.SyncBatchNorm(
            x.shape[1], EPSILON, MOMENTUM, device=x.device, dtype=dtype
        )
        self.results: list[torch.Tensor] = []

    def step(self) -> None:
        m = self.module
        if dist.get_world_size() > 1:
            y = m(self.x)
        else:
            # On one rank the module would fall back to a plain batch norm.
            state = m.weight, m.bias, m.running_mean, m.running_var
            y = SyncBatchNormFunction.apply(
                self.x, *state, EPSILON, MOMENTUM, dist.group.WORLD, 1
            )
        gradients = torch.autograd.grad(y, (self.x, m.weight, m.bias), self.dy)
        self.results = [y.detach(), *gradients, m.running_mean, m.running_var]


class Compiled:
    """The same layer through the C ABI, on PyTorch's own NCCL communicator."""

    def __init__(self, layer: Layer, path: Path, stream: int) -> None:
        self._invoke = functools.partial(invoke, ctypes.CDLL(str(path)))
        self._comm = NormComm(size=ctypes.sizeof(NormComm))
        comm = ctypes.byref(self._comm)
        handle = dist.group.WORLD._get_backend(torch.device("cuda"))._comm_ptr()
        self._invoke(
            "norm_nccl_borrow",
            comm,
            ctypes.c_void_p(handle),
            ctypes.c_int64(TIMEOUT_MS),
        )

        sizes = [ctypes.c_size_t(), ctypes.c_size_t()]
        for name, size in zip(("forward", "backward"), sizes, strict=True):
            self._invoke(f"{name}_workspace_bytes", None, comm, ctypes.byref(size))
        needed = max(size.value for size in sizes)
        self._workspace = torch.empty(needed, dtype=torch.uint8, device="cuda")
        self._call = NormCall(
            ctypes.sizeof(NormCall), stream, self._workspace.data_ptr(), needed
        )

        m, x = layer.module, layer.x
        y, dx = torch.empty_like(x), torch.empty_like(x)
        self._saved = [torch.empty_like(m.weight) for _ in range(2)]
        gradients = [torch.empty_like(m.weight) for _ in range(2)]
        running = [m.running_mean.clone(), m.running_var.clone()]
        self.results = [y, dx, *gradients, *running]

        def addresses(*tensors: torch.Tensor) -> list[ctypes.c_void_p]:
            return [ctypes.c_void_p(tensor.data_ptr()) for tensor in tensors]

        self._forward = [
            *(ctypes.byref(self._call), *addresses(x), comm),
            *addresses(m.weight, m.bias, *running, y, *self._saved, *running),
        ]
        self._backward = [
            *(ctypes.byref(self._call), *addresses(layer.dy, x), comm),
            *addresses(*self._saved, m.weight, dx, *gradients),
        ]

    def step(self) -> None:
        self._invoke("forward", *self._forward)
        self._invoke("backward", *self._backward)

    def close(self) -> None:
        self._invoke("norm_comm_close", ctypes.byref(self._comm))


def make_layer(shape: tuple[int, ...], channels_last: bool) -> Layer:
    layout = torch.channels_last if channels_last else torch.contiguous_format
    x, dy = (
        torch.randn(shape, device="cuda").half().contiguous(memory_format=layout)
        for _ in range(2)
    )
    return Layer(x + dist.get_rank(), dy)


def compile_layer(compiler: str, layer: Layer, path: Path) -> Path:
    n, c, h, w = layer.x.shape
    shape = (n, h, w, c) if layer.channels_last else (n, c, h, w)
    source = path.with_suffix(".mlir")
    source.write_text(
        PROGRAM.format(
            shape="x".join(map(str, shape)),
            channels=c,
            axes=[0, 1, 2] if layer.channels_last else [0, 2, 3],
            epsilon=EPSILON,
            momentum=MOMENTUM,
        )
    )
    target = f"--target={build.local_chip()}"
    subprocess.run([compiler, source, target, "-o", path], check=True)
    return path


def count_events(step: timing.Action) -> list[int]:
    """Returns the kernels, NCCL kernels and copies of a step, and its waits."""
    with torch.profiler.profile() as profiler:
        with torch.profiler.record_function("step"):
            step()
        torch.cuda.synchronize()
    events = profiler.events()
    names = [
        event.name
        for event in events
        if event.device_type == torch.autograd.DeviceType.CUDA
        and not event.is_user_annotation
    ]
    collectives = sum(name.startswith("nccl") for name in names)
    copies = sum(name.startswith(("Memcpy", "Memset")) for name in names)
    on_host = [e for e in events if e.device_type == torch.autograd.DeviceType.CPU]
    end = next(e.time_range.end for e in on_host if e.name == "step")
    waits = sum("Synchronize" in e.name and e.time_range.start < end for e in on_host)
    return [len(names) - collectives - copies, collectives, copies, waits]


def time_steps(timer: timing.CudaTimer, step: timing.Action) -> list[float]:
    """Returns the microseconds of a step: by the clock, and inside a graph."""

    def steps() -> None:
        for _ in range(STEPS):
            step()

    samples = []
    for _ in range(timing.WARMUPS + timing.REPLAYS):
        start = time.perf_counter()
        steps()
        timer.synchronize()
        samples.append(1e6 * (time.perf_counter() - start))
    called = statistics.median(samples[timing.WARMUPS :])
    return [called / STEPS, timing.median_time(timer, timer.record(steps)) / STEPS]


def report(*cells: object) -> None:
    if dist.get_rank() == 0:
        print("|", " | ".join(map(str, cells)), "|", flush=True)


def start_table(*columns: str) -> None:
    if dist.get_rank() == 0:
        print()
    report("Batch", "", *columns)
    report(*["---"] * (len(columns) + 2))


def check(ours: Compiled, layer: Layer) -> None:
    """Compares the first step with PyTorch's in f64."""
    exact = Layer(layer.x.double(), layer.dy.double())
    exact.step()
    ours.step()
    for got, expected in zip(ours.results, exact.results, strict=True):
        # One rounding, and the error of long sums in f32.
        noise = 1e-5 * max(expected.abs().max().item(), 1)
        rounding = torch.finfo(got.dtype).eps
        torch.testing.assert_close(got.double(), expected, rtol=rounding, atol=noise)


def compare(timer: timing.CudaTimer, compiler: str, directory: Path) -> None:
    rows: list[tuple[str, str, timing.Action]] = []
    with contextlib.ExitStack() as stack:
        for shape, channels_last in SHAPES:
            name = "x".join(map(str, shape))
            layer = make_layer(shape, channels_last)
            library = compile_layer(compiler, layer, directory / f"{name}.so")
            ours = Compiled(layer, library, timer.stream)
            stack.callback(ours.close)
            check(ours, layer)
            name += " NHWC" if channels_last else " NCHW"
            rows += [(name, "NormDialect", ours.step), (name, "PyTorch", layer.step)]

        start_table("Called, us", "In a graph, us")
        for name, contender, step in rows:
            report(name, contender, *map(round, time_steps(timer, step)))
        # This comes last, since the profiler leaves every launch slower.
        start_table("Kernels", "NCCL kernels", "Copies", "Host waits")
        for name, contender, step in rows:
            report(name, contender, *count_events(step))


def join_ranks() -> None:
    gpus = torch.cuda.device_count()
    if int(os.environ["LOCAL_WORLD_SIZE"]) > gpus:
        # NCCL lets ranks share a GPU only if it takes them for separate machines.
        os.environ["NCCL_HOSTID"] = f"rank{os.environ['RANK']}"
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"]) % gpus)
    torch.cuda.set_device(device)
    dist.init_process_group("nccl", device_id=device)
    torch.manual_seed(dist.get_rank())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.parse_args()
    if "LOCAL_RANK" not in os.environ:
        parser.error("start it with torchrun")
    if not torch.cuda.is_available():
        parser.error("torch.nn.SyncBatchNorm needs a GPU")
    compiler = build.find_compiler()

    join_ranks()
    timer = timing.CudaTimer()
    if dist.get_rank() == 0:
        nccl = ".".join(map(str, torch.cuda.nccl.version()))
        print(
            f"Ranks: {dist.get_world_size()}. GPUs here: {torch.cuda.device_count()} x "
            f"{timer.description}. PyTorch {torch.__version__}, NCCL {nccl}"
        )
    with tempfile.TemporaryDirectory() as directory:
        compare(timer, compiler, Path(directory))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
