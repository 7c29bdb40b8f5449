"""A sample has the same bits in any batch, through the backend and through `patch`."""

import norm_dialect
import pytest
import torch
from harness import Lambda, perturb, randn
from torch import nn


def block(layer, group, x):
    return nn.functional.silu(group(layer(x + 1) * x))


def run(call, x, seed):
    x = x.clone().requires_grad_()
    y = call(x)
    return y, *torch.autograd.grad(y, x, seed)


@pytest.mark.parametrize("patched", [False, True])
def test_sample_in_any_batch(harness, patched):
    layers = nn.LayerNorm(1501), nn.GroupNorm(2, 6)
    if patched:
        model = perturb(nn.Sequential(*layers, nn.Tanh()))
        call = norm_dialect.patch(model, batch_invariant=True)
    else:
        options = {"norm.batch_invariant": True, "norm.greedy": False}
        call = harness.compile(perturb(Lambda(block, *layers)), options)
    x, seed = randn(2, 70, 6, 1501)
    wanted = run(call, x, seed)
    for part in (slice(69, 70), slice(3, 6), slice(1, 40)):
        for got, whole in zip(run(call, x[part], seed[part]), wanted, strict=True):
            assert torch.equal(got, whole[part])
    assert all("norm.batch_invariant" in entry.source for entry in harness.report.taken)
    assert len(set(harness.taken)) == 4


def test_gate_of_one_sample_is_no_weight(harness):
    def model(x, gate):
        scale = torch.rsqrt(x.float().pow(2).mean(-1, keepdim=True) + 1e-6)
        return (x.float() * scale).to(x.dtype) * gate

    call = harness.compile(model, {"norm.batch_invariant": True})
    x, gate = (randn(3, n, 64, dtype=torch.bfloat16) for n in (5, 1))
    assert torch.equal(call(x[:1], gate[:1]), call(x, gate)[:1])
