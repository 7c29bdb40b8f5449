"""Checks the choice between one kernel and two for a linear layer and its neighbours.

For each shape it times the fused kernel, cuBLASLt with a second kernel, and what
the compiler chooses. The exit status is 1 if the choice is too slow or wrong.
"""

import argparse
import itertools
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from bench import build
from bench.build import Builder, CompileError
from bench.library import CallError, WrongResultError
from bench.products.forms import FORMS, Layer
from bench.workloads import InputError

ROWS = "1,16,64,256,1000,4096,16384,65536"
DEPTHS = "128,960,4096"
WIDTHS = "128,768,1152,8192"

# Only sm_90a has the fused kernel.
PATHS = {
    "one": ("--target=sm_90a", "--schedule=product"),
    "two": ("--target=sm_90",),
    "chosen": ("--target=sm_90a",),
}
TOLERANCE = 1.05


def parse_sizes(text: str) -> list[int]:
    sizes = [int(size) for size in text.split(",")]
    if min(sizes) < 1:
        raise argparse.ArgumentTypeError("sizes must be positive")
    return sizes


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python3 -m bench.products", description=__doc__)
    add = parser.add_argument
    add("--forms", nargs="+", choices=FORMS, default=["norm"], help="default: norm")
    for name, default in ("m", ROWS), ("k", DEPTHS), ("n", WIDTHS):
        add(f"-{name}", type=parse_sizes, default=default, help="default: %(default)s")
    add("--dynamic", action="store_true", help="leave M open until the call")
    add("--compile-only", action="store_true", help="needs no GPU and no PyTorch")
    options = parser.parse_args()
    if any(size % 8 for size in options.k + options.n):
        parser.error("K and N must be multiples of 8")
    return options


def run(options: argparse.Namespace, builder: Builder) -> bool:
    sizes = itertools.product(options.forms, options.k, options.n, options.m)
    shapes = [Layer(form, m, k, n, options.dynamic) for form, k, n, m in sizes]
    texts = [shape.to_mlir() for shape in shapes]
    libraries = {
        text: [builder.program(text, *flags) for flags in PATHS.values()]
        for text in dict.fromkeys(texts)
    }
    if options.compile_only:
        built = {
            future.result() for futures in libraries.values() for future in futures
        }
        print(f"{len(built)} compiled")
        return True
    if not build.local_chip().startswith("sm_90a"):
        raise InputError("only a GPU of sm_90 has both paths")

    from bench import timing
    from bench.products.measure import LayerBench

    timer = timing.CudaTimer()
    print("form", "m", "k", "n", *PATHS, "ratio", sep="\t")
    ratios = []
    for shape, text in zip(shapes, texts, strict=True):
        bench = LayerBench(shape, timer)
        calls = [bench.load(future.result()) for future in libraries[text]]
        one, two, chosen = times = bench.time_in_turns(calls)
        ratios.append(chosen / min(one, two))
        cells = [f"{value:.2f}" for value in (*times, ratios[-1])]
        print(shape.form, *shape.get_shape("mkn"), *cells, sep="\t", flush=True)
    misses = sum(ratio > TOLERANCE for ratio in ratios)
    print(
        f"On {timer.description}, the choice is over {TOLERANCE - 1:.0%} slower for "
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
    except (
        CallError,
        CompileError,
        ImportError,
        InputError,
        OSError,
        WrongResultError,
    ) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
