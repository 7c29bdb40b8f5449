"""Times norms beside neighbours that Inductor can fuse with them, and we cannot.

Each block is inference in bf16, replayed as a CUDA graph. Times are in us.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from triton.testing import do_bench_cudagraph

SETTINGS: dict[str, dict[str, Any]] = {
    "Inductor": {"backend": "inductor"},
    "Ours": {"backend": "norm"},
    "With `norm.greedy`": {"backend": "norm", "options": {"norm.greedy": True}},
}


def _batch_norm(x: Any, statistic: Any) -> Any:
    return F.batch_norm(x, statistic, statistic, statistic, statistic).relu()


def batch_norm_and_mean(x: Any, statistic: Any) -> Any:
    return _batch_norm(x, statistic).mean((2, 3))


def batch_norm_and_max_pool(x: Any, statistic: Any) -> Any:
    return F.max_pool2d(_batch_norm(x, statistic), 3, 2, 1)


def cat_and_batch_norm(x: Any, y: Any, statistic: Any) -> Any:
    return _batch_norm(torch.cat([x, y], 1), statistic)


def cat_and_group_norm(x: Any, y: Any, weight: Any) -> Any:
    return F.silu(F.group_norm(torch.cat([x, y], 1), 32, weight, weight))


def rms_norm_and_rotation(x: Any, weight: Any, angles: Any) -> Any:
    y = F.rms_norm(x, weight.shape, weight)
    first, second = y.chunk(2, -1)
    return y * angles + torch.cat([-second, first], -1) * angles


def layer_norm_and_roll(x: Any, weight: Any) -> Any:
    return F.layer_norm(x, weight.shape, weight, weight).roll((-3, -3), (1, 2))


BLOCKS: dict[Callable[..., Any], list[tuple[int, ...]]] = {
    batch_norm_and_mean: [(128, 2048, 7, 7), (2048,)],
    batch_norm_and_max_pool: [(128, 64, 112, 112), (64,)],
    cat_and_batch_norm: [(128, 224, 28, 28), (128, 32, 28, 28), (256,)],
    cat_and_group_norm: [(16, 640, 32, 32), (16, 320, 32, 32), (960,)],
    rms_norm_and_rotation: [(8, 1024, 32, 128), (128,), (1024, 1, 128)],
    layer_norm_and_roll: [(128, 56, 56, 96), (96,)],
}
"""With the shapes of the inputs. Images are channels-last."""


def prepare(block: Callable[..., Any]) -> list[Callable[[], Any]]:
    """Returns a compiled call for each of the settings."""
    shapes = BLOCKS[block]
    inputs = [torch.rand(each, dtype=torch.bfloat16, device="cuda") for each in shapes]
    if shapes[0][-2] == shapes[0][-1]:
        inputs = [
            x.contiguous(memory_format=torch.channels_last) if x.dim() == 4 else x
            for x in inputs
        ]
    calls = [
        functools.partial(torch.compile(block, **settings), *inputs)
        for settings in SETTINGS.values()
    ]
    for call in calls:
        call()
    return list(calls)


def report(prepared: dict[Callable[..., Any], list[Callable[[], Any]]]) -> None:
    print(f"| Block | {' | '.join(SETTINGS)} |\n|---|---|---|---|")
    for block, calls in prepared.items():
        times = (f"{1e3 * do_bench_cudagraph(call, rep=5):.1f}" for call in calls)
        print(f"| {block.__name__.replace('_', ' ')} | {' | '.join(times)} |")


if __name__ == "__main__":
    if not torch.cuda.is_available():
        sys.exit("this benchmark needs a GPU")
    report({block: prepare(block) for block in BLOCKS})
