"""Times calls that cycle through more buffers than the L2 cache holds."""

import ctypes
import math
from collections.abc import Callable
from pathlib import Path
from time import sleep

import torch

from bench import turns
from bench.timing import Action, Timer, median_time

# The sets of buffers together are too large for the L2 cache.
ROTATED_BYTES = 400_000_000
MAX_SETS = 4096
# The cost of launching a graph is spread over at least this many calls.
MIN_CALLS = 12
# Products reach the power limit, and slow whatever is timed right after them
# by up to a tenth. A rest gives every contender the same start.
REST_SECONDS = 1
# That of a fresh allocation.
ALIGNMENT = 512

Call = Callable[[int], object]
"""Takes the index of a set of buffers."""


def allocate(sets: int, size: int, device: str) -> torch.Tensor:
    """Returns `sets` aligned rows of `size` bytes."""
    padded = -(-size // ALIGNMENT) * ALIGNMENT
    return torch.empty((sets, padded), dtype=torch.uint8, device=device)[:, :size]


class Rotation:
    def __init__(
        self, timer: Timer, size: int, most_sets: int = MAX_SETS, rests: bool = False
    ) -> None:
        """A call moves at least `size` bytes."""
        self.timer = timer
        on_gpu = timer.device == "cuda"
        self._rests = rests and on_gpu
        self.count = min(max(2, math.ceil(on_gpu * ROTATED_BYTES / size)), most_sets)
        self.rounds = math.ceil(MIN_CALLS / self.count)

    def record(self, call: Call) -> Action:
        def calls() -> None:
            for index in list(range(self.count)) * self.rounds:
                call(index)

        # Loading, compiling and tuning cannot happen under capture.
        call(0)
        return self.timer.record(calls)

    def time(self, call: Call) -> tuple[float, Action]:
        """Returns the time per call, and the action that was timed."""
        replay = self.record(call)
        if self._rests:
            sleep(REST_SECONDS)
        with turns.others_stopped():
            return median_time(self.timer, replay) / (self.count * self.rounds), replay

    def time_copy(self, moved: int, copy_library: Path | None) -> float:
        # A copy of half the bytes moves them all: it reads and it writes.
        size = -(-moved // 32) * 16
        sources, targets = (
            allocate(self.count, size, self.timer.device)
            .view(torch.float32)
            .normal_()
            .unbind()
            for _ in range(2)
        )
        time, _ = self.time(lambda i: targets[i].copy_(sources[i]))

        if copy_library:
            copy = ctypes.CDLL(str(copy_library)).copyBytes
            pointer = ctypes.c_void_p
            copy.argtypes = [pointer, pointer, ctypes.c_size_t, pointer]

            def launch(i: int) -> None:
                target, source = targets[i].data_ptr(), sources[i].data_ptr()
                if error := copy(target, source, size, self.timer.stream):
                    raise RuntimeError(f"the copy kernel got CUDA error {error}")

            time = min(time, self.time(launch)[0])
        return time
