"""SyncBatchNorm under torchrun and DistributedDataParallel.

Run as a script, this is one rank. It compares itself with one process that has
all the batches.
"""

import copy
import functools
import sys

import norm_dialect
import pytest
import torch
import torch.distributed as dist
from harness import DEVICE, Harness, Lambda, assert_close, perturb, randn
from ranks import join_ranks, run_ranks
from torch import nn


def test_two_ranks(request):
    run_ranks(2, __file__, *["--inductor"] * request.config.getoption("--inductor"))


def test_graph_that_is_cut_into_buckets(harness):
    """Dynamo compiles the part of each of DistributedDataParallel's buckets alone."""
    layers = [nn.Linear(512, 512), nn.LayerNorm(512), nn.Linear(512, 512)]
    stack = nn.Sequential(nn.BatchNorm1d(512), *layers, nn.RMSNorm(512))
    model = perturb(Lambda(lambda stack, x: stack(x), stack))
    twin, x = copy.deepcopy(model), randn(4, 512)
    torch._dynamo.utils.counters.clear()
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    try:
        parallel = nn.parallel.DistributedDataParallel(model, bucket_cap_mb=1)
        harness.compile(parallel)(x).pow(3).sum().backward()
    finally:
        dist.destroy_process_group()
    twin(x).pow(3).sum().backward()
    assert_close(stack[0].weight.grad, twin.layers[0][0].weight.grad)
    assert_close(stack[0].running_var, twin.layers[0][0].running_var)
    assert not harness.reasons
    assert torch._dynamo.utils.counters["aot_autograd"]["total"] > 1
    assert len(harness.taken) == 6


def test_pytorch_is_not_patched():
    import norm_dialect.torch  # noqa: F401

    assert nn.SyncBatchNorm.forward.__module__ == nn.SyncBatchNorm.__module__


def test_layer_without_bias(harness):
    layer = norm_dialect.SyncBatchNorm(4, bias=False)
    layer.reset_parameters()
    assert [name for name, _ in layer.named_parameters()] == ["weight"]
    assert norm_dialect.convert_sync_batchnorm(layer).bias is None
    harness.check(Lambda(lambda layer, x: layer(x), layer), randn(6, 4))


def test_conversion():
    shared = nn.SyncBatchNorm(4, momentum=0.5).eval()
    model = nn.Sequential(shared, nn.BatchNorm1d(4, affine=False), shared)
    state = model.state_dict(keep_vars=True)
    converted = norm_dialect.convert_sync_batchnorm(model)
    assert all(isinstance(layer, norm_dialect.SyncBatchNorm) for layer in converted)
    assert [layer.training for layer in converted] == [False, True, False]
    assert converted[0].momentum == 0.5
    assert all(t is state[n] for n, t in converted.state_dict(keep_vars=True).items())

    class Activated(nn.BatchNorm1d):
        def forward(self, x):
            return super().forward(x).relu()

    with pytest.raises(TypeError, match="0 is a Activated"):
        norm_dialect.convert_sync_batchnorm(nn.Sequential(Activated(4)))


def block(convolution, first, second, x):
    return (first(convolution(x)) + second(x)).relu()


def train(wrap, splits, convert=True):
    """Each split lists the batch size of every rank."""
    rank = dist.get_rank()
    layers = (
        nn.Conv2d(4, 4, 1, bias=False),
        nn.BatchNorm2d(4),
        nn.BatchNorm2d(4, momentum=None),
    )
    whole = perturb(Lambda(block, *layers).double())
    model = nn.SyncBatchNorm.convert_sync_batchnorm(copy.deepcopy(whole))
    if convert:
        model = norm_dialect.convert_sync_batchnorm(model)
    call = wrap(nn.parallel.DistributedDataParallel(model))
    for sizes in splits:
        x = randn(sum(sizes), 4, 3, 5, dtype=torch.float64).cumsum(0).requires_grad_()
        mine = x.detach().split(sizes)[rank].clone().requires_grad_()
        wanted, got = whole(x), call(mine)
        wanted.square().sum().backward()
        got.square().sum().backward()
        assert_close(got, wanted.split(sizes)[rank])
        assert_close(mine.grad, x.grad.split(sizes)[rank])
        for ours, theirs in zip(model.parameters(), whole.parameters(), strict=True):
            total = ours.grad.clone()
            dist.all_reduce(total)
            assert_close(total, theirs.grad)
        for ours, theirs in zip(model.buffers(), whole.buffers(), strict=True):
            assert_close(ours, theirs)


def check_taken(harness):
    assert harness.taken == 2 * ["sync_batch_norm"] + 2 * ["sync_batch_norm_grad"]
    assert any("relu" in entry.neighbours for entry in harness.report.taken)


def compile_until_rank_0_gives_up(harness, model):
    """Rank 0 runs its third step in eager, as after too many recompilations."""
    compiled = harness.compile(model)
    calls = iter([compiled, compiled, compiled if dist.get_rank() else model])
    return lambda x: next(calls)(x)


def check_memory_budget(harness):
    """A rank with a larger batch might otherwise repeat a collective alone."""
    layers = [norm_dialect.SyncBatchNorm(4, bias=False) for _ in range(3)]
    model = Lambda(lambda a, b, c, x: c(b(a(x).sin()).sin()).sin(), *layers)
    with torch._functorch.config.patch(activation_memory_budget=0.1):
        harness.check(model, randn(8, 4, 6))
    assert harness.taken == 3 * ["sync_batch_norm"] + 3 * ["sync_batch_norm_grad"]


class Activated(norm_dialect.SyncBatchNorm):
    def forward(self, x):
        return super().forward(x).relu()


def main():
    # A trace from before there are other ranks must not serve afterwards.
    early = norm_dialect.patch(Activated(4))
    early(torch.randn(3, 4))
    join_ranks()
    with Harness("--inductor" in sys.argv) as harness:
        train(lambda model: model, [[3, 1], [0, 4], [2, 5]])
        train(harness.compile, [[3, 1], [3, 1]])
        check_taken(harness)
        train(norm_dialect.patch, [[3, 1], [0, 4]])
    with Harness("--inductor" in sys.argv) as harness:
        wrap = functools.partial(compile_until_rank_0_gives_up, harness)
        train(wrap, 3 * [[3, 1]])
        check_taken(harness)
    # PyTorch's layer needs a GPU. It keeps its own messages, whoever compiles.
    if DEVICE == "cuda":
        with Harness("--inductor" in sys.argv) as harness:
            wrap = harness.compile if dist.get_rank() else lambda model: model
            train(wrap, 2 * [[3, 1]], convert=False)
            assert not harness.taken
    with Harness("--inductor" in sys.argv) as harness:
        check_memory_budget(harness)
    x = torch.randn(3, 4) + dist.get_rank()
    if DEVICE == "cpu":
        assert_close(early(x), Activated(4)(x))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
