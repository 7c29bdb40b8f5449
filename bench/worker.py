"""Measures in a child process, since a device fault ruins the process it hits."""

import traceback
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Literal

from bench import turns
from bench.child import Child, ChildError
from bench.workloads import Workload

START_SECONDS = 180
# A restart takes seconds, and faults that go on usually have one cause.
MAX_FAULTS = 3


@dataclass(frozen=True)
class Request:
    workload: Workload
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

    bench = None
    while request := connection.recv():
        usable = True
        try:
            if not bench or bench.workload != request.workload:
                bench = None
                timer.release_memory()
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
