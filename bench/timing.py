"""Times a sequence of calls: as one CUDA graph, or by the clock on the CPU."""

import gc
import statistics
import time
from collections.abc import Callable
from itertools import pairwise

import torch

WARMUPS = 3
REPLAYS = 11
# After memory is freed, everything on the GPU runs a sixth slower, presumably
# since the driver clears it. An H100 takes up to 40 ms for 16 GiB.
CLEARED_BYTES_PER_SECOND = 300e9

Action = Callable[[], object]


class CpuTimer:
    device = "cpu"
    description = "CPU"
    stream = 0

    def synchronize(self) -> None:
        pass

    def release_memory(self) -> None:
        pass

    def record(self, calls: Action) -> Action:
        """Returns an action that repeats `calls`."""
        return calls

    def time_each(self, replay: Action, count: int) -> list[float]:
        """Runs `replay` `count` times, and returns each time in microseconds."""
        marks = [time.perf_counter()]
        for _ in range(count):
            replay()
            marks.append(time.perf_counter())
        return [1e6 * (end - start) for start, end in pairwise(marks)]


class CudaTimer:
    device = "cuda"

    def __init__(self) -> None:
        # The default stream cannot be captured.
        self._stream = torch.cuda.Stream()
        torch.cuda.set_stream(self._stream)
        self.stream: int = self._stream.cuda_stream
        self.description: str = torch.cuda.get_device_name()

    def synchronize(self) -> None:
        torch.cuda.synchronize()

    def release_memory(self) -> None:
        before = torch.cuda.memory_reserved()
        torch.cuda.empty_cache()
        time.sleep((before - torch.cuda.memory_reserved()) / CLEARED_BYTES_PER_SECOND)

    def record(self, calls: Action) -> Action:
        # torch.cuda.graph would empty the allocator's cache for every variant.
        graph = torch.cuda.CUDAGraph()
        self.synchronize()
        # Collecting an earlier graph now would spoil the capture.
        gc.disable()
        graph.capture_begin()
        try:
            calls()
        finally:
            gc.enable()
            graph.capture_end()
        return graph.replay

    def time_each(self, replay: Action, count: int) -> list[float]:
        # The host runs ahead of the device, so its delays are not counted.
        marks = [torch.cuda.Event(enable_timing=True) for _ in range(count + 1)]
        marks[0].record()
        for mark in marks[1:]:
            replay()
            mark.record()
        self.synchronize()
        return [1e3 * start.elapsed_time(end) for start, end in pairwise(marks)]


Timer = CpuTimer | CudaTimer


def median_time(timer: Timer, replay: Action) -> float:
    return statistics.median(timer.time_each(replay, WARMUPS + REPLAYS)[WARMUPS:])
