"""Times chains under our backend, against the memory floor and Inductor."""

import argparse
import sys
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import geometric_mean

from bench import build, report
from bench.chains import table
from bench.chains.table import Chain
from bench.child import ChildError
from bench.worker import FLOOR_SECONDS, PEER_SECONDS, Request, Team, Worker
from bench.workloads import InputError

INDUCTORS = ("inductor", "inductor_tuned")
COLUMNS = ("floor", "eager", *INDUCTORS, "invariant", "norm")

Times = dict[str, float]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python3 -m bench.chains", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="ID_OR_FAMILY", help="default: all")
    add("--chains", type=Path, default=table.DEFAULT_FILE, metavar="TSV")
    add(
        "--peers",
        nargs="*",
        choices=COLUMNS[1:-1],
        default=INDUCTORS,
        help="default: both modes of Inductor. `invariant` is our batch-invariant mode",
    )
    add("--jobs", type=int, default=1, help="processes, which take turns to measure")
    add("--cpu", action="store_true", help="run on the CPU, to try a table out")
    options = parser.parse_args()
    if options.jobs < 1:
        parser.error(f"--jobs must be at least 1, but is {options.jobs}")
    return options


def find_ratios(chain: Chain, times: Times) -> Times:
    """Leaves out those for which a time is missing."""
    ratios = {"target": chain.target}
    if "norm" in times and "floor" in times:
        ratios["over_floor"] = times["norm"] / times["floor"]
    if "norm" in times and (peers := [times[n] for n in INDUCTORS if n in times]):
        ratios["speed_up"] = min(peers) / times["norm"]
    return ratios


def print_row(name: str, values: Times) -> None:
    names = (*COLUMNS, "over_floor", "target", "speed_up")
    print(name, *(report.number(values.get(n), 2) for n in names), sep="\t", flush=True)


def print_means(ratios: dict[Chain, Times]) -> None:
    """A family with a gap gets no mean."""
    for family in (*dict.fromkeys(chain.family for chain in ratios), "all"):
        rows = [ratios[chain] for chain in ratios if family in (chain.family, "all")]
        shared = [name for name in rows[0] if all(name in row for row in rows)]
        print_row(family, {n: geometric_mean(row[n] for row in rows) for n in shared})


def run(options: argparse.Namespace, stack: ExitStack) -> bool:
    """Returns whether our backend ran every chain, with right results."""
    chains = table.load(options.chains, options.names)
    if not chains:
        raise InputError(f"{options.chains} has no chains")
    team = stack.enter_context(Team(not options.cpu, min(options.jobs, len(chains))))
    copy_kernel = None
    if not options.cpu:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        builder = stack.enter_context(closing(build.Builder("", "", directory)))
        copy_kernel = builder.copy_kernel().result()

    def measure(worker: Worker, chain: Chain) -> Times:
        floor = Request(chain, "floor", copy_kernel)
        outcomes = {"floor": worker.measure(floor, FLOOR_SECONDS)}
        for name in ("norm", *options.peers):
            outcomes[name] = worker.measure(
                Request(chain, "peer", peer=name), PEER_SECONDS
            )
        for name, outcome in outcomes.items():
            if outcome.error:
                line = report.first_line(outcome.error)
                print(f"{chain.id} {name}: {line}", file=sys.stderr)
        return {n: o.microseconds for n, o in outcomes.items() if o.microseconds}

    print("id", *COLUMNS, "over_floor", "target", "speed_up", sep="\t")
    ratios = {}
    for chain, times in zip(chains, team.map(measure, chains), strict=True):
        ratios[chain] = find_ratios(chain, times)
        print_row(chain.id, times | ratios[chain])
    print_means(ratios)
    print(f"Microseconds on {team.description}", file=sys.stderr)
    return all("over_floor" in row for row in ratios.values())


def main() -> None:
    options = parse_arguments()
    try:
        with ExitStack() as stack:
            sys.exit(0 if run(options, stack) else 1)
    except (build.CompileError, InputError, OSError, UnicodeError, ChildError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
