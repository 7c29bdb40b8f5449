"""Times what one call costs the host, as Inductor's code makes it.

The tensors are so small that the device keeps up, and nothing waits for it.
"""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable
from typing import Any
from unittest import mock

import norm_dialect.torch  # noqa: F401
import torch
import torch.nn.functional as F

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
    compiled = torch.compile(function, backend="norm")
    compiled(*inputs)
    overloads = torch.ops.norm.call
    with mock.patch.object(overloads, "default", wraps=overloads.default) as recorder:
        compiled(*inputs)
    arguments = recorder.call_args.args
    ours = measure(lambda: torch.ops.norm.call.default(*arguments))
    print(f"| {name} | {ours:.1f} | {measure(lambda: function(*inputs)):.1f} |")


def main() -> None:
    x, residual = torch.randn(2, 8, 64, dtype=torch.bfloat16, device=DEVICE)
    weight, bias = torch.randn(2, 64, dtype=torch.bfloat16, device=DEVICE)

    def add_rms_norm(x: Any, residual: Any) -> Any:
        total = x + residual
        return total, F.rms_norm(total, [64], weight)

    print("| Call | Ours, us | Eager, us |\n|---|---|---|")
    report("LayerNorm", lambda x: F.layer_norm(x, [64], weight, bias), x)
    report("Add and RMSNorm, two results", add_rms_norm, x, residual)


if __name__ == "__main__":
    main()
