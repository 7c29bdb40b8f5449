"""`patch`, and the modules and functions that run on the same kernels."""

import contextlib
import copy
import functools
import io
import pickle

import norm_dialect
import pytest
import torch
import torch.nn.functional as F
from harness import DEVICE, Lambda, assert_close, compare, perturb, randn
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint
from torch.utils.flop_counter import FlopCounterMode


class WrittenOut(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.weight, self.eps = nn.Parameter(torch.zeros(width)), 1e-6

    def forward(self, x):
        h = x.float()
        h = h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + self.eps)
        return (h * (1 + self.weight.float())).type_as(x)


class InFloat(nn.LayerNorm):
    def forward(self, x):
        shape, weight = self.normalized_shape, self.weight.float()
        return F.layer_norm(x.float(), shape, weight, self.bias.float()).to(x.dtype)


class WithActivation(nn.BatchNorm1d):
    def __init__(self, channels):
        super().__init__(channels)
        self.act = nn.ReLU(inplace=True)

    def forward(self, x):
        return self.act(super().forward(x))


class Block(nn.Module):
    """Only the result of `seen` has another reader than its activation."""

    def __init__(self, shift=True):
        super().__init__()
        self.nested, self.branch, self.seen = (nn.GroupNorm(2, 4) for _ in range(3))
        self.act, self.mix, self.shift = nn.SiLU(), nn.Conv1d(4, 4, 1), shift

    def forward(self, x, *, gain=2):
        h = self.mix(F.relu(self.nested(x), inplace=True))
        if self.shift:  # noqa: SIM108  (a branch is what is tested)
            h = self.branch(h + 1)
        else:
            h = h * gain
        h = self.act(h)
        seen = self.seen(h)
        h = self.act(seen)
        h += seen
        return h


def patched(model):
    return norm_dialect.patch(perturb(model))


def list_taken(model, *inputs):
    with torch.no_grad():
        report = norm_dialect.explain(model, *inputs)
    return {entry.where: entry.neighbours for entry in report.taken}


def check(model, *inputs, **named):
    """Leaves `model` patched. `compare` copies it first, while it is not."""
    perturb(model)
    for x in inputs:
        norm_dialect.unpatch(model)
        compare(model, lambda x: norm_dialect.patch(model)(x), [[(x,)]], **named)


@pytest.mark.parametrize(
    ("layer", "dtype"),
    [
        (nn.LayerNorm(6), torch.float32),
        (nn.InstanceNorm1d(4, affine=True), torch.float32),
        (nn.SyncBatchNorm(4), torch.float32),
        (WithActivation(4), torch.float32),
        (WrittenOut(6), torch.bfloat16),
        (InFloat(6), torch.bfloat16),
    ],
    ids=lambda each: type(each).__name__,
)
def test_layer(harness, layer, dtype):
    x = randn(3, 6, 4, dtype=dtype).transpose(1, 2)
    check(layer.to(dtype), x, x + 1)
    assert len(harness.taken) == 2
    assert not harness.report.left


def test_activations_that_the_parent_shows():
    model, x = nn.Sequential(Block(), nn.BatchNorm1d(4), nn.Tanh()), randn(3, 4, 6)
    check(model, x)
    taken = list_taken(model, x)
    assert taken.pop("0.seen") == ()
    assert taken == {"0.nested": ("relu",), "0.branch": ("silu",), "1": ("tanh",)}
    check(Block(shift=False), x, train=False)


class Convolving(nn.Module):
    """Eager's InstanceNorm returns a contiguous tensor, whatever it reads."""

    def __init__(self, case):
        super().__init__()
        self.norm, self.act = nn.InstanceNorm2d(4, affine=True), nn.SiLU()
        self.drop, self.conv, self.case = nn.Dropout(0), nn.Conv2d(4, 4, 2), case

    def forward(self, x):
        h = self.norm(x)
        h = self.act(h)
        if self.case == "view":
            h.view(2, -1)[:, 0] = 1
        elif self.case == "update":
            h *= 2
        elif self.case == "return":
            return self.drop(h)
        h = self.drop(h)
        return self.conv(h)


@pytest.mark.parametrize("case", ["convolve", "view", "update", "return", "weight"])
def test_only_a_convolution_reads_our_layout(monkeypatch, case):
    model, seen, convolve = Convolving(case), [], F.conv2d
    if case != "weight":
        model.to(memory_format=torch.channels_last)
    x = randn(2, 4, 3, 5).contiguous(memory_format=torch.channels_last)
    check(model, x)
    monkeypatch.setattr(F, "conv2d", lambda *a: seen.append(a[0]) or convolve(*a))
    seen.append(model(x))
    assert seen[0].is_contiguous() == (case != "convolve")


def test_sequence_keeps_the_layout_for_a_convolution():
    norms = [nn.InstanceNorm2d(4) for _ in range(2)]
    model = nn.Sequential(norms[0], nn.Conv2d(4, 4, 2), norms[1], nn.ReLU())
    x = randn(2, 4, 3, 5).contiguous(memory_format=torch.channels_last)
    check(model.to(memory_format=torch.channels_last), x, train=False)
    with torch.no_grad(), torch.profiler.profile() as profile:
        model(x)
    copies = [e for e in profile.events() if e.name == "aten::copy_"]
    assert sum(not copy.cpu_parent for copy in copies) == 1


def test_training_step_runs_no_more_than_its_launches():
    model = patched(nn.Sequential(nn.BatchNorm1d(4), nn.ReLU()))
    x = randn(3, 4, 6).requires_grad_()
    assert model(x).grad_fn.name() == "NormBackward"
    with torch.profiler.profile() as profile:
        model(x)
    names = [event.name for event in profile.events() if "::" in event.name]
    assert [name for name in names if "empty" not in name] == ["norm::call"]
    assert model[0].num_batches_tracked == 2


class Narrow(nn.BatchNorm1d):
    def forward(self, x):
        statistics = self.running_mean[:4], self.running_var[:4]
        return F.batch_norm(x, *statistics, training=True)


@pytest.mark.parametrize("layer", [nn.BatchNorm1d(4), Narrow(6)], ids=type)
@pytest.mark.parametrize(
    "context",
    [contextlib.nullcontext, lambda: FlopCounterMode(display=False)],
    ids=["direct", "dispatched"],
)
def test_update_leaves_an_earlier_call_of_pytorch_its_backward(layer, context):
    def twice(layer, x):
        return plain(layer, x) + layer(x)

    plain = type(layer).forward
    original, x = perturb(Lambda(twice, copy.deepcopy(layer))), randn(3, 4, 6)
    model, twin = copy.deepcopy(original), copy.deepcopy(original)
    compare(model, lambda x: norm_dialect.patch(model)(x), [[(x,)]], context=context)
    twin(x)
    assert [b._version for b in model.buffers()] == [b._version for b in twin.buffers()]
    assert list_taken(model.layers[0], x)


@pytest.mark.parametrize(
    "change",
    [
        lambda _, grad: grad._neg_view(),
        lambda _, grad: grad.mT.contiguous().mT,
        lambda _, grad: F.pad(grad.flatten(), (1, 0))[1:].view_as(grad),
        lambda model, grad: grad + model[0].bias.detach().neg_().sum(),
    ],
    ids=["negated", "transposed", "unaligned", "bias overwritten"],
)
def test_what_backward_is_handed(change):
    plain = perturb(nn.Sequential(nn.BatchNorm1d(4), nn.ReLU()))
    x, grad = randn(3, 4, 6).requires_grad_(), randn(3, 4, 6)
    got, wanted = (
        torch.autograd.grad(model(x), x, change(model, grad))
        for model in (norm_dialect.patch(copy.deepcopy(plain)), plain)
    )
    assert_close(got[0], wanted[0])


def test_dispatch_mode_sees_each_launch():
    class Listing(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, arguments=(), named=None):
            seen.append(operator)
            return operator(*arguments, **(named or {}))

    plain, seen = perturb(nn.Sequential(nn.BatchNorm1d(4), nn.ReLU())), []
    model, x = norm_dialect.patch(copy.deepcopy(plain)), randn(3, 4, 6).requires_grad_()
    with Listing():
        model(x).sum().backward()
    assert seen.count(torch.ops.norm.call.default) == 3
    plain(x)
    torch.testing.assert_close(model.state_dict(), plain.state_dict())


def test_trace_does_not_serve_another_kind():
    model, x = patched(nn.LayerNorm(6, elementwise_affine=False)), randn(6, 6)
    for other in (x, x.T, x.double(), x.clone().requires_grad_(), x._neg_view()):
        model(x)
        assert_close(y := model(other), F.layer_norm(other, (6,)))
        assert y.requires_grad == other.requires_grad
    model = patched(nn.LayerNorm(6))
    model(x)
    for layout in (torch.jagged, torch.strided):
        assert model(torch.nested.nested_tensor([x, x[1:]], layout=layout)).is_nested


def test_source_that_changed_after_the_import(tmp_path):
    text = """
class Stale(nn.Module):
    def forward(self, x):
        return F.relu(self.bn(x)) + 1
"""
    path, names = tmp_path / "stale.py", {"nn": nn, "F": F}
    path.write_text(text.replace("+ 1", "+ 2"))
    exec(compile(text, path, "exec"), names)
    model = names["Stale"]()
    model.bn, model.other = nn.BatchNorm1d(4), nn.Linear(1, 1)
    check(model, randn(3, 4, 6), train=False)


def test_new_sizes_are_traced_once(traces):
    model = nn.Sequential(*(nn.GroupNorm(2, 4) for _ in range(2)))
    check(model, *(randn(n, 4, 2 * n + 1) for n in (2, 3, 5, 6, 7)), train=False)
    assert len(traces) == 2


@pytest.mark.parametrize("ranks", [(2, 2, 3), (3, 3, 2)])
@pytest.mark.parametrize("layer", [nn.BatchNorm1d, functools.partial(nn.GroupNorm, 2)])
def test_dynamic_trace_serves_one_rank(traces, layer, ranks):
    inputs = [randn(*(batch, 4, 1)[:rank]) for batch, rank in enumerate(ranks, 3)]
    check(layer(4), *inputs)
    assert len(traces) == 3


def test_changed_attributes_and_parameters():
    model, x = patched(WrittenOut(6)), randn(3, 6)
    with torch.no_grad():
        model(x)
        model.eps, model.weight = 4.0, nn.Parameter(randn(6))
        assert_close(model(x), WrittenOut.forward(model, x))


GAIN = 2.0


class Configured(nn.Module):
    shift = 1.0

    def forward(self, x, other):
        return F.layer_norm(x, (6,)) * (GAIN if x is other else 0.5) + self.shift


def test_changed_settings_and_identities(monkeypatch):
    model, x = patched(Configured()), randn(3, 6)
    assert list_taken(model, x, x + 1)
    for change in (
        lambda: None,
        lambda: monkeypatch.setattr(Configured, "shift", 5.0),
        lambda: monkeypatch.setitem(globals(), "GAIN", 3.0),
    ):
        change()
        assert_close(model(x, x), Configured.forward(model, x, x))


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpoint_and_autocast(harness, reentrant):
    class Repeated(nn.Sequential):
        def forward(self, x):
            return checkpoint(super().forward, x, use_reentrant=reentrant)

    model = Repeated(nn.Linear(5, 7), nn.LayerNorm(7 if reentrant else (2, 7)))
    check(model, randn(3, 2, 5), context=lambda: torch.autocast(DEVICE, torch.bfloat16))
    assert "layer_norm_grad" in harness.taken


@pytest.mark.parametrize(
    "context", [torch.inference_mode, lambda: torch.device(DEVICE)]
)
def test_first_call_under_a_mode(traces, context):
    model, x = patched(nn.LayerNorm(6)), randn(3, 6)
    with context():
        assert list_taken(model, x.clone()) == {"model": ()}
        assert_close(model(x), nn.LayerNorm.forward(model, x))


def test_hooks_see_what_they_saw():
    model, x = patched(nn.Sequential(nn.LayerNorm(6), nn.ReLU())), randn(3, 6)
    seen, wanted = [], nn.LayerNorm.forward(model[0], x)
    model(x)
    with model[0].register_forward_hook(lambda _, __, y: seen.append(y)):
        assert list_taken(model, x) == {"0": ()}
    with model[1].register_forward_pre_hook(lambda _, inputs: seen.extend(inputs)):
        model(x)
    with nn.modules.module.register_module_forward_hook(
        lambda layer, _, y: seen.append(y) if layer is model[0] else None
    ):
        model(x)
    assert len(seen) == 3
    for y in seen:
        assert_close(y, wanted)


def test_copies_and_undoing():
    plain, x = perturb(nn.Sequential(Block(), nn.LayerNorm(6))), randn(3, 4, 6)
    model = norm_dialect.patch(copy.deepcopy(plain))
    assert repr(model) == repr(plain)
    torch.testing.assert_close(model.state_dict(), plain.state_dict(), rtol=0, atol=0)
    stream = io.BytesIO()
    torch.save(model, stream)
    stream.seek(0)
    loaded = torch.load(stream, weights_only=False)
    for twin in (copy.deepcopy(model), pickle.loads(pickle.dumps(model)), loaded):
        assert len(list_taken(twin, x)) == 4
    norm_dialect.unpatch(norm_dialect.patch(model))
    assert [*map(type, model.modules())] == [*map(type, plain.modules())]


def test_compiling_later(harness):
    model, x = patched(Block()), randn(3, 4, 6)
    with torch.no_grad():
        wanted = Block.forward(model, x)
        assert_close(harness.compile(model, fullgraph=True)(x), wanted)
        assert_close(torch.export.export(model, (x,)).module()(x), wanted)
        assert_close(torch.vmap(model)(x[None])[0], wanted)


def test_backward_twice_but_no_second_derivative():
    model, x = patched(nn.LayerNorm(6)), randn(3, 6).requires_grad_()
    loss = model(x).sin().sum()
    first, second = (torch.autograd.grad(loss, x, retain_graph=True) for _ in range(2))
    assert torch.equal(first[0], second[0])
    with pytest.raises(NotImplementedError, match="second derivative"):
        torch.autograd.grad(loss, x, create_graph=True)


class Counting(WrittenOut):
    calls = 0

    def forward(self, x):
        self.calls += 1
        return super().forward(x)


class Branching(WrittenOut):
    def forward(self, x):
        return super().forward(x) if x.sum() > 0 else x


class Sorting(WrittenOut):
    def forward(self, x):
        return super().forward(x).sort().values


class Overwriting(WrittenOut):
    def forward(self, x):
        return super().forward(x.abs_())


class Reversal(torch.autograd.Function):
    forward = staticmethod(lambda _, x: x)
    backward = staticmethod(lambda _, grad: -grad)


class Reversing(WrittenOut):
    def forward(self, x):
        return Reversal.apply(super().forward(x))


@pytest.mark.parametrize(
    ("layer", "cause"),
    [
        (Counting, "changes state"),
        (Branching, "values"),
        (Sorting, "sort"),
        (Overwriting, "writes to an argument"),
        (Reversing, "autograd.Function"),
    ],
)
def test_layer_that_stays_with_pytorch(layer, cause):
    model, x = patched(layer(6)), randn(3, 6)
    assert torch.equal(model(x), layer.forward(model, x))
    (left,) = norm_dialect.explain(model, x).left
    assert cause in left.reason


def test_bad_input_gets_pytorchs_error():
    with pytest.raises(RuntimeError, match="normalized_shape"):
        patched(nn.LayerNorm(6))(randn(3, 5))
    with pytest.raises(ValueError, match="more than 1 value per channel"):
        patched(nn.BatchNorm1d(4))(randn(1, 4))
    with pytest.raises(TypeError, match="not a function"):
        norm_dialect.patch(lambda x: x)
    assert patched(nn.LayerNorm(6))(randn(0, 6)).shape == (0, 6)


def test_modules_and_functions(harness):
    x, weight = randn(3, 4, 9), randn(4)
    layer = perturb(norm_dialect.nn.RMSNorm(9))
    assert isinstance(layer, nn.RMSNorm)
    with torch.no_grad():
        assert_close(layer(x), F.rms_norm(x, (9,), layer.weight))
    for activation in (F.silu, lambda y: y + 1):
        y = norm_dialect.functional.group_norm(x, 2, weight, activation=activation)
        assert_close(y, activation(F.group_norm(x, 2, weight)))
    names = [entry.neighbours for entry in harness.report.taken]
    assert names == [(), ("silu",), ()]
