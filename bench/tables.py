"""Prints the results of a run as Markdown: means, losses and every workload."""

import argparse
import statistics
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from bench import results, workloads
from bench.peers import NAMES as PEERS
from bench.report import number
from bench.results import TORCH_COMPILE, Row
from bench.workloads import InputError, Workload

OURS, FLOOR = ("ours",), ("floor",)
FAMILIES = {
    "row": "LayerNorm, RMSNorm",
    "group": "GroupNorm",
    "batch": "BatchNorm",
    "lrn": "LRN",
    "gemm": "Linear + LayerNorm",
}
SPEEDUPS = {
    "Speed-up over the best peer": PEERS,
    "Over `torch.compile`": TORCH_COMPILE,
    "Over eager": ("eager",),
}
PEER_COLUMNS = {
    "`torch.compile`": TORCH_COMPILE,
    "cuDNN": ("cudnn",),
    "Liger": ("liger",),
    "Eager": ("eager",),
}

Run = dict[Workload, Row]


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    head, *body = ("| " + " | ".join(cells) + " |" for cells in (header, *rows))
    return "\n".join([head, "|---" * len(header) + "|", *body])


def describe(w: Workload) -> list[str]:
    words = [w.shape_text, w.dtype]
    if not w.normalizes_rows and len(w.shape) > 2:
        words.append("nhwc" if w.channels_last else "nchw")
    return [f"`{w.id}`", " ".join(words)]


def microseconds(time: float | None) -> str:
    return number(time, 2 if time and time < 10 else 1)


def mean(ratios: list[float | None], more_is_worse: bool) -> str:
    """Returns the geometric mean and the worst, and says if some are missing."""
    known = [ratio for ratio in ratios if ratio]
    if not known:
        return "-"
    worst = max(known) if more_is_worse else min(known)
    text = f"{statistics.geometric_mean(known):.2f} ({worst:.2f})"
    return text if len(known) == len(ratios) else f"{text}, of {len(known)}"


def means(run: Run) -> str:
    families: dict[str, list[Row]] = {}
    for w, row in run.items():
        families.setdefault(FAMILIES.get(w.family, w.family), []).append(row)
    lines = [
        [
            f"{name} ({len(rows)})",
            mean([row.ratio(OURS, FLOOR) for row in rows], more_is_worse=True),
            *(
                mean([row.ratio(peers, OURS) for row in rows], more_is_worse=False)
                for peers in SPEEDUPS.values()
            ),
        ]
        for name, rows in [*families.items(), ("All", list(run.values()))]
    ]
    return markdown(["Workloads", "Time / floor", *SPEEDUPS], lines)


def losses(run: Run) -> str:
    """Lists where we failed or a peer is faster, the worst first."""
    lost = {}
    for w, row in run.items():
        if "ours" not in row.times:
            lost[w] = float("inf"), ["failed", "-"]
        elif (ratio := row.ratio(OURS, PEERS)) and ratio > 1:
            best = next(p for p in PEERS if row.times.get(p) == row.least(PEERS))
            lost[w] = ratio, [number(ratio, 3), best]
    lines = [
        [*describe(w), w.op, ",".join(w.fused) or "-", w.passes, *lost[w][1]]
        for w in sorted(lost, key=lambda w: -lost[w][0])
    ]
    header = ["Workload", "Shape", "Op", "Fused", "Pass", "Ours / peer", "Peer"]
    return markdown(header, lines)


def times(run: Run) -> str:
    lines = [
        [
            *describe(w),
            *(microseconds(row.least(names)) for names in (OURS, FLOOR)),
            number(row.ratio(OURS, FLOOR), 3),
            number(row.target),
            *(microseconds(row.least(names)) for names in PEER_COLUMNS.values()),
        ]
        for w, row in run.items()
    ]
    header = ["Workload", "Shape", "Ours", "Floor", "Ratio", "Target", *PEER_COLUMNS]
    return markdown(header, lines)


def main() -> None:
    parser = argparse.ArgumentParser("python3 -m bench.tables", description=__doc__)
    add = parser.add_argument
    add("results", type=Path, help="from the benchmark's --tsv")
    add("--workloads", type=Path, default=workloads.DEFAULT_FILE, metavar="TSV")
    add("--min-mb", type=float, default=0, help="leave out workloads that move less")
    options = parser.parse_args()
    try:
        rows = {row.id: row for row in results.load(options.results)}
        wanted = [
            w
            for w in workloads.load(options.workloads)
            if sum(f.compulsory_bytes for f in w.functions) >= options.min_mb * 1e6
        ]
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
    run = {w: rows[w.id] for w in wanted if w.id in rows}
    if not run:
        sys.exit(f"error: {options.results} has no workload of {options.workloads}")
    print(
        f"The run has {len(run)} of the {len(wanted)} workloads.",
        "Geometric means, and in brackets the worst:",
        means(run),
        "Where we lose:",
        losses(run),
        "Microseconds:",
        times(run),
        sep="\n\n",
    )


if __name__ == "__main__":
    main()
