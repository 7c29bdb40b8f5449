"""Times compiled workloads against the memory floor and PyTorch, and checks them."""

import argparse
import sys
import tempfile
from concurrent.futures import Future
from contextlib import ExitStack, closing
from pathlib import Path

from bench import build, peers, report, variants, workloads
from bench.build import Builder, CompileError
from bench.child import ChildError
from bench.report import Result
from bench.variants import Variant
from bench.worker import (
    FLOOR_SECONDS,
    OURS_SECONDS,
    PEER_SECONDS,
    Outcome,
    Request,
    Team,
    Worker,
)
from bench.workloads import InputError, Workload

MAX_ERRORS_SHOWN = 12

Libraries = dict[Variant | None, Future[Path]]


def parse_peers(text: str) -> list[str]:
    names = [] if text == "none" else text.split(",")
    for name in names:
        if name not in peers.NAMES:
            raise argparse.ArgumentTypeError(f"there is no peer '{name}'")
        if name not in peers.installed():
            raise argparse.ArgumentTypeError(
                f"the peer '{name}' is not installed; see requirements/peers.txt"
            )
    return names


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python3 -m bench", description=__doc__)
    add = parser.add_argument
    add(
        "names",
        nargs="*",
        metavar="ID_OR_FAMILY",
        help="default: the workloads that have variants, or else all",
    )
    add("--workloads", type=Path, default=workloads.DEFAULT_FILE, metavar="TSV")
    add(
        "--peers",
        type=parse_peers,
        default=",".join(peers.installed()),
        help=f"'none', or some of {','.join(peers.NAMES)} (default: those installed)",
    )
    add(
        "--jobs",
        type=int,
        default=1,
        help="processes, which compile peers side by side and take turns to measure",
    )
    add(
        "--variant",
        action="append",
        default=[],
        help="also time a schedule: 'ln_bert #norm.row<lanes = 8, vectors = {3,6}, "
        "threads = 32>', where {a,b} tries each; 'ln_train bwd #norm...' forces "
        "it on the backward function",
    )
    add(
        "--variants",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="one --variant per line",
    )
    add(
        "--fit",
        metavar="SETTINGS",
        help="time each combination of a chip's settings, as in "
        "'row-vectors={2,3}:row-warps={2,4}', and print the best",
    )
    add("--batch-invariant", action="store_true", help="also time that mode")
    add("--top", type=int, default=5, help="variants shown per workload (default: 5)")
    add("--tsv", type=Path, metavar="FILE", help="write every result here")
    add("--target", help="as for norm-compile (default: the local GPU)")
    add("--compiler", help="a norm-compile other than this tree's")
    add("--compile-only", action="store_true", help="needs no GPU and no PyTorch")
    options = parser.parse_intermixed_args()
    if options.jobs < 1:
        parser.error(f"--jobs must be at least 1, but is {options.jobs}")
    return options


def plan(options: argparse.Namespace) -> dict[Workload, list[Variant | None]]:
    """Returns the schedules to time for each workload."""
    known = workloads.load(options.workloads)
    lines = options.variant
    for path in options.variants:
        lines += path.read_text().splitlines()
    schedules = variants.parse(lines, known)
    settings = variants.expand(options.fit) if options.fit else []
    shared = [Variant(settings=each) for each in settings]
    if options.batch_invariant:
        shared.append(Variant(flags=("--batch-invariant",)))
    return {
        w: [None, *schedules.get(w.id, []), *shared]
        for w in workloads.select(known, options.names or list(schedules))
    }


def report_compilation(libraries: dict[Workload, Libraries]) -> bool:
    errors = [
        (workload.id, schedule or "default", library.exception())
        for workload, schedules in libraries.items()
        for schedule, library in schedules.items()
    ]
    failures = [entry for entry in errors if entry[2]]
    for name, schedule, error in failures:
        print(f"{name} {schedule}: {error}")
    print(f"{len(errors) - len(failures)} compiled, {len(failures)} failed")
    return not failures


def measure(
    worker: Worker,
    workload: Workload,
    libraries: Libraries,
    copy_kernel: Path | None,
    peer_names: list[str],
) -> Result:
    result = Result(workload)
    floor = Request(workload, "floor", copy_kernel)
    result.floor = worker.measure(floor, FLOOR_SECONDS)
    # Many settings give the same code, and must not differ by noise.
    outcomes: dict[bytes, Outcome] = {}
    for schedule, library in libraries.items():
        try:
            request = Request(workload, "ours", library.result())
        except CompileError as error:
            result.ours[schedule] = Outcome(error=str(error))
            continue
        if (code := library.result().read_bytes()) not in outcomes:
            outcomes[code] = worker.measure(request, OURS_SECONDS)
        result.ours[schedule] = outcomes[code]
    for peer in peer_names:
        if peers.covers(peer, workload):
            request = Request(workload, "peer", peer=peer)
            result.peers[peer] = worker.measure(request, PEER_SECONDS)
    return result


def print_results(results: list[Result], title: str, top: int) -> None:
    errors = [(r.workload.id, *error) for r in results for error in r.errors()]
    print()
    for name, what, error in errors[:MAX_ERRORS_SHOWN]:
        print(f"{name} {what}: {report.first_line(error)}")
    if errors[MAX_ERRORS_SHOWN:]:
        print(f"... and {len(errors) - MAX_ERRORS_SHOWN} more errors")
    print(title, report.table(results, top), report.summary(results), sep="\n")


def run(options: argparse.Namespace, stack: ExitStack) -> bool:
    """Returns whether the compiler's own schedules all ran and were right."""
    schedules = plan(options)
    target = options.target or ("sm_90a" if options.compile_only else None)
    target = target or build.local_chip()
    if options.compiler:
        compiler = build.find_tool(options.compiler)
    else:
        compiler = build.find_compiler()
    directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    builder = stack.enter_context(closing(Builder(compiler, target, directory)))

    on_gpu = target != "cpu" and not options.compile_only
    copy_kernel = builder.copy_kernel() if on_gpu else None
    libraries = {
        workload: {schedule: builder.workload(workload, schedule) for schedule in some}
        for workload, some in schedules.items()
    }
    if options.compile_only:
        return report_compilation(libraries)

    tsv = None
    if options.tsv:
        tsv = stack.enter_context(options.tsv.open("w", buffering=1))
        print(*report.TSV_COLUMNS, sep="\t", file=tsv)
    team = stack.enter_context(Team(on_gpu, min(options.jobs, len(libraries))))
    copy_path = copy_kernel.result() if copy_kernel else None

    def measure_one(worker: Worker, workload: Workload) -> Result:
        return measure(worker, workload, libraries[workload], copy_path, options.peers)

    results = []
    for result in team.map(measure_one, libraries):
        results.append(result)
        # A run that is cut short still leaves what it has measured.
        ratio = report.number(result.ratio(None), 3)
        print(f"{result.workload.id}: {ratio} x floor", file=sys.stderr)
        if tsv:
            tsv.writelines("\t".join(row) + "\n" for row in report.tsv_rows(result))

    print_results(results, f"Microseconds on {team.description or target}", options.top)
    if options.fit:
        print(report.best_settings(results))
    return all(result.ratio(None) for result in results)


def main() -> None:
    options = parse_arguments()
    try:
        with ExitStack() as stack:
            sys.exit(0 if run(options, stack) else 1)
    except (CompileError, InputError, OSError, ChildError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
