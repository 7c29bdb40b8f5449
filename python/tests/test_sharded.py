"""Norms of DTensors under torchrun.

Run as a script, this is one rank. It compares itself with the whole tensors.
"""

import copy
import functools
import sys
from pathlib import Path

import norm_dialect
import pytest
import torch
import torch.distributed as dist
import torch.nn.functional as F
from harness import DEVICE, Harness, Lambda, assert_close, perturb, randn
from ranks import join_ranks, run_ranks
from torch import nn
from torch.distributed.tensor import Shard, distribute_module, distribute_tensor
from torch.distributed.tensor.debug import CommDebugMode


@pytest.mark.parametrize("count", [2, 3])
def test_ranks(request, count):
    run_ranks(count, __file__, *["--inductor"] * request.config.getoption("--inductor"))


def test_example(monkeypatch):
    monkeypatch.setenv("NCCL_SOCKET_IFNAME", "lo")
    monkeypatch.setenv("NCCL_IB_DISABLE", "1")
    run_ranks(2, Path(__file__).parents[2] / "examples" / "sharded_norms.py")


class WrittenOut(nn.RMSNorm):
    def forward(self, x):
        return self.weight * (x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6))


class Unit(nn.Module):
    def forward(self, x):
        return F.normalize(x, dim=1)


def check(mesh, wrap, layer, shape, axis):
    """Returns the sharded output, and a function that computes it again."""
    whole, x = perturb(layer), randn(*shape).cumsum(axis).requires_grad_()
    model = distribute_module(copy.deepcopy(whole), mesh)
    part = distribute_tensor(x.detach(), mesh, [Shard(axis)]).requires_grad_()
    call, seed = wrap(model), randn(*shape)
    wanted, got = whole(x), call(part)
    wanted.backward(seed)
    got.backward(distribute_tensor(seed, mesh, got.placements))
    assert_close(got.full_tensor(), wanted, "output", 1e-5)
    pairs = zip((part, *model.parameters()), (x, *whole.parameters()), strict=True)
    for ours, theirs in pairs:
        assert_close(ours.grad.full_tensor(), theirs.grad, "gradient", 1e-4)
    return got, functools.partial(call, part)


def count_collectives(call):
    """Counts DTensor's own, and not the one that our kernels make."""
    with CommDebugMode() as traffic:
        call()
    return traffic.get_total_counts()


# Three ranks divide 7 as 3, 3 and 1, and 4 as 2, 2 and 0. Two divide 1 as 1 and 0.
PATCHED = [
    ("sync_layer_norm", nn.Sequential(nn.LayerNorm(6), nn.GELU()), (2, 5, 6), 2),
    ("sync_layer_norm", nn.LayerNorm((2, 4)), (3, 2, 4), 2),
    ("layer_norm", nn.LayerNorm(7), (2, 4, 7), 1),
    ("sync_rms_norm", WrittenOut(4), (5, 4), 1),
    ("sync_l2_norm", Unit(), (2, 7, 3), 1),
    ("sync_group_norm", nn.GroupNorm(2, 4), (2, 4, 4, 5), 2),
    ("sync_group_norm", nn.GroupNorm(2, 4), (2, 4, 1, 5), 2),
    ("group_norm", nn.GroupNorm(6, 12), (2, 12, 5), 1),
]


def stacked(first, second, x):
    return second(first(x).relu())


def main():
    join_ranks()
    mesh = dist.device_mesh.init_device_mesh(DEVICE, (dist.get_world_size(),))
    for name, layer, shape, axis in PATCHED:
        with Harness(inductor=False) as harness:
            y, again = check(mesh, norm_dialect.patch, layer, shape, axis)
            assert harness.taken[:1] == [name], harness.report.left
            assert y.placements == (Shard(axis),)
            assert not count_collectives(again)

    with Harness(inductor=False) as harness:
        # The program can tell how PyTorch would have placed its output.
        model = Lambda(lambda norm, x: norm(x), nn.LayerNorm(6))
        y, _ = check(mesh, harness.compile, model, (2, 6), 1)
        part = distribute_tensor(randn(2, 6), mesh, [Shard(1)])
        assert y.placements == F.layer_norm(part, (6,)).placements
        assert count_collectives(lambda: F.layer_norm(part, (6,)))
        assert harness.taken == ["sync_layer_norm", "sync_layer_norm_grad"]

        width = mesh.size() + 1
        model = Lambda(model.function, nn.LayerNorm(width))
        check(mesh, harness.compile, model, (2, width), 1)
        assert "uneven" in harness.reasons

    with Harness("--inductor" in sys.argv) as harness:
        model = Lambda(stacked, nn.LayerNorm(6), WrittenOut(6))
        check(mesh, harness.compile, model, (3, 5, 6), 2)
        assert harness.taken[::2] == ["sync_layer_norm", "sync_rms_norm"]
        assert any("relu" in entry.neighbours for entry in harness.report.taken)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
