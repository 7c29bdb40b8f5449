"""A process that holds a `Runner`, and runs its methods when asked to."""

from __future__ import annotations

import contextlib
import os
import time
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from bench import turns
from bench.child import Child

# Each process of the benchmark would otherwise start one for every core.
_COMPILE_PROCESSES = 4


@dataclass(frozen=True)
class Job:
    model: str
    train: bool
    tiny: bool
    mode: str | None
    eager: bool

    @property
    def backends(self) -> tuple[str, str]:
        """The peer, and ours."""
        return ("eager", "patch") if self.eager else ("inductor", "norm")

    def __str__(self) -> str:
        return self.model + ":train" * self.train + ":eager" * self.eager


def _serve(pipe: Connection, job: Job, backend: str, caches: Path) -> None:
    # Inductor's processes then end with this one.
    os.setpgid(0, 0)
    for name in ("NORM_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"):
        os.environ[name] = str(caches / name)
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", str(_COMPILE_PROCESSES))
    from .runner import Runner

    runner = Runner(job, backend)
    with contextlib.suppress(EOFError, BrokenPipeError):
        while True:
            method, arguments = pipe.recv()
            pipe.send(getattr(runner, method)(*arguments))


class Worker(Child):
    def __init__(self, job: Job, backend: str, caches: Path):
        super().__init__(_serve, job, backend, caches)

    def call(self, deadline: float, method: str, *arguments: Any) -> Any:
        """`deadline` is on the monotonic clock."""
        with self.watched():
            self.pipe.send((method, arguments))
            return turns.receive(self.pipe, deadline - time.monotonic())
