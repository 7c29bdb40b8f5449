"""Results as a table for reading and as a TSV file."""

import statistics
from dataclasses import dataclass, field

from bench.peers import NAMES as PEERS
from bench.variants import Variant
from bench.worker import Outcome
from bench.workloads import Workload

TSV_COLUMNS = (
    *("id", "schedule", "ours", "floor", "ratio", "target"),
    *(*PEERS, "error", "forward", "backward"),
)
WORST_NAMED = 3


@dataclass
class Result:
    workload: Workload
    floor: Outcome = field(default_factory=Outcome)
    # By schedule; None is the compiler's own choice.
    ours: dict[Variant | None, Outcome] = field(default_factory=dict)
    peers: dict[str, Outcome] = field(default_factory=dict)

    def ratio(self, schedule: Variant | None) -> float | None:
        ours, floor = self.ours[schedule].microseconds, self.floor.microseconds
        return ours / floor if ours and floor else None

    def best_peer(self) -> tuple[float, str] | None:
        times = [(o.microseconds, n) for n, o in self.peers.items() if o.microseconds]
        return min(times, default=None)

    def errors(self) -> list[tuple[str, str]]:
        outcomes = {"floor": self.floor, **self.peers}
        outcomes |= {str(schedule or "ours"): o for schedule, o in self.ours.items()}
        return [(name, o.error) for name, o in outcomes.items() if o.error]


def number(value: float | None, digits: int = 2) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def first_line(text: str) -> str:
    return text.partition("\n")[0]


def tsv_rows(result: Result) -> list[list[str]]:
    return [
        [
            result.workload.id,
            str(schedule or "default"),
            number(ours.microseconds),
            number(result.floor.microseconds),
            number(result.ratio(schedule), 3),
            number(result.workload.target),
            *(number(result.peers.get(p, Outcome()).microseconds) for p in PEERS),
            first_line(ours.error or result.floor.error) or "-",
            *map(number, ours.apart or (None, None)),
        ]
        for schedule, ours in result.ours.items()
    ]


def _row(result: Result, schedule: Variant | None) -> list[str]:
    workload = result.workload
    ratio = result.ratio(schedule)
    verdict = "FAIL" if ratio is None else "yes" if ratio <= workload.target else "no"
    note = str(schedule or "")
    if not schedule and (best := result.best_peer()):
        note = f"{best[0]:.1f} {best[1]}"
    if apart := result.ours[schedule].apart:
        note += f"{' ' if note else ''}(fwd {apart[0]:.1f}, bwd {apart[1]:.1f})"
    return [
        "" if schedule else workload.id,
        number(result.ours[schedule].microseconds),
        number(result.floor.microseconds),
        number(ratio, 3),
        number(workload.target),
        verdict,
        note,
    ]


def table(results: list[Result], top: int) -> str:
    """Lists each workload with its `top` fastest variants, in microseconds."""
    rows = [["id", "ours", "floor", "ratio", "target", "met", "best peer, or variant"]]
    for result in results:
        variants = sorted(
            (outcome.microseconds, schedule)
            for schedule, outcome in result.ours.items()
            if schedule and outcome.microseconds
        )
        rows.append(_row(result, None))
        rows += [_row(result, schedule) for _, schedule in variants[:top]]

    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for name, *figures, note in rows:
        cells = map(str.rjust, figures, widths[1:])
        lines.append("  ".join([name.ljust(widths[0]), *cells, note]).rstrip())
    return "\n".join(lines)


def summary(results: list[Result]) -> str:
    ratios = [(ratio, r.workload.target) for r in results if (ratio := r.ratio(None))]
    met = sum(ratio <= target for ratio, target in ratios)
    text = f"{met} of {len(results)} targets met."
    if ratios:
        mean = statistics.geometric_mean(ratio for ratio, _ in ratios)
        text += f" Ours / floor: {mean:.3f} (geometric mean of {len(ratios)})."
    speedups = [
        (best[0] / ours, r.workload.id)
        for r in results
        if (best := r.best_peer()) and (ours := r.ours[None].microseconds)
    ]
    if speedups:
        mean = statistics.geometric_mean(speedup for speedup, _ in speedups)
        worst = (f"{s:.3f} on {name}" for s, name in sorted(speedups)[:WORST_NAMED])
        text += f" Best peer / ours: {mean:.3f} (of {len(speedups)}), "
        text += f"at worst {', '.join(worst)}."
    return text


def best_settings(results: list[Result]) -> str:
    """Ranks the chip's settings that ran on every workload, the fastest last."""
    rows = []
    for variant in results[0].ours:
        ratios = [r.ratio(variant) for r in results if variant in r.ours]
        if variant and variant.settings and all(ratios):
            mean = statistics.geometric_mean(filter(None, ratios))
            rows.append(f"{mean:9.4f} x floor  {variant}")
    return "\n".join(sorted(rows, reverse=True))
