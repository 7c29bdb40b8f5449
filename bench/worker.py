"""Measures in a child process, since a device fault ruins the process it hits."""

import queue
import traceback
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Literal, TypeVar

from bench import turns
from bench.chains.table import Chain
from bench.child import Child, ChildError
from bench.workloads import Workload

START_SECONDS = 180
# How long to wait before taking a measurement for hung. A floor includes making
# the data and the reference, and a peer includes torch.compile.
FLOOR_SECONDS = 120
OURS_SECONDS = 20
PEER_SECONDS = 600
# A restart takes seconds, and faults that go on usually have one cause.
MAX_FAULTS = 3

Item = TypeVar("Item")
Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Request:
    workload: Workload | Chain
    kind: Literal["floor", "ours", "peer"]
    library: Path | None = None  # the copy kernel's, or the workload's
    peer: str = ""


@dataclass(frozen=True)
class Outcome:
    microseconds: float | None = None
    error: str = ""
    # With a backward function: the time of each function on its own.
    apart: tuple[float, ...] = ()


def _serve(connection: Connection, on_gpu: bool) -> None:
    """Sends a description of the device, then one reply per request."""
    try:
        import torch

        # Autograd would import this in a turn, while the others wait.
        import torch.fx.experimental.symbolic_shapes

        from bench import library, measure, timing

        timer = timing.CudaTimer() if on_gpu else timing.CpuTimer()
    except Exception as error:
        connection.send(ChildError(f"cannot start PyTorch: {error}"))
        return
    torch.set_grad_enabled(False)
    turns.ask_through(connection)
    connection.send(f"{timer.description}, PyTorch {torch.__version__}")

    bench: Any = None
    while request := connection.recv():
        usable = True
        try:
            if not bench or bench.workload != request.workload:
                bench = None
                timer.release_memory()
                if isinstance(request.workload, Chain):
                    from bench.chains.measure import ChainBench

                    bench = ChainBench(request.workload, timer)
                else:
                    bench = measure.Bench(request.workload, timer)
            if request.kind == "floor":
                outcome = Outcome(bench.floor(request.library))
            elif request.kind == "ours":
                time, apart = bench.ours(request.library)
                outcome = Outcome(time, apart=apart)
            else:
                outcome = Outcome(bench.peer(request.peer))
        except Exception as error:
            outcome = Outcome(error=str(error).strip() or repr(error))
            if not isinstance(error, library.CallError | library.WrongResultError):
                traceback.print_exc(limit=-4)
            try:
                timer.synchronize()
            except RuntimeError:
                usable = False
        # A peer's graph has a pool of its own, which other processes cannot use.
        if usable and request.kind == "peer":
            timer.release_memory()
        connection.send((outcome, usable))


class Worker:
    def __init__(self, on_gpu: bool, device: turns.Device) -> None:
        """Workers that share `device` take turns to measure."""
        self._on_gpu = on_gpu
        self._device = device
        self._faults, self._ready = 0, False
        self.description = ""
        self._start()

    def measure(self, request: Request, seconds: float) -> Outcome:
        if self._faults == MAX_FAULTS:
            return Outcome(error=f"not run after {MAX_FAULTS} faults")
        if not self._ready:
            with self._child.watched():
                greeting = turns.receive(self._child.pipe, START_SECONDS)
            if isinstance(greeting, ChildError):
                raise greeting
            self.description, self._ready = greeting, True
        try:
            with self._child.watched():
                outcome, usable = turns.run(
                    self._child.pipe, request, self._device, seconds
                )
        except ChildError as error:
            outcome, usable = Outcome(error=f"the process {error}"), False
        if not usable:
            self.close()
            self._faults += 1
            if self._faults < MAX_FAULTS:
                self._start()
        return outcome

    def close(self) -> None:
        self._device.users.discard(self._child.pid)
        self._child.close()

    def _start(self) -> None:
        self._child, self._ready = Child(_serve, self._on_gpu), False
        self._device.users.add(self._child.pid)


class Team(ExitStack):
    """Workers that compile side by side, and take turns on one device."""

    def __init__(self, on_gpu: bool, count: int) -> None:
        super().__init__()
        device = turns.Device()
        self._workers = [
            self.enter_context(closing(Worker(on_gpu, device))) for _ in range(count)
        ]

    @property
    def description(self) -> str:
        return max(worker.description for worker in self._workers)

    def map(
        self, measure: Callable[[Worker, Item], Answer], items: Iterable[Item]
    ) -> Iterator[Answer]:
        """Gives each item to the next worker that is idle. Answers are in order."""
        idle: queue.SimpleQueue[Worker] = queue.SimpleQueue()
        for worker in self._workers:
            idle.put(worker)

        def measure_on_idle(item: Item) -> Answer:
            worker = idle.get()
            try:
                return measure(worker, item)
            finally:
                idle.put(worker)

        pool = ThreadPoolExecutor(len(self._workers))
        self.callback(pool.shutdown, wait=False, cancel_futures=True)
        return pool.map(measure_on_idle, items)
