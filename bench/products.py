"""Checks the choice between one kernel and two for a linear layer with a norm.

For each shape it times the fused kernel, cuBLASLt with a second kernel, and what
the compiler chooses. The exit status is 1 if the choice is too slow or wrong.
"""

import argparse
import itertools
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from bench import build, library
from bench.build import Builder, CompileError
from bench.library import CallError, Library
from bench.workloads import InputError

if TYPE_CHECKING:
    import torch

    from bench.timing import Action

ROWS = "1,64,1000,4096,16384,131072"
DEPTHS = "64,256,1024,4096"
WIDTHS = "64,256,512,768,1024,4096"

# Only sm_90a has the fused kernel.
PATHS = {
    "one": ("--target=sm_90a", "--schedule=product"),
    "two": ("--target=sm_90",),
    "chosen": ("--target=sm_90a",),
}
TOLERANCE = 1.05

ELEMENT_BYTES = 2
ROTATED_BYTES = 400_000_000
MAX_SETS = 32
ROUNDS = 5
# Each path rests for this many times its own length, to stay off the power limit.
REST = 3
WORKSPACE_BYTES = 64 << 20
# Between the paths, in units of 2^-8 relative to 1 + |y|.
MAX_ERROR_UNITS = 64


@dataclass(frozen=True)
class Shape:
    m: int
    k: int
    n: int


def program(m: int | None, k: int, n: int, schedule: str = "") -> str:
    """Returns LayerNorm(x weight^T + offset + residual); None rows are dynamic."""
    x, y = (f"tensor<{m or '?'}x{width}xbf16>" for width in (k, n))
    w, p, s = f"tensor<{n}x{k}xbf16>", f"tensor<{n}xbf16>", f"tensor<{m or '?'}xf32>"
    maps = ", ".join(f"affine_map<(m, n, k) -> ({d})>" for d in ("m,k", "n,k", "m,n"))
    return f"""
func.func @{library.FUNCTION}(%x: {x}, %weight: {w}, %offset: {p}, %residual: {y},
    %scale: {p}, %bias: {p}) -> {y} {{
  %first = arith.constant 0 : index
  %zero = arith.constant 0.0 : bf16
  %rows = tensor.dim %x, %first : {x}
  %empty = tensor.empty({"" if m else "%rows"}) : {y}
  %zeros = linalg.fill ins(%zero : bf16) outs(%empty : {y}) -> {y}
  %product = linalg.matmul indexing_maps = [{maps}]
      ins(%x, %weight : {x}, {w}) outs(%zeros : {y}) -> {y}
  %offsets = linalg.broadcast ins(%offset : {p}) outs(%empty : {y}) dimensions = [0]
  %biased = arith.addf %product, %offsets : {y}
  %sum = arith.addf %biased, %residual : {y}
  %r:3 = norm.layer_norm %sum scale(%scale) bias(%bias) axes = [1] epsilon = 1.0e-5
      {schedule and f"{{norm.schedule = {schedule}}}"}
      : ({y}, {p}, {p}) -> ({y}, {s}, {s})
  return %r#0 : {y}
}}"""


class Stage:
    """Random buffers that all shapes share, and the timing of code on them."""

    def __init__(self, shapes: Sequence[Shape]) -> None:
        import torch

        from bench.timing import CudaTimer

        def random(elements: int) -> torch.Tensor:
            size = elements + ROTATED_BYTES // ELEMENT_BYTES
            return torch.randn(size, dtype=torch.bfloat16, device="cuda")

        self._timer = CudaTimer()
        self.description = self._timer.description
        self._x = random(max(2 * s.m * s.k for s in shapes))
        self._weight = random(max(2 * s.n * s.k for s in shapes)) / 16
        self._residual = random(max(2 * s.m * s.n for s in shapes))
        self._y = torch.empty_like(self._residual)
        self._parameters = self._x[: 3 * max(s.n for s in shapes)].view(3, -1)
        self._workspace = torch.empty(WORKSPACE_BYTES, dtype=torch.uint8, device="cuda")

    def time(self, shape: Shape, paths: list[Library], dynamic: bool) -> list[float]:
        """Returns the microseconds of each path. Their results must agree."""
        m, k, n = shape.m, shape.k, shape.n
        elements = m * k + n * k + 2 * m * n
        sets = min(max(2, ROTATED_BYTES // (elements * ELEMENT_BYTES)), MAX_SETS)
        y = self._y[: sets * m * n]
        expected = None
        replays = []
        for path in paths:
            replays.append(self._record(path, shape, sets, dynamic))
            y.fill_(float("nan"))
            replays[-1]()
            if expected is None:
                expected = y.clone()
            elif not _agree(y, expected):
                raise CallError(f"the paths disagree on {shape}")

        samples: list[list[float]] = [[] for _ in paths]
        for _ in range(ROUNDS):
            for replay, times in zip(replays, samples, strict=True):
                # The first replay hides the launch of the second.
                lengths = self._timer.time_each(replay, 2)
                times.append(lengths[-1] / sets)
                time.sleep(REST * sum(lengths) / 1e6)
        return [statistics.median(times) for times in samples]

    def _record(self, path: Library, s: Shape, sets: int, dynamic: bool) -> "Action":
        path.bind(self._timer.stream, self._workspace.data_ptr(), WORKSPACE_BYTES)
        offset, scale, bias = (row.data_ptr() for row in self._parameters)

        def call(index: int) -> None:
            def at(pool: "torch.Tensor", elements: int) -> int:
                return int(pool.data_ptr()) + index * elements * ELEMENT_BYTES

            x, weight = at(self._x, s.m * s.k), at(self._weight, s.n * s.k)
            residual, y = at(self._residual, s.m * s.n), at(self._y, s.m * s.n)
            extents = [s.m, s.m] if dynamic else []
            path.call([x, weight, offset, residual, scale, bias, y, *extents])

        def calls() -> None:
            for index in range(sets):
                call(index)

        # Loading cannot happen under capture.
        call(0)
        return self._timer.record(calls)


def _agree(actual: "torch.Tensor", expected: "torch.Tensor") -> bool:
    error = (actual - expected).abs_().div_(expected.abs().add_(1)).max().item()
    return bool(error <= MAX_ERROR_UNITS * 2**-8)


def parse_sizes(text: str) -> list[int]:
    sizes = [int(size) for size in text.split(",")]
    if min(sizes) < 1:
        raise argparse.ArgumentTypeError("sizes must be positive")
    return sizes


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python3 -m bench.products", description=__doc__)
    add = parser.add_argument
    for name, default in ("m", ROWS), ("k", DEPTHS), ("n", WIDTHS):
        add(f"-{name}", type=parse_sizes, default=default, help="default: %(default)s")
    add("--dynamic", action="store_true", help="leave M open until the call")
    add("--compile-only", action="store_true", help="needs no GPU and no PyTorch")
    options = parser.parse_args()
    if any(size % 8 for size in options.k + options.n):
        parser.error("K and N must be multiples of 8")
    return options


def compile_all(
    builder: Builder, shapes: list[Shape], dynamic: bool
) -> Iterator[list[Future[Path]]]:
    """Yields the libraries of each shape, in the order of PATHS."""
    known: dict[str, list[Future[Path]]] = {}
    for shape in shapes:
        text = program(None if dynamic else shape.m, shape.k, shape.n)
        if text not in known:
            known[text] = [builder.program(text, *flags) for flags in PATHS.values()]
        yield known[text]


def run(options: argparse.Namespace, builder: Builder) -> bool:
    sizes = itertools.product(options.k, options.n, options.m)
    shapes = [Shape(m, k, n) for k, n, m in sizes]
    libraries = list(compile_all(builder, shapes, options.dynamic))
    if options.compile_only:
        built = {future.result() for futures in libraries for future in futures}
        print(f"{len(built)} compiled")
        return True
    if build.local_chip() != "sm_90a":
        raise InputError("only a GPU of sm_90 has both paths")

    stage = Stage(shapes)
    print("m", "k", "n", *PATHS, "ratio", sep="\t")
    ratios = []
    for shape, futures in zip(shapes, libraries, strict=True):
        paths = [Library(future.result()) for future in futures]
        one, two, chosen = times = stage.time(shape, paths, options.dynamic)
        ratios.append(chosen / min(one, two))
        cells = [f"{value:.2f}" for value in (*times, ratios[-1])]
        print(shape.m, shape.k, shape.n, *cells, sep="\t", flush=True)
    misses = sum(ratio > TOLERANCE for ratio in ratios)
    print(
        f"On {stage.description}, the choice is over {TOLERANCE - 1:.0%} slower for "
        f"{misses} of {len(shapes)} shapes; the worst ratio is {max(ratios):.2f}."
    )
    return not misses


def main() -> None:
    options = parse_arguments()
    try:
        compiler = build.find_compiler()
        with (
            tempfile.TemporaryDirectory() as directory,
            closing(Builder(compiler, "sm_90a", Path(directory))) as builder,
        ):
            sys.exit(0 if run(options, builder) else 1)
    except (CallError, CompileError, ImportError, InputError, OSError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
