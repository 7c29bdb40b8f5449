"""The models, with random weights, at their usual size or a tiny one."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import nn

Built = tuple[Any, tuple[Any, ...]]
"""A model that returns one tensor, and its inputs."""


class _First(nn.Module):  # type: ignore[misc]
    """Keeps the first of a library's many results."""

    def __init__(self, model: Any):
        super().__init__()
        self.model = model

    def forward(self, *inputs: Any) -> Any:
        return self.model(*inputs, return_dict=False)[0]


def _transformer_sizes(tiny: bool) -> dict[str, int]:
    sizes = {"hidden_size": 32, "intermediate_size": 48, "num_attention_heads": 2}
    return sizes | {"num_hidden_layers": 2} if tiny else {}


def bert(batch: int, tiny: bool) -> Built:
    from transformers import BertConfig, BertModel

    config = BertConfig(
        vocab_size=100 if tiny else 30522,
        hidden_dropout_prob=0.0,
        attention_probs_dropout_prob=0.0,
        **_transformer_sizes(tiny),
    )
    tokens = torch.randint(config.vocab_size, (batch, 8 if tiny else 512))
    return _First(BertModel(config, add_pooling_layer=False)), (tokens,)


def llama(batch: int, tiny: bool) -> Built:
    from transformers import LlamaConfig, LlamaModel

    sizes = _transformer_sizes(tiny) or {
        "hidden_size": 2048,
        "intermediate_size": 5632,
        "num_attention_heads": 32,
        "num_hidden_layers": 8,
    }
    config = LlamaConfig(vocab_size=100 if tiny else 32000, use_cache=False, **sizes)
    tokens = torch.randint(config.vocab_size, (batch, 8 if tiny else 1024))
    return _First(LlamaModel(config)), (tokens,)


def vit(batch: int, tiny: bool) -> Built:
    from transformers import ViTConfig, ViTModel

    side = 32 if tiny else 224
    config = ViTConfig(image_size=side, **_transformer_sizes(tiny))
    model = ViTModel(config, add_pooling_layer=False)
    return _First(model), (torch.randn(batch, 3, side, side),)


def resnet50(batch: int, tiny: bool) -> Built:
    from transformers import ResNetConfig, ResNetForImageClassification

    small = {"embedding_size": 8, "hidden_sizes": [16, 32], "depths": [2, 1]}
    config = ResNetConfig(num_labels=10 if tiny else 1000, **(small if tiny else {}))
    side = 32 if tiny else 224
    images = torch.randn(batch, 3, side, side)
    return _First(ResNetForImageClassification(config)), (images,)


def alexnet(batch: int, tiny: bool) -> Built:
    """With the LRN layers of the paper, which torchvision's leaves out."""
    a, b, c, hidden = (6, 16, 24, 32) if tiny else (96, 256, 384, 4096)
    side, pooled = (67, 1) if tiny else (227, 6)

    def normalized() -> list[Any]:
        return [nn.ReLU(), nn.LocalResponseNorm(5, k=2.0), nn.MaxPool2d(3, 2)]

    model = nn.Sequential(
        *(nn.Conv2d(3, a, 11, stride=4), *normalized()),
        *(nn.Conv2d(a, b, 5, padding=2), *normalized()),
        *(nn.Conv2d(b, c, 3, padding=1), nn.ReLU()),
        *(nn.Conv2d(c, c, 3, padding=1), nn.ReLU()),
        *(nn.Conv2d(c, b, 3, padding=1), nn.ReLU(), nn.MaxPool2d(3, 2), nn.Flatten()),
        *(nn.Linear(b * pooled**2, hidden), nn.ReLU()),
        *(nn.Linear(hidden, hidden), nn.ReLU(), nn.Linear(hidden, 1000)),
    )
    return model, (torch.randn(batch, 3, side, side),)


def unet(batch: int, tiny: bool) -> Built:
    """That of Stable Diffusion 1.5."""
    from diffusers import UNet2DConditionModel

    small = {
        "block_out_channels": (16, 32),
        "down_block_types": ("CrossAttnDownBlock2D", "DownBlock2D"),
        "up_block_types": ("UpBlock2D", "CrossAttnUpBlock2D"),
        "mid_block_type": None,
        "layers_per_block": 1,
        "norm_num_groups": 4,
    }
    side, words, width = (8, 5, 16) if tiny else (64, 77, 768)
    model = UNet2DConditionModel(cross_attention_dim=width, **(small if tiny else {}))
    latents, text = torch.randn(batch, 4, side, side), torch.randn(batch, words, width)
    return _First(model), (latents, torch.randint(1000, (batch,)), text)


def vae_decoder(batch: int, tiny: bool) -> Built:
    """That of Stable Diffusion, to 512 x 512 pixels."""
    from diffusers.models.autoencoders.vae import Decoder

    channels = (8, 16) if tiny else (128, 256, 512, 512)
    model = Decoder(
        in_channels=4,
        up_block_types=("UpDecoderBlock2D",) * len(channels),
        block_out_channels=channels,
        layers_per_block=1 if tiny else 2,
        norm_num_groups=4 if tiny else 32,
    )
    side = 4 if tiny else 64
    return model, (torch.randn(batch, 4, side, side),)


MODELS: dict[str, tuple[Callable[[int, bool], Built], int]] = {
    "bert": (bert, 32),
    "llama": (llama, 8),
    "vit": (vit, 64),
    "resnet50": (resnet50, 128),
    "alexnet": (alexnet, 128),
    "unet": (unet, 2),
    "vae_decoder": (vae_decoder, 1),
}
"""Each with the batch size that it is timed at."""


def build(name: str, device: str, tiny: bool, batch: int | None = None) -> Built:
    """Images and convolutions are channels-last."""
    make, usual = MODELS[name]
    torch.manual_seed(0)
    with torch.device(device):
        model, inputs = make(batch or (3 if tiny else usual), tiny)
    layout = torch.channels_last
    for parameter in model.parameters():
        if parameter.dim() == 4:
            parameter.data = parameter.data.contiguous(memory_format=layout)
    return model, tuple(
        x.contiguous(memory_format=layout) if x.dim() == 4 else x for x in inputs
    )
