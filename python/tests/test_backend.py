"""What the backend takes. Every case is compared with eager."""

import norm_dialect.torch  # noqa: F401
import pytest
import torch
import torch.nn.functional as F
from harness import DEVICE, Lambda, assert_close, randn
from torch import nn
from torch.utils.checkpoint import checkpoint

BF16 = torch.bfloat16


def channels_last(*shape, dtype=torch.float32):
    return randn(*shape, dtype=dtype).contiguous(memory_format=torch.channels_last)


def both(norm):
    return [norm, f"{norm}_grad"]


LAYERS = {
    "layer": (lambda: nn.LayerNorm(8), (8, 8, 8), "layer_norm"),
    "layer, two axes": (
        lambda: nn.LayerNorm((4, 4), bias=False),
        (4, 4, 4),
        "layer_norm",
    ),
    "layer, one row": (
        lambda: nn.LayerNorm(7, elementwise_affine=False),
        (7,),
        "layer_norm",
    ),
    "rms": (lambda: nn.RMSNorm(8), (1, 8, 8), "rms_norm"),
    "group": (lambda: nn.GroupNorm(2, 6), (6, 6, 6, 6), "group_norm"),
    "instance": (lambda: nn.InstanceNorm1d(4, affine=True), (4, 4, 4), "group_norm"),
    "batch": (lambda: nn.BatchNorm2d(4, momentum=0.3), (4, 4, 4, 4), "batch_norm"),
    "batch, untracked": (
        lambda: nn.BatchNorm1d(4, track_running_stats=False),
        (4, 4),
        "batch_norm",
    ),
    "batch, frozen": (
        lambda: nn.BatchNorm2d(4).eval(),
        (4, 4, 4, 4),
        "batch_norm_inference",
    ),
    "lrn": (lambda: nn.LocalResponseNorm(4, alpha=0.5, k=2), (6, 6, 6, 6), "lrn"),
}


@pytest.mark.parametrize("name", LAYERS)
def test_layer(harness, name):
    make, shape, norm = LAYERS[name]
    batches = [randn(*shape, dtype=torch.float64) for _ in range(2)]
    harness.check(Lambda(lambda layer, x: layer(x), make().double()), *batches)
    assert harness.taken == both(norm)


@pytest.mark.parametrize("greedy", [True, False])
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_normalize(harness, axis, greedy):
    """Some of the lengths are below the epsilon. The sum is left to Inductor."""

    def model(x, weight):
        y = F.normalize(x.double(), dim=axis, eps=2.0)
        return F.silu(y * weight) if greedy else (y + weight).sum(2)

    inputs = randn(4, 4, 3, 4), randn(4, 1, 1)
    harness.check(Lambda(model), inputs, options={"norm.greedy": greedy})
    assert harness.taken == both("l2_norm")[not greedy :]


def test_native_functions(harness):
    def model(batch, x):
        statistics = batch.running_mean, batch.running_var
        x = torch.batch_norm(x, batch.weight, None, *statistics, True, 0.2, 0.1, False)
        return torch.layer_norm(x, [4], eps=0.2), F.group_norm(x, 2, bias=batch.bias)

    harness.check(Lambda(model, nn.BatchNorm1d(4)), randn(4, 4, 4), train=False)
    assert harness.taken == ["batch_norm", "group_norm", "layer_norm"]


def test_resnet_block(harness):
    def block(first, second, x, shortcut):
        y = first(x)
        y += second(shortcut)
        return y.relu_()

    model = Lambda(block, nn.BatchNorm2d(8), nn.BatchNorm2d(8))
    harness.check(model, (channels_last(4, 8, 3, 5), channels_last(4, 8, 3, 5)))
    assert harness.taken == sorted(2 * both("batch_norm"))
    assert {"add", "relu"} <= set(harness.report.taken[0].neighbours)
    assert all("4x3x5x8xf32" in entry.source for entry in harness.report.taken)


def test_diffusion_block(harness):
    def block(convolution, norm, x, time):
        y = convolution(x) + time[:, :, None, None]
        return F.silu(norm(y)), y

    model = Lambda(block, nn.Conv2d(8, 8, 1), nn.GroupNorm(2, 8))
    harness.check(model, (channels_last(8, 8, 8, 8), randn(8, 8)))
    # One is the convolution's bias.
    assert harness.entry("group_norm").neighbours.count("add") >= 2
    assert "silu_backward" in harness.entry("group_norm_grad").neighbours
    assert "channel_axis = 3" in harness.entry("group_norm_grad").source


@pytest.mark.parametrize(
    "activation", [F.gelu, F.hardswish, F.leaky_relu, torch.tanh, torch.sigmoid]
)
def test_activation(harness, activation):
    model = Lambda(lambda norm, x: activation(norm(x)), nn.LayerNorm(8).double())
    # On a GPU, eager's hardswish multiplies by a sixth that is rounded to f32.
    slack = 1e-7 if activation is F.hardswish else 0
    harness.check(model, randn(8, 8, dtype=torch.float64), train=False, slack=slack)
    assert harness.entry("layer_norm").neighbours


def count_saved(call, x):
    """Counts the tensors like `x` that backward needs."""
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(saved.append, lambda _: None):
        call(x.detach().requires_grad_())
    return sum(tensor.shape == x.shape for tensor in saved)


@pytest.mark.parametrize("name", ["layer", "layer, one row", "rms", "group", "batch"])
def test_activation_input_is_recomputed(harness, name):
    make, shape, norm = LAYERS[name]
    model = Lambda(lambda layer, x: F.silu(layer(x)), make().double())
    x = randn(*shape, dtype=torch.float64)
    harness.check(model, x)
    assert "recomputation" in harness.entry(f"{norm}_grad").neighbours
    assert count_saved(harness.compile(model), x) == 1


@pytest.mark.parametrize("name", ["rms", "group", "batch"])
def test_activation_input_is_recomputed_by_inductor(harness, name):
    """The sum keeps the activation's derivative out of our call."""
    make, shape, norm = LAYERS[name]
    model = Lambda(lambda layer, x: layer(x).relu().cumsum(0).cos(), make().double())
    harness.check(model, randn(*shape, dtype=torch.float64))
    assert "recomputation" not in harness.entry(f"{norm}_grad").neighbours


def test_broadcasts_on_square_shapes(harness):
    def model(norm, x, column, row, scale):
        return torch.sub(norm(x * column + row.t()), row, alpha=2) * (1 + scale)

    inputs = randn(4, 4, 4), randn(4, 1, 1), randn(4, 4), randn(4, 1, 4)
    harness.check(Lambda(model, nn.LayerNorm(4)), inputs)
    assert harness.entry("layer_norm").neighbours.count("mul") == 2


@pytest.mark.parametrize("dynamic", [False, True])
def test_dense_layer(harness, dynamic):
    model = Lambda(
        lambda dense, norm, x, residual: norm(dense(x).relu() + residual),
        nn.Linear(16, 16),
        nn.LayerNorm(16),
    )
    inputs = randn(3, 5, 16, dtype=BF16), randn(3, 5, 16, dtype=BF16)
    # Inductor decides by the clock whether to pad the 15 rows, which hides the layer.
    options = {"norm.dense": True, "shape_padding": False}
    harness.check(model.to(BF16), inputs, options=options, dynamic=dynamic)
    assert "addmm" in harness.entry("layer_norm").neighbours


def test_fusion_can_be_turned_off(harness):
    model = Lambda(lambda norm, x: norm(x + 1).relu(), nn.LayerNorm(8))
    harness.check(model, randn(4, 8), train=False, options={"norm.fuse": False})
    assert harness.entry("layer_norm").neighbours == ()


def test_neighbours_that_would_close_a_cycle(harness):
    def model(x):
        total = x + x.cos()
        y = F.layer_norm(total * 2, [4], total.sum(0))
        doubled = x * 2
        return y + y @ x, F.layer_norm(doubled + doubled @ x, [4])

    harness.check(Lambda(model), randn(4, 4))
    assert harness.taken == sorted(2 * both("layer_norm"))


def test_sum_with_an_earlier_user(harness):
    def model(norm, x, residual):
        total = x + residual
        return total.cumsum(0), norm(total), total

    harness.check(Lambda(model, nn.LayerNorm(4)), (randn(4, 4), randn(4, 4)))
    assert harness.entry("layer_norm").neighbours == ("add",)


def test_input_is_overwritten_afterwards(harness):
    def residual(x, weight):
        x = x * 2
        wide = x.float()
        y = wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-6) * weight
        x += y
        return x

    harness.check(Lambda(residual), (randn(4, 8, dtype=BF16), randn(8, dtype=BF16)))
    assert harness.taken == both("rms_norm")


def test_one_batch_norm_frozen_and_then_trained(harness):
    def model(norm, x):
        statistics = norm.running_mean, norm.running_var
        frozen = F.batch_norm(x, *statistics, norm.weight)
        return frozen.detach(), norm(norm(x) ** 2)

    harness.check(Lambda(model, nn.BatchNorm1d(4)), randn(6, 4), randn(6, 4))
    assert harness.taken.count("batch_norm") == 2


def test_autocast(harness):
    model = Lambda(
        lambda first, norm, second, x: second(norm(first(x) + x)),
        nn.Linear(8, 8),
        nn.LayerNorm(8),
        nn.Linear(8, 8),
    )
    harness.check(
        model,
        randn(4, 8),
        context=lambda: torch.autocast(DEVICE, BF16),
    )
    assert "cast" in harness.entry("layer_norm").neighbours


@pytest.mark.parametrize(
    ("view", "attribute"),
    [
        (lambda x: x[..., :8], "norm.strides = array<i64: 64, 16, 1>"),
        (lambda x: x[..., 1:9], "norm.alignment = 4"),
        (lambda x: x[..., ::2], "norm.strides = array<i64: 64, 16, 2>"),
        (lambda x: x[..., :8].transpose(0, 1), "norm.strides = array<i64: 64, 16, 1>"),
        (lambda x: x.view(4, 8, 8).transpose(1, 2), "axes = [1]"),
        (lambda x: x[:1, :, :8].expand(3, 4, 8), "tensor<3x4x8xf32>"),
    ],
)
def test_strided_input(harness, view, attribute):
    model = Lambda(lambda norm, x: norm(view(x)), nn.LayerNorm(8))
    harness.check(model, randn(4, 4, 16))
    assert attribute in harness.entry("layer_norm").source


def test_gradient_of_a_sum(harness):
    model = Lambda(lambda norm, x: (norm(x).sum(0) ** 2).mean(), nn.LayerNorm(8))
    harness.check(model, randn(5, 8), randn(3, 8), dynamic=True)
    assert harness.taken == both("layer_norm")


def test_dynamic_shapes_compile_once(harness):
    def heads(norm, residual_norm, packed, x):
        torch._check(packed.size(2) == 48)
        query = packed[..., :16].unflatten(-1, (2, 8))
        return norm(query), residual_norm(x + packed[..., 16:24])

    model = Lambda(heads, nn.RMSNorm(8), nn.LayerNorm(8))
    batches = [(randn(b, s, 48), randn(b, s, 8)) for b, s in [(3, 5), (7, 4), (2, 2)]]
    with torch._dynamo.config.patch(error_on_recompile=True):
        harness.check(model, *batches, dynamic=True)
    assert harness.taken == both("layer_norm") + both("rms_norm")
    assert "norm.strides = array<i64: 48, 8, 1>" in harness.entry("rms_norm").source


@pytest.mark.parametrize("train", [False, True])
def test_dynamic_size_as_an_operand(harness, train):
    model = Lambda(lambda norm, x: norm(x + len(x)) + len(x), nn.LayerNorm(6))
    harness.check(model, randn(3, 6), randn(5, 6), train=train)
    assert harness.taken.count("layer_norm") == 2


def test_recomputed_view_takes_a_size_from_backward(harness):
    def model(first, second, x):
        h = F.gelu(first(x)).view(len(x), -1)
        return second(h) * h

    model = Lambda(model, nn.RMSNorm(3), nn.GroupNorm(4, 24))
    harness.check(model, randn(5, 2, 4, 3), dynamic=True)
    assert "rms_norm_grad" in harness.taken


def test_dynamic_images(harness):
    model = Lambda(
        lambda group, batch, x: batch(F.silu(group(x))).relu(),
        nn.GroupNorm(2, 8),
        nn.BatchNorm2d(8),
    )
    with torch._dynamo.config.patch(error_on_recompile=True):
        harness.check(model, randn(3, 8, 4, 5), randn(2, 8, 7, 3), dynamic=True)
    assert harness.taken == both("batch_norm") + both("group_norm")


def test_checkpoint(harness):
    def model(norm, x):
        return checkpoint(lambda x: norm(x * 2).sin(), x, use_reentrant=False)

    harness.check(Lambda(model, nn.LayerNorm(8)), randn(4, 8))
    assert harness.taken == ["layer_norm", *both("layer_norm")]


def llama(weight, eps, x):
    wide = x.to(torch.float32)
    variance = wide.pow(2).mean(-1, keepdim=True)
    return weight * (wide * torch.rsqrt(variance + eps)).to(x.dtype)


def gemma(weight, eps, x):
    wide = x.float()
    y = wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + eps)
    return (y * (1.0 + weight.float())).type_as(x)


def t5(weight, eps, x):
    variance = x.to(torch.float32).pow(2).mean(-1, keepdim=True)
    return weight * (x * torch.rsqrt(variance + eps)).to(weight.dtype)


def quotient(weight, eps, x):
    return x / torch.sqrt(eps + torch.mean(x * x, dim=[2], keepdim=True)) * weight


def power(weight, eps, x):
    return torch.pow(x.square().mean(-1, True) + eps, -0.5) * x * weight


class Handwritten(nn.Module):
    def __init__(self, formula):
        super().__init__()
        self.formula, self.eps = formula, 0.25
        self.weight = nn.Parameter(torch.ones(8, dtype=BF16))

    def forward(self, x):
        return self.formula(self.weight, self.eps, x)


@pytest.mark.parametrize("formula", [llama, gemma, t5, quotient, power])
def test_handwritten_rms_norm(harness, formula):
    harness.check(Handwritten(formula), randn(8, 8, 8, dtype=BF16))
    assert harness.taken == both("rms_norm")
    assert "scale(" in harness.entry("rms_norm_grad").source


def test_handwritten_rms_norm_follows_a_dynamic_epsilon(harness):
    model, x = Handwritten(llama).to(DEVICE, torch.float32), randn(3, 5, 8)
    compiled = harness.compile(model, dynamic=True)
    with torch.no_grad():
        for model.eps in (0.25, 4.0):
            assert_close(compiled(x), model(x))
    assert set(harness.taken) == {"rms_norm"}


def test_operators_outside_a_graph():
    weight = randn(8).requires_grad_()
    for x in (
        randn(4, 8),
        randn(6, 8),
        randn(0, 8),
        randn(8, 5).t(),
        randn(33)[1:].view(4, 8),
    ):
        y, _, _ = torch.ops.norm.layer_norm(x, weight, None, 1, 1e-5, x.dtype)
        assert_close(y, F.layer_norm(x, [8], weight))
    (grad,) = torch.autograd.grad(y.square().sum(), weight, create_graph=True)
    with pytest.raises(NotImplementedError, match="differentiated again"):
        grad.sum().backward()
    with pytest.raises(ValueError, match=r"weight has the shape \[8\], not \[4\]"):
        torch.ops.norm.layer_norm(randn(4, 4), weight, None, 1, 1e-5, x.dtype)


@pytest.mark.parametrize(
    "norm",
    [
        lambda x: F.layer_norm(x, (4,)),
        lambda x: F.group_norm(x * 2, 1).relu(),
        lambda x: F.batch_norm(x, None, None, training=True),
    ],
)
def test_norm_without_a_tensor_input(harness, norm):
    y = harness.compile(lambda: norm(torch.full((2, 4), 3.0, device=DEVICE)))()
    assert y.tolist() == [[0] * 4] * 2
    assert len(harness.taken) == 1
