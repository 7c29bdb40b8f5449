"""A process that holds a `Runner`, and runs its methods when asked to."""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import signal
import time
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

# Each process of the benchmark would otherwise start one for every core.
_COMPILE_PROCESSES = 4


class WorkerError(Exception):
    """The process has failed or run out of time, and is gone."""


@dataclass(frozen=True)
class Job:
    model: str
    train: bool
    tiny: bool
    mode: str | None

    def __str__(self) -> str:
        return f"{self.model}:train" if self.train else self.model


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


class Worker:
    def __init__(self, job: Job, backend: str, caches: Path):
        context = multiprocessing.get_context("spawn")
        self._pipe, its = context.Pipe()
        self._process = context.Process(target=_serve, args=(its, job, backend, caches))
        self._process.start()
        its.close()

    def call(self, deadline: float, method: str, *arguments: Any) -> Any:
        """`deadline` is on the monotonic clock."""
        try:
            self._pipe.send((method, arguments))
            if self._pipe.poll(max(deadline - time.monotonic(), 0)):
                return self._pipe.recv()
            problem = "ran out of time"
        except (EOFError, OSError):
            problem = "failed"
        self.close()
        raise WorkerError(problem)

    def close(self) -> None:
        if self._pipe.closed:
            return
        self._pipe.close()
        assert self._process.pid is not None
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        # It may not have its group yet.
        self._process.kill()
        self._process.join()
