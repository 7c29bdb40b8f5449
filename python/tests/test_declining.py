"""What the backend leaves to Inductor, and what it says about it."""

import warnings

import norm_dialect
import pytest
import torch
import torch.nn.functional as F
from harness import DEVICE, Lambda, assert_close, randn
from norm_dialect.torch import _report
from norm_dialect.torch._emitting import function
from norm_dialect.torch._matching.match import take_norms
from norm_dialect.torch._options import Options
from torch import nn


def rms(x, of, dim=-1):
    return x * torch.rsqrt(of.pow(2).mean(dim, keepdim=True) + 1e-6)


def without_grad(x):
    with torch.no_grad():
        scale = torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6)
    return x * scale


def overwritten_between(x):
    x = x * 2
    variance = x.pow(2).mean(-1, keepdim=True)
    x[0].zero_()
    return x * torch.rsqrt(variance + 1e-6)


def shared_variance(x):
    variance = x.pow(2).mean(-1, keepdim=True)
    return x * torch.rsqrt(variance + 1e-6), variance


def centred(x):
    x = x - x.mean(0, keepdim=True)
    return rms(x, x)


def reshaped_in_place(x):
    return F.layer_norm(x, [4]).unsqueeze_(0)


def in_a_branch(x):
    return torch.cond(x.sum() > 0, lambda x: F.layer_norm(x, [4]), torch.sin, (x,))


CASES = {
    "detached": (lambda x: rms(x, x.detach()), True),
    "runs between its steps": (without_grad, True),
    "zero_ runs between": (overwritten_between, False),
    "intermediate values": (shared_variance, True),
    "another tensor": (lambda x: rms(x, x.t()), True),
    "several axes": (lambda x: x * x.pow(2).sum((0, 1), keepdim=True).rsqrt(), True),
    "drops an axis": (lambda x: x * x.pow(2).mean(-1).rsqrt(), True),
    "is no LayerNorm": (centred, True),
    "changes a shape in place": (reshaped_in_place, False),
    "inside cond": (in_a_branch, False),
    "is empty": (lambda x: F.layer_norm(x[:0], [4]), False),
    "torch.func": (torch.func.vmap(lambda x: F.layer_norm(x, [4])), False),
}


@pytest.mark.parametrize("reason", CASES)
def test_left(harness, reason):
    model, train = CASES[reason]
    harness.check(Lambda(model), randn(4, 4), train=train)
    assert not harness.taken
    assert reason in harness.reasons


MODEST = {"norm.greedy": False}


def test_norm_of_embeddings(harness):
    def model(words, positions, norm, tokens):
        return norm(words(tokens) + positions.weight)

    layers = nn.Embedding(9, 8), nn.Embedding(4, 8), nn.LayerNorm(8)
    tokens = torch.randint(9, (3, 4), device=DEVICE)
    harness.check(Lambda(model, *layers), tokens, options=MODEST)
    assert "embedding" in harness.reasons
    assert not harness.taken


def rotate(norm, x):
    y = norm(x)
    first, second = y.split((1, 3), -1)
    return y * x.cos() + torch.cat([-second, first], -1)


FASTER = {
    "cat before": (
        lambda norm, x: norm(torch.cat([x[:, :1], x[:, 1:].sin()], 1)).relu(),
        lambda: [nn.BatchNorm2d(4).eval()],
    ),
    "mean after": (
        lambda norm, x: (norm(x) + x).mean((2, 3)),
        lambda: [nn.BatchNorm2d(4).eval()],
    ),
    "transposition after": (
        lambda norm, dense, x: dense(norm(x.flatten(2).mT)),
        lambda: [nn.LayerNorm(4), nn.Linear(4, 4)],
    ),
    "roll after": (
        lambda norm, x: norm(x).roll(1, 1),
        lambda: [nn.LayerNorm((4, 4))],
    ),
    "after it": (rotate, lambda: [nn.RMSNorm(4)]),
}


@pytest.mark.parametrize("reason", FASTER)
def test_inductor_is_faster(harness, reason):
    block, make = FASTER[reason]
    model = Lambda(block, *make())
    harness.check(model, randn(4, 4, 4, 4), train=False, options=MODEST)
    assert reason in harness.reasons
    assert not harness.taken


@pytest.mark.parametrize("dynamic", [False, True])
def test_gradient_is_taken_without_its_norm(harness, dynamic):
    model = Lambda(lambda norm, x: F.silu(norm(x)).sum(0), nn.LayerNorm(4))
    x = randn(3, 5, 4).transpose(0, 1)
    harness.check(model, x, options=MODEST, dynamic=dynamic)
    assert "sum after" in harness.reasons
    assert harness.taken == ["layer_norm_grad"]


def test_tensors_that_are_stored_anyway_cost_nothing(harness):
    def model(norm, x):
        wave = x.sin()
        y = norm(wave)
        return y.cos(), y @ wave

    harness.check(Lambda(model, nn.LayerNorm(4)), randn(4, 4), options=MODEST)
    assert harness.taken == ["layer_norm", "layer_norm_grad"]


def test_look_alikes_are_not_norms(harness):
    def model(x):
        total = x.pow(2).sum(-1, keepdim=True)
        mean = x.pow(2).mean(-1, keepdim=True)
        cubes = x.abs().pow(3).mean(-1, keepdim=True)
        scaled = torch.add(mean, 1, alpha=2)
        return (
            x * total.rsqrt(),
            x / (mean.sqrt() + 1),
            x * cubes.rsqrt(),
            x / scaled.sqrt(),
        )

    harness.check(Lambda(model), randn(4, 4), train=False)
    assert not harness.taken


def test_second_derivative(harness):
    def loss(x):
        return F.layer_norm(x, [4]).pow(3).sum()

    x = randn(4)
    hessian = torch.func.jacrev(torch.func.grad(loss))
    assert_close(harness.compile(hessian)(x), hessian(x))
    assert not harness.taken


@pytest.mark.parametrize(
    ("layer", "reason"),
    [
        (nn.InstanceNorm1d(4, track_running_stats=True), "running statistics"),
        (nn.LocalResponseNorm(3), "width is dynamic"),
    ],
)
def test_layer_is_left(harness, layer, reason):
    model = Lambda(lambda layer, x: layer(x), layer)
    harness.check(model, randn(3, 4, 5), train=False, dynamic=True)
    assert reason in harness.reasons


def test_cumulative_average(harness):
    model = Lambda(lambda layer, x: layer(x), nn.BatchNorm1d(4, momentum=None))
    harness.check(model, randn(6, 4), randn(6, 4), randn(6, 4), train=False)


def test_freezing():
    model = nn.BatchNorm1d(4).eval().to(DEVICE)
    report = norm_dialect.explain(model, randn(4, 4), options={"freezing": True})
    assert not report.taken and "freezing" in report.left[0].reason


def test_compile_that_fails_is_warned_of_once(monkeypatch):
    """Fake tensors stand for a GPU that is too old."""
    monkeypatch.setattr(function, "get_target", lambda device: "sm_70")
    monkeypatch.setattr(_report, "_warned_devices", set())
    report = norm_dialect.torch.Report()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for width in (4, 8):
            graph = torch.fx.Graph()
            x = graph.placeholder("x")
            y = graph.call_function(F.layer_norm, (x, [width]))
            graph.output(y)
            with torch._subclasses.FakeTensorMode():
                for node in (x, y):
                    node.meta["example_value"] = torch.empty(2, width, device="cuda")
            module = torch.fx.GraphModule({}, graph)
            assert not take_norms(module, Options(), report)
    (message,) = (str(w.message) for w in caught if "norm_dialect" in str(w.message))
    assert "sm_70" in message and "Inductor" in message
    assert len(report.left) == 2


def test_explain(capsys):
    model = nn.Sequential(
        nn.BatchNorm1d(4),
        nn.ReLU(),
        nn.Dropout(),
        nn.InstanceNorm1d(4, track_running_stats=True),
    ).to(DEVICE)
    x, state = randn(3, 4, 5), torch.get_rng_state()
    report = norm_dialect.explain(model, x)
    text = capsys.readouterr().out
    assert "0: batch_norm on float32[3, 4, 5], with relu" in text
    assert "0: batch_norm_grad on float32[3, 4, 5]" in text
    assert "3: instance_norm, because it updates running statistics" in text
    assert "norm.batch_norm" in report.taken[0].source
    assert not model[0].running_mean.any() and not model[0].num_batches_tracked
    assert torch.equal(state, torch.get_rng_state())


def test_explain_groups_layers_and_lists_breaks(capsys):
    def model(first, second, x):
        x = second(first(x))
        if x.sum() > 0:
            x = x / x.norm(dim=0, keepdim=True).mean()
        return x

    layers = (nn.Sequential(nn.RMSNorm(4), nn.SiLU(), nn.Linear(4, 4)) for _ in "ab")
    model = Lambda(model, *layers).to(DEVICE)
    nn.init.constant_(model.layers[1][2].bias, 9)
    with torch.no_grad():
        report = norm_dialect.explain(model, randn(3, 4), mode="max-autotune")
    text = capsys.readouterr().out
    assert "(2 times): rms_norm on float32[3, 4], with silu\n" in text
    assert "l2_norm, because its vector norm does more than divide" in text
    (entry,) = report.breaks
    assert entry.where.startswith("test_declining.py:") and str(entry) in text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"norm.fast": True}, "unknown option norm.fast"),
        ({"norm.fuse": 1}, "True or False"),
    ],
)
def test_bad_option(options, message):
    with pytest.raises(Exception, match=message):
        torch.compile(lambda x: x + 1, backend="norm", options=options)(randn(2))
