"""Times the workloads on the CPU against PyTorch's eager ops, and checks them."""

import argparse
import ctypes
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import wait
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch

from bench import build, library, programs, workloads
from bench.build import Builder, CompileError
from bench.library import CallError, WrongResultError
from bench.measure import Bench
from bench.peers import pytorch
from bench.timing import CpuTimer
from bench.workloads import InputError, Workload

# The two sides take turns. A turn has enough calls to last this long, so that
# the threads of the other side have gone to sleep for most of it.
TURN_SECONDS = 0.05
TURNS = 5

Clock = Callable[[], float]
CLOCKS: dict[str, Clock] = {"wall": time.perf_counter, "thread": time.thread_time}


@dataclass(frozen=True)
class Row:
    workload: Workload
    threads: int
    ours: float
    eager: float


def _keep_freed_memory() -> None:
    """Spares PyTorch the page faults of fresh outputs, which we do not have."""
    trim_threshold, mmap_max = -1, -4  # glibc's M_TRIM_THRESHOLD and M_MMAP_MAX
    libc = ctypes.CDLL(None)
    libc.mallopt(trim_threshold, -1)
    libc.mallopt(mmap_max, 0)


def _time_turn(call: Callable[[int], object], clock: Clock) -> float:
    """Returns the median time of a call, on two sets of buffers in turn."""
    times: list[float] = []
    while sum(times) < TURN_SECONDS:
        start = clock()
        call(len(times) % 2)
        times.append(clock() - start)
    return statistics.median(times)


def _forward(w: Workload, tensors: pytorch.Tensors) -> pytorch.Tensors:
    if w.op != "lrn" or w.dtype == w.compute_type:
        return pytorch.forward(w, tensors)
    # On the CPU, PyTorch has no LRN of a half type.
    x = tensors["x"]
    return {"y": pytorch.forward(w, {"x": x.float()})["y"].to(x.dtype)}


class CpuBench(Bench):
    def __init__(self, workload: Workload, path: Path) -> None:
        super().__init__(workload, CpuTimer())
        self._calls = [self._load(path, function) for function in workload.functions]
        self._set_threads = ctypes.CDLL(str(path)).norm_set_num_threads
        self._first: pytorch.Tensors = {}

    def _ours(self, index: int) -> None:
        for call in self._calls:
            call(index)

    def _eager(self, index: int) -> None:
        w, inputs = self.workload, {key: self.sets[index][key] for key in self.inputs}
        pytorch.step(w, inputs, partial(_forward, w))

    def _verify(self) -> None:
        self._reset()
        # Only running statistics depend on the number of calls.
        for _ in range(self.rounds if self.workload.op == "batch_norm_train" else 1):
            self._ours(0)
        if not self._first:
            self._check(self.sets[0])
            self._first = {name: self.sets[0][name].clone() for name in self.expected}
        for name, first in self._first.items():
            if not torch.equal(self.sets[0][name], first):
                raise WrongResultError(f"'{name}' depends on the number of threads")

    def measure(self, threads: int, turns: int, clock: Clock) -> Row:
        torch.set_num_threads(threads)
        self._set_threads(threads)
        self._verify()
        pairs = [
            (_time_turn(self._ours, clock), _time_turn(self._eager, clock))
            for _ in range(turns)
        ]
        ours, eager = map(min, zip(*pairs, strict=True))
        return Row(self.workload, threads, ours, eager)


def _print_row(row: Row) -> None:
    shape = "x".join(map(str, row.workload.shape))
    print(
        f"{row.workload.id:18} {shape:18} {row.threads:7} {1e3 * row.ours:10.3f}"
        f" {1e3 * row.eager:10.3f} {row.eager / row.ours:8.2f}",
        flush=True,
    )


def _print_means(rows: list[Row]) -> None:
    print("\nSpeed-up by geometric mean")
    for threads in dict.fromkeys(row.threads for row in rows):
        ratios: dict[str, list[float]] = {}
        for row in rows:
            if row.threads == threads:
                ratios.setdefault(row.workload.family, []).append(row.eager / row.ours)
        ratios["all"] = [ratio for family in ratios.values() for ratio in family]
        means = (
            f"{family} ({len(values)}) {statistics.geometric_mean(values):.2f}"
            for family, values in ratios.items()
        )
        print(f"threads = {threads}: {', '.join(means)}")


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a positive number")
    return int(text)


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python3 -m bench.cpu", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="ID_OR_FAMILY")
    add("--workloads", type=Path, default=workloads.DEFAULT_FILE)
    add(
        "--threads",
        type=lambda text: [_count(count) for count in text.split(",")],
        default=sorted({1, len(os.sched_getaffinity(0))}),
        help="a list of counts; by default 1, and all processors",
    )
    add("--divide", type=_count, default=1, help="divides each batch by this")
    add("--turns", type=_count, default=TURNS, help="of which the fastest counts")
    add(
        "--clock",
        choices=CLOCKS,
        default="wall",
        help="'thread' leaves out other programs' time, and needs --threads=1",
    )
    add("--host-cpu", default="native", help="for norm-compile; empty for its default")
    add("--compiler", help="the path of norm-compile")
    options = parser.parse_args()
    if options.clock == "thread" and options.threads != [1]:
        parser.error("--clock=thread needs --threads=1")
    return options


def _run(options: argparse.Namespace, directory: Path) -> bool:
    """Returns whether every workload ran, and was right."""
    chosen = [
        w.with_batch(max(w.shape[0] // options.divide, 1))
        for w in workloads.select(workloads.load(options.workloads), options.names)
    ]
    compiler = build.find_compiler(options.compiler or "norm-compile")
    flags = "--target=cpu", f"--host-cpu={options.host_cpu}"
    with closing(Builder(compiler, "cpu", directory)) as builder:
        builds = [
            builder.program(programs.to_mlir(w, name=library.FUNCTION), *flags)
            for w in chosen
        ]
        # Nothing is timed while a compiler runs.
        wait(builds)

    _keep_freed_memory()
    print(f"Milliseconds, against PyTorch {torch.__version__}")
    print(f"{'id':18} {'shape':18} threads {'ours':>10} {'eager':>10} speed-up")
    rows = []
    for w, built in zip(chosen, builds, strict=True):
        try:
            bench = CpuBench(w, built.result())
            for threads in options.threads:
                row = bench.measure(threads, options.turns, CLOCKS[options.clock])
                rows.append(row)
                _print_row(row)
            del bench
        except (CallError, CompileError, WrongResultError) as error:
            print(f"{w.id:18} failed: {error}", flush=True)
    _print_means(rows)
    return len(rows) == len(chosen) * len(options.threads)


def main() -> None:
    options = _parse_arguments()
    try:
        with tempfile.TemporaryDirectory() as directory:
            sys.exit(0 if _run(options, Path(directory)) else 1)
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
