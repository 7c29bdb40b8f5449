"""Dropout before a norm: the kernels draw the mask, forward and again backward."""

import operator

import pytest
import torch
import torch.nn.functional as F
from harness import DEVICE, assert_close, randn
from norm_dialect.torch import _philox
from norm_dialect.torch._partitioning import fuse
from torch.utils.checkpoint import checkpoint

P = 0.25


class Integers:
    def apply(self, op, first, second):
        return {"add": operator.add, "xor": operator.xor}[op](first, second) % 2**32

    def multiply(self, word, factor):
        return divmod(word * factor, 2**32)[::-1]


def test_philox_gives_its_published_values():
    counter, key = (
        [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344],
        [0xA4093822, 0x299F31D0],
    )
    wanted = [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1]
    assert _philox.philox(Integers(), counter, key) == wanted


def sublayer(x, residual, weight, drop=lambda x: F.dropout(x, P)):
    total = drop(x) + residual
    return F.layer_norm(total, weight.shape, weight), total


def check_step(compiled, shape):
    """Returns the mask, having compared with eager under that mask."""
    inputs = [randn(*shape).abs() + 1, randn(*shape), randn(shape[-1])]
    inputs = [x.requires_grad_() for x in inputs]
    seed = randn(*shape)
    y, total = compiled(*inputs)
    mask = total != inputs[1]
    wanted, _ = sublayer(*inputs, drop=lambda x: x * mask / (1 - P))
    assert_close(y, wanted)
    gradients = (torch.autograd.grad(each, inputs, seed) for each in (y, wanted))
    for got, expected in zip(*gradients, strict=True):
        torch.testing.assert_close(got, expected, rtol=1e-4, atol=1e-4)
    return mask


@pytest.mark.parametrize("shape", [(64, 256), (6, 11, 250)])
def test_mask(harness, shape):
    compiled = harness.compile(sublayer)
    first, second = (check_step(compiled, shape).float() for _ in range(2))
    assert all("dropout_mask" in entry.neighbours for entry in harness.report.taken)
    # Five standard deviations, for masks and neighbours that are independent.
    bound = 5 * (0.25 / first.numel()) ** 0.5
    assert abs(first.mean() - (1 - P)) < bound
    for other in (second, *(first.roll(n, axis) for n in (1, 4) for axis in (0, -1))):
        assert abs((first * other).mean() - (1 - P) ** 2) < bound


def test_the_seed_decides(harness):
    compiled, masks = harness.compile(sublayer), []
    for _ in range(2):
        torch.manual_seed(3)
        masks.append(check_step(compiled, (8, 32)))
    assert torch.equal(*masks)


@pytest.mark.parametrize("again", [False, True])
@pytest.mark.parametrize("dynamic", [False, True])
def test_inductor_draws_the_same_mask(harness, monkeypatch, again, dynamic):
    """It gets the mask of one pass, and the compiler that of the other."""
    original = fuse._Fuser.__init__

    def refuse(self, graph, *rest):
        original(self, graph, *rest)
        masks = graph.find_nodes(op="call_function", target=fuse.MASK)
        self._refused |= {mask for mask in masks if mask.args[3] == again}

    monkeypatch.setattr(fuse._Fuser, "__init__", refuse)
    harness.inductor = True
    compiled = harness.compile(sublayer)
    for shape in [(3, 5, 18), (4, 7, 18)][: 1 + dynamic]:
        assert 0.5 < check_step(compiled, shape).float().mean() < 0.95
    has_mask = [
        "dropout_mask" in entry.neighbours for entry in harness.report.taken[-2:]
    ]
    assert has_mask == [again, not again]


def test_checkpoint(harness):
    def model(*inputs):
        return checkpoint(sublayer, *inputs, use_reentrant=False)

    harness.inductor = True
    check_step(harness.compile(model), (8, 32))
    assert "dropout_mask" in harness.entry("layer_norm_grad").neighbours


def test_behind_a_dense_layer(harness):
    def model(x, layer, residual, weight):
        return sublayer(F.linear(x, layer), residual, weight)

    dtype = torch.bfloat16 if DEVICE == "cuda" else torch.float32
    shapes = (4, 2048, 64), (256, 64), (4, 2048, 256), (256,)
    x, layer, residual, weight = (randn(*shape, dtype=dtype) for shape in shapes)
    inputs = x.abs().requires_grad_(), layer.abs() / 64, residual, weight
    y, total = harness.compile(model, {"norm.dense": True})(*inputs)
    mask = total != residual
    wanted, _ = sublayer(
        F.linear(*inputs[:2]), *inputs[2:], lambda x: x * mask / (1 - P)
    )
    seed = torch.randn_like(y)
    for got, expected in [
        (y, wanted),
        *zip(
            *(torch.autograd.grad(each, inputs[0], seed) for each in (y, wanted)),
            strict=True,
        ),
    ]:
        assert (got - expected).float().norm() < 0.02 * expected.float().norm()
    assert {"dropout_mask", "mm"} <= set(harness.entry("layer_norm").neighbours)


@pytest.mark.skipif(DEVICE != "cuda", reason="needs a GPU")
def test_each_replay_of_a_graph_draws_anew(harness):
    harness.inductor = True
    compiled = harness.compile(sublayer, mode="reduce-overhead")
    # On a busy GPU, the step that PyTorch records may get the warm-up's seed.
    check_step(compiled, (8, 32))
    masks = {tuple(check_step(compiled, (8, 32)).flatten().tolist()) for _ in range(5)}
    assert len(masks) == 5
