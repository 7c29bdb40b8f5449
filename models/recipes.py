"""The zoo's tiny models, as they are exported: at their real depth, in inference."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from bench.models import zoo
from bench.models.zoo import HEADS, TOKENS, WIDTH, Function, Model


def _transformer(make: Callable[..., Model], layers: int) -> Model:
    return make(True, num_hidden_layers=layers, attn_implementation="eager")


def _masked(model: Model) -> Model:
    """Without a mask, a decoder derives one by an op of torch-mlir's own dialect."""
    call = Function(
        model.module.module, lambda m, x, mask: m(x, attention_mask=mask)[0]
    )
    return Model(
        call, lambda n: (*model.inputs(n), torch.ones(n, TOKENS, dtype=torch.int64))
    )


def _in_bf16(model: Model) -> Model:
    return Model(model.module.bfloat16(), model.inputs)


def _unet_block() -> Model:
    """The first block of Stable Diffusion's UNet: two ResNets, two transformers."""
    from diffusers.models.unets.unet_2d_blocks import CrossAttnDownBlock2D

    block = CrossAttnDownBlock2D(
        in_channels=WIDTH,
        out_channels=WIDTH,
        temb_channels=WIDTH,
        num_layers=2,
        resnet_groups=4,
        num_attention_heads=HEADS,
        cross_attention_dim=WIDTH,
    )
    module = Function(block, lambda model, *inputs: model(*inputs)[0])
    return Model(
        module,
        lambda batch: (
            torch.randn(batch, WIDTH, 6, 6),
            torch.randn(batch, WIDTH),
            torch.randn(batch, TOKENS, WIDTH),
        ),
    )


def _flat_alexnet() -> Model:
    """LRN sees each image as one row, since TOSA cannot pool in three dimensions."""
    model = zoo.alexnet(True)
    for index, layer in enumerate(model.module):
        if isinstance(layer, nn.LocalResponseNorm):
            model.module[index] = Function(
                layer, lambda lrn, x: lrn(x.flatten(2)).view(x.shape)
            )
    return model


_RESNET: dict[str, Any] = {"hidden_sizes": [16, 32, 48, 64], "depths": [3, 4, 6, 3]}
MODELS: dict[str, Callable[[], Model]] = {
    "bert": lambda: _transformer(zoo.bert, 12),
    "gpt2": lambda: _masked(_transformer(zoo.gpt2, 12)),
    "llama": lambda: _in_bf16(_masked(_transformer(zoo.llama, 32))),
    "t5": lambda: _in_bf16(zoo.t5(True, attn_implementation="eager")),
    "vit": lambda: _transformer(zoo.vit, 12),
    "resnet50": lambda: zoo.resnet50(True, **_RESNET),
    "unet_block": _unet_block,
    "alexnet": lambda: zoo.alexnet(True),
    "alexnet_flat": _flat_alexnet,
}


def build(name: str) -> Model:
    model = MODELS[name]()
    model.module.eval()
    return model


def count_norms(model: Model) -> int:
    """Returns how many norm layers one call of the model runs."""
    calls: list[None] = []
    hooks = [
        layer.register_forward_hook(lambda *_: calls.append(None))
        for layer in model.module.modules()
        if type(layer).__name__.removesuffix("2d").endswith("Norm")
    ]
    with torch.no_grad():
        model.module(*model.inputs(1))
    for hook in hooks:
        hook.remove()
    return len(calls)
