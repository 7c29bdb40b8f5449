"""The models, with random weights, at their usual size or a tiny one.

Keywords go on to the library's configuration.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from torch import nn

# Of a tiny transformer.
TOKENS, VOCABULARY, WIDTH, HEADS = 8, 100, 32, 2


@dataclass
class Model:
    """A module, and a function that makes its inputs for a batch size."""

    module: Any
    inputs: Callable[[int], tuple[Any, ...]]


class Function(nn.Module):  # type: ignore[misc, unused-ignore]
    """Calls `body(module, *inputs)`, which picks the tensors to return."""

    def __init__(self, module: Any, body: Callable[..., Any]) -> None:
        super().__init__()
        self.module = module
        self.body = body

    def forward(self, *inputs: Any) -> Any:
        return self.body(self.module, *inputs)


def first_output(module: Any) -> Any:
    return Function(module, lambda model, *inputs: model(*inputs, return_dict=False)[0])


def shrink(tiny: bool) -> dict[str, Any]:
    """Returns what a tiny transformer changes in its configuration."""
    sizes = {"hidden_size": WIDTH, "intermediate_size": 48, "vocab_size": VOCABULARY}
    return (
        sizes | {"num_attention_heads": HEADS, "num_hidden_layers": 2} if tiny else {}
    )


def on_tokens(module: Any, length: int) -> Model:
    words = module.config.vocab_size
    return Model(first_output(module), lambda n: (torch.randint(words, (n, length)),))


def on_images(module: Any, side: int, channels: int = 3) -> Model:
    return Model(module, lambda batch: (torch.randn(batch, channels, side, side),))


def bert(tiny: bool, **config: Any) -> Model:
    config |= {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
    settings = transformers.BertConfig(**shrink(tiny) | config)
    module = transformers.BertModel(settings, add_pooling_layer=False)
    return on_tokens(module, TOKENS if tiny else 512)


def gpt2(tiny: bool, **config: Any) -> Model:
    config |= {"bos_token_id": 0, "eos_token_id": 0, "use_cache": False}
    config |= dict.fromkeys(("resid_pdrop", "embd_pdrop", "attn_pdrop"), 0.0)
    module = transformers.GPT2Model(transformers.GPT2Config(**shrink(tiny) | config))
    return on_tokens(module, TOKENS if tiny else 1024)


def llama(tiny: bool, **config: Any) -> Model:
    sizes = {"hidden_size": 2048, "intermediate_size": 5632, "num_hidden_layers": 8}
    settings = transformers.LlamaConfig(
        use_cache=False, **sizes | shrink(tiny) | config
    )
    return on_tokens(transformers.LlamaModel(settings), TOKENS if tiny else 1024)


def t5(tiny: bool, **config: Any) -> Model:
    if tiny:
        config |= {
            "d_model": WIDTH,
            "d_kv": WIDTH // HEADS,
            "d_ff": 48,
            "num_heads": HEADS,
            "vocab_size": VOCABULARY,
        }
    module = transformers.T5Model(
        transformers.T5Config(use_cache=False, dropout_rate=0.0, **config)
    )
    tokens = on_tokens(module, TOKENS if tiny else 512).inputs
    call = Function(module, lambda model, x, y: model(x, decoder_input_ids=y)[0])
    return Model(call, lambda batch: tokens(batch) + tokens(batch))


def vit(tiny: bool, **config: Any) -> Model:
    side = 32 if tiny else 224
    settings = transformers.ViTConfig(image_size=side, **shrink(tiny) | config)
    module = transformers.ViTModel(settings, add_pooling_layer=False)
    return on_images(first_output(module), side)


def resnet50(tiny: bool, **config: Any) -> Model:
    small = {"embedding_size": 8, "hidden_sizes": [16, 32], "depths": [2, 1]}
    config = (small | {"num_labels": 10} if tiny else {"num_labels": 1000}) | config
    module = transformers.ResNetForImageClassification(
        transformers.ResNetConfig(**config)
    )
    return on_images(first_output(module), 32 if tiny else 224)


def alexnet(tiny: bool) -> Model:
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
    return on_images(model, side)


def unet(tiny: bool) -> Model:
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

    def inputs(n: int) -> tuple[Any, ...]:
        latents, text = torch.randn(n, 4, side, side), torch.randn(n, words, width)
        return latents, torch.randint(1000, (n,)), text

    return Model(first_output(model), inputs)


def vae_decoder(tiny: bool, pixels: int = 512) -> Model:
    """That of Stable Diffusion, to an image with a side of `pixels`."""
    from diffusers.models.autoencoders.vae import Decoder

    channels = (8, 16) if tiny else (128, 256, 512, 512)
    model = Decoder(
        in_channels=4,
        up_block_types=("UpDecoderBlock2D",) * len(channels),
        block_out_channels=channels,
        layers_per_block=1 if tiny else 2,
        norm_num_groups=4 if tiny else 32,
    )
    return on_images(model, 4 if tiny else pixels // 8, channels=4)
