"""Exported graphs, and the ways into Inductor other than `backend="norm"`."""

import norm_dialect
import pytest
import torch
import torch.nn.functional as F
from harness import Lambda, assert_close, compare, perturb, randn
from torch import nn
from torch._dynamo.utils import counters


def every_norm(layer, group, batch, instance, x):
    h = instance(batch(group(layer(x).relu()))).float()
    h = h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + 1e-6)
    h = F.normalize(layer.weight * h.to(x.dtype), dim=1) + 1
    return h / h.norm(dim=-1, keepdim=True)


def small():
    return perturb(Lambda(lambda norm, x: norm(x + 1).relu(), nn.LayerNorm(6)))


@pytest.mark.parametrize("decomposed", [False, True])
def test_exported_module(harness, decomposed):
    norms = nn.LayerNorm(6), nn.GroupNorm(2, 4), nn.BatchNorm1d(4), nn.GroupNorm(4, 4)
    model, x = perturb(Lambda(every_norm, *norms)).eval(), randn(3, 4, 6)
    program = torch.export.export(model, (x,))
    module = (program.run_decompositions() if decomposed else program).module()
    with torch.no_grad():
        assert_close(harness.compile(module)(x), model(x), bound=1e-5)
    assert harness.taken == [
        "batch_norm_inference",
        *["group_norm"] * 2,
        *["l2_norm"] * 2,
        "layer_norm",
        "rms_norm",
    ]


@pytest.mark.parametrize(
    ("length", "is_norm"),
    [
        (lambda x: x.pow(2).sum(1, keepdim=True).sqrt().clamp(min=2), True),
        (lambda x: torch.linalg.vector_norm(x, dim=(0,), keepdim=True), True),
        (lambda x: x.norm(1, 1, True), False),
        (lambda x: x.norm(dim=1, keepdim=True).clamp(max=2), False),
        (lambda x: x.t().norm(dim=1, keepdim=True), False),
        (lambda x: x.norm(keepdim=True), False),
    ],
)
def test_division_by_a_length(harness, length, is_norm):
    harness.check(Lambda(lambda x: x / length(x)), randn(4, 4))
    assert harness.taken == ["l2_norm", "l2_norm_grad"] * is_norm


def test_plain_inductor(harness):
    seen = []
    options = {"norm.greedy": True, "post_grad_custom_pre_pass": seen.append}
    model = small()
    compiled = torch.compile(model, options=norm_dialect.inductor_options(options))
    compare(model, compiled, [[(randn(3, 6),)]])
    assert harness.entry("layer_norm").neighbours == ("add", "relu")
    assert harness.taken == ["layer_norm", "layer_norm_grad"]
    assert len(seen) == 2


def test_plain_inductor_finds_its_cache():
    model, x = small(), randn(5, 6)
    for hits in (0, 1):
        torch.compiler.reset()
        counters.clear()
        with torch.no_grad():
            torch.compile(model, options=norm_dialect.inductor_options())(x)
        assert counters["inductor"]["fxgraph_cache_hit"] == hits


def normalize(x):
    return F.layer_norm(x + 1, (6,))


def test_aot_compile(harness, tmp_path):
    x, path = randn(3, 6), tmp_path / "compiled"
    with torch._dynamo.config.patch(enable_aot_compile=True):
        function = torch.compile(normalize, backend="norm", fullgraph=True)
    function.aot_compile(((x,), {})).save_compiled_function(str(path))
    torch.compiler.reset()
    with path.open("rb") as file:
        loaded = torch.compiler.load_compiled_function(file)
    assert_close(loaded(x), normalize(x))
    assert harness.taken == ["layer_norm"]
