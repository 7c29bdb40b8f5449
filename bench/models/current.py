"""Today's models, with their real widths and a few of their layers."""

from __future__ import annotations

from typing import Any

import torch
import transformers
from torch import nn

from .zoo import TOKENS, Function, Model, first_output, on_images, on_tokens, shrink

_QWEN3_8B = {
    "hidden_size": 4096,
    "intermediate_size": 12288,
    "num_attention_heads": 32,
    "num_hidden_layers": 3,
}
_QWEN3_SMALL = {
    "hidden_size": 1024,
    "intermediate_size": 3072,
    "num_attention_heads": 16,
    "num_hidden_layers": 8,
}


def _decoder(kind: str, tiny: bool, **config: Any) -> Any:
    heads = {"num_key_value_heads": 1, "head_dim": 16} if tiny else {}
    config |= shrink(tiny) | heads | {"use_cache": False, "pad_token_id": 0}
    settings = transformers.AutoConfig.for_model(kind, **config)
    return transformers.AutoModel.from_config(settings, attn_implementation="sdpa")


def _qwen3(tiny: bool, sizes: dict[str, int]) -> Any:
    return _decoder("qwen3", tiny, num_key_value_heads=8, head_dim=128, **sizes)


def qwen3_prefill(tiny: bool) -> Model:
    return on_tokens(_qwen3(tiny, _QWEN3_8B), TOKENS if tiny else 2048)


def qwen3_small(tiny: bool) -> Model:
    """Qwen3-0.6B."""
    return on_tokens(_qwen3(tiny, _QWEN3_SMALL), TOKENS if tiny else 1024)


class _Decoding(nn.Module):  # type: ignore[misc, unused-ignore]
    """Decodes the last position of a static cache, again at each step."""

    def __init__(self, model: Any, batch: int, length: int):
        super().__init__()
        self.model, config = model, model.config
        shape = batch, config.num_key_value_heads, length, config.head_dim
        self.layers = nn.ModuleList(nn.Module() for _ in model.layers)
        for layer in self.layers:
            layer.register_buffer("keys", torch.randn(shape))
            layer.register_buffer("values", torch.randn(shape))
        self.register_buffer("position", torch.tensor([length - 1]))
        self.register_buffer("mask", torch.ones(1, 1, 1, length, dtype=torch.bool))

    def update(self, keys: Any, values: Any, index: int, **_: Any) -> tuple[Any, Any]:
        """The model calls this as that of its cache."""
        layer = self.layers[index]
        return (
            layer.keys.index_copy_(2, self.position, keys),
            layer.values.index_copy_(2, self.position, values),
        )

    def forward(self, tokens: Any) -> Any:
        masks, positions = {"full_attention": self.mask}, self.position[None]
        return self.model(tokens, masks, positions, past_key_values=self)[0]


DECODED_SEQUENCES = 16


def qwen3_decode(tiny: bool) -> Model:
    model, batch = _qwen3(tiny, _QWEN3_8B), DECODED_SEQUENCES
    decoding = _Decoding(model, batch, TOKENS if tiny else 1024)
    return Model(decoding, lambda _: on_tokens(model, 1).inputs(batch))


def gemma3(tiny: bool) -> Model:
    """Gemma3-4B."""
    sizes = {"hidden_size": 2560, "intermediate_size": 10240, "num_hidden_layers": 2}
    return on_tokens(_decoder("gemma3_text", tiny, **sizes), TOKENS if tiny else 1024)


def flux(tiny: bool) -> Model:
    from diffusers import FluxTransformer2DModel

    small = {"num_attention_heads": 2, "joint_attention_dim": 8}
    model = FluxTransformer2DModel(
        num_layers=1, num_single_layers=1, **(small if tiny else {})
    )
    pixels, words, width = (12, 4, 8) if tiny else (4096, 512, 4096)

    def inputs(n: int) -> tuple[Any, ...]:
        states = torch.randn(n, pixels, 64), torch.randn(n, words, width)
        places = torch.randint(64, (pixels, 3)), torch.randint(1, (words, 3))
        return *states, torch.randn(n, 768), torch.rand(n), *places

    return Model(first_output(model), inputs)


def wan(tiny: bool) -> Model:
    """The transformer of Wan-14B, on 6240 tokens."""
    from diffusers import WanTransformer3DModel

    small = {"num_attention_heads": 1, "text_dim": 8, "ffn_dim": 48}
    model = WanTransformer3DModel(num_layers=2, **(small if tiny else {}))
    video, text = ((2, 4, 4), (5, 8)) if tiny else ((4, 60, 104), (512, 4096))

    def inputs(n: int) -> tuple[Any, ...]:
        steps = torch.randint(1000, (n,))
        return torch.randn(n, 16, *video), steps, torch.randn(n, *text)

    return Model(first_output(model), inputs)


def wan_vae(tiny: bool) -> Model:
    """Its decoder, to one frame of 480 x 832 pixels."""
    from diffusers import AutoencoderKLWan

    small = {"base_dim": 8, "dim_mult": [1, 2], "temperal_downsample": [False]}
    model = AutoencoderKLWan(**(small if tiny else {})).decoder
    size = (4, 4) if tiny else (60, 104)
    return Model(model, lambda n: (torch.randn(n, 16, 1, *size),))


def convnext_v2(tiny: bool) -> Model:
    """ConvNeXt-V2-B, with two blocks in each stage."""
    widths = [8, 16] if tiny else [128, 256, 512, 1024]
    settings = transformers.ConvNextV2Config(
        num_stages=len(widths), hidden_sizes=widths, depths=[2] * len(widths)
    )
    model = transformers.ConvNextV2Model(settings)
    pooled = Function(model, lambda model, x: model(x, return_dict=False)[1])
    return on_images(pooled, 32 if tiny else 224)


class _Level(nn.Module):  # type: ignore[misc, unused-ignore]
    """One resolution of a 3-D U-Net, around the coarser ones."""

    def __init__(self, outer: int, width: int, *coarser: int):
        super().__init__()
        self.down = self._convolve(outer, width)
        self.inner = _Level(width, *coarser) if coarser else None
        if coarser:
            self.widen = nn.ConvTranspose3d(coarser[0], width, 2, stride=2)
            self.up = self._convolve(2 * width, width)

    @staticmethod
    def _convolve(first: int, width: int) -> Any:
        layers = []
        for inputs in (first, width):
            layers.append(nn.Conv3d(inputs, width, 3, padding=1))
            layers += nn.InstanceNorm3d(width, affine=True), nn.LeakyReLU()
        return nn.Sequential(*layers)

    def forward(self, x: Any) -> Any:
        x = self.down(x)
        if self.inner is None:
            return x
        coarse = self.inner(nn.functional.max_pool3d(x, 2))
        return self.up(torch.cat([x, self.widen(coarse)], 1))


def unet3d(tiny: bool) -> Model:
    widths, side = ((4, 8), 4) if tiny else ((32, 64, 128, 256), 96)
    model = nn.Sequential(_Level(4, *widths), nn.Conv3d(widths[0], 4, 1))
    layout = torch.channels_last_3d
    return Model(
        model.to(memory_format=layout),
        lambda n: (torch.randn(n, 4, side, side, side).to(memory_format=layout),),
    )


class _VisionBlock(nn.Module):  # type: ignore[misc, unused-ignore]
    """Its attention is one kernel, which that of Transformers' ViT is not."""

    def __init__(self, width: int, heads: int):
        super().__init__()
        self.heads, self.project = heads, nn.Linear(width, width)
        self.qkv = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.mlp = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, 4 * width),
            nn.GELU(),
            nn.Linear(4 * width, width),
        )

    def forward(self, x: Any) -> Any:
        qkv = self.qkv(x).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        mixed = nn.functional.scaled_dot_product_attention(*qkv.unbind())
        x = x + self.project(mixed.transpose(1, 2).flatten(2))
        return x + self.mlp(x)


def vit(tiny: bool, width: int) -> Model:
    width, depth = (64, 2) if tiny else (width, 12)
    blocks = [_VisionBlock(width, width // 64) for _ in range(depth)]
    parts = nn.Conv2d(3, width, 16, 16), nn.Sequential(*blocks, nn.LayerNorm(width))

    def run(parts: Any, x: Any) -> Any:
        return parts[1](parts[0](x).flatten(2).mT)

    return on_images(Function(nn.ModuleList(parts), run), 32 if tiny else 224)
