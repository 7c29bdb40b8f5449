"""Writes parts of the models as lit tests, with their weights as arguments."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn

from bench.models import zoo
from bench.models.zoo import Function, Model

from . import recipes
from .export import export, producer, to_text

HEADER = """\
// {title}, as {producer} exports it.
// Written by `python -m models excerpts`.

// RUN: norm-opt %s --norm-raise --verify-diagnostics \\
// RUN:   | FileCheck %s --implicit-check-not=sqrt --implicit-check-not=norm.
// RUN: norm-opt %s --norm-raise --norm-fuse -o /dev/null
// RUN: norm-run %s --target=cpu --check{extents}

// CHECK: norm.{op}

"""


@dataclass
class Excerpt:
    name: str
    title: str
    op: str
    module: Any
    shapes: list[tuple[int, ...]]
    """Of the inputs, without the batch."""


def _excerpts() -> Iterator[Excerpt]:
    tokens = (zoo.TOKENS, zoo.WIDTH)
    layer_norm = "layer_norm {{.*}} scale({{.*}}) bias({{.*}}) axes = [2]"
    block = recipes.build("bert").module.module.encoder.layer[0].attention.output
    yield Excerpt("bert", "BERT's output block", layer_norm, block, [tokens, tokens])

    block = recipes.build("gpt2").module.module.h[0]
    block = nn.Sequential(block.ln_2, block.mlp.c_fc)
    yield Excerpt("gpt2", "The start of GPT-2's MLP", layer_norm, block, [tokens])

    block = recipes.build("vit").module.module.layernorm
    yield Excerpt("vit", "The last norm of ViT", layer_norm, block, [tokens])

    rms_norm = "rms_norm %arg0 axes = [2] epsilon = 9.9999999999999995E-7"
    block = recipes.build("llama").module.module.norm
    yield Excerpt("llama", "Llama's norm", rms_norm, block, [tokens])

    block = recipes.build("t5").module.module.encoder.final_layer_norm
    yield Excerpt("t5", "T5's norm", rms_norm, block, [tokens])

    block = (
        recipes.build("resnet50")
        .module.module.resnet.encoder.stages[0]
        .layers[0]
        .layer[0]
    )
    op = "batch_norm_inference {{.*}} scale({{.*}}) bias({{.*}}) axes ="
    yield Excerpt("resnet50", "A layer of ResNet-50", op, block, [(8, 4, 4)])

    block = recipes.build("unet_block").module.module.resnets[0]
    block = nn.Sequential(block.norm1, block.nonlinearity)
    op = "group_norm %arg0 scale(%arg1) bias(%arg2) groups = 4 channel_axis = 1"
    yield Excerpt("unet", "A UNet's norm and SiLU", op, block, [(zoo.WIDTH, 3, 3)])

    block = recipes.build("alexnet_flat").module[2]
    op = "lrn {{.*}} axis = 1 window = [2, 2] alpha = 2.000000e-05 beta = 7.5"
    yield Excerpt("alexnet", "AlexNet's LRN", op, block, [(12, 3, 3)])


def _without_weights(excerpt: Excerpt) -> Model:
    state = {
        name: tensor
        for name, tensor in excerpt.module.eval().state_dict().items()
        if tensor.is_floating_point()
    }
    dtype = next((tensor.dtype for tensor in state.values()), torch.float32)
    count = len(excerpt.shapes)

    def call(_: None, *inputs: Any) -> Any:
        weights = dict(zip(state, inputs[count:], strict=True))
        return torch.func.functional_call(excerpt.module, weights, inputs[:count])

    def inputs(batch: int) -> tuple[Any, ...]:
        data = (torch.randn(batch, *shape, dtype=dtype) for shape in excerpt.shapes)
        return (*data, *state.values())

    return Model(Function(None, call), inputs)


def write_excerpts(directory: Path) -> None:
    for excerpt in _excerpts():
        model = _without_weights(excerpt)
        variants: list[tuple[str, str, int | None]] = [
            ("linalg", "linalg", None),
            ("tosa", "tosa", 1),
        ]
        if excerpt.name == "unet":
            variants.append(("gather", "linalg", 1))
        for suffix, dialect, batch in variants:
            text = to_text(export(model, dialect, batch), weights=False)
            extents = "" if batch else " --extents=3"
            header = HEADER.format(
                producer=producer(), extents=extents, **vars(excerpt)
            )
            path = directory / f"{excerpt.name}-{suffix}.mlir"
            path.write_text(header + text.rstrip() + "\n")
