"""Lets several processes use the device in turn, and compile in between.

The parent holds the lock on a child's behalf, so a child that dies cannot keep it.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from enum import Enum, auto
from multiprocessing.connection import Connection
from typing import Any

Device = AbstractContextManager[Any]


class _Signal(Enum):
    PAUSE = auto()
    RESUME = auto()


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


def run(child: Connection, request: object, device: Device, seconds: float) -> Any:
    """Returns the child's reply. Each turn and each pause may last `seconds`."""

    def receive() -> Any:
        if not child.poll(seconds):
            raise TimeoutError
        return child.recv()

    while True:
        with device:
            child.send(request)
            reply = receive()
        if reply is not _Signal.PAUSE:
            return reply
        request = receive()
