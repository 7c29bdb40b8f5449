"""Times what one call costs the host, as Inductor's code makes it.

That includes allocating the results. The tensors are so small that the device
keeps up, and nothing waits for it.
"""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable
from typing import Any
from unittest import mock

import torch
import torch.nn.functional as F
from norm_dialect.torch import _launch
from norm_dialect.torch._call import Program

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
# Few enough calls to fit the driver's queue.
ROUNDS, CALLS_PER_ROUND = 51, 200


def measure(call: Callable[[], Any]) -> float:
    """Returns the median microseconds."""
    times = []
    for _ in range(ROUNDS):
        getattr(torch, DEVICE).synchronize()
        start = time.perf_counter()
        for _ in range(CALLS_PER_ROUND):
            call()
        times.append((time.perf_counter() - start) / CALLS_PER_ROUND)
    return 1e6 * statistics.median(times)


def report(name: str, function: Callable[..., Any], *inputs: Any) -> None:
    recorded: list[Any] = []

    def spy(text: str, ordinal: int) -> Callable[..., None]:
        return lambda *arguments: recorded.append((text, ordinal, *arguments))

    with mock.patch.object(_launch, "load", spy):
        torch.compile(function, backend="norm")(*inputs)
    ((text, ordinal, extents, *tensors),) = recorded
    launch, count = _launch.load(text, ordinal), len(Program.decode(text).arguments)
    arguments = tensors[:count]
    layouts = [(tuple(y.shape), y.stride(), y.dtype) for y in tensors[count:]]
    allocate = getattr(torch._C._dynamo.guards, f"_empty_strided_{DEVICE}")
    calls = (
        lambda: launch(extents, *arguments, *[allocate(*each) for each in layouts]),
        lambda: torch.ops.norm.call.default(text, arguments),
        lambda: function(*inputs),
    )
    print(f"| {name} | {' | '.join(f'{measure(call):.1f}' for call in calls)} |")


def main() -> None:
    x, residual = torch.randn(2, 8, 64, dtype=torch.bfloat16, device=DEVICE)
    weight, bias = torch.randn(2, 64, dtype=torch.bfloat16, device=DEVICE)

    def add_rms_norm(x: Any, residual: Any) -> Any:
        total = x + residual
        return total, F.rms_norm(total, [64], weight)

    print("| Call | Ours, us | As an operator, us | Eager, us |\n|---|---|---|---|")
    report("LayerNorm", lambda x: F.layer_norm(x, [64], weight, bias), x)
    report("Add and RMSNorm, two results", add_rms_norm, x, residual)


if __name__ == "__main__":
    main()
