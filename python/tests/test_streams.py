"""Our calls stay on the stream and in the memory pool of their norm.

Dynamo records both as annotations, which the CPU can carry too.
"""

from unittest.mock import Mock

import pytest
import torch
import torch.nn.functional as F
from harness import DEVICE, Lambda, randn
from norm_dialect.torch import _interpreter
from norm_dialect.torch._call import CALL
from programs import written_out
from torch import nn
from torch.fx.traceback import annotate

CONTEXTS = [{"stream": 1}, {"mempool": 1, "mempool_device": 0}]


@pytest.fixture
def graphs(harness, monkeypatch):
    """Collects the graphs that Inductor would get."""
    found, fuse_norms = [], _interpreter.fuse_norms

    def fuse(graph, *rest):
        fuse_norms(graph, *rest)
        found.append(graph)

    harness.inductor = False
    monkeypatch.setattr(_interpreter, "fuse_norms", fuse)
    return found


def find_contexts(graph):
    nodes = (node for node in graph.nodes if node.op == "call_function")
    return [node.meta.get("custom") for node in nodes]


@pytest.mark.parametrize("context", CONTEXTS)
@pytest.mark.parametrize("greedy", [True, False])
def test_new_nodes_keep_the_context(harness, graphs, context, greedy):
    def model(convolution, group, layer, x):
        with annotate(context):
            return layer(F.silu(group(convolution(x))).transpose(1, 2)).sum(0)

    layers = nn.Conv2d(4, 4, 1), nn.GroupNorm(2, 4), nn.LayerNorm(5)
    options = {"norm.greedy": greedy}
    harness.check(Lambda(model, *layers), randn(2, 4, 3, 5), options=options)
    assert "add" in harness.entry("group_norm").neighbours
    assert "recomputation" in harness.entry("group_norm_grad").neighbours
    forward, backward = graphs
    assert all(custom == context for custom in find_contexts(forward))
    calls = backward.find_nodes(op="call_function", target=CALL)
    assert [call.meta["custom"] for call in calls] == [context, context]


@pytest.mark.parametrize("context", CONTEXTS)
def test_nothing_fuses_across_contexts(harness, graphs, context):
    def model(x, weight):
        x, weight = x + 1, weight + 1
        with annotate(context):
            y = F.layer_norm(x * 2, [4], weight).tanh()
        return y.relu()

    harness.check(Lambda(model), (randn(3, 4), randn(4)), train=False)
    assert sorted(harness.entry("layer_norm").neighbours) == ["mul", "tanh"]


@pytest.mark.parametrize("train", [False, True])
def test_nothing_moves_across_an_event(harness, graphs, monkeypatch, train):
    """The CPU has no events, so one that does nothing is traced in their place."""
    monkeypatch.setattr(
        torch._dynamo.variables.streams, "_get_event_by_index", lambda _: Mock()
    )
    monkeypatch.setattr(
        torch._dynamo.variables.streams, "_get_stream_by_index", lambda _: Mock()
    )

    def model(norm, x):
        y = written_out(norm(x).tanh(), x[0])
        torch.ops.streams.record_event.default(0, 0)
        return y.relu()

    harness.check(Lambda(model, nn.BatchNorm1d(4)), randn(3, 4), train=train)
    assert "relu" not in harness.entry("rms_norm").neighbours
    assert harness.taken.count("batch_norm") == 1
    assert torch.ops.aten.rsqrt.default not in (node.target for node in graphs[0].nodes)


@pytest.mark.skipif(DEVICE == "cpu", reason="needs a GPU")
def test_side_stream(harness):
    side = torch.cuda.Stream()

    def model(norm, x):
        x = x @ x.t() / 1024
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            y = norm(x @ x).relu()
        torch.cuda.current_stream().wait_stream(side)
        return y + x

    harness.inductor = True
    harness.check(Lambda(model, nn.LayerNorm(1024)), randn(1024, 1024), train=False)
    assert harness.taken == ["layer_norm"]
