"""Names the models, and the tables that they are timed in."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from . import current, zoo

_Entries = dict[str, tuple[Callable[[bool], zoo.Model], int]]

CLASSIC: _Entries = {
    "bert": (zoo.bert, 32),
    "llama": (zoo.llama, 8),
    "vit": (zoo.vit, 64),
    "resnet50": (zoo.resnet50, 128),
    "alexnet": (zoo.alexnet, 128),
    "unet": (zoo.unet, 2),
    "vae_decoder": (zoo.vae_decoder, 1),
}
MODELS: _Entries = CLASSIC | {
    "qwen3_prefill": (current.qwen3_prefill, 4),
    "qwen3_decode": (current.qwen3_decode, current.DECODED_SEQUENCES),
    "gemma3": (current.gemma3, 8),
    "flux": (current.flux, 1),
    "wan": (current.wan, 1),
    "wan_vae": (current.wan_vae, 1),
    "convnext_v2": (current.convnext_v2, 64),
    "unet3d": (current.unet3d, 2),
    "vit_s": (partial(current.vit, width=384), 64),
    "vit_b": (partial(current.vit, width=768), 64),
    "qwen3_small": (current.qwen3_small, 8),
    "vae_decoder_1024": (partial(zoo.vae_decoder, pixels=1024), 1),
    "vae_decoder_1024_nchw": (partial(zoo.vae_decoder, pixels=1024), 1),
}
"""Each with the batch size that it is timed at."""

TABLES = {
    "classic": [*CLASSIC, "resnet50:train", "bert:train"],
    "current": [
        *("qwen3_prefill", "qwen3_decode:graphs", "gemma3:train", "flux", "wan"),
        *("wan_vae", "convnext_v2:train", "unet3d:train"),
    ],
    "blocks": ["vit_s", "vit_b", "qwen3_small"],
    "eager": [
        *("vae_decoder_1024:eager", "vae_decoder_1024_nchw:eager"),
        *("resnet50:train:eager", "qwen3_small:eager"),
    ],
}


def build(
    name: str, device: str, tiny: bool, batch: int | None = None
) -> tuple[Any, tuple[Any, ...]]:
    """Images and convolutions are channels-last, unless the name ends in `_nchw`."""
    make, usual = MODELS[name]
    torch.manual_seed(0)
    with torch.device(device):
        made = make(tiny)
        model, inputs = made.module, made.inputs(batch or (3 if tiny else usual))
    layout = torch.contiguous_format if name.endswith("_nchw") else torch.channels_last
    for parameter in model.parameters():
        if parameter.dim() == 4:
            parameter.data = parameter.data.contiguous(memory_format=layout)
    return model, tuple(
        x.contiguous(memory_format=layout) if x.dim() == 4 else x for x in inputs
    )
