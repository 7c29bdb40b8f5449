"""Lets several processes use the device in turn, and compile in between.

The parent holds the lock on a child's behalf, so a child that dies cannot keep it.
"""

import os
import signal
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from enum import Enum, auto
from multiprocessing.connection import Connection
from typing import Any


class Device:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        # The process ids of the children that share it.
        self.users: set[int] = set()


class _Signal(Enum):
    PAUSE = auto()
    RESUME = auto()
    LIST_USERS = auto()


_parent: Connection | None = None


def ask_through(connection: Connection) -> None:
    """Tells a child how to reach its parent."""
    global _parent
    _parent = connection


@contextmanager
def device_unused() -> Iterator[None]:
    """Lets the others measure meanwhile. It may be nested."""
    global _parent
    if not (parent := _parent):
        yield
        return
    _parent = None
    parent.send(_Signal.PAUSE)
    try:
        yield
    finally:
        parent.send(_Signal.RESUME)
        parent.recv()
        _parent = parent


def _signal(processes: Iterable[int], number: signal.Signals) -> None:
    for process in processes:
        with suppress(ProcessLookupError):
            os.kill(process, number)


@contextmanager
def others_stopped() -> Iterator[None]:
    """Stops the other children, in this one's turn.

    While they run, a timing can stall for 0.4 ms in every 2, presumably since one
    that starts or compiles touches the GPU, which then switches contexts.

    Do not compile meanwhile: a stopped child may hold a cache's file lock.
    """
    others: set[int] = set()
    if _parent:
        _parent.send(_Signal.LIST_USERS)
        others = _parent.recv() - {os.getpid()}
    # The child sends these, so that none stays stopped if the parent is killed.
    try:
        _signal(others, signal.SIGSTOP)
        yield
    finally:
        _signal(others, signal.SIGCONT)


def receive(child: Connection, seconds: float) -> Any:
    if not child.poll(max(seconds, 0)):
        raise TimeoutError
    return child.recv()


def run(child: Connection, request: object, device: Device, seconds: float) -> Any:
    """Returns the child's reply. Each turn and each pause may last `seconds`."""
    while True:
        with device.lock:
            try:
                child.send(request)
                while (reply := receive(child, seconds)) is _Signal.LIST_USERS:
                    child.send(device.users.copy())
            finally:
                # The child may have died or hung while the others were stopped.
                _signal(device.users.copy(), signal.SIGCONT)
        if reply is not _Signal.PAUSE:
            return reply
        request = receive(child, seconds)
