"""Draws the results of a run: each workload's time over its floor."""

import argparse
import sys
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from bench import results
from bench.results import TORCH_COMPILE, Row
from bench.workloads import InputError

# What is drawn, the columns whose least time that is, and how.
SERIES = (
    ("Eager", ("eager",), "x", "#999999"),
    ("Liger-Kernel", ("liger",), "v", "#cc79a7"),
    ("cuDNN", ("cudnn",), "^", "#009e73"),
    ("torch.compile", TORCH_COMPILE, "s", "#e69f00"),
    ("NormDialect", ("ours",), "o", "#0050a0"),
)
TICKS = (1, 1.25, 1.5, 2, 3, 4, 6, 8)
INCHES_PER_ROW = 0.21


def draw(rows: list[Row]) -> Figure:
    figure = Figure(figsize=(8, 1 + INCHES_PER_ROW * len(rows)), layout="constrained")
    axes = figure.subplots()
    targets = [row.target for row in rows]
    axes.plot(targets, range(len(rows)), "|", color="black", ms=11, label="Target")
    for label, columns, marker, color in SERIES:
        points = [
            (min(value, TICKS[-1]), place)
            for place, row in enumerate(rows)
            if (value := row.ratio(columns, ("floor",)))
        ]
        if points:
            axes.plot(
                *zip(*points, strict=True), marker, color=color, ms=5, label=label
            )

    axes.set_xscale("log")
    axes.minorticks_off()
    axes.set_xticks(TICKS, [*map(str, TICKS[:-1]), f"{TICKS[-1]} or more"])
    axes.set_xlabel("Time / floor")
    axes.set_yticks(range(len(rows)), [row.id for row in rows], family="monospace")
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.grid(color="#e8e8e8")
    figure.legend(
        loc="outside upper center",
        ncols=len(SERIES) + 1,
        frameon=False,
        handletextpad=0,
        columnspacing=1,
        reverse=True,
    )
    return figure


def main() -> None:
    parser = argparse.ArgumentParser("python3 -m bench.chart", description=__doc__)
    parser.add_argument("results", type=Path, help="from the benchmark's --tsv")
    parser.add_argument("output", type=Path, help="an .svg or a .png")
    options = parser.parse_args()
    # Text stays text, and the same results give the same file.
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "norm"})
    try:
        rows = results.load(options.results)
        draw(rows).savefig(options.output, metadata={"Date": None, "Creator": None})
    except (InputError, OSError, ValueError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
