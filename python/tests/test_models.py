"""Whole models against eager. These take minutes: `make test-torch-models`."""

import copy

import pytest
import torch
from harness import DEVICE
from torch import nn

from bench.models import zoo

NORMS = (nn.LayerNorm, nn.GroupNorm, nn.BatchNorm2d, nn.LocalResponseNorm)


def count_norms(model):
    layers = model.modules()
    return sum(isinstance(m, NORMS) or "RMSNorm" in type(m).__name__ for m in layers)


@pytest.mark.parametrize("name", zoo.MODELS)
def test_outputs_and_gradients(harness, request, name):
    tiny = not request.config.getoption("--full-size")
    model, inputs = zoo.build(name, DEVICE, tiny, batch=2 if tiny else 1)
    # In f32, a ReLU whose input rounds to the other side of 0 changes a gradient.
    dtype = torch.float64 if name in ("resnet50", "alexnet") else torch.float32
    inputs = tuple(x.to(dtype) if x.is_floating_point() else x for x in inputs)
    harness.check(model.to(dtype), inputs, fullgraph=True)
    assert not harness.report.left
    assert len(harness.taken) == 2 * count_norms(model)


@pytest.mark.parametrize("name", ["resnet50", "bert"])
def test_loss_curve(harness, name):
    """In f64, since training amplifies any difference in rounding."""
    model, (example,) = zoo.build(name, DEVICE, tiny=True, batch=8)
    model = model.double()
    batches = [example[torch.randperm(8)[:4]] for _ in range(100)]
    batches = [x.double() if x.is_floating_point() else x for x in batches]

    def train(model, call):
        optimizer, losses = torch.optim.AdamW(model.parameters(), lr=3e-3), []
        for x in batches:
            logits = call(x).flatten(0, -2)
            labels = x.flatten(1).argmax(1) if x.is_floating_point() else x.flatten()
            loss = nn.functional.cross_entropy(logits, labels % logits.size(1))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        return losses

    twin = copy.deepcopy(model)
    wanted = train(twin, twin)
    assert wanted[-1] < wanted[0] / 2
    assert train(model, harness.compile(model)) == pytest.approx(wanted, rel=1e-6)
    assert len(harness.taken) == 2 * count_norms(model)
