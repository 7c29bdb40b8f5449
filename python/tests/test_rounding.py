"""Under Inductor's `emulate_precision_casts`, results round where eager's do."""

import pytest
import torch
import torch.nn.functional as F
from harness import Lambda, perturb, randn
from test_backend import BF16, gemma, llama, quotient, t5
from torch import nn

EMULATE = {"emulate_precision_casts": True}


def assert_rounded_alike(got, wanted):
    """The order of a sum in f32 may still tip a few roundings."""
    assert (got != wanted).float().mean() < 0.01


@pytest.mark.parametrize(
    ("formula", "inductor"), [(llama, True), (gemma, False), (t5, False)]
)
def test_handwritten_rms_norm(harness, formula, inductor):
    harness.inductor |= inductor
    weight, x = randn(64, dtype=BF16), randn(4, 8, 64, dtype=BF16)
    got = harness.compile(formula, EMULATE)(weight, 1e-6, x)
    assert_rounded_alike(got, formula(weight, 1e-6, x))
    assert harness.taken == ["rms_norm"]


@pytest.mark.parametrize("formula", [llama, gemma, t5])
def test_gradient(harness, formula):
    weight, x = randn(64, dtype=BF16), randn(4, 8, 64, dtype=BF16).requires_grad_()
    seed = torch.randn_like(x)
    (got,), (wanted,) = (
        torch.autograd.grad(call(weight, 1e-6, x), x, seed)
        for call in (harness.compile(formula, EMULATE), formula)
    )
    assert_rounded_alike(got, wanted)


@pytest.mark.parametrize(
    "function",
    [lambda x: quotient(2, 1e-6, x), lambda x: F.local_response_norm(x, 3, alpha=0.5)],
)
def test_norm_whose_steps_round_is_left(harness, function):
    harness.compile(function, EMULATE)(randn(4, 8, 64, dtype=BF16))
    assert not harness.taken
    assert "emulate_precision_casts" in harness.reasons


@pytest.mark.parametrize(
    "layers",
    [
        (nn.Linear(32, 32), nn.LayerNorm(32)),
        (nn.Linear(32, 32, bias=False), nn.RMSNorm(32)),
        (nn.Conv1d(8, 8, 1), nn.LayerNorm(32)),
    ],
)
def test_neighbours(harness, layers):
    def block(layer, norm, x):
        return F.silu(norm(layer(x) + x)) * x

    model, x = perturb(Lambda(block, *layers)).to(BF16), randn(8, 8, 32, dtype=BF16)
    with torch.no_grad():
        got = harness.compile(model, EMULATE | {"norm.dense": True})(x)
        assert_rounded_alike(got, model(x))
    assert "mul" in harness.report.taken[0].neighbours
