"""Times whole models with us and without. See docs/pytorch.md.

Each model has a process for each backend. They all compile at once, and then
take turns on the device.
"""

from __future__ import annotations

import argparse
import contextlib
import math
import signal
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from bench.child import ChildError

from .catalog import MODELS, TABLES
from .worker import Job, Worker

_SUFFIXES = {"train", "eager", "graphs"}

# The backends take turns, so that a drifting clock meets both alike.
ROUNDS, STEPS_PER_ROUND = 11, 10


class Entry:
    """One backend on one model, and what is known of it so far."""

    def __init__(self, job: Job, backend: str, root: Path, limit: float):
        self.name = f"{job}-{backend}".replace(":", "-")
        self._job, self._backend, self._caches = job, backend, root / self.name
        self._workers: list[Worker] = []
        self._limit, self._born = limit, time.monotonic()
        self._worker: Worker | None = self._start()
        self.failed = False
        self.compile_times: list[float] = []
        self.errors: Sequence[float] = ()
        self.eager_errors: Sequence[float] = ()
        self.rounds: list[tuple[float, float]] = []
        self.memory: int | None = None
        self.kernels: list[tuple[str, float, float]] = []

    def _start(self) -> Worker:
        self._workers.append(Worker(self._job, self._backend, self._caches))
        return self._workers[-1]

    def _log(self, text: str) -> None:
        age = time.monotonic() - self._born
        print(f"{age:5.0f} s  {self.name}: {text}", file=sys.stderr, flush=True)

    def _fail(self, text: str) -> None:
        self.failed = True
        self._log(text)

    def call(self, method: str, *arguments: Any, deadline: float | None = None) -> Any:
        """Returns None once the process is gone."""
        if self._worker is None:
            return None
        try:
            deadline = deadline or time.monotonic() + self._limit
            return self._worker.call(deadline, method, *arguments)
        except ChildError as error:
            self._worker = None
            return self._fail(f"{error} in `{method}`")

    def _compile_again(self, deadline: float) -> None:
        with contextlib.closing(self._start()) as worker:
            try:
                self.compile_times.append(worker.call(deadline, "time", 1)[0])
                self._log(f"compiled with full caches in {self.compile_times[1]:.1f} s")
            except ChildError as error:
                self._fail(f"{error} with full caches")

    def prepare(self, again: bool) -> None:
        """Compiles. `again` then compiles in a new process too."""
        deadline = self._born + self._limit
        if not (first := self.call("time", 1, deadline=deadline)):
            return
        self.call("release")
        self.compile_times.append(first[0])
        self._log(f"compiled in {first[0]:.1f} s")
        with ThreadPoolExecutor(1) as pool:
            second = pool.submit(self._compile_again, deadline) if again else None
            # Training in f32 takes so much memory that it must wait for its turn.
            if not self._job.train:
                self._check()
            if second:
                second.result()

    def _check(self) -> None:
        self.errors, self.eager_errors = self.call("check") or ((), ())
        self.call("release")

    def warm_up(self) -> None:
        if self._job.train:
            self._check()
        self.call("warm_up")
        self.memory = self.call("measure_memory")

    def take_turn(self) -> None:
        if times := self.call("time", STEPS_PER_ROUND):
            self.rounds.append(times)

    def get_medians(self) -> list[float]:
        return [statistics.median(times) for times in zip(*self.rounds, strict=True)]

    def get_busy_time(self) -> float:
        """Returns the milliseconds in which a kernel ran. Dependent ones overlap."""
        busy, end = 0.0, -math.inf
        for _, start, length in self.kernels:
            busy += max(start + length - max(start, end), 0)
            end = max(end, start + length)
        return busy / 1e3

    def profile(self) -> None:
        self.kernels = self.call("profile") or []
        self.call("release")

    def save_profile(self, directory: Path) -> None:
        lines = (
            f"{start - self.kernels[0][1]:.1f}\t{length:.1f}\t{name}\n"
            for name, start, length in self.kernels
        )
        text = "start_us\tlength_us\tkernel\n" + "".join(lines)
        (directory / f"{self.name}.tsv").write_text(text)
        if code := self.call("get_code"):
            (directory / f"{self.name}.py").write_text(code)

    def close(self) -> None:
        for worker in self._workers:
            worker.close()


def at_once(entries: Sequence[Entry], action: Callable[[Entry], Any]) -> None:
    pool = ThreadPoolExecutor(len(entries))
    try:
        list(pool.map(action, entries))
    finally:
        # After an interrupt, the threads end when their processes do.
        pool.shutdown(wait=False)


def _join(numbers: Sequence[float], spec: str) -> str:
    return " / ".join(format(number, spec) for number in numbers) or "-"


COLUMNS = (
    *("Model", "Peer's GPU time, ms", "Ours, ms", "Speed-up"),
    *("Its wall time, ms", "Ours, ms", "Speed-up", "Its host, ms", "Our host, ms"),
    *("Its peak, MB", "Ours, MB", "Eager's error", "Its error", "Our error"),
    *("Its compile, cold / warm, s", "Ours, cold / warm, s"),
)


def _compare(theirs: float | None, ours: float | None) -> list[str]:
    cells = [f"{time:.2f}" if time else "-" for time in (theirs, ours)]
    return [*cells, f"{theirs / ours:.3f}" if theirs and ours else "-"]


def format_row(job: Job, pair: Sequence[Entry]) -> str:
    medians = [[1e3 * time for time in entry.get_medians()] for entry in pair]
    cells = [
        str(job),
        *_compare(*(entry.get_busy_time() for entry in pair)),
        *_compare(*(times[0] if times else None for times in medians)),
        *(_join(times[1:], ".2f") for times in medians),
        *(f"{entry.memory / 1e6:.0f}" if entry.memory else "-" for entry in pair),
        _join(pair[0].eager_errors or pair[1].eager_errors, ".1e"),
        *(_join(entry.errors, ".1e") for entry in pair),
        *(_join(entry.compile_times, ".0f") for entry in pair),
    ]
    return f"| {' | '.join(cells)} |"


def run(pairs: dict[Job, list[Entry]], options: argparse.Namespace) -> None:
    entries = [entry for pair in pairs.values() for entry in pair]
    at_once(entries, lambda entry: entry.prepare(not options.no_compile_times))
    descriptions = (entry.call("describe") for entry in entries)
    print(next(filter(None, descriptions), "No model has compiled"), end="\n\n")
    for pair in pairs.values():
        for entry in pair:
            entry.warm_up()
        for entry in ROUNDS * pair:
            entry.take_turn()
        for entry in pair:
            entry.call("release")
    # The profiler takes seconds to start, and slows a process from then on.
    at_once(entries, lambda entry: entry.call("start_profiler"))
    print(f"| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|")
    for job, pair in pairs.items():
        for entry in pair:
            entry.profile()
        print(format_row(job, pair), flush=True)
    if options.profiles:
        options.profiles.mkdir(parents=True, exist_ok=True)
        for entry in entries:
            entry.save_profile(options.profiles)


def parse_arguments() -> tuple[list[Job], argparse.Namespace]:
    parser = argparse.ArgumentParser(
        prog="python3 -m bench.models", description=__doc__
    )
    add = parser.add_argument
    add(
        "models",
        nargs="*",
        default=["classic"],
        help=(
            f"tables ({', '.join(TABLES)}; default: classic), or models, each with any"
            " of :train, :graphs for CUDA graphs and :eager for patch against eager"
        ),
    )
    add("--train", action="store_true", help="time a training step of each")
    add("--mode", help="that of torch.compile, as reduce-overhead")
    add("--tiny", action="store_true", help="to try the command out")
    add("--no-compile-times", action="store_true", help="compile only once")
    add("--limit", type=float, default=1800, help="seconds that a model may compile")
    add("--profiles", type=Path, help="a directory for each step's kernels and code")
    options = parser.parse_args()
    jobs = []
    for name in (name for each in options.models for name in TABLES.get(each, [each])):
        model, *suffixes = name.split(":")
        if model not in MODELS or not _SUFFIXES.issuperset(suffixes):
            parser.error(f"unknown model {name}; there are {', '.join(MODELS)}")
        train = options.train or "train" in suffixes
        mode = "reduce-overhead" if "graphs" in suffixes else options.mode
        jobs.append(Job(model, train, options.tiny, mode, "eager" in suffixes))
    return list(dict.fromkeys(jobs)), options


def _terminate(number: int, frame: Any) -> None:
    """The workers have process groups of their own, so we must live to end them."""
    signal.signal(number, signal.SIG_IGN)
    sys.exit(128 + number)


def main() -> None:
    jobs, options = parse_arguments()
    signal.signal(signal.SIGTERM, _terminate)
    with contextlib.ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory()))

        def start(job: Job, backend: str) -> Entry:
            entry = Entry(job, backend, root, options.limit)
            return stack.enter_context(contextlib.closing(entry))

        pairs = {job: [start(job, backend) for backend in job.backends] for job in jobs}
        run(pairs, options)
    sys.exit(any(entry.failed for pair in pairs.values() for entry in pair))
