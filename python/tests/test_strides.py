"""Results lie in memory as eager's do."""

import itertools
import random

import pytest
import torch
import torch.nn.functional as F
from harness import DEVICE, Lambda, randn
from norm_dialect.torch._interpreter import Interpreter
from norm_dialect.torch._matching.match import take_norms
from norm_dialect.torch._options import Options
from norm_dialect.torch._report import Report
from programs import lay_out, written_out
from torch import nn


def batch_norm(x, weight, training):
    statistics = torch.ones_like(weight), torch.ones_like(weight)
    return F.batch_norm(x, *statistics, weight, weight, training)


# Each takes the input, a weight for its channels, and one for its rows.
NORMS = {
    "layer": lambda x, _, weight: F.layer_norm(x, weight.shape, weight),
    "rms": lambda x, _, weight: F.rms_norm(x, weight.shape, weight),
    "written out": lambda x, _, weight: written_out(x, weight),
    "group": lambda x, weight, _: F.group_norm(x, 1, weight),
    "instance": lambda x, weight, _: F.instance_norm(x, weight=weight),
    "batch": lambda x, weight, _: batch_norm(x, weight, training=True),
    "batch, frozen": lambda x, weight, _: batch_norm(x, weight, training=False),
    "lrn": lambda x, *_: F.local_response_norm(x, 3),
}
SHAPES = [
    (2, 4, 3),
    (2, 4, 3, 5),
    (1, 4, 3, 5),
    (2, 1, 3, 5),
    (2, 4, 1, 5),
    (2, 4, 3, 1, 2),
]


def permutations(shape):
    for order in itertools.permutations(range(len(shape))):
        x = randn(*(shape[axis] for axis in order))
        yield x.permute([order.index(axis) for axis in range(len(shape))])


def trace(norm, *inputs):
    """Returns the result as Inductor is told of it, without compiling a kernel."""
    results = []

    def backend(module, examples):
        assert take_norms(module, Options(), Report())
        with torch._subclasses.FakeTensorMode() as mode:
            results.extend(module(*map(mode.from_tensor, examples)))
        return lambda *_: results

    torch.compiler.reset()
    return torch.compile(norm, backend=backend, fullgraph=True)(*inputs)


@pytest.mark.parametrize("name", NORMS)
def test_layouts(name):
    source = random.Random(name)
    inputs = [*permutations((2, 4, 3)), randn(1, 4, 3).expand(2, 4, 3)]
    dtypes = itertools.cycle(
        (torch.float32, torch.float64 if name == "lrn" else torch.bfloat16)
    )
    inputs += [lay_out(source, *pair) for pair in zip(3 * SHAPES, dtypes, strict=False)]
    cases = [(x, *(x.new_ones(x.size(axis)) for axis in (1, -1))) for x in inputs]

    def model(cases):
        return [NORMS[name](*case) for case in cases]

    for x, got, wanted in zip(inputs, trace(model, cases), model(cases), strict=True):
        assert got.stride() == wanted.stride(), (x.shape, x.stride())


def channels_last(*shape):
    return randn(*shape).contiguous(memory_format=torch.channels_last)


def test_view_of_an_instance_norm(harness):
    model = Lambda(lambda x: F.instance_norm(x).view(2, -1))
    harness.check(model, channels_last(2, 6, 3, 5))
    assert harness.taken == ["group_norm", "group_norm_grad"]


def test_layout_passes_from_norm_to_norm(harness):
    def model(x):
        grouped = F.group_norm(x, 2)
        return F.batch_norm(grouped, None, None, training=True), F.rms_norm(
            grouped, [5]
        )

    harness.check(Lambda(model), channels_last(2, 6, 3, 5), train=False)


def test_views_with_gaps(harness):
    def model(norm, x, mask):
        rows = F.layer_norm(x, [6])
        return (
            norm(x).masked_fill(mask, -1)[..., ::2],
            rows.sin()[:, 1:],
            F.instance_norm(x).chunk(2, 1)[1],
            rows[:, :2].as_strided((3, 3), (7, 1)) + 1,
        )

    harness.inductor = True
    inputs = channels_last(2, 4, 3, 6), randn(2, 4, 3, 6) > 0
    harness.check(Lambda(model, nn.BatchNorm2d(4)), inputs, train=False)
    assert len(harness.taken) == 3


@pytest.mark.parametrize("train", [False, True])
def test_volumes_stay_channels_last_between_convolutions(harness, train):
    def model(first, norm, second, x):
        h = F.silu(norm(first(x)))
        y = second(F.pad(F.max_pool3d(h, (1, 2, 1)), (1, 1)))
        return y, h.view(2, -1), h.transpose(1, 2), h[:, ::2]

    layers = nn.Conv3d(8, 8, 3), nn.InstanceNorm3d(8, affine=True), nn.Conv3d(8, 8, 2)
    x, options = randn(2, 8, 5, 6, 7), {"norm.greedy": False}
    # A GPU converts only for 16 bits, for which a CPU may have no such kernel.
    dtype = torch.bfloat16 if x.is_cuda else torch.float32
    harness.check(
        Lambda(model, *layers).to(dtype), x.to(dtype), train=train, options=options
    )
    assert all("<2x3x4x5x8x" in entry.source for entry in harness.report.taken)
    assert "silu" in harness.entry("group_norm").neighbours


def test_view_of_a_clone_is_no_view_of_the_input(harness):
    harness.inductor = True
    x = randn(4, 6)
    _, part = harness.compile(lambda x: (F.layer_norm(x, [6]), x.clone()[:, ::2]))(x)
    assert part.untyped_storage().data_ptr() != x.untyped_storage().data_ptr()


def list_convolutions(model, x, train):
    """Returns whether each convolution of the graphs has its channels last."""
    found = []

    def check(*graphs):
        for node in (node for graph in graphs for node in graph.nodes):
            if "aten.convolution" in str(node.target):
                found.append(node.args[0].meta["val"].stride(1) == 1)

    torch.compiler.reset()
    backend = Interpreter(Options(greedy=False), Report(), check)
    with torch.set_grad_enabled(train):
        torch.compile(model, backend=backend)(x)
    return found


@pytest.mark.parametrize("train", [False, True])
def test_sequences_run_channels_last_before_a_row_norm(harness, train):
    def model(first, second, norm, dense, x):
        h = F.gelu(norm(first(x).mT).mT)
        return dense(norm(second(h).mT))

    dtype = torch.float32 if DEVICE == "cpu" else torch.float16
    layers = nn.Conv1d(1, 8, 4, 2), nn.Conv1d(8, 8, 3, padding=2, dilation=2)
    model = Lambda(model, *layers, nn.LayerNorm(8), nn.Linear(8, 3)).to(dtype)
    x = randn(2, 1, 20, dtype=dtype)
    # Inductor pads the last product if that is faster, and returns it with gaps.
    options = {"norm.greedy": False, "shape_padding": False}
    harness.check(model, x, train=train, options=options)
    assert harness.taken.count("layer_norm") == 2 and not harness.report.left
    assert list_convolutions(model, x, train) == [True] * (4 if train else 2)


def test_other_sequences_keep_their_layout():
    model = nn.Sequential(nn.Conv1d(8, 8, 1), nn.LayerNorm(5)).to(DEVICE).bfloat16()
    x = randn(2, 8, 5, dtype=torch.bfloat16)
    assert list_convolutions(model, x, train=False) == [False]


@pytest.mark.parametrize("dynamic", [False, True])
def test_depthwise_sequence_needs_no_library(harness, dynamic):
    convolution = nn.Conv1d(8, 8, 3, stride=2, padding=1, dilation=2, groups=8)
    model = Lambda(lambda f, norm, x: norm(f(x.mT).mT), convolution, nn.RMSNorm(8))
    batches = [randn(2, n, 8, dtype=torch.bfloat16) for n in (9, 12)[: 1 + dynamic]]
    options = {"norm.greedy": False}
    harness.check(model.bfloat16(), *batches, train=False, options=options)
    assert not list_convolutions(model, batches[0], train=False)


def test_depthwise_sequence_and_padded_heads(harness):
    def model(convolution, x):
        h = F.silu(convolution(x.mT)[..., : x.size(1)]).mT
        heads = h[..., :16].unflatten(-1, (2, 8)).transpose(1, 2).contiguous()
        padded = F.pad(F.normalize(heads, dim=-1), (0, 0, 0, 3))
        return padded @ padded.mT

    convolution = nn.Conv1d(24, 24, 3, padding=2, groups=24, dtype=torch.bfloat16)
    x = randn(2, 5, 24, dtype=torch.bfloat16)
    options = {"norm.greedy": False}
    harness.check(Lambda(model, convolution), x, train=False, options=options)
    entry = harness.entry("l2_norm")
    assert {"silu", "constant_pad_nd"} <= set(entry.neighbours)
    # The matmul reads the result as it is written.
    assert entry.source.partition("\n")[0].endswith("(tensor<2x2x8x8xbf16>) {")
