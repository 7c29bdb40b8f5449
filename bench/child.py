"""A process that answers over a pipe, and may hang or die at any time."""

import multiprocessing
import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress


class ChildError(Exception):
    """The process has failed or run out of time, and is gone."""


class Child:
    def __init__(self, serve: Callable[..., None], *arguments: object) -> None:
        """`serve` runs in the new process, on the pipe's other end and `arguments`."""
        context = multiprocessing.get_context("spawn")
        self.pipe, its = context.Pipe()
        self._process = context.Process(target=serve, args=(its, *arguments))
        self._process.start()
        its.close()
        assert self._process.pid
        self.pid = self._process.pid

    @contextmanager
    def watched(self) -> Iterator[None]:
        """Ends the process on a TimeoutError or a broken pipe, and says which."""
        try:
            yield
        except TimeoutError:
            self.close()
            raise ChildError("ran out of time") from None
        except (EOFError, OSError):
            self._process.join(1)
            self.close()
            raise ChildError(f"died with code {self._process.exitcode}") from None

    def close(self) -> None:
        """Also ends the process group, if the process has started one."""
        if not self.pipe.closed:
            with suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
            self._process.kill()
            self._process.join()
            self.pipe.close()
