"""What forward saves for backward, and what may change between the two."""

import copy

import pytest
import torch
import torch.nn.functional as F
from harness import DEVICE, Lambda, assert_close, compare, perturb, randn
from programs import recompute
from torch import nn


@pytest.mark.parametrize("inductor", [False, True])
def test_two_forwards_through_a_checkpoint(harness, inductor):
    harness.inductor |= inductor
    norm = nn.BatchNorm1d(4)
    model = perturb(Lambda(lambda norm, x: recompute(lambda: norm(x).relu()), norm))
    compare(model, harness.compile(model), [[(randn(6, 4),), (randn(6, 4),)]])
    assert harness.taken == ["batch_norm", "batch_norm", "batch_norm_grad"]


@pytest.mark.parametrize("budget", [0, 0.2])
def test_two_forwards_under_a_memory_budget(harness, budget):
    layers = nn.BatchNorm1d(4), nn.BatchNorm1d(4)
    model = perturb(Lambda(lambda a, b, x: a(b(a(x).sin()).sin()).sin(), *layers))
    with torch._functorch.config.patch(activation_memory_budget=budget):
        compare(model, harness.compile(model), [[(randn(6, 4),), (randn(6, 4),)]])
    assert harness.taken.count("batch_norm") > 3


@pytest.mark.parametrize(
    ("layer", "name", "inductor"),
    [
        (nn.BatchNorm1d(4), "bias", True),
        (nn.GroupNorm(2, 4), "bias", False),
        (nn.InstanceNorm1d(4, affine=True), "weight", False),
    ],
)
def test_parameter_changes_before_backward(harness, layer, name, inductor):
    harness.inductor |= inductor
    model = perturb(Lambda(lambda layer, x: layer(x).relu(), layer))
    twin, x = copy.deepcopy(model), randn(3, 4, 5)
    gradients = []
    for owner, call in ((model, harness.compile(model)), (twin, twin)):
        leaf = x.clone().requires_grad_()
        y = call(leaf)
        with torch.no_grad():
            getattr(owner.layers[0], name).add_(1)
        gradients.append(torch.autograd.grad(y, (leaf, *owner.parameters()), x.cos()))
    for got, wanted in zip(*gradients, strict=True):
        assert_close(got, wanted)
    assert "recomputation" in harness.report.taken[-1].neighbours


@pytest.mark.parametrize("inductor", [False, True])
def test_convolution_is_saved_without_its_bias(harness, inductor):
    harness.inductor |= inductor
    model = perturb(nn.Sequential(nn.Conv2d(3, 4, 1), nn.GroupNorm(2, 4), nn.Tanh()))
    twin, x = copy.deepcopy(model), randn(2, 3, 4, 5)
    gradients = []
    for owner, call in ((model, harness.compile(model)), (twin, twin)):
        y = call(x)
        with torch.no_grad():
            owner[0].bias.mul_(-3)
        gradients.append(torch.autograd.grad(y.sin().sum(), [*owner.parameters()]))
    for got, wanted in zip(*gradients, strict=True):
        assert_close(got, wanted, bound=1e-4)
    assert all("add" in entry.neighbours for entry in harness.report.taken)
    assert harness.taken == ["group_norm", "group_norm_grad"]


def test_input_that_a_nested_region_saves(harness):
    region = torch.compiler.nested_compile_region(lambda x: x.sin())

    def model(x):
        return F.layer_norm(region(region(x)) * 2 + x, (4,))

    harness.inductor = True
    x = torch.tensor([[0.0, 1, 2, 4]], device=DEVICE, requires_grad=True)
    harness.compile(model)(x).backward(torch.eye(1, 4, device=DEVICE))
    assert x.grad[0].tolist() == pytest.approx(
        [0.1703, -0.197, 0.0686, -0.0041], abs=1e-4
    )
    assert harness.taken == ["layer_norm", "layer_norm_grad"]


def test_activation_behind_a_permutation_is_not_saved(harness):
    model = Lambda(lambda norm, x: F.gelu(norm(x).mT), nn.LayerNorm(4))
    x = randn(2, 5, 4)
    harness.check(model, x)
    assert "recomputation" in harness.entry("layer_norm_grad").neighbours
    y = harness.compile(model)(x.requires_grad_())
    assert [t.numel() for t in y.grad_fn.saved_tensors].count(x.numel()) == 1


def test_image_is_saved_with_its_channels_second(harness):
    def model(norm, x):
        return norm((x.sin() + x.cos().flip(2)).permute(0, 2, 3, 1))

    x = randn(2, 4, 3, 5).contiguous(memory_format=torch.channels_last)
    compiled = harness.compile(perturb(Lambda(model, nn.LayerNorm(4))))
    y = compiled(x.requires_grad_())
    saved = y.grad_fn.saved_tensors
    assert {tensor.shape for tensor in saved if tensor.dim() == 4} == {x.shape}


EXTREMA = {
    "amax": lambda y: y.abs().amax(-1, keepdim=True),
    "min": lambda y: y.t().min(),
    "median": lambda y: y.median(),
    "norm": lambda y: y.norm(float("inf"), -1, keepdim=True),
    "scatter": lambda y: y.new_zeros(len(y), 1).scatter_reduce(
        1, torch.zeros_like(y, dtype=torch.int64), y, "amax", include_self=False
    ),
}


@pytest.mark.parametrize("name", EXTREMA)
def test_extremum_is_found_again_under_a_memory_budget(harness, name):
    """Backward looks for it by equality, and a repeated norm has other last bits."""

    def scale(first, second, x):
        y = first(x) * 0.75
        return y, second(y / (EXTREMA[name](y).abs() + 1)).sin()

    model = Lambda(scale, nn.RMSNorm(20), nn.BatchNorm1d(20)).double()
    x = randn(32, 20, dtype=torch.float64)
    with torch._functorch.config.patch(activation_memory_budget=0.1):
        # Noise breaks eager's equality too, so it bounds only some of these.
        harness.check(model, x, slack=1e-9, options={"norm.greedy": False})
    assert "batch_norm_grad" in harness.taken
