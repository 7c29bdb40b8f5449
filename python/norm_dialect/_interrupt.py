"""Keeps Ctrl-C working while native code runs."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

_Result = TypeVar("_Result")

# A signal that another thread receives does not end a wait of the main thread.
_POLL_SECONDS = 0.1


def interruptibly(work: Callable[[], _Result]) -> _Result:
    """Returns `work()`, unless a signal handler raises first.

    Python handles signals only in the main thread, and only outside native code.
    So that thread hands `work` to another, which finishes it even if nobody waits
    any more. `work` must therefore own all the memory that it uses.
    """
    if threading.current_thread() is not threading.main_thread():
        return work()
    outcome: Future[_Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    try:
        threading.Thread(target=run, name="norm_dialect", daemon=True).start()
    except RuntimeError:  # An `atexit` handler, for one, cannot start threads.
        return work()
    while not outcome.done():
        wait([outcome], _POLL_SECONDS)
    return outcome.result()
