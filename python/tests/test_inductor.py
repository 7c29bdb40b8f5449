"""The backend as users reach it: by name, with Inductor behind it."""

import re
import subprocess
import sys
from pathlib import Path

import norm_dialect
import pytest
import torch
import torch.nn.functional as F
from harness import DEVICE, Lambda, assert_close, perturb, randn
from test_compile import SOURCE, Foreign
from torch import nn
from torch._inductor.utils import run_and_get_code

README = Path(__file__).parents[2] / "README.md"

# Runs the snippet, and lists our operators among those that it ran.
PROFILED = """
import sys, torch
from torch._dynamo.utils import counters
with torch.autograd.profiler.profile() as profile:
    exec(sys.argv[1], {})
print("calls:", sum(event.name == "norm::call" for event in profile.function_events))
print("cached:", counters["inductor"]["fxgraph_cache_hit"] > 0)
"""


def test_readme(tmp_path, monkeypatch):
    """The second run has Inductor's cache, but not ours."""
    blocks = re.findall(r"```python\n(.*?)```", README.read_text(), re.DOTALL)
    (snippet,) = (block for block in blocks if 'backend="norm"' in block)
    for cached in (False, True):
        monkeypatch.setenv("NORM_CACHE_DIR", str(tmp_path / str(cached)))
        command = [sys.executable, "-c", PROFILED, snippet]
        output = subprocess.check_output(command, cwd=tmp_path, text=True)
        assert re.search(f"calls: [1-9].*cached: {cached}", output, re.DOTALL)


def test_norm_between_convolutions_makes_no_copy(harness):
    """Inductor runs them channels-last, whatever the layout of the model."""
    model = nn.Sequential(
        nn.Conv2d(128, 128, 1), nn.GroupNorm(2, 128), nn.SiLU(), nn.Conv2d(128, 128, 1)
    )
    model, x = perturb(model), randn(2, 128, 3, 5)
    options = {"force_layout_optimization": True}
    with torch.no_grad():
        y, (code,) = run_and_get_code(
            torch.compile(model, backend="norm", options=options), x
        )
        assert_close(y, model(x))
    _, between, _ = code.split("extern_kernels.convolution(")
    assert "torch.ops.norm.call" in between
    assert not re.search(r"(cpp|triton)_\w*fused", between)


@pytest.mark.skipif(DEVICE == "cpu", reason="needs a GPU")
def test_cuda_graphs(harness):
    harness.inductor = True
    model = Lambda(
        lambda dense, batch, layer, x: layer(dense(F.relu(batch(x))) + x),
        nn.Linear(64, 64),
        nn.BatchNorm1d(64),
        nn.LayerNorm(64),
    )
    torch._dynamo.utils.counters.clear()
    harness.check(model, *(randn(32, 64) for _ in range(5)), mode="reduce-overhead")
    assert len(harness.taken) == 4
    assert not torch._dynamo.utils.counters["inductor"]["cudagraph_skips"]
    assert torch._inductor.cudagraph_trees.get_container(0).tree_manager


def test_compiled_function_on_tensors():
    rms, x, weight = norm_dialect.compile(SOURCE), randn(8, 5).t(), randn(8)
    y, _ = rms(x, weight)
    assert_close(y, F.rms_norm(x, [8], weight, 1e-6))
    y, _ = rms(Foreign(x.contiguous()), Foreign(weight))
    assert_close(torch.from_dlpack(y), F.rms_norm(x, [8], weight, 1e-6))
    with pytest.raises(TypeError, match="detach"):
        rms(x, weight.requires_grad_())
